"""From an agent's outputs to an action that is available. The last axis is of A actions."""

import jax
import jax.numpy as jnp
from jax import Array

_MASKED = -1e10


def greedy(values: Array, available: Array) -> Array:
    """The best available action, the lowest on ties. Infinite and NaN values cannot unmask another.

    Args:
        values: [..., A].
        available: bool[..., A].

    Returns:
        int[...].
    """
    return jnp.where(available, jnp.nan_to_num(values), -jnp.inf).argmax(-1)


def epsilon_greedy(values: Array, available: Array, epsilon: Array | float) -> Array:
    """The probabilities, [..., A], of acting uniformly with chance ε, and otherwise greedily."""
    best = greedy(values, available)[..., None] == jnp.arange(values.shape[-1])
    return (1 - epsilon) * best + epsilon * available / available.sum(-1, keepdims=True)


def log_softmax(logits: Array, available: Array) -> Array:
    """The logarithms of a softmax over the available actions, [..., A]. They are always finite."""
    return jax.nn.log_softmax(jnp.where(available, jnp.maximum(logits, _MASKED / 2), _MASKED))


def log_softmax_with_epsilon(
    logits: Array, available: Array, epsilon: Array | float, masks_first: bool
) -> Array:
    """A softmax mixed with ε of a uniform draw, then renormalised over the available actions.

    Unless it `masks_first`, the softmax and the draw are over all actions, as in PyMARL. It is all done in
    logarithms: as probabilities, the available ones can all round to zero.
    """
    allowed = available if masks_first else jnp.ones_like(available)
    learnt = jnp.log1p(-epsilon) + log_softmax(logits, allowed)
    return log_softmax(jnp.logaddexp(learnt, jnp.log(epsilon / allowed.sum(-1, keepdims=True))), available)


def sample(probabilities: Array, available: Array, draw: Array) -> Array:
    """The action on which a `draw` from [0, 1) falls. No rounding can make that an unavailable one."""
    weights = jnp.where(available, probabilities, 0)
    total = weights.cumsum(-1)
    reached = (total > draw[..., None] * total[..., -1:]) & (weights > 0)
    return jnp.where(reached.any(-1), reached.argmax(-1), greedy(probabilities, available))


def annealed(start: float, finish: float, steps: int, t_env: Array) -> Array:
    return start + (finish - start) * jnp.minimum(t_env / steps, 1)
