"""The operations that the engine writes in one form for a CPU and in another for an accelerator.

A CPU pays for arithmetic, and is fast only in simple loops over the games. An accelerator pays for each
kernel that it launches. The two forms give the same results, up to the rounding of a sum.
Shapes: U units, G games.
"""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.experimental.layout import Layout, with_layout_constraint

T = TypeVar("T")
Reduction = Literal["add", "min", "max"]
_REDUCE: dict[Reduction, Callable[..., Array]] = {"add": jnp.sum, "min": jnp.min, "max": jnp.max}
_MOST_UNROLLED = 8


def by_platform(cpu: Callable[..., T], accelerator: Callable[..., T], *arrays: Any) -> T:
    return jax.lax.platform_dependent(*arrays, cpu=cpu, default=accelerator)


def games_innermost(arrays: T) -> T:
    """Keeps the games contiguous in memory. A GPU's compiler would otherwise transpose to and fro."""

    def constrained(x: Array) -> Array:
        return with_layout_constraint(x, Layout(tuple(range(x.ndim)))) if x.size else x

    return jax.lax.platform_dependent(
        arrays, cuda=lambda x: jax.tree.map(constrained, x), default=lambda x: x
    )


def repeat(times: int, function: Callable[[T], T], state: T) -> T:
    """Applies `function` that many times."""

    def rolled(state: T) -> T:
        # With its count hidden, even one trip stays a loop, so that a reset and a step share their kernels.
        count = jax.lax.optimization_barrier(jnp.int32(times))
        return jax.lax.fori_loop(0, count, lambda _, state: function(state), state)

    def unrolled(state: T) -> T:  # this spares an accelerator a copy of the state each time
        return jax.lax.fori_loop(
            0, times, lambda _, state: function(state), state, unroll=min(times, _MOST_UNROLLED)
        )

    return by_platform(rolled, unrolled, state)


def received(reduction: Reduction, values: Array, receiver: Array, empty: float) -> Array:
    """For each unit, the reduction of the `values` sent to it, or `empty`. All arrays are [U, G].

    A negative `receiver` is nobody.
    """
    units, games = receiver.shape

    def scattered(values: Array, receiver: Array) -> Array:
        index = jnp.where(receiver < 0, receiver.size, receiver * games + jnp.arange(games))
        places = jnp.full(receiver.size, empty, values.dtype).at[index]
        return getattr(places, reduction)(values, mode="drop", wrap_negative_indices=False).reshape(
            units, games
        )

    def over_pairs(values: Array, receiver: Array) -> Array:
        return _REDUCE[reduction](
            jnp.where(receiver == jnp.arange(units)[:, None, None], values, empty), axis=1
        )

    return by_platform(scattered, over_pairs, values, receiver)


def within_teams(function: Callable[..., T], n_agents: int, *fields: Array) -> T:
    """Calls `function(*fields)`, which works on pairs of allies. Fields and results are [U, G].

    On every device, the two teams are laid side by side as if they were separate games, so that no pair of
    opponents is computed.
    """
    (units, games), n = fields[0].shape, n_agents
    size = max(n, units - n)

    def side_by_side(values: Array) -> Array:
        teams = values[:n], values[n:]
        return jnp.concatenate([jnp.pad(team, ((0, size - len(team)), (0, 0))) for team in teams], axis=1)

    results = function(*map(side_by_side, fields))
    return jax.tree.map(lambda x: jnp.concatenate([x[:n, :games], x[: units - n, games:]]), results)
