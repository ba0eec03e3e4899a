"""Targets from rewards and bootstrap values. Shapes: R lanes of S timesteps."""

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxmarl.data.batch import Batch


def _like(x: Array, values: Array) -> Array:
    return x.reshape(x.shape + (1,) * (values.ndim - x.ndim))


def lambda_returns(batch: Batch, values: Array, gamma: float, td_lambda: float) -> Array:
    """G_t = r_t + γ d_t ((1 - λ) V_{t+1} + λ G_{t+1}), with G = V in an episode's last timestep.

    λ = 0 gives one-step targets. `values` and the result are [S, R] or [S, R, N].
    """
    chex.assert_equal_shape_prefix([values, batch.mask], 2)
    mask, reward, discount = (_like(x, values) for x in (batch.mask, batch.reward, batch.discount))
    ahead = jnp.where(discount, gamma * (1 - td_lambda) * jnp.roll(values, -1, axis=0), 0)
    return _sums_from_behind(
        jnp.where(mask, reward + ahead, values), jnp.where(discount, gamma * td_lambda, 0.0)
    )


def gae(
    rewards: Array, discounts: Array, values: Array, gae_lambda: ArrayLike, mask: ArrayLike = True
) -> Array:
    """A_t = δ_t + d_t λ A_{t+1}, where δ_t = r_t + d_t V_{t+1} - V_t (Schulman et al., 2016).

    Args:
        rewards: [T, ...].
        discounts: [T, ...]: γ, or 0 where a step ends its episode.
        values: [T + 1, ...].
        gae_lambda: λ.
        mask: [T, ...], false where no step was played. The advantage is zero there, and none passes back.

    Returns:
        The generalised advantage estimates, [T, ...].
    """
    chex.assert_equal_shape_prefix([rewards, discounts, values[1:]], 1)
    errors = jnp.where(mask, rewards + jnp.where(discounts > 0, discounts * values[1:], 0) - values[:-1], 0)
    return _sums_from_behind(errors, jnp.where(mask, discounts * gae_lambda, 0.0).at[-1].set(0))


def _sums_from_behind(known: Array, weight: Array) -> Array:
    """G_t = known_t + weight_t · G_{t+1}, where the last weight is zero."""

    # Each G_t is known_t + weight_t · G_{t+span}. Substituting that into itself doubles the span.
    def double(step: Array, terms: tuple[Array, Array]) -> tuple[Array, Array]:
        known, weight = terms
        later_known, later_weight = (jnp.roll(x, -(1 << step), axis=0) for x in terms)
        return known + jnp.where(weight > 0, weight * later_known, 0), weight * later_weight

    return jax.lax.fori_loop(0, len(known).bit_length(), double, (known, weight))[0]


def n_step_returns(batch: Batch, reward: Array, values: Array, gamma: float, n: int) -> Array:
    """R_t = Σ_{k<n} γ^k r_{t+k} + γ^n V_{t+n}, stopping early at an episode's end.

    `reward` is [S, R], and `values` and the result are [S, R, N].
    """
    chex.assert_equal_shape_prefix([values, reward, batch.mask], 2)
    mask, reward, discount = (_like(x, values) for x in (batch.mask, reward, batch.discount))

    def lengthen(_: Array, returns: Array) -> Array:
        return jnp.where(mask, reward + jnp.where(discount, gamma * jnp.roll(returns, -1, axis=0), 0), values)

    return jax.lax.fori_loop(0, n, lengthen, values)
