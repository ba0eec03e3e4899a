"""The table of units: all that SMAC reads from a game.

Shapes: U units, of which the first N are agents and the last M enemies.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.units import KIND, UnitType


class Sightings(NamedTuple):
    """Who may see which enemy, under SMACv2's extended partial observability (EPO)."""

    spotter: Array  # int8[M]: the agent that saw the enemy first, or -1
    cleared: Array  # bool[N, M]: the agent may see the enemy whenever it is in sight
    hidden: Array  # bool[N, M]: the enemy is left out of the agent's observation in this frame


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

    # Only SMACv2's scenarios have the rest, each when its settings need it.
    key: Array | None = None  # uint32[2]: it decides all that is random in the episode's interface
    facing: Array | None = None  # int16[N]: the index of the agent's last turning action
    attack_probability: Array | None = None  # [N]
    health_level: Array | None = None  # [N]
    enemy_mask: Array | None = None  # bool[N, M]: the agent is not shown the enemy's health or type
    sightings: Sightings | None = None
    max_health: Array | None = None  # [U], as the real game reports it
    max_shield: Array | None = None  # [U]

    # A subclass of `StarCraft2Env` may give the agents other ranges than their types'.
    sight_range: Array | None = None  # [N]
    shoot_range: Array | None = None  # [N]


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


def sided_stat(scenario: Scenario, kind: Array, field: str) -> Array:
    """[U]: a field of `UnitType` for each unit, which may differ between the sides."""
    values, of_enemies = (
        [getattr(u, field) for u in types] for types in (scenario.roster, scenario.enemy_roster)
    )
    result = by_kind(kind, scenario.roster, values)
    if of_enemies == values:
        return result
    is_enemy = jnp.arange(len(kind)) >= scenario.n_agents
    return jnp.where(is_enemy, by_kind(kind, scenario.roster, of_enemies), result)


def full_health(scenario: Scenario, table: UnitTable) -> Array:
    """[U]."""
    return sided_stat(scenario, table.kind, "life") if table.max_health is None else table.max_health


def full_shield(scenario: Scenario, table: UnitTable) -> Array:
    """[U]."""
    return sided_stat(scenario, table.kind, "shield") if table.max_shield is None else table.max_shield


def agent_order(kind: Array, x: Array, y: Array) -> Array:
    """The permutation, int[N], that puts a new army in SMAC's order: by type, then x, then y."""
    return jnp.lexsort((y, x, kind))


def offsets(table: UnitTable, n_agents: int) -> tuple[Array, Array, Array]:
    """Δx, Δy and the distance from each agent to each unit, all [N, U]."""
    dx = table.x[None, :] - table.x[:n_agents, None]
    dy = table.y[None, :] - table.y[:n_agents, None]
    return dx, dy, jnp.sqrt(dx * dx + dy * dy)
