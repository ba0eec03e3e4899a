"""Plays whole episodes on a pure environment. Shapes: E episodes, T + 1 slots, N agents."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.algorithms.base import Algorithm
from jaxmarl.algorithms.exploration import sample
from jaxmarl.batch import Episodes, most_of_any_seed
from jaxmarl.networks.agents import Params
from jaxmarl_envs import EnvSpec, Step, View

Outcomes = dict[str, Array]  # each [E]: return, ep_length, battle_won, and the environment's info


class _Games(NamedTuple):
    t: Array  # int[]
    state: Any  # [E, ...]
    step: Step  # [E]
    hidden: Array  # [E, N, H]
    actions: Array  # int[E, N]
    total: Array  # [E]
    length: Array  # int[E]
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
    hidden, outputs = algo.agents(spec)(params, hidden, view, last_actions)
    probabilities = algo.probabilities(outputs, view.avail_actions, epsilon)
    return hidden, sample(probabilities, view.avail_actions, draws)


def outcomes_of(last: Step, total: Array, length: Array) -> Outcomes:
    outcomes = {"return": total, "ep_length": length, "battle_won": last.won, **last.info}
    return {name: value.astype(jnp.float32) for name, value in outcomes.items()}


def play(
    env: Any, algo: Algorithm, params: Params, key: Array, count: int, epsilon: Array | None
) -> tuple[Episodes, Outcomes]:
    """Plays `count` episodes side by side, until the last one ends. `epsilon` is None for a test.

    Must run under the seeds' `vmap`. The compiler drops the record of the episodes if it goes unused.
    """
    spec, slots = env.spec, env.spec.episode_limit + 1
    reset_key, action_key = jax.random.split(key)
    draws = jax.random.uniform(action_key, (slots, count, spec.n_agents))

    def choose(hidden: Array, snapshot: Any, last_actions: Array, draws: Array) -> tuple[Array, Array]:
        return act(algo, spec, params, epsilon, hidden, env.observe(snapshot), last_actions, draws)

    def advance(games: _Games) -> _Games:
        hidden, actions = jax.vmap(choose)(games.hidden, games.step.snapshot, games.actions, draws[games.t])
        state, step = jax.vmap(env.step)(games.state, actions)
        slot = games.step.snapshot, actions.astype(jnp.int16), step.reward
        write = jax.lax.dynamic_update_index_in_dim
        record = jax.tree.map(lambda all, new: write(all, new, games.t, 1), games.record, slot)
        length = games.length + ~(games.step.terminated | games.step.truncated)
        return _Games(games.t + 1, state, step, hidden, actions, games.total + step.reward, length, record)

    def unfinished(games: _Games) -> Array:
        return (games.t <= most_of_any_seed(games.length.max())) & (games.t < slots)

    state, step = jax.vmap(env.reset)(jax.random.split(reset_key, count))
    hidden = jnp.repeat(algo.agents(spec).initial_hidden()[None], count, axis=0)
    actions, zero = jnp.zeros((count, spec.n_agents), jnp.int32), jnp.zeros(count)
    slot = step.snapshot, actions.astype(jnp.int16), zero
    record = jax.tree.map(lambda x: jnp.zeros((count, slots, *x.shape[1:]), x.dtype), slot)
    games = _Games(jnp.int32(0), state, step, hidden, actions, zero, zero.astype(jnp.int32), record)
    games = jax.lax.while_loop(unfinished, advance, games)

    length = jnp.minimum(games.length, spec.episode_limit)
    snapshots, actions, rewards = games.record
    episodes = Episodes(snapshots, actions, rewards, length, games.step.terminated)
    return episodes, outcomes_of(games.step, games.total, length)
