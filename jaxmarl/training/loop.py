"""Collect, store, update, test: pure functions of one seed, to run under `vmap(axis_name=SEEDS)`."""

import dataclasses
import fractions
import functools
import typing
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl.algorithms.base import Algorithm, Clock, Learner, Stats, select
from jaxmarl.batch import SEEDS, Batch, Episodes, most_of_any_seed
from jaxmarl.networks.agents import Params
from jaxmarl.training.layout import Layout, default_layout, in_turn
from jaxmarl.training.replay import Replay
from jaxmarl.training.rollout import Outcomes, outcomes_of, play
from jaxmarl_envs.contract import AnyEnvironment, HostEnvironment, Step

_INIT, _COLLECT, _SAMPLE, _TEST = range(4)  # each seed's random streams


class TrainState(NamedTuple):
    key: Array  # uint32[2]. It never changes: every draw folds in a counter.
    settings: dict[str, Array]  # the algorithm's traced settings
    learner: Learner
    replay: Replay
    t_env: Array  # int[]
    episode: Array  # int[]
    updates: Array  # int[]
    diverged: Array  # bool[]: an update was not finite. It was discarded, and the seed has stopped.
    sums: dict[str, Array]  # of the training episodes' outcomes since the last report
    stats: Stats  # of the latest update


def summed(outcomes: Outcomes) -> dict[str, Array]:
    extra = {"count": jnp.ones_like(outcomes["return"]), "return_squared": outcomes["return"] ** 2}
    return {name: values.sum() for name, values in (outcomes | extra).items()}


@dataclasses.dataclass(frozen=True)
class Loop:
    env: AnyEnvironment
    algo: Algorithm
    test_nepisode: int
    layout: Layout | None = None  # by default, the platform's

    @functools.cached_property
    def shapes(self) -> TrainState:
        """The shapes and types of one seed's state, known without allocating it."""
        spec, capacity, first = self.env.spec, self.algo.capacity, self._step_shapes()

        def example(key: Array) -> TrainState:
            learner, zero = self.algo.init(spec, key), jnp.int32(0)
            step, slots = (
                jax.tree.map(lambda x: jnp.zeros((1, *x.shape), x.dtype), first),
                (1, spec.episode_limit + 1),
            )
            snapshots = jax.tree.map(lambda x: jnp.zeros((*slots, *x.shape), x.dtype), first.snapshot)
            actions, length = jnp.zeros((*slots, spec.n_agents), jnp.int16), zero[None]
            episodes = Episodes(snapshots, actions, jnp.zeros(slots), length, step.terminated)
            outcomes = outcomes_of(step, step.reward, length)
            batch = Batch(episodes, self.env.observe, lanes=1, block=1)
            stats = self.algo.update(spec, learner, batch, Clock(zero, zero))[1] if self.algo.learns else {}
            replay = Replay(episodes, zero)
            settings = {name: jnp.asarray(value) for name, value in self.settings({}).items()}
            return TrainState(
                key, settings, learner, replay, zero, zero, zero, jnp.bool_(False), summed(outcomes), stats
            )

        def resized(tree: Any, drop: int, *axes: int) -> Any:
            return jax.tree.map(lambda x: jax.ShapeDtypeStruct((*axes, *x.shape[drop:]), x.dtype), tree)

        keys = jax.ShapeDtypeStruct((1, 2), jnp.uint32)
        state = resized(jax.eval_shape(jax.vmap(example, axis_name=SEEDS), keys), drop=1)
        return state._replace(
            replay=state.replay._replace(episodes=resized(state.replay.episodes, 1, capacity))
        )

    def settings(self, swept: Mapping[str, float]) -> dict[str, np.generic]:
        """A member's traced settings, each of its declared type."""
        values, types = self.algo.traced_settings() | dict(swept), typing.get_type_hints(type(self.algo))
        return {
            name: (np.int32 if types[name] is int else np.float32)(value) for name, value in values.items()
        }

    def algo_of(self, state: TrainState) -> Algorithm:
        return self.algo.with_settings(state.settings)

    def learning_stats(self, state: TrainState) -> dict[str, float]:
        """For a row of metrics, from a member's state on the host."""
        row: dict[str, float] = {"updates": int(state.updates)} if self.algo.learns else {}
        if "epsilon_start" in state.settings:
            row["epsilon"] = float(self.algo_of(state).epsilon(state.t_env))
        return row | {name: float(value) for name, value in state.stats.items() if state.updates}

    def init(self, seed: Array, settings: dict[str, Array]) -> TrainState:
        key, zeros = (
            jax.random.PRNGKey(seed),
            jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), self.shapes),
        )
        return zeros._replace(
            key=key, settings=settings, learner=self.algo.init(self.env.spec, jax.random.fold_in(key, _INIT))
        )

    def advance(self, state: TrainState, until: Array, rollouts: Array) -> TrainState:
        """Trains until `t_env` reaches `until`, or for at most that many `rollouts`.

        A seed that arrives early waits unchanged, so its course does not depend on its neighbours.
        """

        def active(state: TrainState) -> Array:
            return (state.t_env < until) & ~state.diverged

        def iterate(carry: tuple[TrainState, Array]) -> tuple[TrainState, Array]:
            state, done = carry
            key, epsilon = _stream(state, _COLLECT, state.episode), self.algo_of(state).epsilon(state.t_env)
            agent, count = state.learner.params["agent"], self.algo.batch_size_run
            episodes, outcomes = play(self.env, self.algo, agent, key, count, epsilon)
            return self.absorb(state, episodes, outcomes, active(state)), done + 1

        def goes_on(carry: tuple[TrainState, Array]) -> Array:
            return (most_of_any_seed(active(carry[0])) > 0) & (carry[1] < rollouts)

        return jax.lax.while_loop(goes_on, iterate, (state, jnp.int32(0)))[0]

    def absorb(self, state: TrainState, episodes: Episodes, outcomes: Outcomes, active: Array) -> TrainState:
        """Counts and stores new episodes, and makes the updates that they earn, if the seed is `active`."""
        clock, count = Clock(state.t_env, state.episode), len(episodes.length)
        state = state._replace(
            t_env=state.t_env + active * episodes.length.sum(),
            episode=state.episode + active * count,
            sums=select(active, jax.tree.map(jnp.add, state.sums, summed(outcomes)), state.sums),
        )
        if not self.algo.learns:
            return state
        state = state._replace(replay=state.replay.add(episodes, jnp.full(count, active)))
        due = (self._earned(state.episode) - self._earned(clock.episode)) * (
            state.replay.added >= self.algo.batch_size
        )
        replay = state.replay

        def update(i: Array, small: TrainState) -> TrainState:
            return select((i < due) & ~small.diverged, self._update(small, replay, clock), small)

        small = state._replace(replay=None)  # type: ignore[arg-type]
        return jax.lax.fori_loop(0, most_of_any_seed(due), update, small)._replace(replay=replay)

    def test(self, key: Array, params: Params, t_env: Array) -> dict[str, Array]:
        key = jax.random.fold_in(jax.random.fold_in(key, _TEST), t_env)
        return summed(play(self.env, self.algo, params, key, self.test_nepisode, None)[1])

    def _step_shapes(self) -> Step:
        if isinstance(self.env, HostEnvironment):
            return jax.eval_shape(self.env.begin, self.env.record_shapes)[1]
        return jax.eval_shape(self.env.reset, jax.random.PRNGKey(0))[1]

    def _update(self, state: TrainState, replay: Replay, clock: Clock) -> TrainState:
        episodes = replay.sample(_stream(state, _SAMPLE, state.updates), self.algo.batch_size)
        learner, stats = self.learn(state.settings, state.learner, episodes, clock)
        finite = jnp.stack([jnp.isfinite(x).all() for x in jax.tree.leaves((stats, learner.params))]).all()
        updated = state._replace(learner=learner, stats=stats, updates=state.updates + 1)
        return select(finite, updated, state._replace(diverged=jnp.bool_(True)))

    @functools.cached_property
    def learn(self) -> Callable[..., tuple[Learner, Stats]]:
        """One update, from `(settings, learner, episodes, clock)`."""
        layout = self.layout or default_layout(self.algo, self.env.spec.n_agents)

        def learn(settings: Any, learner: Learner, episodes: Episodes, clock: Clock) -> tuple[Learner, Stats]:
            batch = Batch(episodes, self.env.observe, layout.lanes, layout.block)
            return self.algo.with_settings(settings).update(self.env.spec, learner, batch, clock)

        return jax.jit(in_turn(jax.jit(learn)) if layout.in_turn else learn)

    def _earned(self, episodes: Array) -> Array:
        ratio = fractions.Fraction(self.algo.update_ratio).limit_denominator(10_000)
        whole, rest = jnp.divmod(episodes, ratio.denominator)
        return whole * ratio.numerator + rest * ratio.numerator // ratio.denominator


def _stream(state: TrainState, stream: int, counter: Array) -> Array:
    return jax.random.fold_in(jax.random.fold_in(state.key, stream), counter)
