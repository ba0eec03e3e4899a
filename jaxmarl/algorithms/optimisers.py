"""From the settings `optimizer` and `lr` to an Optax transformation, and one clipped step of it."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import jax.numpy as jnp
import optax
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxmarl.data.trees import PyTree, as_arrays
from jaxmarl_envs.errors import require

Schedule: TypeAlias = Callable[[Array], Array | float]  # from the count of optimiser steps
LearningRate: TypeAlias = float | Schedule
# A name, a ready transformation, or a function that makes one from the learning rate, such as `optax.adamw`.
Optimizer: TypeAlias = (
    Literal["rmsprop", "adam"] | optax.GradientTransformation | Callable[..., optax.GradientTransformation]
)


def is_transformation(value: object) -> bool:
    return isinstance(value, optax.GradientTransformation)


def unwrapped(value: Any) -> Any:
    """`optax.MultiSteps` holds a transformation, and is not one itself."""
    return value.gradient_transformation() if isinstance(value, optax.MultiSteps) else value


def transformation(
    optimizer: Optimizer, lr: LearningRate, alpha: float, eps: float
) -> optax.GradientTransformation:
    """The named optimisers follow PyTorch, whose RMSprop adds `eps` outside the square root."""
    if not isinstance(optimizer, str):
        made = unwrapped(optimizer(lr)) if callable(optimizer) else optimizer
        require(is_transformation(made), f"algo.optimizer must give an Optax transformation, not {made!r}")
        return made
    if optimizer == "adam":
        scaling = optax.scale_by_adam(eps=eps)
    else:
        scaling = optax.scale_by_rms(alpha, eps, eps_in_sqrt=False)
    if callable(lr):
        return optax.chain(scaling, optax.scale_by_learning_rate(lr))

    def update(grads: PyTree, state: PyTree, params: PyTree = None) -> tuple[PyTree, PyTree]:
        steps, state = scaling.update(grads, state)
        return optax.tree.scale(-lr, steps), state

    return optax.GradientTransformation(scaling.init, update)  # checkpoints hold this state, with no chain


def clipped_step(
    rule: optax.GradientTransformation, params: PyTree, state: PyTree, grads: PyTree, clip: float, loss: Array
) -> tuple[PyTree, PyTree, Array]:
    """The new weights, the optimiser's new state, and the gradient's norm before clipping.

    The gradient is clipped as PyTorch clips it. Some transformations, such as Polyak's, read the `loss`.
    """
    norm = jnp.linalg.norm(ravel_pytree(grads)[0])  # one kernel, and not one for each array
    grads = optax.tree.scale(jnp.minimum(1, clip / (norm + 1e-6)), grads)
    steps, state = optax.with_extra_args_support(rule).update(grads, state, params, value=loss)
    return optax.apply_updates(params, steps), as_arrays(state), norm
