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


class _Game(NamedTuple):
    state: PyTree
    step: Step
    actions: Array  # int[N]: the latest, or -1 at the start
    total: Array  # []: the return so far
    length: Array  # int[]
    is_invalid: Array  # bool[]: as `Actor.act` says, at any step so far


class _Carry(NamedTuple):
    t: Array  # int[]
    games: PyTree  # [E, ...]
    hidden: PyTree  # [E, N, ...]
    record: PyTree  # snapshots, actions and rewards, [E, T + 1, ...]


class RoundSizes(NamedTuple):
    """In episodes, where a rollout is sized in steps. Each is a multiple of the next."""

    rollout: int  # at most
    round: int  # they share one key
    at_once: int  # it changes no episode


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
    only_games: Array | None = None,
) -> tuple[Episodes, Outcomes]:
    """Plays `count` episodes side by side, until the last one ends or reaches `spec.episode_limit`.

    It must run under the seeds' `vmap`. The compiler drops the record of the episodes if it goes unused.
    With `fuse`, the games and their record are held in one array each, which suits an accelerator.
    With `only_games`, it plays those of the same episodes that have these indices.
    """
    spec, timesteps = env.spec, env.spec.episode_limit + 1
    reset_key, action_key = jax.random.split(key)
    reset_keys = jax.random.split(reset_key, count)
    draws, indices = jax.random.uniform(action_key, (timesteps, count, spec.n_agents)), jnp.arange(count)
    if only_games is not None:
        reset_keys, draws, indices = reset_keys[only_games], draws[:, only_games], only_games

    keys = nth_key(action_key, 1 + timesteps * indices[:, None])

    def chance_at(t: Array) -> Chance:
        return Chance(draws[t], nth_key(keys, t))

    def begin(key: Array) -> _Game:
        state, step = env.reset(key)
        return _Game(
            state, step, jnp.full(spec.n_agents, -1, jnp.int32), jnp.zeros(()), jnp.int32(0), jnp.bool_(False)
        )

    @functools.partial(jax.jit, inline=True)  # so that it is traced once
    @jax.vmap
    def advance(game: _Game, hidden: PyTree, chance: Chance) -> tuple[_Game, PyTree, PyTree]:
        view = env.observe(game.step.snapshot)
        hidden, actions, is_invalid = actor.act(acting, hidden, view, game.actions, chance, training)
        state, step = env.step(game.state, actions)
        was_over = game.step.terminated | game.step.truncated | (game.length >= spec.episode_limit)
        step, is_invalid = _kept_if(was_over, game.step, step), game.is_invalid | (is_invalid & ~was_over)
        timestep = game.step.snapshot, actions.astype(jnp.int16), step.reward
        after = _Game(state, step, actions, game.total + step.reward, game.length + ~was_over, is_invalid)
        return after, hidden, timestep

    games = jax.vmap(begin)(reset_keys)
    hidden = repeated(actor.initial_hidden(), len(indices))
    shapes = advance.eval_shape(games, hidden, chance_at(jnp.int32(0)))
    game, _, timestep = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype, weak_type=x.weak_type), shapes
    )
    game_form, timestep_form = (Fused(game), Fused(timestep)) if fuse else (Separate(), Separate())

    def unfinished(carry: _Carry) -> Array:
        return carry.t <= most_of_any_seed(game_form.split(carry.games).length.max())

    def one_step(carry: _Carry) -> _Carry:
        games, hidden, timestep = advance(game_form.split(carry.games), carry.hidden, chance_at(carry.t))

        def write(record: Array, new: Array) -> Array:
            return write_slice(record, new[:, None], carry.t, axis=1)

        record = jax.tree.map(write, carry.record, timestep_form.fuse(timestep))
        return _Carry(carry.t + 1, game_form.fuse(games), hidden, record)

    blank = jax.eval_shape(timestep_form.fuse, timestep)
    record = jax.tree.map(lambda x: jnp.zeros((len(indices), timesteps, *x.shape), x.dtype), blank)
    last = jax.lax.while_loop(
        unfinished, one_step, _Carry(jnp.int32(0), game_form.fuse(games), hidden, record)
    )
    games = game_form.split(last.games)
    snapshots, actions, rewards = timestep_form.split(last.record)
    episodes = Episodes(snapshots, actions, rewards, games.length, games.step.terminated, keys)
    return episodes, outcomes_of(games.step, games.total, games.length, games.is_invalid)


def play_for_steps(
    play_round: Callable[..., tuple[Episodes, Outcomes]], key: Array, steps: int, sizes: RoundSizes
) -> tuple[Episodes, Outcomes]:
    """Plays rounds of episodes until they hold that many `steps`, as if one had been played after another.

    It must run under the seeds' `vmap`. Of the episodes that it returns, those after the one that completed
    the steps are empty.
    """
    most_episodes, in_a_round, at_once = sizes

    @functools.partial(jax.jit, inline=True)  # so that it is traced once
    def play_from(played: Array) -> tuple[Episodes, Outcomes]:
        first = played % in_a_round
        games = first + jnp.arange(at_once) if at_once < in_a_round else None
        return play_round(jax.random.fold_in(key, played - first), only_games=games)

    def is_short(carry: tuple[Array, tuple[Episodes, Outcomes]]) -> Array:
        played, (episodes, _) = carry
        return (most_of_any_seed(episodes.length.sum() < steps) > 0) & (played < most_episodes)

    def play_more(carry: tuple[Array, PyTree]) -> tuple[Array, PyTree]:
        played, so_far = carry
        write = functools.partial(write_slice, start=played, axis=0)
        return played + at_once, jax.tree.map(write, so_far, play_from(played))

    shapes = play_from.eval_shape(jnp.int32(0))
    blank = jax.tree.map(lambda x: jnp.zeros((most_episodes, *x.shape[1:]), x.dtype), shapes)
    episodes, outcomes = jax.lax.while_loop(is_short, play_more, (jnp.int32(0), blank))[1]
    return only(episodes, episodes.length.cumsum() - episodes.length < steps), outcomes
