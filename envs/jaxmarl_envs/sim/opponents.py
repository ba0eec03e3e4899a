"""Opponents: pure functions from the table of units to the enemy's orders, called before each step.

A unit that gets no order goes on with its last one, and with the reflexes that the engine gives every
enemy: it acquires targets, calls for help and heals. Shapes: M enemies, N agents, V units of one army.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_common.errors import InputError, require
from jaxmarl_envs.sim.battle import NOBODY, Battle, length
from jaxmarl_envs.smac.actions import Orders
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.table import stat
from jaxmarl_envs.smac.terrain import MAP_SIZE
from jaxmarl_envs.smac.units import ATTACK_ABILITY, MOVE_ABILITY, NO_ABILITY, STOP_ABILITY

_STRIDE = 1.0  # about what a unit walks in one of SMAC's steps, in cells
_HALF_A_STEP = 4  # game loops


class Army(NamedTuple):
    """One side's units. Every field is [V], and a dead unit's are stale."""

    alive: Array  # bool
    x: Array
    y: Array
    health: Array
    shield: Array
    cooldown: Array  # game loops until the weapon is ready
    radius: Array
    range: Array  # of the weapon, or of a medivac's healing, between edges
    speed: Array  # in cells for each game second, which is 16 loops
    heals: Array  # bool: it is a medivac


class OpponentTable(NamedTuple):
    """What an opponent sees: all the units of one episode."""

    own: Army  # the M enemies, in the order of the agents' attack actions
    agents: Army
    gap: Array  # [M, N]: the distance between two units' edges
    can_attack: Array  # bool[M, N]: the agent is alive, and the unit has a weapon that can hit it
    t: Array  # int[]: the steps played
    key: Array  # a new random key for each step


Opponent = Callable[[OpponentTable], Orders]


def default(table: OpponentTable) -> Orders:
    """The map's own enemy, which gets no orders but those of the map's script."""
    return Orders.none()


def nearest(table: OpponentTable) -> Orders:
    """Each unit attacks the nearest agent, however far away."""
    return _attack_lowest(table, table.gap)


def weakest(table: OpponentTable) -> Orders:
    """Focus fire: of the agents in range or a stride beyond it, each unit attacks the one nearest death."""
    points = table.agents.health + table.agents.shield
    at_hand = table.gap <= table.own.range[:, None] + _STRIDE
    return _attack_lowest(table, jnp.where(at_hand, points, points.max() + table.gap))


def kiting(table: OpponentTable) -> Orders:
    """Like `nearest`, but a unit whose target is well within range backs away while its weapon cools."""
    own, agents = table.own, table.agents
    gap = jnp.where(table.can_attack, table.gap, jnp.inf)
    away_x, away_y = own.x - agents.x[gap.argmin(1)], own.y - agents.y[gap.argmin(1)]
    scale = 2 * _STRIDE / length(away_x, away_y)
    retreats = (own.speed > 0) & (own.cooldown > _HALF_A_STEP) & (gap.min(1) < own.range - _STRIDE)
    return Orders.move(own.x + away_x * scale, own.y + away_y * scale).where(retreats, nearest(table))


OPPONENTS: dict[str, Opponent] = {each.__name__: each for each in (default, nearest, weakest, kiting)}


def _attack_lowest(table: OpponentTable, score: Array) -> Orders:
    """Attacks by `score` [M, N]. A rooted unit looks only within range, and a medivac follows its army."""
    own = table.own
    possible = table.can_attack & ((own.speed > 0)[:, None] | (table.gap <= own.range[:, None]))
    target = jnp.where(possible.any(1), jnp.where(possible, score, jnp.inf).argmin(1), NOBODY)
    fights = own.alive & ~own.heals
    centre = ((v * fights).sum() / jnp.maximum(fights.sum(), 1) for v in (own.x, own.y))
    return Orders.attack_move(*centre).where(own.heals, Orders.attack(target))


def table_for_opponent(scenario: Scenario, battle: Battle, t: Array) -> OpponentTable:
    """Of one game's battle, whose arrays have no games axis."""
    n, roster = scenario.n_agents, scenario.roster

    def army(side: slice, is_enemy: bool) -> Army:
        types = scenario.enemy_roster if is_enemy else roster
        state = battle.health > 0, battle.x, battle.y, battle.health, battle.shield, battle.cooldown.clip(0)
        stats = (stat(battle.kind[side], types, field) for field in ("radius", "range", "speed", "heals"))
        return Army(*(field[side] for field in state), *stats)

    own, agents = army(slice(n, None), True), army(slice(n), False)
    gap = length(own.x[:, None] - agents.x, own.y[:, None] - agents.y) - own.radius[:, None] - agents.radius
    reaches = stat(battle.kind[n:], roster, "hits_air")[:, None] | ~stat(battle.kind[:n], roster, "flies")
    can_attack = reaches & ~own.heals[:, None] & agents.alive
    return OpponentTable(own, agents, gap, can_attack, t, jax.random.key(battle.random[0]))


def orders_of(opponent: Opponent, table: OpponentTable) -> Orders:
    """One order for each enemy. One that names no agent or no place is left out, as the game refuses it."""
    (m, n), name = table.gap.shape, name_of(opponent)
    orders = opponent(table)
    require(
        isinstance(orders, Orders), f"the opponent {name} must return Orders, not {type(orders).__name__}"
    )
    try:
        ability, target, x, y = (jnp.broadcast_to(field, m) for field in orders)
    except ValueError:
        shapes = [jnp.shape(field) for field in orders]
        raise InputError(f"the opponent {name} must give {m} enemies an order each, not {shapes}") from None
    require(jnp.issubdtype(target.dtype, jnp.integer), f"the opponent {name} must name agents by integers")
    valid = (ability == ATTACK_ABILITY) | (ability == MOVE_ABILITY) | (ability == STOP_ABILITY)
    valid &= (target >= NOBODY) & (target < n) & ~jnp.isnan(x) & ~jnp.isnan(y)
    return Orders(
        jnp.where(valid, ability, NO_ABILITY).astype(jnp.int32),
        jnp.where(valid & (ability == ATTACK_ABILITY), target, NOBODY).astype(jnp.int32),
        *(jnp.where(valid, v, 0).astype(jnp.float32).clip(0, MAP_SIZE) for v in (x, y)),
    )


def name_of(opponent: Opponent) -> str:
    return getattr(opponent, "__name__", type(opponent).__name__).strip("<>")
