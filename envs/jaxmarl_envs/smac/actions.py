"""SMAC's actions: which are available, and the orders that they stand for."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_envs.smac.flags import FIRST_TURN, Flags
from jaxmarl_envs.smac.ranges import in_shoot_range
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.table import UnitTable, stat
from jaxmarl_envs.smac.units import ATTACK_ABILITY, HEAL_ABILITY, MOVE_ABILITY, NO_ABILITY, STOP_ABILITY

NO_OP, STOP, NORTH, SOUTH, EAST, WEST = range(6)
DIRECTIONS = np.array([(0, 1), (0, -1), (1, 0), (-1, 0)], np.float32)


class Orders(NamedTuple):
    """One command for each of V units. An opponent makes them with the methods, from arrays or scalars."""

    ability: Array  # int[V], the game's id
    target: Array  # int[V], an index into all units, of which the agents come first; or -1
    x: Array  # [V]: where a move or an attack-move aims
    y: Array  # [V]

    @classmethod
    def none(cls) -> "Orders":
        """The units go on with what they were doing."""
        return cls._of(NO_ABILITY)

    @classmethod
    def stop(cls) -> "Orders":
        return cls._of(STOP_ABILITY)

    @classmethod
    def attack(cls, target: ArrayLike) -> "Orders":
        """The units attack their targets until these die. A negative target is no order."""
        return cls._of(ATTACK_ABILITY, target).where(jnp.asarray(target) >= 0, cls.none())

    @classmethod
    def move(cls, x: ArrayLike, y: ArrayLike) -> "Orders":
        """The units walk there, and ignore whatever they meet."""
        return cls._of(MOVE_ABILITY, -1, x, y)

    @classmethod
    def attack_move(cls, x: ArrayLike, y: ArrayLike) -> "Orders":
        """The units walk there, and fight whatever they meet."""
        return cls._of(ATTACK_ABILITY, -1, x, y)

    def where(self, condition: ArrayLike, otherwise: "Orders") -> "Orders":
        """These orders for the units where `condition` holds, and `otherwise` for the others."""
        return Orders(*(jnp.where(condition, a, b) for a, b in zip(self, otherwise, strict=True)))

    @classmethod
    def _of(cls, ability: int, target: ArrayLike = -1, x: ArrayLike = 0.0, y: ArrayLike = 0.0) -> "Orders":
        return cls(*map(jnp.asarray, (ability, target, x, y)))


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
    near = in_shoot_range(scenario, flags, table) if flags.action_mask else jnp.ones((n, len(alive)), bool)
    living = alive[:n, None]
    turns = jnp.broadcast_to(living, (n, flags.first_target - FIRST_TURN))
    return jnp.concatenate([~living, living, moves & living, turns, _targets(scenario, table, near)], axis=1)


def targets_in_range(scenario: Scenario, flags: Flags, table: UnitTable) -> Array:
    """bool[N, targets]: the attacks and heals that are available with `action_mask`."""
    return _targets(scenario, table, in_shoot_range(scenario, flags, table))


def _targets(scenario: Scenario, table: UnitTable, near: Array) -> Array:
    """Of the units that are `near` (bool[N, U]), the living enemies, or a medivac's patients."""

    def widen(targets: Array) -> Array:
        return jnp.pad(targets, ((0, 0), (0, scenario.n_targets - targets.shape[1])))

    n, alive = scenario.n_agents, table.health > 0
    near &= alive & alive[:n, None]
    if not scenario.agents_may_have("heals"):
        return widen(near[:, n:])
    heals = stat(table.kind[:n], scenario.roster, "heals")
    return jnp.where(heals[:, None], widen(near[:, :n] & ~heals), widen(near[:, n:]))


def to_orders(scenario: Scenario, flags: Flags, table: UnitTable, actions: Array) -> Orders:
    n = scenario.n_agents
    heals = stat(table.kind[:n], scenario.roster, "heals")
    targeted = actions >= flags.first_target
    ability = jnp.where(targeted, jnp.where(heals, HEAL_ABILITY, ATTACK_ABILITY), MOVE_ABILITY)
    ability = jnp.where(actions == NO_OP, NO_ABILITY, jnp.where(actions == STOP, STOP_ABILITY, ability))
    if flags.conic_fov:
        ability = jnp.where((actions >= FIRST_TURN) & ~targeted, NO_ABILITY, ability)
    target = jnp.where(targeted, actions - flags.first_target + jnp.where(heals, 0, n), -1)
    east = (actions == EAST).astype(jnp.float32) - (actions == WEST)
    north = (actions == NORTH).astype(jnp.float32) - (actions == SOUTH)
    return Orders(
        ability, target, table.x[:n] + east * flags.move_amount, table.y[:n] + north * flags.move_amount
    )


def carried_out(
    scenario: Scenario, flags: Flags, table: UnitTable, actions: Array, attack_draws: Array | None
) -> Array:
    """The `actions` (int[N]), with a no-op for each attack or heal for which SMACv2 sends no command."""
    targeted = actions >= flags.first_target
    if not flags.action_mask:
        chosen = actions[:, None] - flags.first_target == jnp.arange(scenario.n_targets)
        is_in_range = (targets_in_range(scenario, flags, table) & chosen).any(1)
        actions = jnp.where(targeted & ~is_in_range, NO_OP, actions)
    if attack_draws is not None and table.attack_probability is not None:
        actions = jnp.where(targeted & (attack_draws > table.attack_probability), NO_OP, actions)
    return actions
