"""How far each agent sees and is offered attacks, and SMACv2's field of view.

Distances are between centres. Shapes: N agents, U units.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.races import SHOOT_RANGES, SIGHT_RANGES
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.table import UnitTable, by_kind, offsets

SIGHT_RANGE, SHOOT_RANGE = 9, 6  # of every type, in SMAC
_TINY = 1e-7


def sight_range_of(scenario: Scenario, flags: Flags, unit: str) -> float:
    return SIGHT_RANGES[unit] if scenario.draws and flags.use_unit_ranges else SIGHT_RANGE


def shoot_range_of(scenario: Scenario, flags: Flags, unit: str) -> float:
    own = scenario.draws and flags.use_unit_ranges
    return max(SHOOT_RANGES[unit], flags.min_attack_range) if own else SHOOT_RANGE


def sight_ranges(scenario: Scenario, flags: Flags, table: UnitTable) -> Array:
    """[N, 1]."""
    if table.sight_range is not None:
        return table.sight_range[:, None]
    ranges = [sight_range_of(scenario, flags, unit.name) for unit in scenario.roster]
    return by_kind(table.kind[: scenario.n_agents, None], scenario.roster, ranges)


def shoot_ranges(scenario: Scenario, flags: Flags, table: UnitTable) -> Array:
    """[N, 1]."""
    if table.shoot_range is not None:
        return table.shoot_range[:, None]
    ranges = [shoot_range_of(scenario, flags, unit.name) for unit in scenario.roster]
    return by_kind(table.kind[: scenario.n_agents, None], scenario.roster, ranges)


def in_sight(scenario: Scenario, flags: Flags, table: UnitTable) -> Array:
    """bool[N, U], whether the units are alive or dead."""
    distance, sight = offsets(table, scenario.n_agents)[2], sight_ranges(scenario, flags, table)
    return (distance <= sight) & _in_field_of_view(flags, table) if flags.conic_fov else distance < sight


def in_shoot_range(scenario: Scenario, flags: Flags, table: UnitTable) -> Array:
    """bool[N, U], whether the units are alive or dead."""
    near = offsets(table, scenario.n_agents)[2] <= shoot_ranges(scenario, flags, table)
    return near & _in_field_of_view(flags, table) if flags.conic_fov else near


def facing_vectors(flags: Flags, facing: Array) -> Array:
    """[N, 2]: the unit vectors of the agents' `facing` (int[N])."""
    return jnp.asarray(_directions(flags))[facing]


def _directions(flags: Flags) -> np.ndarray:
    angles = 2 * np.pi * np.arange(flags.num_fov_actions) / flags.num_fov_actions
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


def _in_field_of_view(flags: Flags, table: UnitTable) -> Array:
    """bool[N, U]. SMACv2 compares slopes and not directions, so this is not a true cone."""
    assert table.facing is not None
    (dx, dy, _), (x, y) = offsets(table, len(table.facing)), _directions(flags).T
    slope = jnp.arctan(dy / jnp.where(dx > 0, jnp.maximum(dx, _TINY), jnp.minimum(dx, -_TINY)))
    to_the_east, to_the_west = (
        jnp.asarray(np.arctan(y / run))[table.facing, None]
        for run in (np.maximum(x, _TINY), np.minimum(x, -_TINY))
    )
    return abs(slope - jnp.where(dx > 0, to_the_east, to_the_west)) < np.pi / flags.num_fov_actions
