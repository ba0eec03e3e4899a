"""Lays sampled episodes end to end in a few lanes, so that padding is neither read nor computed.

               lane 0   lane 1
    block 0 |    a0       b0       A row has one timestep of each lane, and here a block is 2 rows.
            |    a1       b1       Episodes a, b and c have 3, 1 and 1 steps. Each was cut short, and so has
    block 1 |    a2       c0       one more timestep, for the state that it ended in. An episode that
            |    a3       c1       terminated needs no such timestep.

Shapes: S rows, R lanes.
"""

import math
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


def most_rows(episodes: int, timesteps: int, layout: Layout) -> int:
    """S: the rows that are enough for any episodes of up to that many timesteps."""
    rows = math.ceil(episodes / layout.lanes) * timesteps
    if layout.most_steps:  # an episode goes to a lane that holds no more than the mean
        rows = min(rows, (layout.most_steps + episodes) // layout.lanes + timesteps)
    return math.ceil(rows / layout.block) * layout.block


def pack(episodes: Episodes, layout: Layout) -> tuple[Array, Array, Array]:
    """For each place, [S, R]: its episode, its time in that episode, and whether it is filled.

    The longest episode goes first, each to the emptiest lane. With a lane for each, they keep their order.
    The last timestep of a terminated episode is left out: nothing bootstraps from it, and a user's loss need
    not be finite for a team that is dead.
    An empty place points at the start of an episode, so that what is computed from it is finite.
    """
    (count, most), lanes = episodes.reward.shape, layout.lanes
    sizes = episodes.length + ~episodes.terminated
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
