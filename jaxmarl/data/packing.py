"""Lays sampled episodes end to end in a few lanes, so that padding is neither read nor computed.

               lane 0   lane 1
    block 0 |    a0       b0       A row has one timestep of each lane, and here a block is 2 rows.
            |    a1       b1       Episodes a, b and c have 3, 1 and 1 steps. Each was cut short, and so has
    block 1 |    a2       c0       one more timestep, for the state that it ended in. An episode that
            |    a3       c1       terminated needs no such timestep.

With `whole_episodes`, a block is longer than any episode, and no episode crosses from one block to the next.
An update can then finish with one block before it begins another.

Shapes: B episodes, S rows, R lanes.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.data.episodes import Episodes


class Layout(NamedTuple):
    """How an update's work is laid out. It changes the speed, the memory and the rounding, and no more."""

    lanes: int
    block: int  # the rows for which everything but the agents' recurrence is done at once
    keeps_activations: bool  # if not, the backward pass computes each block's activations again
    all_seeds_at_once: bool  # if so, the update runs under the seeds' `vmap`, and they share its loops
    most_steps: int | None = None  # of all episodes together, where a batch is sized in steps
    chunk_steps: int = 1  # where PPO cuts episodes into chunks, the timesteps that it computes at once
    keeps_views: bool = False  # if so, PPO's chunks are observed once, and not in each epoch
    whole_episodes: bool = False
    kernel: str | None = None  # the instruction set of the native kernel, if it runs the agents


PLAIN = Layout(lanes=1, block=1, keeps_activations=False, all_seeds_at_once=False)


def most_rows(episodes: int, timesteps: int, layout: Layout) -> int:
    """S: the rows that are enough for any episodes of up to that many timesteps."""
    if layout.whole_episodes:
        return math.ceil(episodes / (layout.block // timesteps * layout.lanes)) * layout.block
    rows = math.ceil(episodes / layout.lanes) * timesteps
    if layout.most_steps:  # an episode goes to a lane that holds no more than the mean
        rows = min(rows, (layout.most_steps + episodes) // layout.lanes + timesteps)
    return math.ceil(rows / layout.block) * layout.block


def pack(episodes: Episodes, layout: Layout) -> tuple[Array, Array, Array]:
    """For each place, [S, R]: its episode, its time in that episode, and whether it is filled.

    The last timestep of a terminated episode is left out: nothing bootstraps from it, and a user's loss need
    not be finite for a team that is dead.
    An empty place points at the start of an episode, so that what is computed from it is finite.
    """
    (count, most), lanes = episodes.reward.shape, layout.lanes
    sizes = episodes.length + ~episodes.terminated
    lane, start = (_into_blocks if layout.whole_episodes else _into_lanes)(sizes, layout)
    rows, t = most_rows(count, most, layout), jnp.arange(most)
    row = jnp.where(t < sizes[:, None], start[:, None] + t, rows)
    ids = jnp.arange(count * most).reshape(count, most)
    ids = jnp.full((rows, lanes), -1).at[row, lane[:, None]].set(ids, mode="drop")
    return jnp.maximum(ids, 0) // most, jnp.maximum(ids, 0) % most, ids >= 0


def _into_lanes(sizes: Array, layout: Layout) -> tuple[Array, Array]:
    """Each episode's lane and first row. It goes to the emptiest lane, unless each has a lane of its own."""
    count = len(sizes)
    if layout.lanes == count:
        return jnp.arange(count), jnp.zeros(count, jnp.int32)
    return _longest_first(sizes, layout.lanes, lambda loads, _: loads.argmin(), min(layout.block, count))


def _into_blocks(sizes: Array, layout: Layout) -> tuple[Array, Array]:
    """Each episode's lane and first row. It goes to the first block, and lane of it, that has room."""
    bins, offset = _longest_first(
        sizes, len(sizes), lambda loads, size: (loads + size <= layout.block).argmax()
    )
    block, lane = jnp.divmod(bins, layout.lanes)
    return lane, block * layout.block + offset


def _longest_first(
    sizes: Array, bins: int, choose: Callable[[Array, Array], Array], unroll: int = 1
) -> tuple[Array, Array]:
    """Each episode's bin and its offset there, both int[B]. `choose(loads, size)` picks the bin."""

    def place(loads: Array, size: Array) -> tuple[Array, tuple[Array, Array]]:
        chosen = choose(loads, size)
        return loads.at[chosen].add(size), (chosen, loads[chosen])

    order = jnp.argsort(-sizes)
    chosen, offset = jax.lax.scan(place, jnp.zeros(bins, jnp.int32), sizes[order], unroll=unroll)[1]
    return chosen[jnp.argsort(order)], offset[jnp.argsort(order)]
