"""Holds a pytree of many small arrays in one array, since an accelerator launches a kernel to write each."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

_WORD = jnp.int32


class Fused:
    """Converts between pytrees like `example` and one array of 32-bit words, without changing a bit.

    Leaves of other types than booleans, integers of up to 32 bits and float32 travel beside that array.
    So do those that began as Python numbers, since JAX promotes their types by other rules.

    Args:
        example: the shapes and types of the leaves, without the leading axes that they share.
    """

    def __init__(self, example: Any) -> None:
        self._leaves, self._structure = jax.tree.flatten(example)

    def fuse(self, tree: Any) -> tuple[Array, list[Array]]:
        """The words, [..., W], and the other leaves."""
        words, others = [], []
        for leaf, like in zip(jax.tree.leaves(tree), self._leaves, strict=True):
            if _fits(like):
                flat = leaf.astype(like.dtype).reshape(
                    *leaf.shape[: leaf.ndim - like.ndim], math.prod(like.shape)
                )
                words.append(_convert(flat, _WORD))
            else:
                others.append(leaf)
        return jnp.concatenate(words, axis=-1), others

    def split(self, fused: tuple[Array, list[Array]]) -> Any:
        words, others, start, leaves = fused[0], iter(fused[1]), 0, []
        for like in self._leaves:
            if _fits(like):
                part, start = words[..., start : start + math.prod(like.shape)], start + math.prod(like.shape)
                leaves.append(_convert(part, like.dtype).reshape(*words.shape[:-1], *like.shape))
            else:
                leaves.append(next(others))
        return jax.tree.unflatten(self._structure, leaves)


class Separate:
    """Leaves a pytree as it is, for a CPU."""

    def fuse(self, tree: Any) -> Any:
        return tree

    def split(self, fused: Any) -> Any:
        return fused


def _fits(like: Any) -> bool:
    is_integer = jnp.issubdtype(like.dtype, jnp.integer) and like.dtype.itemsize <= 4
    return (is_integer or like.dtype in (jnp.bool_, jnp.float32)) and not like.weak_type


def _convert(values: Array, dtype: Any) -> Array:
    same_width = values.dtype.itemsize == jnp.dtype(dtype).itemsize
    return jax.lax.bitcast_convert_type(values, dtype) if same_width else values.astype(dtype)
