"""Sampled episodes, and the passes that a learner makes over them.

Episodes are laid end to end in a few lanes, and a pass stops after the last block that is in use, so
padding is neither read nor computed. Only one block's observations exist at a time.

               lane 0   lane 1
    block 0 |    a0       b0       A slot is one moment of one episode, and a row has one slot of each lane.
            |    a1       b1       Here episodes a, b and c have 3, 1 and 1 steps, and a last slot each
    block 1 |    a2       c0       for the state that they were cut short in. An episode that terminated
            |    a3       c1       needs no such slot. A block is 2 rows.

Shapes: B episodes, T + 1 slots to an episode, R lanes, S rows, K rows to a block, N agents.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.activations import Network, TwoPasses
from jaxmarl.in_place import write_slice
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


class Layout(NamedTuple):
    """How an update's work is laid out. It changes the speed, the memory and the rounding, and no more."""

    lanes: int
    block: int  # the rows for which everything but the agents' recurrence is done at once
    keeps_activations: bool  # if not, the backward pass computes each block's activations again
    all_seeds_at_once: bool  # if so, the update runs under the seeds' `vmap`, and they share its loops


class Tape(NamedTuple):
    """What a forward pass keeps for `Batch.gradient`."""

    passes: TwoPasses
    params: Any
    hidden: Any  # the state that entered each block
    activations: Any  # of each block


class Batch:
    """Attributes are [S, R]: `mask` (a step was played), `reward`, and `discount` (0 after a last step)."""

    def __init__(self, episodes: Episodes, observe: Callable[[Any], View], layout: Layout) -> None:
        self.episodes, self._observe, self._block = episodes, observe, layout.block
        self._keeps_activations = layout.keeps_activations
        self.episode, self.t, filled = pack(episodes, layout)
        self._most_blocks = len(filled) // layout.block
        length = episodes.length[self.episode]
        self.mask = filled & (self.t < length)
        self.reward = jnp.where(self.mask, episodes.reward[self.episode, self.t], 0)
        self.discount = self.mask & ~(episodes.terminated[self.episode] & (self.t == length - 1))
        rows = filled.sum(0).max()
        self._n_rows = most_of_any_seed(rows) if layout.all_seeds_at_once else rows
        self._slots = jax.jit(self._block_of_slots, inline=True)  # every pass uses it, and it is traced once

    def row(self, s: Array) -> Slot:
        """The slots at position `s` of every lane: [R, ...]."""
        return jax.vmap(self._slot)(self.episode[s], self.t[s], self.mask[s])

    def loop(self, body: Callable[[Any, Array], Any], carry: Any, reverse: bool = False) -> tuple[Any, Any]:
        """`lax.scan` of `body(carry, s)` over the rows of the blocks in use. Outputs are [S, ...]."""

        def rows(carry: Any, b: Array) -> tuple[Any, Any]:
            return jax.lax.scan(body, carry, b * self._block + jnp.arange(self._block), reverse=reverse)

        return self._over_blocks(rows, carry, reverse)

    def map(self, function: Callable[[Slot], Any]) -> Any:
        """`function` of each slot: [S, R, ...]."""
        return self._over_blocks(lambda _, b: ((), each_slot(function)(self._slots(b))), ())[1]

    def forward(
        self, network: Network, params: Any, hidden: Any, alongside: Network | None = None, state: Any = ()
    ) -> tuple[Tape, Any]:
        """Runs a recurrent network along the lanes, and keeps what its gradient will need.

        Args:
            network: `(params, hidden, slots) -> (hidden, outputs)`, for one block.
            hidden: one lane's first hidden state.
            alongside: `(outputs, state, slots) -> (state, results)`, for work on each block that has no
                gradient, such as a target network's. By default the results are the outputs.
            state: one lane's first state for `alongside`.

        Returns:
            The tape, and the results, [S, R, ...].
        """
        passes = TwoPasses(network, self._keeps_activations)

        def body(carry: tuple[Any, Any], b: Array) -> tuple[Any, Any]:
            (entering, state), slots = carry, self._slots(b)
            leaving, outputs, activations = passes.forward(params, entering, slots)
            state, results = alongside(outputs, state, slots) if alongside else (state, outputs)
            return (leaving, state), ((entering, activations), results)

        lanes = self.mask.shape[1]
        start = jax.tree.map(lambda x: jnp.broadcast_to(x, (lanes, *x.shape)), (hidden, state))
        kept, results = self._over_blocks(body, start, unread=(True, False))[1]
        return Tape(passes, params, *kept), results

    def gradient(self, loss: Callable[..., Any], tape: Tape, data: Any) -> tuple[Any, Any]:
        """The gradient of the mean loss over all steps, through whole episodes, and the mean statistics.

        JAX cannot differentiate a loop of traced length, so this walks back through the blocks itself.

        Args:
            loss: `(params, slot, outputs, data) -> (loss, statistics)`, for one slot.
            tape: from `forward`. The gradient is with respect to its `params`.
            data: [S, R, ...], constants such as targets.
        """
        weights = self.mask / self.mask.sum()

        def back(carry: tuple[Any, Any], b: Array) -> tuple[tuple[Any, Any], Any]:
            (grads, hidden_grad), slots = carry, self._slots(b)
            hidden, activations = self._cut((tape.hidden, tape.activations), b)
            outputs, pull_back = tape.passes.resume(tape.params, hidden, slots, activations)
            weight, constants = self._cut((weights, data), b)

            def of_block(params: Any, outputs: Any) -> tuple[Array, Any]:
                losses, stats = each_slot(partial(loss, params))(slots, outputs, constants)
                return losses, jax.tree.map(lambda x: x.reshape(*weight.shape, -1).mean(-1), stats)

            _, pull_back_loss, stats = jax.vjp(of_block, tape.params, outputs, has_aux=True)
            direct, output_grad = pull_back_loss(weight)
            through_network, hidden_grad = pull_back((hidden_grad, output_grad))
            return (
                jax.tree.map(lambda *parts: sum(parts), grads, direct, through_network),
                hidden_grad,
            ), stats

        zeros = jax.tree.map(jnp.zeros_like, (tape.params, self._cut(tape.hidden, jnp.int32(0))))
        (grads, _), stats = self._over_blocks(back, zeros, reverse=True)
        return grads, jax.tree.map(self.mean, stats)

    def mean(self, values: Array) -> Array:
        """Of [S, R, ...], over the steps played."""
        values = values.reshape(*self.mask.shape, -1).mean(-1)
        return jnp.where(self.mask, values, 0).sum() / self.mask.sum()

    def _slot(self, episode: Array, t: Array, mask: Array) -> Slot:
        view = self._observe(jax.tree.map(lambda x: x[episode, t], self.episodes.snapshot))
        view = view._replace(is_first=view.is_first | (t == 0))  # whatever the environment says
        actions, previous = (self.episodes.actions[episode, u].astype(jnp.int32) for u in (t, t - 1))
        return Slot(view, jnp.where(t > 0, previous, -1), actions, mask)

    def _block_of_slots(self, b: Array) -> Slot:
        return each_slot(self._slot)(*self._cut((self.episode, self.t, self.mask), b))

    def _cut(self, stacked: Any, b: Array) -> Any:
        """One block's part of arrays that hold all blocks end to end."""

        def part(x: Array) -> Array:
            size = len(x) // self._most_blocks
            return jax.lax.dynamic_slice_in_dim(x, b * size, size, allow_negative_indices=False)

        return jax.tree.map(part, stacked)

    def _over_blocks(
        self, body: Callable[[Any, Array], Any], carry: Any, reverse: bool = False, unread: Any = False
    ) -> Any:
        """`lax.scan` over the blocks in use, whose count is traced. Their outputs are laid end to end.

        The outputs have room for all blocks. It is zeroed, except in those that `unread` marks: of these,
        only the blocks in use are ever read.
        """
        count = -(-self._n_rows // self._block)
        body = jax.jit(body, inline=True)  # so that it is traced once

        def room(unread: bool, shapes: Any) -> Any:
            allocate = jax.lax.empty if unread else jnp.zeros
            return jax.tree.map(
                lambda x: allocate((self._most_blocks * len(x), *x.shape[1:]), x.dtype), shapes
            )

        def advance(i: Array, state: tuple[Any, Any]) -> tuple[Any, Any]:
            b = count - 1 - i if reverse else i
            carry, output = body(state[0], b)

            def write(stacked: Array, new: Array) -> Array:
                return write_slice(stacked, new, b * len(new), axis=0)

            return carry, jax.tree.map(write, state[1], output)

        outputs = jax.tree.map(room, unread, body.eval_shape(carry, jnp.int32(0))[1])
        return jax.lax.fori_loop(jnp.int32(0), count, advance, (carry, outputs))


def most_rows(episodes: int, slots: int, layout: Layout) -> int:
    """S: the rows that are enough for any episodes of up to that many slots."""
    return math.ceil(math.ceil(episodes / layout.lanes) * slots / layout.block) * layout.block


def pack(episodes: Episodes, layout: Layout) -> tuple[Array, Array, Array]:
    """For each slot, [S, R]: its episode, its time in it, and whether it is filled.

    The longest episode goes first, each to the emptiest lane. With a lane for each, they keep their order.
    Otherwise the last slot of a terminated episode is left out, since nothing bootstraps from it.
    An empty slot points at the start of an episode, so that what is computed from it is finite.
    """
    (count, most), lanes = episodes.reward.shape, layout.lanes
    sizes = episodes.length + (~episodes.terminated | (lanes == count))
    if lanes == count:
        lane, start = jnp.arange(count), jnp.zeros(count, jnp.int32)
    else:

        def place(loads: Array, size: Array) -> tuple[Array, tuple[Array, Array]]:
            lane = loads.argmin()
            return loads.at[lane].add(size), (lane, loads[lane])

        order = jnp.argsort(-sizes)
        placed = jax.lax.scan(
            place, jnp.zeros(lanes, jnp.int32), sizes[order], unroll=min(layout.block, count)
        )[1]
        lane, start = (values[jnp.argsort(order)] for values in placed)
    rows, t = most_rows(count, most, layout), jnp.arange(most)
    row = jnp.where(t < sizes[:, None], start[:, None] + t, rows)
    ids = jnp.arange(count * most).reshape(count, most)
    ids = jnp.full((rows, lanes), -1).at[row, lane[:, None]].set(ids, mode="drop")
    return jnp.maximum(ids, 0) // most, jnp.maximum(ids, 0) % most, ids >= 0
