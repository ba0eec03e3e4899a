"""The losses that an agent or a mixer sows."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array


def apply_with_losses(
    module: nn.Module, params: Any, *inputs: Any, method: str = "__call__"
) -> tuple[Any, Array]:
    """The module's result, and the sum of the losses that it sowed."""
    result, sown = module.apply({"params": params}, *inputs, method=method, mutable="losses")
    return result, sum((jnp.sum(loss) for loss in jax.tree.leaves(sown)), jnp.float32(0))
