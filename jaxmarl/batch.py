"""Sampled episodes, and the passes that a learner makes over them.

Episodes are laid end to end in a few lanes, and a pass stops at the last slot in use, so padding is
neither read nor computed. A pass takes a block of rows at a time, and rebuilds only their observations.
Shapes: B episodes, T + 1 slots to an episode, R lanes of S slots, K rows to a block, N agents.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs import View

SEEDS = "seeds"  # the name of the vmapped axis


def most_of_any_seed(value: Array) -> Array:
    """One bound for the loops of all seeds. With a bound for each, `vmap` would copy the loop's state."""
    return jax.lax.pmax(value.astype(jnp.int32), SEEDS)


class Episodes(NamedTuple):
    """An episode of L steps fills slots 0 to L. What lies beyond them is never read."""

    snapshot: Any  # [B, T + 1, ...]
    actions: Array  # int16[B, T + 1, N]; the one in slot L was chosen and not played
    reward: Array  # [B, T + 1]; none in slot L
    length: Array  # int[B]: L
    terminated: Array  # bool[B]: false for an episode that was only cut short


class Slot(NamedTuple):
    """One moment of one episode."""

    view: View
    last_actions: Array  # int[N], -1 at the start
    actions: Array  # int[N]
    mask: Array  # bool[]: a step was played from here


def each_slot(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a function of one slot take and give blocks, [K, R, ...]."""

    def of_block(*blocks: Any) -> Any:
        shape = jax.tree.leaves(blocks)[0].shape[:2]
        flat = jax.tree.map(lambda x: x.reshape(math.prod(shape), *x.shape[2:]), blocks)
        return jax.tree.map(lambda x: x.reshape(*shape, *x.shape[1:]), jax.vmap(function)(*flat))

    return of_block


class Batch:
    """Attributes are [S, R]: `mask` (a step was played), `reward`, and `discount` (0 after a last step)."""

    def __init__(self, episodes: Episodes, observe: Callable[[Any], View], lanes: int, block: int) -> None:
        self.episodes, self._observe, self._block = episodes, observe, block
        self.episode, self.t, filled = _pack(episodes.length + 1, lanes, episodes.reward.shape[1], block)
        length = episodes.length[self.episode]
        self.mask = filled & (self.t < length)
        self.reward = jnp.where(self.mask, episodes.reward[self.episode, self.t], 0)
        self.discount = self.mask & ~(episodes.terminated[self.episode] & (self.t == length - 1))
        self._n_rows = most_of_any_seed(filled.sum(0).max())

    def row(self, s: Array) -> Slot:
        """The slots at position `s` of every lane: [R, ...]."""
        return jax.vmap(self._slot)(self.episode[s], self.t[s], self.mask[s])

    def loop(self, body: Callable[[Any, Array], Any], carry: Any, reverse: bool = False) -> tuple[Any, Any]:
        """`lax.scan` of `body(carry, s)` over the rows of the blocks in use. Outputs are [S, ...]."""

        def rows(carry: Any, b: Array) -> tuple[Any, Any]:
            return jax.lax.scan(body, carry, b * self._block + jnp.arange(self._block), reverse=reverse)

        return _by_row(*self._over_blocks(rows, carry, reverse))

    def unroll(self, step: Callable[[Any, Slot], tuple[Any, Any]], hidden: Any) -> tuple[Any, Any]:
        """Runs `step(hidden, slots) -> (hidden, outputs)` over the blocks, from one lane's first `hidden`.

        Returns the state that enters each block, [S / K, R, ...], and the outputs, [S, R, ...].
        """

        def body(entering: Any, b: Array) -> tuple[Any, Any]:
            leaving, outputs = step(entering, self._slots(b))
            return leaving, (entering, outputs)

        hidden = jax.tree.map(lambda x: jnp.broadcast_to(x, (self.mask.shape[1], *x.shape)), hidden)
        return _by_row(*self._over_blocks(body, hidden)[1])

    def map(self, function: Callable[[Slot], Any]) -> Any:
        """`function` of each slot: [S, R, ...]."""
        return self.unroll(lambda _, slots: ((), each_slot(function)(slots)), ())[1]

    def gradient(self, loss: Callable[..., Any], params: Any, hidden: Any, data: Any) -> tuple[Any, Any]:
        """The gradient of the mean loss over all steps, through whole episodes, and the mean statistics.

        JAX cannot differentiate a loop of traced length. So this walks back along the lanes itself,
        redoing each block from the hidden state that entered it.

        Args:
            loss: `(params, hidden, slots, data) -> (hidden, (losses, statistics))`, for one block.
            hidden: the state entering each block under `params`, from `unroll`.
            data: [S, R, ...], constants such as targets.
        """
        weights = self.mask / self.mask.sum()

        def back(carry: tuple[Any, Any], b: Array) -> tuple[tuple[Any, Any], Any]:
            (grads, hidden_grad), slots, (weight, constants) = (
                carry,
                self._slots(b),
                self._cut((weights, data), b),
            )

            def forward(params: Any, entering: Any) -> tuple[Any, Any]:
                leaving, (losses, stats) = loss(params, entering, slots, constants)
                return (leaving, losses), jax.tree.map(lambda x: x.reshape(*weight.shape, -1).mean(-1), stats)

            _, pull_back, stats = jax.vjp(forward, params, jax.tree.map(lambda x: x[b], hidden), has_aux=True)
            more, hidden_grad = pull_back((hidden_grad, weight))
            return (jax.tree.map(jnp.add, grads, more), hidden_grad), stats

        zeros = jax.tree.map(jnp.zeros_like, (params, jax.tree.map(lambda x: x[0], hidden)))
        (grads, _), stats = self._over_blocks(back, zeros, reverse=True)
        return grads, jax.tree.map(self.mean, stats)

    def mean(self, values: Array) -> Array:
        """Of [S, R, ...], over the steps played."""
        values = values.reshape(*self.mask.shape, -1).mean(-1)
        return jnp.where(self.mask, values, 0).sum() / self.mask.sum()

    def _slot(self, episode: Array, t: Array, mask: Array) -> Slot:
        view = self._observe(jax.tree.map(lambda x: x[episode, t], self.episodes.snapshot))
        actions, previous = (self.episodes.actions[episode, u].astype(jnp.int32) for u in (t, t - 1))
        return Slot(view, jnp.where(t > 0, previous, -1), actions, mask)

    def _slots(self, b: Array) -> Slot:
        return each_slot(self._slot)(*self._cut((self.episode, self.t, self.mask), b))

    def _cut(self, rows: Any, b: Array) -> Any:
        return jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, b * self._block, self._block), rows)

    def _over_blocks(self, body: Callable[[Any, Array], Any], carry: Any, reverse: bool = False) -> Any:
        """`lax.scan` over the blocks in use, whose count is traced. The outputs have room for all blocks."""
        count, most = -(-self._n_rows // self._block), len(self.mask) // self._block
        body = jax.jit(body, inline=True)  # so that it is traced once
        shapes = body.eval_shape(carry, jnp.int32(0))[1]
        outputs = jax.tree.map(lambda x: jnp.zeros((most, *x.shape), x.dtype), shapes)

        def advance(i: Array, state: tuple[Any, Any]) -> tuple[Any, Any]:
            index = count - 1 - i if reverse else i
            carry, output = body(state[0], index)
            write = jax.lax.dynamic_update_index_in_dim
            return carry, jax.tree.map(lambda all, new: write(all, new, index, 0), state[1], output)

        return jax.lax.fori_loop(0, count, advance, (carry, outputs))


def _by_row(other: Any, outputs: Any) -> tuple[Any, Any]:
    """Turns `outputs` from [S / K, K, ...] into [S, ...]."""
    return other, jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), outputs)


def _pack(sizes: Array, lanes: int, most: int, block: int) -> tuple[Array, Array, Array]:
    """For each slot, [S, R]: its episode, its time in it, and whether it is filled.

    The longest episode goes first, each to the emptiest lane. With a lane for each, they keep their order.
    An empty slot points at the start of an episode, so that what is computed from it is finite.
    """
    count = len(sizes)
    if lanes == count:
        lane, start = jnp.arange(count), jnp.zeros(count, jnp.int32)
    else:

        def place(loads: Array, size: Array) -> tuple[Array, tuple[Array, Array]]:
            lane = loads.argmin()
            return loads.at[lane].add(size), (lane, loads[lane])

        order = jnp.argsort(-sizes)
        placed = jax.lax.scan(place, jnp.zeros(lanes, jnp.int32), sizes[order])[1]
        lane, start = (values[jnp.argsort(order)] for values in placed)
    rows, t = math.ceil(math.ceil(count / lanes) * most / block) * block, jnp.arange(most)
    row = jnp.where(t < sizes[:, None], start[:, None] + t, rows)
    ids = jnp.arange(count * most).reshape(count, most)
    ids = jnp.full((rows, lanes), -1).at[row, lane[:, None]].set(ids, mode="drop")
    return jnp.maximum(ids, 0) // most, jnp.maximum(ids, 0) % most, ids >= 0
