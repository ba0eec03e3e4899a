"""The table of units: all that SMAC reads from a game. Shapes: U units, of which the first N are agents."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.smac.units import KIND, UnitType


class UnitTable(NamedTuple):
    """SMAC's snapshot. A unit is alive while its health is positive; a dead one's other fields are stale."""

    kind: Array  # int8[U], an index into UNIT_TYPES
    x: Array  # [U]
    y: Array  # [U]
    health: Array  # [U]
    shield: Array  # [U]
    charge: Array  # [N]: weapon cooldown in game loops, or a medivac's energy
    last_actions: Array  # int16[N], -1 before the first step
    t: Array  # int16[]: steps played


def by_kind(kind: Array, roster: Sequence[UnitType], values: Sequence[Any]) -> Array:
    """Each unit's entry of `values`, which has one for each type in `roster`.

    Selects rather than gathers, so that a value shared by the whole roster compiles to a constant.
    """
    result = jnp.full(kind.shape, values[0], bool if isinstance(values[0], bool) else jnp.float32)
    for unit, value in zip(roster, values, strict=True):
        if value != values[0]:
            result = jnp.where(kind == KIND[unit.name], value, result)
    return result


def stat(kind: Array, roster: Sequence[UnitType], field: str) -> Array:
    """A field of `UnitType` for each unit."""
    return by_kind(kind, roster, [getattr(unit, field) for unit in roster])


def agent_order(kind: Array, x: Array, y: Array) -> Array:
    """The permutation, int[N], that puts a new army in SMAC's order: by type, then x, then y."""
    return jnp.lexsort((y, x, kind))


def offsets(table: UnitTable, n_agents: int) -> tuple[Array, Array, Array]:
    """Δx, Δy and the distance from each agent to each unit, all [N, U]."""
    dx = table.x[None, :] - table.x[:n_agents, None]
    dy = table.y[None, :] - table.y[:n_agents, None]
    return dx, dy, jnp.sqrt(dx * dx + dy * dy)
