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
from jax.flatten_util import ravel_pytree

from jaxmarl.algorithms.base import Algorithm, Clock, Learner, Stats, select
from jaxmarl.batch import Batch, Episodes, Layout, most_of_any_seed
from jaxmarl.networks.agents import Params
from jaxmarl.training.layout import for_accelerator, for_cpu
from jaxmarl.training.replay import Replay
from jaxmarl.training.rollout import Outcomes, act, outcomes_of, play
from jaxmarl_envs.contract import AnyEnvironment, HostEnvironment, Step, View

_INIT, _COLLECT, _SAMPLE, _TEST = range(4)  # each seed's random streams
_KEY = jax.ShapeDtypeStruct((2,), jnp.uint32)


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
    stats: Stats  # of the latest update, even if it was discarded


def summed(outcomes: Outcomes) -> dict[str, Array]:
    extra = {"count": jnp.ones_like(outcomes["return"]), "return_squared": outcomes["return"] ** 2}
    return {name: values.sum() for name, values in (outcomes | extra).items()}


class Acting(NamedTuple):
    """The part of a seed's state that playing reads. It holds no mixer, so a new one recompiles no game."""

    key: Array
    settings: dict[str, Array]
    params: Params  # the agents'
    t_env: Array
    episode: Array
    diverged: Array

    @classmethod
    def of(cls, state: TrainState) -> "Acting":
        params = state.learner.params["agent"]
        return cls(state.key, state.settings, params, state.t_env, state.episode, state.diverged)


@dataclasses.dataclass(frozen=True)
class Loop:
    """An iteration is `collect` and then `absorb`. A pool of games takes the place of `collect`."""

    env: AnyEnvironment
    algo: Algorithm
    test_nepisode: int
    # The two forms of the loop differ only in rounding.
    for_accelerator: bool = dataclasses.field(default_factory=lambda: jax.default_backend() != "cpu")

    @functools.cached_property
    def layout(self) -> Layout:
        return (for_accelerator if self.for_accelerator else for_cpu)(self.algo, self.env.spec)

    @functools.cached_property
    def learning_sketch(self) -> jax.stages.Traced:
        """A new learner's update on one blank episode. It traces quickly, and calls all of the learner."""
        spec = self.env.spec

        def sketch(key: Array, settings: dict[str, Array], step: Step, count: Array) -> TrainState:
            learner, slots = self.algo.init(spec, key), (1, spec.episode_limit + 1)
            snapshots = jax.tree.map(lambda x: jnp.broadcast_to(x, (*slots, *x.shape)), step.snapshot)
            actions = jnp.full((*slots, spec.n_agents), count, jnp.int16)
            rewards = jnp.full(slots, step.reward, jnp.float32)
            episodes = Episodes(snapshots, actions, rewards, count[None], step.terminated[None])
            sums, stats = summed(outcomes_of(step, step.reward, count)), dict[str, Array]()
            if self.algo.learns:
                layout = Layout(lanes=1, block=1, keeps_activations=False, all_seeds_at_once=False)
                batch = Batch(episodes, self.env.observe, layout)
                learner, stats = self.algo.with_settings(settings).update(
                    spec, learner, batch, Clock(count, count)
                )
            return TrainState(
                key, settings, learner, Replay(episodes, count), count, count, count, count > 0, sums, stats
            )

        with self.algo.precision():
            arguments = _KEY, self.settings({}), self._step_shapes, np.int32(0)
            return jax.jit(sketch, keep_unused=True).trace(*with_axes(arguments))

    @functools.cached_property
    def acting_sketch(self) -> jax.stages.Traced:
        """One step of acting, in training and in a test."""
        spec = self.env.spec

        def sketch(acting: Acting, view: View, last_actions: Array, draws: Array) -> Any:
            algo, hidden = self.algo.with_settings(acting.settings), self.algo.agents(spec).initial_hidden()
            inputs = hidden + draws[0], view, last_actions, draws
            return [act(algo, spec, acting.params, e, *inputs) for e in (None, algo.epsilon(acting.t_env))]

        with self.algo.precision():
            view = jax.eval_shape(self.env.observe, self._step_shapes.snapshot)
            per_agent = (np.zeros(spec.n_agents, dtype) for dtype in (np.int32, np.float32))
            return jax.jit(sketch, keep_unused=True).trace(Acting.of(self.shapes), view, *per_agent)

    @functools.cached_property
    def shapes(self) -> TrainState:
        """The shapes and types of one seed's state, known without allocating it."""
        state = with_axes(self.learning_sketch.out_info)
        episodes = with_axes(state.replay.episodes, self.algo.capacity, drop=1)
        return state._replace(replay=state.replay._replace(episodes=episodes))

    @functools.cached_property
    def rollout_shapes(self) -> tuple[Episodes, Outcomes]:
        """The shapes and types of what one seed collects at a time."""
        step, count = self._step_shapes, self.algo.batch_size_run
        outcomes = jax.eval_shape(outcomes_of, step, step.reward, self.shapes.t_env)
        return with_axes(self.shapes.replay.episodes, count, drop=1), with_axes(outcomes, count)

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

    def collect(self, acting: Acting, until: Array) -> tuple[Episodes, Outcomes, Array]:
        """Plays a rollout. The seed is active, and learns from it, if its `t_env` is below `until`.

        A seed that arrives early waits unchanged, so its course does not depend on its neighbours.
        """
        key, algo = _stream(acting.key, _COLLECT, acting.episode), self.algo.with_settings(acting.settings)
        epsilon, count = algo.epsilon(acting.t_env), algo.batch_size_run
        episodes, outcomes = play(self.env, algo, acting.params, key, count, epsilon, self.for_accelerator)
        return episodes, outcomes, (acting.t_env < until) & ~acting.diverged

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

    def test(self, acting: Acting) -> dict[str, Array]:
        key, algo = _stream(acting.key, _TEST, acting.t_env), self.algo.with_settings(acting.settings)
        return summed(
            play(self.env, algo, acting.params, key, self.test_nepisode, None, self.for_accelerator)[1]
        )

    @functools.cached_property
    def _step_shapes(self) -> Step:
        with self.algo.precision():
            if isinstance(self.env, HostEnvironment):
                return jax.eval_shape(self.env.begin, self.env.record_shapes)[1]
            return jax.eval_shape(self.env.reset, _KEY)[1]

    def _update(self, state: TrainState, replay: Replay, clock: Clock) -> TrainState:
        key = _stream(state.key, _SAMPLE, state.updates)
        episodes = replay.sample(key, self.algo.batch_size, unroll=self.layout.block)
        learner, stats = self._learn(state.settings, state.learner, episodes, clock)
        finite = jnp.isfinite(ravel_pytree((stats, learner.params))[0]).all()
        updated = state._replace(learner=learner, stats=stats, updates=state.updates + 1)
        return select(finite, updated, state._replace(diverged=jnp.bool_(True), stats=stats))

    @functools.cached_property
    def _learn(self) -> Callable[..., tuple[Learner, Stats]]:
        """One update. JAX batches a loop's body several times, and `jit` lets it reuse the trace."""

        @jax.jit
        def learn(settings: Any, learner: Learner, episodes: Episodes, clock: Clock) -> tuple[Learner, Stats]:
            batch = Batch(episodes, self.env.observe, self.layout)
            return self.algo.with_settings(settings).update(self.env.spec, learner, batch, clock)

        return learn if self.layout.all_seeds_at_once else jax.jit(jax.custom_batching.sequential_vmap(learn))

    def _earned(self, episodes: Array) -> Array:
        """⌊episodes · update ratio⌋, by the nearest fraction whose terms multiply within 32 bits."""
        whole, part = divmod(fractions.Fraction(self.algo.update_ratio), 1)
        nearest = (part.limit_denominator(2**bits - 1) for bits in range(31, 0, -1))
        numerator, denominator = next(
            x for x in nearest if x.numerator * x.denominator < 2**31
        ).as_integer_ratio()
        rounds, rest = jnp.divmod(episodes, denominator)
        return episodes * int(whole) + rounds * numerator + rest * numerator // denominator


def _stream(key: Array, stream: int, counter: Array) -> Array:
    return jax.random.fold_in(jax.random.fold_in(key, stream), counter)


def with_axes(tree: Any, *axes: int, drop: int = 0) -> Any:
    """The shapes of a pytree's leaves, with new leading axes in place of the first `drop`."""
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct((*axes, *x.shape[drop:]), x.dtype), tree)
