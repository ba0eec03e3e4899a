"""Targets from rewards and bootstrap values. Shapes: R lanes of S timesteps."""

import chex
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.data.batch import Batch


def _like(x: Array, values: Array) -> Array:
    return x.reshape(x.shape + (1,) * (values.ndim - x.ndim))


def lambda_returns(batch: Batch, values: Array, gamma: float, td_lambda: float) -> Array:
    """G_t = r_t + γ d_t ((1 - λ) V_{t+1} + λ G_{t+1}), with G = V in an episode's last timestep.

    λ = 0 gives one-step targets. `values` and the result are [S, R] or [S, R, N].
    """
    chex.assert_equal_shape_prefix([values, batch.mask], 2)
    mask, reward, discount = (_like(x, values) for x in (batch.mask, batch.reward, batch.discount))

    # Each G_t is known_t + weight_t · G_{t+span}. Substituting that into itself doubles the span.
    def double(step: Array, terms: tuple[Array, Array]) -> tuple[Array, Array]:
        known, weight = terms
        later_known, later_weight = (jnp.roll(x, -(1 << step), axis=0) for x in terms)
        return known + jnp.where(weight > 0, weight * later_known, 0), weight * later_weight

    ahead = jnp.where(discount, gamma * (1 - td_lambda) * jnp.roll(values, -1, axis=0), 0)
    terms = jnp.where(mask, reward + ahead, values), jnp.where(discount, gamma * td_lambda, 0.0)
    return jax.lax.fori_loop(0, len(values).bit_length(), double, terms)[0]


def n_step_returns(batch: Batch, reward: Array, values: Array, gamma: float, n: int) -> Array:
    """R_t = Σ_{k<n} γ^k r_{t+k} + γ^n V_{t+n}, stopping early at an episode's end.

    `reward` is [S, R], and `values` and the result are [S, R, N].
    """
    chex.assert_equal_shape_prefix([values, reward, batch.mask], 2)
    mask, reward, discount = (_like(x, values) for x in (batch.mask, reward, batch.discount))

    def lengthen(_: Array, returns: Array) -> Array:
        return jnp.where(mask, reward + jnp.where(discount, gamma * jnp.roll(returns, -1, axis=0), 0), values)

    return jax.lax.fori_loop(0, n, lengthen, values)
