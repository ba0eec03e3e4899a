"""Targets from rewards and bootstrap values, as functions of arrays whose first axis is time."""

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def lambda_returns(
    rewards: Array, discounts: Array, values: Array, td_lambda: ArrayLike, mask: Array
) -> Array:
    """G_t = r_t + d_t ((1 - λ) V_{t+1} + λ G_{t+1}) (Sutton, 1988). λ = 0 gives one-step targets.

    Args:
        rewards: [T, ...].
        discounts: [T, ...]: γ, or 0 where a step terminates its episode.
        values: [T, ...], with any further axes, such as one of agents.
        td_lambda: λ.
        mask: bool[T, ...], false where no step was played. G = V there, so an episode that was cut short
            needs one such timestep after its last step.

    Returns:
        The returns, in the shape of `values`.
    """
    rewards, discounts, mask = _like(values, rewards, jnp.where(mask, discounts, 0.0), mask)
    ahead = jnp.where(discounts > 0, discounts * (1 - td_lambda) * jnp.roll(values, -1, axis=0), 0)
    return _sums_from_behind(jnp.where(mask, rewards + ahead, values), discounts * td_lambda)


def n_step_returns(rewards: Array, discounts: Array, values: Array, n: int, mask: Array) -> Array:
    """R_t = r_t + d_t r_{t+1} + ... for n steps, and then V_{t+n}. It stops early at an episode's end.

    The arrays are as for `lambda_returns`.
    """
    rewards, discounts, mask = _like(values, rewards, discounts, mask)

    def lengthen(_: Array, returns: Array) -> Array:
        ahead = jnp.where(discounts > 0, discounts * jnp.roll(returns, -1, axis=0), 0)
        return jnp.where(mask, rewards + ahead, values)

    return jax.lax.fori_loop(0, n, lengthen, values)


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


def _like(values: Array, *arrays: Array) -> list[Array]:
    """The arrays, with as many axes as `values`."""
    chex.assert_equal_shape_prefix([values, *arrays], arrays[0].ndim)
    return [x.reshape(x.shape + (1,) * (values.ndim - x.ndim)) for x in arrays]
