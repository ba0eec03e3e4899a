"""The types of pytrees, and small operations on them."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

PyTree: TypeAlias = Any  # arrays in any nest of tuples, lists, dicts and registered classes
Params: TypeAlias = dict[str, Any]  # one network's weights, as Flax's `params` collection
Stats: TypeAlias = dict[str, Array]  # statistics to log, by name
T = TypeVar("T")


def select(condition: Array, new: T, old: T) -> T:
    """`jnp.where` over two pytrees."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), new, old)


def zero_unless(kept: Array, tree: T) -> T:
    """Zeroes each leaf where `kept`, which has the leaves' leading axes, is false."""
    return jax.tree.map(
        lambda x: jnp.where(jnp.expand_dims(kept, range(kept.ndim, x.ndim)), x, jnp.zeros_like(x)), tree
    )


def entry(tree: T, index: Any) -> T:
    """Each leaf at that index."""
    return jax.tree.map(lambda x: x[index], tree)


def repeated(tree: T, count: int) -> T:
    """That many copies of each leaf, along a new first axis."""
    return jax.tree.map(lambda x: jnp.broadcast_to(x, (count, *jnp.shape(x))), tree)


def stacked(trees: Sequence[T]) -> T:
    """Pytrees on the host, joined along a new first axis."""
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def as_arrays(tree: PyTree) -> PyTree:
    """Python and NumPy values become JAX arrays of a fixed type, as the state of a loop needs.

    JAX's typed random keys become uint32[2], which works as a key too, and which a checkpoint can hold.
    """

    def array(x: Any) -> Array:
        is_key = jax.dtypes.issubdtype(getattr(x, "dtype", float), jax.dtypes.prng_key)
        return jax.random.key_data(x) if is_key else jnp.asarray(x, jnp.result_type(x))

    return jax.tree.map(array, tree)


def with_axes(tree: PyTree, *axes: int, drop: int = 0) -> PyTree:
    """The shapes of a pytree's leaves, with new leading axes in place of the first `drop`."""
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct((*axes, *x.shape[drop:]), x.dtype), tree)


def described(tree: PyTree) -> PyTree:
    """Each leaf as text such as `float32[3, 64]`, to compare and to quote in an error."""
    return jax.tree.map(lambda x: f"{x.dtype}{list(x.shape)}", tree)


def size_in_bytes(tree: PyTree) -> int:
    return sum(math.prod(x.shape) * x.dtype.itemsize for x in jax.tree.leaves(tree))


def without_empty(tree: PyTree) -> PyTree:
    """With None for each array that has no entries. One of those crashes JAX 0.11 in a `shard_map`."""
    return jax.tree.map(lambda x: x if x.size else None, tree)


def with_empty(tree: PyTree, like: PyTree) -> PyTree:
    """The inverse of `without_empty`, given the shapes and types of all arrays."""
    return jax.tree.map(lambda shape, x: x if shape.size else jnp.zeros(shape.shape, shape.dtype), like, tree)
