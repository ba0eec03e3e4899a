"""The loop over a batch's blocks. It stops after the last one in use, and observes one block at a time.

Shapes: S rows in R lanes, and K rows to a block.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.data.episodes import Timestep, each_timestep
from jaxmarl.data.in_place import write_slice
from jaxmarl.data.trees import PyTree

Body = Callable[[PyTree, Array], tuple[PyTree, PyTree]]  # as for `lax.scan`, with an index as its input


class Blocks:
    def __init__(self, room: int, count: Array, timesteps: Callable[[Array], Timestep]) -> None:
        """Of the `room` for blocks, the first `count` are in use. `timesteps(b)` gives one, [K, R, ...]."""
        self.room, self.count, self.timesteps = room, count, timesteps

    def each(self, function: Callable[..., PyTree]) -> Callable[..., PyTree]:
        """Makes a function of one timestep take and give blocks, [K, R, ...]."""
        return each_timestep(function)

    def cut(self, stacked: PyTree, b: Array) -> PyTree:
        """One block's part of arrays that hold all blocks end to end."""

        def part(x: Array) -> Array:
            size = len(x) // self.room
            return jax.lax.dynamic_slice_in_dim(x, b * size, size, allow_negative_indices=False)

        return jax.tree.map(part, stacked)

    def scan(
        self, body: Body, carry: PyTree, reverse: bool = False, unread: PyTree = False
    ) -> tuple[PyTree, PyTree]:
        """`lax.scan` over the blocks in use, whose count is traced. Their outputs are laid end to end.

        The outputs have room for all blocks. It is zeroed, except in those that `unread` marks: of these,
        only the blocks in use are ever read.
        """
        traced = jax.jit(body, inline=True)  # so that it is traced once

        def room(unread: bool, shapes: PyTree) -> PyTree:
            allocate = jax.lax.empty if unread else jnp.zeros
            return jax.tree.map(lambda x: allocate((self.room * len(x), *x.shape[1:]), x.dtype), shapes)

        def advance(i: Array, state: tuple[PyTree, PyTree]) -> tuple[PyTree, PyTree]:
            b = self.count - 1 - i if reverse else i
            carry, output = traced(state[0], b)

            def write(stacked: Array, new: Array) -> Array:
                return write_slice(stacked, new, b * len(new), axis=0)

            return carry, jax.tree.map(write, state[1], output)

        outputs = jax.tree.map(room, unread, traced.eval_shape(carry, jnp.int32(0))[1])
        return jax.lax.fori_loop(jnp.int32(0), self.count, advance, (carry, outputs))


class OneBlock(Blocks):
    """A block of whole episodes. It is observed once for all passes, and nothing is copied between them."""

    def __init__(self, timesteps: Timestep) -> None:
        super().__init__(1, jnp.int32(1), lambda _: timesteps)

    def cut(self, stacked: PyTree, b: Array) -> PyTree:
        return stacked

    def scan(
        self, body: Body, carry: PyTree, reverse: bool = False, unread: PyTree = False
    ) -> tuple[PyTree, PyTree]:
        return body(carry, jnp.int32(0))


def summed_over(count: Array, term: Callable[[Array], PyTree]) -> PyTree:
    """The sum of `term(i)` for each i below a traced `count`."""
    term = jax.jit(term, inline=True)  # so that it is traced once
    zeros = jax.tree.map(jnp.zeros_like, term.eval_shape(jnp.int32(0)))
    return jax.lax.fori_loop(
        jnp.int32(0), count, lambda i, total: jax.tree.map(jnp.add, total, term(i)), zeros
    )
