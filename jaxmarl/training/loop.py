"""Collect, store, update, test: pure functions of one seed, to run under `vmap(axis_name=SEEDS)`."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxmarl.acting.actor import ActingState, Actor
from jaxmarl.acting.rollout import RoundSizes, play, play_for_steps
from jaxmarl.acting.source import Players
from jaxmarl.algorithms.base import Algorithm
from jaxmarl.algorithms.state import Clock, LearnerState, Update
from jaxmarl.data.batch import Batch
from jaxmarl.data.buffer import Buffer, Drawn
from jaxmarl.data.episodes import INVALID, Episodes, Outcomes, summed
from jaxmarl.data.feeds import Feed
from jaxmarl.data.packing import Layout
from jaxmarl.data.seeds import COLLECT, INIT, SAMPLE, TEST, UPDATE, most_of_any_seed, stream_key
from jaxmarl.data.trees import Stats, as_arrays, select, with_axes
from jaxmarl.kernels.choice import Choice
from jaxmarl.training.layout import for_accelerator, for_cpu, games_at_once, kernel_for
from jaxmarl.training.sketches import KEY, Sketches
from jaxmarl_envs.contract import AnyEnvironment, HostEnvironment

# A seed diverges if one of these is not finite. A user's own statistics may be anything.
_MUST_BE_FINITE = ("loss", "coma_loss", "critic_loss", "grad_norm", "agent_grad_norm", "critic_grad_norm")
Settings = dict[str, Array]


class TrainState(NamedTuple):
    key: Array  # uint32[2]. It never changes: every draw folds in a counter.
    settings: Settings  # the algorithm's traced settings
    learner: LearnerState
    replay: Buffer
    t_env: Array  # int[]
    episode: Array  # int[]
    updates: Array  # int[]
    diverged: (
        Array  # bool[]: the seed has stopped, at an update that was not finite or at invalid probabilities
    )
    sums: dict[str, Array]  # of the training episodes' outcomes since the last report
    stats: Stats  # of the latest update, even if it was discarded


@dataclasses.dataclass(frozen=True)
class Loop:
    """An iteration is `collect` and then `absorb`. A pool of games takes the place of `collect`."""

    env: AnyEnvironment
    algo: Algorithm
    test_nepisode: int
    # The two forms of the loop differ only in rounding.
    for_accelerator: bool = dataclasses.field(default_factory=lambda: jax.default_backend() != "cpu")
    swept: tuple[str, ...] = ()  # a module's field, such as mixer.reg, is traced only if it is named here
    cpu_kernels: bool = True

    @property
    def actor(self) -> Actor:
        return Actor(self.algo, self.env.spec)

    @property
    def feed(self) -> Feed:
        """For its sizes. A member's own may have other settings."""
        return self.algo.feed

    @property
    def rollout_size(self) -> int:
        return self.feed.rollout_size(self.algo.batch_size_run)

    @functools.cached_property
    def kernel(self) -> Choice:
        if self.for_accelerator:
            return Choice(None, "on an accelerator")
        return kernel_for(self.algo, self.env.spec) if self.cpu_kernels else Choice(None, "cpu_kernels=false")

    @functools.cached_property
    def layout(self) -> Layout:
        if self.for_accelerator:
            return for_accelerator(self.algo, self.env.spec)
        return for_cpu(self.algo, self.env.spec, self.kernel.instruction_set)

    def settings(self, swept: Mapping[str, float]) -> dict[str, np.number]:
        """The traced settings of a member that has those `swept` values."""
        return self.algo.traced_values({name: self.algo.value_of(name) for name in self.swept} | dict(swept))

    def players(self, state: TrainState) -> Players:
        learner = state.learner
        acting = ActingState.of(self.algo, state.settings, learner.params, learner.own_state, state.t_env)
        return Players(acting, state.key, state.episode, state.diverged)

    def learning_stats(self, state: TrainState) -> dict[str, float]:
        """For a row of metrics, from a member's state on the host."""
        row: dict[str, float] = {"updates": int(state.updates)} if self.algo.learns else {}
        if "epsilon_start" in state.settings:
            row["epsilon"] = float(self._of_member(state.settings).epsilon(state.t_env))
        return row

    # The four programs.

    def init(self, seed: Array, settings: Settings) -> TrainState:
        key, algo = jax.random.PRNGKey(seed), self._of_member(settings)
        learner = algo.init(self.env.spec, jax.random.fold_in(key, INIT))
        zeros = jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), self.shapes)
        replay = zeros.replay._replace(feed_state=as_arrays(algo.feed.init()))
        return zeros._replace(key=key, settings=settings, learner=learner, replay=replay)

    def collect(self, players: Players, until: Array) -> tuple[Episodes, Outcomes, Array]:
        """Plays a rollout. The seed is active, and learns from it, if its `t_env` is below `until`.

        A seed that arrives early waits unchanged, so its course does not depend on its neighbours.
        """
        key = stream_key(players.key, COLLECT, players.episode)
        count = self.algo.batch_size_run
        one_round = functools.partial(self._play, players.acting, count=count, training=True)
        if steps := self.feed.steps:
            at_once = count if self.for_accelerator else games_at_once(count)
            sizes = RoundSizes(self.rollout_size, count, at_once)
            episodes, outcomes = play_for_steps(one_round, key, steps, sizes)
        else:
            episodes, outcomes = one_round(key)
        return episodes, outcomes, (until > players.acting.t_env) & ~players.diverged

    def absorb(self, state: TrainState, episodes: Episodes, outcomes: Outcomes, active: Array) -> TrainState:
        """Counts and stores new episodes, and makes the updates that they earn, if the seed is `active`."""
        clock, count = Clock(state.t_env, state.episode), len(episodes.length)
        is_played = episodes.length > 0 if self.feed.steps else None
        sums = select(active, summed(outcomes, is_played, state.sums), state.sums)
        state = state._replace(
            t_env=state.t_env + active * episodes.length.sum(),
            episode=state.episode + active * (count if is_played is None else is_played.sum()),
            sums=sums,
            diverged=state.diverged | (sums[INVALID] > 0),
        )
        if not self.algo.learns:
            return state
        feed, replay = self._of_member(state.settings).feed, state.replay
        feed_state = select(active, as_arrays(feed.add(replay, replay.places(count))), replay.feed_state)
        replay = replay.add(episodes, active)._replace(feed_state=feed_state)
        due = active * (replay.added >= feed.batch_size) * feed.due(clock.episode, state.episode)

        def update(i: Array, state: TrainState) -> TrainState:
            return select((i < due) & ~state.diverged, self._update(state, replay.episodes, clock), state)

        # The stored episodes stay out of the loop's state, where `select` would copy them.
        state = state._replace(replay=replay._replace(episodes=None))  # type: ignore[arg-type]
        state = jax.lax.fori_loop(0, most_of_any_seed(due), update, state)
        return state._replace(replay=replay._replace(feed_state=state.replay.feed_state))

    def test(self, players: Players) -> dict[str, Array]:
        key = stream_key(players.key, TEST, jnp.asarray(players.acting.t_env))
        return summed(self._play(players.acting, key, self.test_nepisode, training=False)[1])

    # What is known before anything is compiled.

    @functools.cached_property
    def sketches(self) -> Sketches:
        return Sketches(self.env, self.algo, self.settings({}))

    @functools.cached_property
    def shapes(self) -> TrainState:
        """The shapes and types of one seed's state, known without allocating it."""
        update, episodes, outcomes = with_axes(self.sketches.learning.out_info[0])
        count, flag = with_axes((np.int32(0), np.False_))
        episodes = with_axes(episodes, self.feed.capacity, drop=1)
        replay = Buffer(episodes, count, jax.eval_shape(lambda: as_arrays(self.feed.init())))
        sums = jax.eval_shape(summed, outcomes)
        settings = with_axes(self.settings({}))
        return TrainState(
            KEY, settings, update.learner, replay, count, count, count, flag, sums, update.stats
        )  # type: ignore[arg-type]

    @functools.cached_property
    def rollout_shapes(self) -> tuple[Episodes, Outcomes]:
        """The shapes and types of what one seed collects at a time."""
        (_, episodes, outcomes), count = self.sketches.learning.out_info[0], self.rollout_size
        episodes = with_axes(episodes, count, drop=1)._replace(key=with_axes(KEY, count))
        return episodes, with_axes(outcomes, count)

    # The parts of the programs.

    def _of_member(self, settings: Settings) -> Algorithm:
        """The algorithm with a member's traced settings."""
        return self.algo.with_settings(settings)

    def _play(
        self, acting: ActingState, key: Array, count: int, training: bool, only_games: Array | None = None
    ) -> tuple[Episodes, Outcomes]:
        assert not isinstance(self.env, HostEnvironment)
        return play(self.env, self.actor, acting, key, count, training, self.for_accelerator, only_games)

    def _update(self, state: TrainState, stored: Episodes, clock: Clock) -> TrainState:
        feed, replay = self._of_member(state.settings).feed, state.replay._replace(episodes=stored)
        sample = feed.draw(replay, stream_key(state.key, SAMPLE, state.updates), clock.t_env)
        drawn, key = Drawn.of(stored, sample.places), stream_key(state.key, UPDATE, state.updates)
        learner, stats, errors = self._learn(
            state.settings, state.learner, drawn, key, sample.importance, clock
        )
        replay = state.replay._replace(feed_state=as_arrays(feed.learnt(replay, sample, stats, errors)))
        updated = state._replace(learner=learner, replay=replay, stats=stats, updates=state.updates + 1)
        checked = [value for name, value in stats.items() if name in _MUST_BE_FINITE]
        is_finite = jnp.isfinite(ravel_pytree((checked, learner.params))[0]).all()
        return select(is_finite, updated, state._replace(diverged=jnp.bool_(True), stats=stats))

    @functools.cached_property
    def _learn(self) -> Callable[..., Update]:
        """One update. JAX batches a loop's body several times, and `jit` lets it reuse the trace."""

        @jax.jit
        def learn(
            settings: Settings,
            learner: LearnerState,
            drawn: Drawn,
            key: Array,
            importance: Array | None,
            clock: Clock,
        ) -> Update:
            batch = Batch(drawn.episodes, drawn.observer(self.env.observe), self.layout, key, importance)
            return self._of_member(settings).update(self.env.spec, learner, batch, clock)

        return learn if self.layout.all_seeds_at_once else jax.jit(jax.custom_batching.sequential_vmap(learn))
