"""SMAC's actions: which are available, and the orders that they stand for."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.table import UnitTable, offsets, stat
from jaxmarl_envs.smac.units import ATTACK_ABILITY, HEAL_ABILITY, MOVE_ABILITY, NO_ABILITY, STOP_ABILITY

NO_OP, STOP, NORTH, SOUTH, EAST, WEST, FIRST_TARGET = range(7)
DIRECTIONS = np.array([(0, 1), (0, -1), (1, 0), (-1, 0)], np.float32)
SHOOT_RANGE = 6  # centre to centre, for every type


class Orders(NamedTuple):
    """One command for each agent."""

    ability: Array  # int[N], the game's id
    target: Array  # int[N], an index into all units, or -1
    x: Array  # [N]: where a move aims
    y: Array  # [N]


def sample_grid(grid: np.ndarray, x: Array, y: Array, outside: float) -> Array:
    """The cells of `grid` at whole coordinates `x` and `y`, and `outside` beyond the map."""
    inside = (x >= 0) & (x < grid.shape[0]) & (y >= 0) & (y < grid.shape[1])
    return jnp.where(inside, jnp.asarray(grid).at[x, y].get(mode="clip"), outside)


def available_actions(scenario: Scenario, flags: Flags, table: UnitTable) -> Array:
    """bool[N, A]. Like SMAC, it ignores cooldowns, energy and what a weapon can hit."""
    n, alive = scenario.n_agents, table.health > 0
    reach = DIRECTIONS * flags.move_amount / 2
    x, y = table.x[:n, None] + reach[:, 0], table.y[:n, None] + reach[:, 1]
    moves = sample_grid(scenario.terrain.walkable, x.astype(int), y.astype(int), outside=False)

    def widen(targets: Array) -> Array:
        return jnp.pad(targets, ((0, 0), (0, scenario.n_targets - targets.shape[1])))

    near = (offsets(table, n)[2] <= SHOOT_RANGE) & alive
    targets = widen(near[:, n:])
    if any(unit.heals for unit in scenario.ally_types):
        heals = stat(table.kind[:n], scenario.roster, "heals")
        targets = jnp.where(heals[:, None], widen(near[:, :n] & ~heals), targets)
    living = alive[:n, None]
    return jnp.concatenate([~living, living, moves & living, targets & living], axis=1)


def to_orders(scenario: Scenario, flags: Flags, table: UnitTable, actions: Array) -> Orders:
    n = scenario.n_agents
    heals = stat(table.kind[:n], scenario.roster, "heals")
    targeted = actions >= FIRST_TARGET
    ability = jnp.where(targeted, jnp.where(heals, HEAL_ABILITY, ATTACK_ABILITY), MOVE_ABILITY)
    ability = jnp.where(actions == NO_OP, NO_ABILITY, jnp.where(actions == STOP, STOP_ABILITY, ability))
    target = jnp.where(targeted, actions - FIRST_TARGET + jnp.where(heals, 0, n), -1)
    east = (actions == EAST).astype(jnp.float32) - (actions == WEST)
    north = (actions == NORTH).astype(jnp.float32) - (actions == SOUTH)
    return Orders(
        ability, target, table.x[:n] + east * flags.move_amount, table.y[:n] + north * flags.move_amount
    )
