"""The Flax collections that agents and mixers may use: "params" and "losses"."""

from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.errors import require


def trained_variables(owner: str, variables: Mapping[str, Any]) -> Any:
    """A new module's weights. Another collection would be dropped in silence, so it is refused."""
    extra = sorted(set(variables) - {"params", "losses", "intermediates"})
    require(not extra, f"{owner} uses the collections {extra}; only 'params' and 'losses' are trained")
    return variables.get("params", {})


def apply_with_losses(
    module: nn.Module, params: Any, *inputs: Any, method: str = "__call__"
) -> tuple[Any, Array]:
    """The module's result, and the sum of the losses that it sowed."""
    result, sown = module.apply({"params": params}, *inputs, method=method, mutable="losses")
    return result, sum((jnp.sum(loss) for loss in jax.tree.leaves(sown)), jnp.float32(0))
