"""Plays whole episodes on a pure environment. Shapes: E episodes, T + 1 slots, N agents."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.algorithms.base import Algorithm
from jaxmarl.algorithms.exploration import sample
from jaxmarl.batch import Episodes, most_of_any_seed
from jaxmarl.in_place import write_slice
from jaxmarl.networks.agents import Params
from jaxmarl.training.fused import Fused, Separate
from jaxmarl_envs import EnvSpec, Step, View

Outcomes = dict[str, Array]  # each [E]: return, ep_length, battle_won, and the environment's info


class _Game(NamedTuple):
    state: Any
    step: Step
    actions: Array  # int[N]: the latest, or -1 at the start
    total: Array  # []: the return so far
    length: Array  # int[]


class _Carry(NamedTuple):
    t: Array  # int[]
    games: Any  # [E, ...]
    hidden: Array  # [E, N, H]
    record: Any  # snapshots, actions and rewards, [E, T + 1, ...]


def act(
    algo: Algorithm,
    spec: EnvSpec,
    params: Params,
    epsilon: Array | None,
    hidden: Array,
    view: View,
    last_actions: Array,
    draws: Array,
) -> tuple[Array, Array]:
    """One step of one game: the new hidden state, and the actions. `draws` [N] are from [0, 1)."""
    with algo.precision():
        hidden, outputs = algo.agents(spec)(params, hidden, view, last_actions)
    probabilities = algo.probabilities(outputs, view.avail_actions, epsilon)
    return hidden, sample(probabilities, view.avail_actions, draws)


def outcomes_of(last: Step, total: Array, length: Array) -> Outcomes:
    outcomes = {"return": total, "ep_length": length, "battle_won": last.won, **last.info}
    return {name: value.astype(jnp.float32) for name, value in outcomes.items()}


def play(
    env: Any,
    algo: Algorithm,
    params: Params,
    key: Array,
    count: int,
    epsilon: Array | None,
    fuse: bool = False,
) -> tuple[Episodes, Outcomes]:
    """Plays `count` episodes side by side, until the last one ends. `epsilon` is None for a test.

    Must run under the seeds' `vmap`. The compiler drops the record of the episodes if it goes unused.
    With `fuse`, the games and their record are held in one array each, which suits an accelerator.
    """
    spec, slots = env.spec, env.spec.episode_limit + 1
    reset_key, action_key = jax.random.split(key)
    draws = jax.random.uniform(action_key, (slots, count, spec.n_agents))

    def begin(key: Array) -> _Game:
        state, step = env.reset(key)
        return _Game(state, step, jnp.full(spec.n_agents, -1, jnp.int32), jnp.zeros(()), jnp.int32(0))

    @functools.partial(jax.jit, inline=True)  # so that it is traced once
    @jax.vmap
    def advance(game: _Game, hidden: Array, draws: Array) -> tuple[_Game, Array, Any]:
        view = env.observe(game.step.snapshot)
        hidden, actions = act(algo, spec, params, epsilon, hidden, view, game.actions, draws)
        state, step = env.step(game.state, actions)
        length = game.length + ~(game.step.terminated | game.step.truncated)
        slot = game.step.snapshot, actions.astype(jnp.int16), step.reward
        return _Game(state, step, actions, game.total + step.reward, length), hidden, slot

    games = jax.vmap(begin)(jax.random.split(reset_key, count))
    hidden = jnp.repeat(algo.agents(spec).initial_hidden()[None], count, axis=0)
    shapes = advance.eval_shape(games, hidden, draws[0])
    game, _, slot = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype, weak_type=x.weak_type), shapes
    )
    game_form, slot_form = (Fused(game), Fused(slot)) if fuse else (Separate(), Separate())

    def unfinished(carry: _Carry) -> Array:
        return (carry.t <= most_of_any_seed(game_form.split(carry.games).length.max())) & (carry.t < slots)

    def one_step(carry: _Carry) -> _Carry:
        games, hidden, slot = advance(game_form.split(carry.games), carry.hidden, draws[carry.t])

        def write(record: Array, new: Array) -> Array:
            return write_slice(record, new[:, None], carry.t, axis=1)

        record = jax.tree.map(write, carry.record, slot_form.fuse(slot))
        return _Carry(carry.t + 1, game_form.fuse(games), hidden, record)

    blank = jax.eval_shape(slot_form.fuse, slot)
    record = jax.tree.map(lambda x: jnp.zeros((count, slots, *x.shape), x.dtype), blank)
    last = jax.lax.while_loop(
        unfinished, one_step, _Carry(jnp.int32(0), game_form.fuse(games), hidden, record)
    )
    games = game_form.split(last.games)
    length = jnp.minimum(games.length, spec.episode_limit)
    snapshots, actions, rewards = slot_form.split(last.record)
    episodes = Episodes(snapshots, actions, rewards, length, games.step.terminated)
    return episodes, outcomes_of(games.step, games.total, length)
