"""Lets `jax.vmap` add games to the last axis, where the engine wants them."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp


def games_last(function: Callable[..., Any]) -> Callable[..., Any]:
    """Turns a function whose arrays all end in a games axis into a function of one game.

    Any number of enclosing `vmap`s are folded into that axis. On a CPU this is several times as fast as
    batching on the first axis, which leaves the short unit axis innermost.
    """
    batched = jax.custom_batching.custom_vmap(function)

    @batched.def_vmap
    def fold(size: int, is_mapped: Any, *args: Any) -> tuple[Any, Any]:
        def merge(x: jax.Array, mapped: bool) -> jax.Array:
            x = x if mapped else jnp.broadcast_to(x, (size, *x.shape))
            return jnp.moveaxis(x, 0, -2).reshape(*x.shape[1:-1], size * x.shape[-1])

        def split(x: jax.Array) -> jax.Array:
            return jnp.moveaxis(x.reshape(*x.shape[:-1], size, x.shape[-1] // size), -2, 0)

        result = jax.tree.map(split, batched(*jax.tree.map(merge, args, tuple(is_mapped))))
        return result, jax.tree.map(lambda _: True, result)

    def one_game(*args: Any) -> Any:
        return jax.tree.map(lambda x: x[..., 0], batched(*jax.tree.map(lambda x: x[..., None], args)))

    return one_game
