"""One compiled call that takes in the games' records and chooses their next commands.

A lane holds one episode under way. Shapes: S seeds of K lanes, T + 1 slots, N agents.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl.algorithms.base import Algorithm, select
from jaxmarl.batch import Episodes
from jaxmarl.networks.agents import Params
from jaxmarl.training.rollout import Outcomes, act, outcomes_of
from jaxmarl_envs.contract import HostEnvironment, Step
from jaxmarl_envs.host_device import host_device


class Signal(NamedTuple):
    """What the host knows of a lane."""

    fresh: Any  # bool[]: its record is new
    t: Any  # int[]: the slot of that record
    epsilon: Any  # [], or negative in a test
    draws: Any  # [N], from [0, 1)


class _Lane(NamedTuple):
    state: Any
    step: Step
    hidden: Array  # [N, H]
    snapshots: Any  # [T + 1, ...]
    actions: Array  # int16[T + 1, N]
    rewards: Array  # [T + 1], each in the slot that it led to


class Actor:
    """It runs on the CPU, where a call this small is quickest and does not queue behind the learner."""

    def __init__(self, env: HostEnvironment, algo: Algorithm, shape: tuple[int, int]) -> None:
        self._env, self._algo, self._device = env, algo, host_device()
        blank = jax.tree.map(lambda x: np.zeros((*shape, *x.shape), x.dtype), jax.eval_shape(self._blank))
        self._lanes = jax.device_put(blank, self._device, may_alias=False)
        self._tick = jax.jit(jax.vmap(jax.vmap(self._advance, (None, 0, 0, 0))), donate_argnums=1)
        self._take = jax.jit(self._episode)

    def use(self, params: Params) -> None:
        """The agents' weights, [S, ...]."""
        self._params = jax.device_put(params, self._device)

    def tick(self, records: np.ndarray, signals: Signal) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The commands, and whose episode is over. All are [S, K, ...], and mean nothing where not fresh."""
        fields = {name: records[name] for name in records.dtype.names or ()}
        self._lanes, commands, over = self._tick(self._params, self._lanes, fields, signals)
        return {name: np.asarray(value) for name, value in commands.items()}, np.asarray(over)

    def take(self, seed: int, lane: int, length: int) -> tuple[Episodes, Outcomes]:
        """A finished episode, without a leading axis."""
        return jax.tree.map(np.array, self._take(self._lanes, seed, lane, length))

    def _blank(self) -> _Lane:
        env, spec, slots = self._env, self._env.spec, self._env.spec.episode_limit + 1
        state, step = env.begin(jax.tree.map(jnp.zeros_like, env.record_shapes))
        snapshots = jax.tree.map(lambda x: jnp.zeros((slots, *x.shape), x.dtype), step.snapshot)
        hidden, actions = (
            self._algo.agents(spec).initial_hidden(),
            jnp.zeros((slots, spec.n_agents), jnp.int16),
        )
        return _Lane(state, step, hidden, snapshots, actions, jnp.zeros(slots))

    def _advance(self, params: Params, lane: _Lane, record: Any, signal: Signal) -> tuple[_Lane, Any, Array]:
        env, first = self._env, signal.t == 0
        state, step = select(first, env.begin(record), env.follow(lane.state, record))
        hidden = jnp.where(first, self._algo.agents(env.spec).initial_hidden(), lane.hidden)
        inputs = (
            hidden,
            env.observe(step.snapshot),
            jnp.where(first, -1, lane.actions[signal.t - 1].astype(jnp.int32)),
            signal.draws,
        )
        testing, training = (act(self._algo, env.spec, params, e, *inputs) for e in (None, signal.epsilon))
        hidden, actions = training[0], jnp.where(signal.epsilon < 0, testing[1], training[1])
        state, command = env.command(state, actions)

        slot = jnp.where(signal.fresh, signal.t, len(lane.rewards))
        written = jax.tree.map(
            lambda all, new: all.at[slot].set(new, mode="drop"),
            (lane.snapshots, lane.actions, lane.rewards),
            (step.snapshot, actions.astype(jnp.int16), step.reward),
        )
        small = select(signal.fresh, (state, step, hidden), (lane.state, lane.step, lane.hidden))
        return _Lane(*small, *written), command, step.terminated | step.truncated

    def _episode(self, lanes: _Lane, seed: Array, index: Array, length: Array) -> tuple[Episodes, Outcomes]:
        lane = jax.tree.map(lambda x: x[seed, index], lanes)
        rewards = jnp.where(jnp.arange(len(lane.rewards)) < length, jnp.roll(lane.rewards, -1), 0)
        episode = Episodes(lane.snapshots, lane.actions, rewards, length, lane.step.terminated)
        return episode, outcomes_of(lane.step, rewards.sum(), length)
