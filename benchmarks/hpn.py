"""Plays the published policies for terran_10_vs_10, which are hyper policy networks (Hao et al., 2023).

Each enemy's and ally's block of the observation makes its own input weights, so that all slots are treated
alike. Arrays have PyTorch's layout. Shapes: N agents, H hidden units, A actions.
"""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs import Environment

Weights = Mapping[str, Array]
_MOVES, _OWN, _BLOCK = 4, 6, 8  # the sizes of the observation's parts


def q_values(weights: Weights, obs: Array, hidden: Array) -> tuple[Array, Array]:
    """The values [N, A] and the next state [N, H], from the observations [N, obs_size]."""

    def layer(name: str, x: Array) -> Array:
        return x @ weights[f"{name}_weight"].T + weights[f"{name}_bias"]

    n, size = hidden.shape
    blocks = obs[:, _MOVES:-_OWN].reshape(n, -1, _BLOCK)
    enemies, allies = blocks[:, : 1 - n], blocks[:, 1 - n :]
    of_enemies = layer("hyper_enemy_2", jax.nn.relu(layer("hyper_enemy_0", enemies)))
    of_allies = layer("hyper_ally_2", jax.nn.relu(layer("hyper_ally_0", allies)))
    matrices = jnp.concatenate([of_enemies[..., : _BLOCK * size], of_allies], 1).reshape(n, -1, _BLOCK, size)
    x = layer("fc1_own", jnp.concatenate([obs[:, :_MOVES], obs[:, -_OWN:]], 1))
    x = jax.nn.relu(x + weights["agent_id_embedding_weight"] + jnp.einsum("nuf,nufh->nh", blocks, matrices))

    from_x = jnp.split(x @ weights["rnn_weight_ih"].T + weights["rnn_bias_ih"], 3, axis=1)
    from_h = jnp.split(hidden @ weights["rnn_weight_hh"].T + weights["rnn_bias_hh"], 3, axis=1)
    reset, update = jax.nn.sigmoid(from_x[0] + from_h[0]), jax.nn.sigmoid(from_x[1] + from_h[1])
    hidden = (1 - update) * jnp.tanh(from_x[2] + reset * from_h[2]) + update * hidden
    attacks = jnp.einsum("nh,nmh->nm", hidden, of_enemies[..., _BLOCK * size : -1]) + of_enemies[..., -1]
    return jnp.concatenate([layer("fc2_normal_actions", hidden), attacks], 1), hidden


def check(weights: Weights) -> None:
    """Each file holds three frames, and the original network's values for them."""
    hidden = jnp.zeros_like(weights["agent_id_embedding_weight"])
    for obs, wanted in zip(weights["check_obs"], weights["check_q"], strict=True):
        values, hidden = q_values(weights, obs, hidden)
        if not jnp.allclose(values, wanted, atol=1e-3):
            raise ValueError("the network does not give its recorded values")


def play(env: Environment, weights: Weights, key: Array) -> dict[str, Array]:
    """The outcomes of one greedy episode."""

    def advance(carry: tuple) -> tuple:
        state, step, hidden, total = carry
        view = env.observe(step.snapshot)
        values, hidden = q_values(weights, view.obs, hidden)
        state, step = env.step(state, jnp.where(view.avail_actions, values, -jnp.inf).argmax(1))
        return state, step, hidden, total + step.reward

    start = *env.reset(key), jnp.zeros_like(weights["agent_id_embedding_weight"]), jnp.zeros(())
    _, last, _, total = jax.lax.while_loop(lambda carry: ~carry[1].terminated, advance, start)
    return {"win_rate": last.won, "return": total, "ep_length": last.snapshot.t, **last.info}
