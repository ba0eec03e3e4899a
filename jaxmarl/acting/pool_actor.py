"""One compiled call that takes in the records of a pool's games, and chooses their next commands.

A recorder holds one episode that is under way. Shapes: S seeds of K recorders, T + 1 timesteps, N agents.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl.acting.actor import ActingState, Actor, Chance
from jaxmarl.data.episodes import Episodes, Outcomes, outcomes_of
from jaxmarl.data.linalg import without_batched_linalg
from jaxmarl.data.seeds import nth_key
from jaxmarl.data.trees import PyTree, entry, select
from jaxmarl_envs.contract import HostEnvironment, Step
from jaxmarl_envs.host_device import host_device


class Signal(NamedTuple):
    """What the host knows of a recorder's episode."""

    is_fresh: PyTree  # bool[]: its game has sent a new record
    t: PyTree  # int[]: the timestep of that record
    is_test: PyTree  # bool[]
    draws: PyTree  # [N], from [0, 1)
    key: PyTree  # uint32[2], the same throughout the episode


class _Recorder(NamedTuple):
    state: PyTree
    step: Step
    hidden: PyTree  # [N, ...]
    is_invalid: Array  # bool[]: as `Actor.act` says, at any step so far
    key: Array  # uint32[2]
    snapshots: PyTree  # [T + 1, ...]
    actions: Array  # int16[T + 1, N]
    rewards: Array  # [T + 1], each in the timestep that it led to


class PoolActor:
    """It runs on the CPU, where a call this small is quickest and does not queue behind the learner."""

    def __init__(self, env: HostEnvironment, actor: Actor, shape: tuple[int, int], explores: bool) -> None:
        """`shape` is (S, K). Unless it `explores`, it plays tests alone."""
        self._env, self._actor, self._explores, self._device = env, actor, explores, host_device()
        blank = jax.tree.map(lambda x: np.zeros((*shape, *x.shape), x.dtype), jax.eval_shape(self._blank))
        self._recorders = jax.device_put(blank, self._device, may_alias=False)
        advance = without_batched_linalg(jax.vmap(jax.vmap(self._advance, (None, 0, 0, 0))))
        self._tick = jax.jit(advance, donate_argnums=1)
        self._take = jax.jit(self._episode)

    def use(self, acting: ActingState) -> None:
        """The seeds' latest weights, [S, ...]."""
        self._acting = jax.device_put(acting, self._device)

    def tick(self, records: np.ndarray, signals: Signal) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The commands, and whose episode is over. All are [S, K, ...], and mean nothing where not fresh."""
        fields = {name: records[name] for name in records.dtype.names or ()}
        self._recorders, commands, is_over = self._tick(self._acting, self._recorders, fields, signals)
        return {name: np.asarray(value) for name, value in commands.items()}, np.asarray(is_over)

    def take(self, seed: int, recorder: int, length: int) -> tuple[Episodes, Outcomes]:
        """A finished episode, without a leading axis."""
        return jax.tree.map(np.array, self._take(self._recorders, seed, recorder, length))

    def _blank(self) -> _Recorder:
        env, spec, timesteps = self._env, self._env.spec, self._env.spec.episode_limit + 1
        state, step = env.begin(jax.tree.map(jnp.zeros_like, env.record_shapes))
        snapshots = jax.tree.map(lambda x: jnp.zeros((timesteps, *x.shape), x.dtype), step.snapshot)
        actions = jnp.zeros((timesteps, spec.n_agents), jnp.int16)
        hidden, key = self._actor.initial_hidden(), jnp.zeros(2, jnp.uint32)
        return _Recorder(state, step, hidden, jnp.bool_(False), key, snapshots, actions, jnp.zeros(timesteps))

    def _advance(
        self, acting: ActingState, recorder: _Recorder, record: dict[str, Array], signal: Signal
    ) -> tuple[_Recorder, dict[str, Array], Array]:
        env, is_first = self._env, signal.t == 0
        state, step = select(is_first, env.begin(record), env.follow(recorder.state, record))
        last_actions = jnp.where(is_first, -1, recorder.actions[signal.t - 1].astype(jnp.int32))
        chance = Chance(signal.draws, nth_key(signal.key, signal.t))
        inputs = acting, recorder.hidden, env.observe(step.snapshot), last_actions, chance
        choice = self._actor.act(*inputs, training=False)
        if self._explores:
            choice = select(signal.is_test, choice, self._actor.act(*inputs, training=True))
        (hidden, actions, is_invalid), is_over = choice, step.terminated | step.truncated
        is_invalid = (recorder.is_invalid & ~is_first) | (is_invalid & ~is_over)
        state, command = env.command(state, actions)

        t = jnp.where(signal.is_fresh, signal.t, len(recorder.rewards))
        written = jax.tree.map(
            lambda all, new: all.at[t].set(new, mode="drop"),
            (recorder.snapshots, recorder.actions, recorder.rewards),
            (step.snapshot, actions.astype(jnp.int16), step.reward),
        )
        before = recorder.state, recorder.step, recorder.hidden, recorder.is_invalid, recorder.key
        small = select(signal.is_fresh, (state, step, hidden, is_invalid, signal.key), before)
        return _Recorder(*small, *written), command, is_over

    def _episode(self, all: _Recorder, seed: Array, index: Array, length: Array) -> tuple[Episodes, Outcomes]:
        recorder = entry(all, (seed, index))
        rewards = jnp.where(jnp.arange(len(recorder.rewards)) < length, jnp.roll(recorder.rewards, -1), 0)
        episode = Episodes(
            recorder.snapshots, recorder.actions, rewards, length, recorder.step.terminated, recorder.key
        )
        return episode, outcomes_of(recorder.step, rewards.sum(), length, recorder.is_invalid)
