"""PPO's clipped losses, as plain functions of arrays. They work element by element."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def clipped_policy_loss(ratio: Array, advantage: Array, clip: ArrayLike) -> Array:
    """-min(ρ A, clip(ρ, 1 ± ε) A) (Schulman et al., 2017).

    Args:
        ratio: ρ, the action's probability over that with which it was played.
        advantage: A.
        clip: ε.
    """
    return -jnp.minimum(ratio * advantage, jnp.clip(ratio, 1 - clip, 1 + clip) * advantage)


def clipped_value_loss(
    value: Array,
    old_value: Array,
    target: Array,
    clip: ArrayLike | None,
    huber_delta: ArrayLike | None = None,
) -> Array:
    """max(l(y - v), l(y - v_old - clip(v - v_old, ±ε))) (Yu et al., 2022).

    Args:
        value: v, the critic's value now.
        old_value: v_old, its value before the update.
        target: y.
        clip: ε. With None the result is l(y - v).
        huber_delta: δ. With it, l(e) is e²/2 up to |e| = δ and δ(|e| - δ/2) beyond. With None, l(e) is e².
    """

    def of_error(error: Array) -> Array:
        if huber_delta is None:
            return error**2
        return jnp.where(
            abs(error) <= huber_delta, error**2 / 2, huber_delta * (abs(error) - huber_delta / 2)
        )

    if clip is None:
        return of_error(target - value)
    held_back = old_value + jnp.clip(value - old_value, jnp.negative(clip), clip)
    return jnp.maximum(of_error(target - value), of_error(target - held_back))
