"""Plays whole episodes on a pure environment. Shapes: E episodes, T + 1 timesteps, N agents."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.acting.actor import ActingState, Actor, Chance
from jaxmarl.acting.fused import Fused, Separate
from jaxmarl.data.episodes import Episodes, Outcomes, only, outcomes_of
from jaxmarl.data.in_place import write_slice
from jaxmarl.data.seeds import most_of_any_seed, nth_key
from jaxmarl.data.trees import PyTree, repeated, select
from jaxmarl_envs.contract import Environment, Step
from jaxmarl_envs.sim.env import SimEnv


class _Game(NamedTuple):
    state: PyTree
    step: Step
    actions: Array  # int[N]: the latest, or -1 at the start
    total: Array  # []: the return so far
    length: Array  # int[]


class _Carry(NamedTuple):
    t: Array  # int[]
    games: PyTree  # [E, ...]
    hidden: PyTree  # [E, N, ...]
    record: PyTree  # snapshots, actions and rewards, [E, T + 1, ...]


def _kept_if(was_over: Array, last: Step, step: Step) -> Step:
    """The step, or the outcome of the episode's `last` one if it was over already."""
    outcome = {name: getattr(last, name) for name in ("terminated", "truncated", "won", "info")}
    kept = select(was_over, outcome, {name: getattr(step, name) for name in outcome})
    return step._replace(reward=jnp.where(was_over, 0, step.reward), **kept)


def play(
    env: Environment,
    actor: Actor,
    acting: ActingState,
    key: Array,
    count: int,
    training: bool,
    fuse: bool = False,
) -> tuple[Episodes, Outcomes]:
    """Plays `count` episodes side by side, until the last one ends.

    It must run under the seeds' `vmap`. The compiler drops the record of the episodes if it goes unused.
    With `fuse`, the games and their record are held in one array each, which suits an accelerator.
    """
    spec, timesteps = env.spec, env.spec.episode_limit + 1
    reset_key, action_key = jax.random.split(key)
    draws = jax.random.uniform(action_key, (timesteps, count, spec.n_agents))

    def chance_at(t: Array) -> Chance:
        return Chance(draws[t], nth_key(action_key, 1 + t * count + jnp.arange(count)[:, None]))

    def begin(key: Array) -> _Game:
        state, step = env.reset(key)
        return _Game(state, step, jnp.full(spec.n_agents, -1, jnp.int32), jnp.zeros(()), jnp.int32(0))

    @functools.partial(jax.jit, inline=True)  # so that it is traced once
    @jax.vmap
    def advance(game: _Game, hidden: PyTree, chance: Chance) -> tuple[_Game, PyTree, PyTree]:
        view = env.observe(game.step.snapshot)
        hidden, actions = actor.act(acting, hidden, view, game.actions, chance, training)
        state, step = env.step(game.state, actions)
        was_over = game.step.terminated | game.step.truncated
        if not isinstance(env, SimEnv):  # another may tell of a win in the episode's last step alone
            step = _kept_if(was_over, game.step, step)
        length = game.length + ~was_over
        timestep = game.step.snapshot, actions.astype(jnp.int16), step.reward
        return _Game(state, step, actions, game.total + step.reward, length), hidden, timestep

    games = jax.vmap(begin)(jax.random.split(reset_key, count))
    hidden = repeated(actor.initial_hidden(), count)
    shapes = advance.eval_shape(games, hidden, chance_at(jnp.int32(0)))
    game, _, timestep = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype, weak_type=x.weak_type), shapes
    )
    game_form, timestep_form = (Fused(game), Fused(timestep)) if fuse else (Separate(), Separate())

    def unfinished(carry: _Carry) -> Array:
        return (carry.t <= most_of_any_seed(game_form.split(carry.games).length.max())) & (
            carry.t < timesteps
        )

    def one_step(carry: _Carry) -> _Carry:
        games, hidden, timestep = advance(game_form.split(carry.games), carry.hidden, chance_at(carry.t))

        def write(record: Array, new: Array) -> Array:
            return write_slice(record, new[:, None], carry.t, axis=1)

        record = jax.tree.map(write, carry.record, timestep_form.fuse(timestep))
        return _Carry(carry.t + 1, game_form.fuse(games), hidden, record)

    blank = jax.eval_shape(timestep_form.fuse, timestep)
    record = jax.tree.map(lambda x: jnp.zeros((count, timesteps, *x.shape), x.dtype), blank)
    last = jax.lax.while_loop(
        unfinished, one_step, _Carry(jnp.int32(0), game_form.fuse(games), hidden, record)
    )
    games = game_form.split(last.games)
    length = jnp.minimum(games.length, spec.episode_limit)
    snapshots, actions, rewards = timestep_form.split(last.record)
    episodes = Episodes(snapshots, actions, rewards, length, games.step.terminated)
    return episodes, outcomes_of(games.step, games.total, length)


def play_for_steps(
    play_round: Callable[[Array], tuple[Episodes, Outcomes]], key: Array, steps: int, most_episodes: int
) -> tuple[Episodes, Outcomes]:
    """Plays rounds of episodes until they hold that many `steps`, as if one had been played after another.

    It must run under the seeds' `vmap`. Of the `most_episodes` that it returns, those after the one that
    completed the steps are empty.
    """
    play_round = jax.jit(play_round, inline=True)  # so that it is traced once
    shapes = jax.eval_shape(play_round, key)
    count = shapes[0].length.shape[0]

    def is_short(carry: tuple[Array, tuple[Episodes, Outcomes]]) -> Array:
        played, (episodes, _) = carry
        return (most_of_any_seed(episodes.length.sum() < steps) > 0) & (played < most_episodes)

    def one_round(carry: tuple[Array, PyTree]) -> tuple[Array, PyTree]:
        played, new = carry[0], play_round(jax.random.fold_in(key, carry[0]))
        return played + count, jax.tree.map(lambda all, x: write_slice(all, x, played, axis=0), carry[1], new)

    blank = jax.tree.map(lambda x: jnp.zeros((most_episodes, *x.shape[1:]), x.dtype), shapes)
    episodes, outcomes = jax.lax.while_loop(is_short, one_round, (jnp.int32(0), blank))[1]
    return only(episodes, episodes.length.cumsum() - episodes.length < steps), outcomes
