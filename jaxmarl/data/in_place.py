"""A write into part of an array that stays a plain write under `vmap`."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array


def write_slice(array: Array, new: Array, start: Array, axis: int) -> Array:
    """`lax.dynamic_update_slice_in_dim`, for a `start` that all seeds share.

    `vmap` turns JAX's own into a scatter, which reads the old values and needs kernels to check its bounds.
    """

    @jax.custom_batching.custom_vmap
    def write(array: Array, new: Array, start: Array) -> Array:
        return jax.lax.dynamic_update_slice_in_dim(array, new, start, axis, allow_negative_indices=False)

    @write.def_vmap
    def for_all(
        size: int, is_mapped: Sequence[bool], array: Array, new: Array, start: Array
    ) -> tuple[Array, bool]:
        assert not is_mapped[2]
        array, new = (
            x if mapped else jnp.broadcast_to(x, (size, *x.shape))
            for x, mapped in zip((array, new), is_mapped[:2], strict=True)
        )
        return write_slice(array, new, start, axis + 1), True

    return write(array, new, start)
