"""Targets from rewards and bootstrap values. Shapes: R lanes of S slots."""

import chex
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.batch import Batch


def _like(x: Array, values: Array) -> Array:
    return x.reshape(x.shape + (1,) * (values.ndim - x.ndim))


def lambda_returns(batch: Batch, values: Array, gamma: float, td_lambda: float) -> Array:
    """G_t = r_t + γ d_t ((1 - λ) V_{t+1} + λ G_{t+1}), with G = V in an episode's last slot.

    λ = 0 gives one-step targets. `values` and the result are [S, R] or [S, R, N].
    """
    chex.assert_equal_shape_prefix([values, batch.mask], 2)
    mask, reward, discount = (_like(x, values) for x in (batch.mask, batch.reward, batch.discount))

    def back(ahead: Array, s: Array) -> tuple[Array, Array]:
        returns = jnp.where(mask[s], reward[s] + jnp.where(discount[s], gamma * ahead, 0), values[s])
        return (1 - td_lambda) * values[s] + td_lambda * returns, returns

    return batch.loop(back, jnp.zeros_like(values[0]), reverse=True)[1]


def n_step_returns(batch: Batch, reward: Array, values: Array, gamma: float, n: int) -> Array:
    """R_t = Σ_{k<n} γ^k r_{t+k} + γ^n V_{t+n}, stopping early at an episode's end.

    `reward` is [S, R], and `values` and the result are [S, R, N].
    """
    chex.assert_equal_shape_prefix([values, reward, batch.mask], 2)
    mask, reward, discount = (_like(x, values) for x in (batch.mask, reward, batch.discount))

    def lengthen(_: Array, returns: Array) -> Array:
        return jnp.where(mask, reward + jnp.where(discount, gamma * jnp.roll(returns, -1, axis=0), 0), values)

    return jax.lax.fori_loop(0, n, lengthen, values)
