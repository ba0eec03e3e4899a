"""Collect, store, update, test: pure functions of one seed, to run under `vmap(axis_name=SEEDS)`."""

import dataclasses
import fractions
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
from jaxmarl.data.episodes import INVALID, Episodes, Outcomes, summed
from jaxmarl.data.packing import Layout
from jaxmarl.data.replay import Drawn, Replay, draw_by_priority, with_errors
from jaxmarl.data.seeds import COLLECT, INIT, SAMPLE, TEST, UPDATE, most_of_any_seed, stream_key
from jaxmarl.data.trees import PyTree, Stats, select, with_axes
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
    replay: Replay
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
            row["epsilon"] = float(self._of_member(type(self.algo).epsilon)(state.settings, state.t_env))
        return row

    # The four programs.

    def init(self, seed: Array, settings: Settings) -> TrainState:
        key = jax.random.PRNGKey(seed)
        learner = self._of_member(type(self.algo).init)(
            settings, self.env.spec, jax.random.fold_in(key, INIT)
        )
        zeros = jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), self.shapes)
        return zeros._replace(key=key, settings=settings, learner=learner)

    def collect(self, players: Players, until: Array) -> tuple[Episodes, Outcomes, Array]:
        """Plays a rollout. The seed is active, and learns from it, if its `t_env` is below `until`.

        A seed that arrives early waits unchanged, so its course does not depend on its neighbours.
        """
        key = stream_key(players.key, COLLECT, players.episode)
        count = self.algo.batch_size_run
        one_round = functools.partial(self._play, players.acting, count=count, training=True)
        if steps := self.algo.steps_per_update:
            at_once = count if self.for_accelerator else games_at_once(count)
            sizes = RoundSizes(self.algo.rollout_size, count, at_once)
            episodes, outcomes = play_for_steps(one_round, key, steps, sizes)
        else:
            episodes, outcomes = one_round(key)
        return episodes, outcomes, (until > players.acting.t_env) & ~players.diverged

    def absorb(self, state: TrainState, episodes: Episodes, outcomes: Outcomes, active: Array) -> TrainState:
        """Counts and stores new episodes, and makes the updates that they earn, if the seed is `active`."""
        clock, count = Clock(state.t_env, state.episode), len(episodes.length)
        is_played = episodes.length > 0 if self.algo.steps_per_update else None
        sums = select(active, summed(outcomes, is_played, state.sums), state.sums)
        state = state._replace(
            t_env=state.t_env + active * episodes.length.sum(),
            episode=state.episode + active * (count if is_played is None else is_played.sum()),
            sums=sums,
            diverged=state.diverged | (sums[INVALID] > 0),
        )
        if not self.algo.learns:
            return state
        replay = state.replay.add(episodes, jnp.full(count, active))
        earned = self._earned(state.episode) - self._earned(clock.episode)
        due = active if self.algo.steps_per_update else earned * (replay.added >= self.algo.batch_size)

        def update(i: Array, state: TrainState) -> TrainState:
            return select((i < due) & ~state.diverged, self._update(state, replay.episodes, clock), state)

        # The stored episodes stay out of the loop's state, where `select` would copy them.
        state = state._replace(replay=replay._replace(episodes=None))  # type: ignore[arg-type]
        state = jax.lax.fori_loop(0, most_of_any_seed(due), update, state)
        return state._replace(replay=replay._replace(priorities=state.replay.priorities))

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
        episodes, priorities = with_axes((episodes, update.errors), self.algo.capacity, drop=1)
        replay, sums = Replay(episodes, count, priorities), jax.eval_shape(summed, outcomes)
        settings = with_axes(self.settings({}))
        return TrainState(
            KEY, settings, update.learner, replay, count, count, count, flag, sums, update.stats
        )  # type: ignore[arg-type]

    @functools.cached_property
    def rollout_shapes(self) -> tuple[Episodes, Outcomes]:
        """The shapes and types of what one seed collects at a time."""
        (_, episodes, outcomes), count = self.sketches.learning.out_info[0], self.algo.rollout_size
        return with_axes(episodes, count, drop=1), with_axes(outcomes, count)

    # The parts of the programs.

    def _of_member(self, function: Callable[..., PyTree]) -> Callable[..., PyTree]:
        """Makes a function of the algorithm into one of a member's traced settings, which it then has."""
        return lambda settings, *arguments: function(self.algo.with_settings(settings), *arguments)

    def _play(
        self, acting: ActingState, key: Array, count: int, training: bool, only_games: Array | None = None
    ) -> tuple[Episodes, Outcomes]:
        assert not isinstance(self.env, HostEnvironment)
        return play(self.env, self.actor, acting, key, count, training, self.for_accelerator, only_games)

    def _update(self, state: TrainState, stored: Episodes, clock: Clock) -> TrainState:
        key, count = stream_key(state.key, SAMPLE, state.updates), self.algo.batch_size
        replay, importance = state.replay._replace(episodes=stored), None
        if replay.priorities is None:
            index = replay.draw(key, count, unroll=self.layout.block)
        else:
            exponents = self._of_member(type(self.algo).priority_exponents)(state.settings, clock.t_env)
            index, importance = draw_by_priority(key, replay.priorities, count, *exponents)
        key = stream_key(state.key, UPDATE, state.updates)
        drawn = Drawn.of(stored, index)
        learner, stats, errors = self._learn(state.settings, state.learner, drawn, key, importance, clock)
        updated = state._replace(learner=learner, stats=stats, updates=state.updates + 1)
        if replay.priorities is not None and errors is not None:
            priorities = with_errors(replay.priorities, index, errors)
            updated = updated._replace(replay=state.replay._replace(priorities=priorities))
        checked = [value for name, value in stats.items() if name in _MUST_BE_FINITE]
        is_finite = jnp.isfinite(ravel_pytree((checked, learner.params))[0]).all()
        return select(is_finite, updated, state._replace(diverged=jnp.bool_(True), stats=stats))

    @functools.cached_property
    def _learn(self) -> Callable[..., Update]:
        """One update. JAX batches a loop's body several times, and `jit` lets it reuse the trace."""

        @jax.jit
        @self._of_member
        def learn(
            algo: Algorithm,
            learner: LearnerState,
            drawn: Drawn,
            key: Array,
            importance: Array | None,
            clock: Clock,
        ) -> Update:
            batch = Batch(drawn.episodes, drawn.observer(self.env.observe), self.layout, key, importance)
            return algo.update(self.env.spec, learner, batch, clock)

        return learn if self.layout.all_seeds_at_once else jax.jit(jax.custom_batching.sequential_vmap(learn))

    def _earned(self, episodes: Array) -> Array:
        """⌊episodes · update ratio⌋, by the nearest fraction whose terms multiply within 32 bits."""
        whole, part = divmod(fractions.Fraction(self.algo.update_ratio), 1)
        nearest = (part.limit_denominator(2**bits - 1) for bits in range(31, 0, -1))
        fraction = next(x for x in nearest if x.numerator * x.denominator < 2**31)
        rounds, rest = jnp.divmod(episodes, fraction.denominator)
        numerator = fraction.numerator
        return episodes * int(whole) + rounds * numerator + rest * numerator // fraction.denominator
