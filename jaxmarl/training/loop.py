"""Collect, store, update, test: pure functions of one seed, to run under `vmap(axis_name=SEEDS)`."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxmarl.acting.actor import ActingState, Actor
from jaxmarl.acting.rivals import League, Rivalry, SelfPlay
from jaxmarl.acting.rollout import RoundSizes, play, play_for_steps
from jaxmarl.acting.source import Players
from jaxmarl.algorithms.base import Algorithm
from jaxmarl.algorithms.state import Clock, LearnerState, Update
from jaxmarl.data.batch import Batch
from jaxmarl.data.buffer import Buffer, Drawn
from jaxmarl.data.dataset import Dataset
from jaxmarl.data.episodes import INVALID, Episodes, Outcomes, summed
from jaxmarl.data.feeds import Feed, Sample
from jaxmarl.data.packing import Layout
from jaxmarl.data.seeds import COLLECT, INIT, LEAGUE, SAMPLE, TEST, UPDATE, most_of_any_seed, stream_key
from jaxmarl.data.trees import Params, PyTree, Stats, as_arrays, entry, select, with_axes
from jaxmarl.kernels.choice import Choice
from jaxmarl.training.layout import for_accelerator, for_cpu, games_at_once, kernel_for
from jaxmarl.training.sketches import KEY, Sketches
from jaxmarl_envs.contract import AnyEnvironment, View

# A seed diverges if one of these is not finite. A user's own statistics may be anything.
_MUST_BE_FINITE = ("loss", "coma_loss", "critic_loss", "grad_norm", "agent_grad_norm", "critic_grad_norm")
Settings = dict[str, Array]


class TrainState(NamedTuple):
    key: Array  # uint32[2]. It never changes: every draw folds in a counter.
    settings: Settings  # the algorithm's traced settings
    learner: LearnerState
    replay: Buffer
    t_env: Array  # int[]. On a dataset, this and `episode` count the updates
    episode: Array  # int[]
    updates: Array  # int[]
    diverged: (
        Array  # bool[]: the seed has stopped, at an update that was not finite or at invalid probabilities
    )
    sums: dict[str, Array]  # of the training episodes' outcomes since the last report
    stats: Stats  # of the latest update, even if it was discarded
    rivals: tuple[Params, ...] = ()  # the weights of the policies that are opponents
    league: League | None = None  # in self-play


@dataclasses.dataclass(frozen=True)
class Loop:
    """An iteration is `collect` and then `absorb`. A pool of games takes the place of `collect`.

    On a dataset, `study` takes the place of both, and the environment plays only the tests.
    """

    env: AnyEnvironment
    algo: Algorithm
    test_nepisode: int
    # The two forms of the loop differ only in rounding.
    for_accelerator: bool = dataclasses.field(default_factory=lambda: jax.default_backend() != "cpu")
    swept: tuple[str, ...] = ()  # a module's field, such as mixer.reg, is traced only if it is named here
    cpu_kernels: bool = True
    dataset: Dataset | None = None  # on the host

    @property
    def actor(self) -> Actor:
        return Actor(self.algo, self.env.spec)

    @property
    def feed(self) -> Feed:
        """For its sizes. A member's own may have other settings."""
        return self._feed_of(self.algo)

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
            layout = for_accelerator(self.algo, self.env.spec)
        else:
            layout = for_cpu(self.algo, self.env.spec, self.kernel.instruction_set)
        return layout._replace(most_steps=None) if self.dataset else layout

    @property
    def rivals(self) -> tuple[Params, ...]:
        """Their weights, on the host. The programs take them from the state."""
        return self.env.weights if isinstance(self.env, Rivalry) else ()

    @property
    def self_play(self) -> SelfPlay | None:
        return self.env.self_play if isinstance(self.env, Rivalry) else None

    def settings(self, swept: Mapping[str, float]) -> dict[str, np.number]:
        """The traced settings of a member that has those `swept` values."""
        return self.algo.traced_values({name: self.algo.value_of(name) for name in self.swept} | dict(swept))

    def players(self, state: TrainState) -> Players:
        learner = state.learner
        acting = ActingState.of(self.algo, state.settings, learner.params, learner.own_state, state.t_env)
        return Players(acting, state.key, state.episode, state.diverged, state.rivals, state.league)

    def learning_stats(self, state: TrainState) -> dict[str, float]:
        """For a row of metrics, from a member's state on the host."""
        if self.dataset:
            return {}
        row: dict[str, float] = {"updates": int(state.updates)} if self.algo.learns else {}
        if "epsilon_start" in state.settings:
            row["epsilon"] = float(self._of_member(state.settings).epsilon(state.t_env))
        return row

    # The programs.

    def init(self, seed: Array, settings: Settings) -> TrainState:
        key, algo = jax.random.PRNGKey(seed), self._of_member(settings)
        learner = algo.init(self.env.spec, jax.random.fold_in(key, INIT))
        zeros = jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), self.shapes)
        feed = self._feed_of(algo)
        replay = zeros.replay._replace(feed_state=as_arrays(feed.init()))
        if self.dataset:
            blank = jax.tree.map(jnp.zeros_like, with_axes(self.dataset.episodes))
            added = feed.add(replay._replace(episodes=blank), jnp.arange(self.dataset.size))
            replay = replay._replace(feed_state=as_arrays(added))
        return zeros._replace(key=key, settings=settings, learner=learner, replay=replay)

    def collect(self, players: Players, until: Array) -> tuple[Episodes, Outcomes, Array]:
        """Plays a rollout. The seed is active, and learns from it, if its `t_env` is below `until`.

        A seed that arrives early waits unchanged, so its course does not depend on its neighbours.
        """
        key = stream_key(players.key, COLLECT, players.episode)
        count = self.algo.batch_size_run
        one_round = functools.partial(
            self._play, self._env_of(players), players.acting, count=count, training=True
        )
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
            return select((i < due) & ~state.diverged, self._update(state, replay, clock), state)

        # The stored episodes and the league stay out of the loop's state, where `select` would copy them.
        league, state = state.league, state._replace(replay=replay._replace(episodes=None), league=None)  # type: ignore[arg-type]
        state = jax.lax.fori_loop(0, most_of_any_seed(due), update, state)
        if self.self_play and league:
            league = league.with_entry(state.learner.params["agent"], state.t_env // self.self_play.interval)
        return state._replace(replay=replay._replace(feed_state=state.replay.feed_state), league=league)

    def study(self, state: TrainState, count: Array, dataset: Dataset) -> TrainState:
        """Learns from that many batches of the dataset, which all seeds share. Pretraining comes first."""
        buffer = Buffer(dataset.episodes, jnp.int32(dataset.size))

        def repeated(times: Array, once: Callable[[TrainState], TrainState], state: TrainState) -> TrainState:
            def step(i: Array, state: TrainState) -> TrainState:
                return select((i < times) & ~state.diverged, once(state), state)

            return jax.lax.fori_loop(0, most_of_any_seed(times), step, state)

        def pretrain(state: TrainState) -> TrainState:
            clock = Clock(state.t_env, state.episode)
            drawn, key = self._draw(state, buffer, clock, dataset.views)[1:]
            learner = self._pretrain(state.settings, state.learner, drawn, key, clock)
            return state._replace(learner=learner, updates=state.updates + 1)

        def update(state: TrainState) -> TrainState:
            state = self._update(state, buffer, Clock(state.t_env, state.episode), dataset.views)
            return state._replace(t_env=state.t_env + 1, episode=state.episode + 1)

        first = jnp.clip(self.algo.pretraining_updates - state.updates, 0, count)
        if self.algo.pretraining_updates:
            state = repeated(first, pretrain, state)
        return repeated(count - first, update, state)

    def test(self, players: Players) -> dict[str, Array]:
        key = stream_key(players.key, TEST, jnp.asarray(players.acting.t_env))
        env = self.self_play.test_env if self.self_play else self._env_of(players)
        return summed(self._play(env, players.acting, key, self.test_nepisode, training=False)[1])

    # What is known before anything is compiled.

    @functools.cached_property
    def sketches(self) -> Sketches:
        return Sketches(self.env, self.algo, self.settings({}))

    @functools.cached_property
    def shapes(self) -> TrainState:
        """The shapes and types of one seed's state, known without allocating it."""
        update, episodes, outcomes = with_axes(self.sketches.learning.out_info[0])
        count, flag = with_axes((np.int32(0), np.False_))
        episodes = with_axes(episodes, 0 if self.dataset else self.feed.capacity, drop=1)
        replay = Buffer(episodes, count, jax.eval_shape(lambda: as_arrays(self.feed.init())))
        sums = jax.eval_shape(summed, outcomes)
        settings = with_axes(self.settings({}))
        league = self.self_play and League(
            with_axes(update.learner.params["agent"], self.self_play.size), count, count
        )
        counters, opponents = (count, count, count, flag), (with_axes(self.rivals), league)
        return TrainState(KEY, settings, update.learner, replay, *counters, sums, update.stats, *opponents)  # type: ignore[arg-type]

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

    def _feed_of(self, algo: Algorithm) -> Feed:
        return algo.feed.on_dataset(self.dataset.size) if self.dataset else algo.feed

    def _env_of(self, players: Players) -> Any:
        """With the rivals' weights. In self-play, a rollout's games share one entry of the league."""
        if not isinstance(self.env, Rivalry):
            return self.env
        own, key = None, stream_key(players.key, LEAGUE, players.episode)
        if players.league:
            drawn = players.league.draw(key, players.acting.params["agent"])
            own = ActingState(players.acting.settings, {"agent": drawn})
        return self.env.with_weights(players.rivals, own)

    def _play(
        self,
        env: Any,
        acting: ActingState,
        key: Array,
        count: int,
        training: bool,
        only_games: Array | None = None,
    ) -> tuple[Episodes, Outcomes]:
        return play(env, self.actor, acting, key, count, training, self.for_accelerator, only_games)

    def _draw(
        self, state: TrainState, buffer: Buffer, clock: Clock, views: View | None
    ) -> tuple[Sample, Drawn, Array]:
        """An update's episodes and its key. The `views` are those of a dataset."""
        feed, stored = self._feed_of(self._of_member(state.settings)), buffer.episodes
        buffer = buffer._replace(feed_state=state.replay.feed_state)
        sample = feed.draw(buffer, stream_key(state.key, SAMPLE, state.updates), clock.t_env)
        drawn = Drawn(entry(stored, sample.places), views) if views else Drawn.of(stored, sample.places)
        return sample, drawn, stream_key(state.key, UPDATE, state.updates)

    def _update(
        self, state: TrainState, buffer: Buffer, clock: Clock, views: View | None = None
    ) -> TrainState:
        """The feed's state is that in `state`, and not the `buffer`'s."""
        sample, drawn, key = self._draw(state, buffer, clock, views)
        learner, stats, errors = self._learn(
            state.settings, state.learner, drawn, key, sample.importance, clock
        )
        feed = self._feed_of(self._of_member(state.settings))
        feed_state = feed.learnt(buffer._replace(feed_state=state.replay.feed_state), sample, stats, errors)
        replay = state.replay._replace(feed_state=as_arrays(feed_state))
        updated = state._replace(learner=learner, replay=replay, stats=stats, updates=state.updates + 1)
        checked = [value for name, value in stats.items() if name in _MUST_BE_FINITE]
        is_finite = jnp.isfinite(ravel_pytree((checked, learner.params))[0]).all()
        return select(is_finite, updated, state._replace(diverged=jnp.bool_(True), stats=stats))

    @functools.cached_property
    def _learn(self) -> Callable[..., Update]:
        def learn(
            settings: Settings,
            learner: LearnerState,
            drawn: Drawn,
            key: Array,
            importance: Array | None,
            clock: Clock,
        ) -> Update:
            batch = self._batch(drawn, key, importance)
            return self._of_member(settings).update(self.env.spec, learner, batch, clock)

        return self._over_seeds(learn)

    @functools.cached_property
    def _pretrain(self) -> Callable[..., LearnerState]:
        def pretrain(
            settings: Settings, state: LearnerState, drawn: Drawn, key: Array, clock: Clock
        ) -> PyTree:
            learner = state.as_learner(self.env.spec, clock)
            return LearnerState.of(self._of_member(settings).pretrain(learner, self._batch(drawn, key)))

        return self._over_seeds(pretrain)

    def _batch(self, drawn: Drawn, key: Array, importance: Array | None = None) -> Batch:
        observe = (lambda view: view) if self.dataset else self.env.observe
        return Batch(drawn.episodes, drawn.observer(observe), self.layout, key, importance)

    def _over_seeds(self, function: Callable[..., PyTree]) -> Callable[..., PyTree]:
        """JAX batches a loop's body several times, and `jit` lets it reuse the trace."""
        traced = jax.jit(function)
        return (
            traced if self.layout.all_seeds_at_once else jax.jit(jax.custom_batching.sequential_vmap(traced))
        )
