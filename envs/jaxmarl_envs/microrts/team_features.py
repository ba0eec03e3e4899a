"""What the agents and a critic see of a table of units. Shapes: N agents, U slots, H x W cells."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.contract import EntityLayout, Rows, View
from jaxmarl_envs.microrts.maps import HEAVY, LIGHT, RANGED, UNIT_TYPES
from jaxmarl_envs.microrts.table import ATTACK, MOVE, PRODUCE, REACH, SPAN, Columns
from jaxmarl_envs.microrts.team_games import Task

_LONGEST_STRIDE, _LONGEST_ORDER = 12, 250  # cycles
_OWN_SIZE = 2 + 9 + 9  # in a melee: an agent's place, its traits and the walls around it


class Snapshot(NamedTuple):
    units: Array  # uint8[U, COLUMNS]
    mask_bits: Array  # uint8[N, A / 8], the lowest bit first
    is_new: Array  # bool[N]
    cycle: Array  # int[]
    stock: Array  # int[2]


def observe(task: Task, snapshot: Snapshot) -> View:
    units, n = Columns(*snapshot.units.astype(jnp.int32).T), task.slots[0]
    obs, state = _melee(task, units) if task.melee else _full_game(task, units, snapshot.stock)
    alive, action = units.type[:n] > 0, np.arange(task.n_actions)
    available = (snapshot.mask_bits[:, action // 8] & np.uint8(1 << action % 8)) > 0
    state = jnp.append(state, snapshot.cycle / task.cycle_limit)
    return View(obs * alive[:, None], state, available, alive, snapshot.is_new)


def entity_layout(task: Task, obs_size: int) -> EntityLayout | None:
    """A melee has a row for each fighter, the observer included. The full game is seen as a grid."""
    if not task.melee:
        return None
    allies, enemies = task.slots[:2]
    size = (obs_size - _OWN_SIZE) // (allies + enemies)
    return EntityLayout(Rows(_OWN_SIZE, allies, size), Rows(_OWN_SIZE + allies * size, enemies, size))


def _melee(task: Task, units: Columns) -> tuple[Array, Array]:
    """A row for each fighter in sight. Timing is in it because attacks land late."""
    n = task.slots[0]
    units = Columns(*(column[: n + task.slots[1]] for column in units))
    aim_x, aim_y = units.aim_offset
    traits = _features(
        units.hit_points / 4,
        *(units.type == kind + 1 for kind in (LIGHT, HEAVY, RANGED)),
        units.order == MOVE,
        units.order == ATTACK,
        aim_x / jnp.maximum(abs(aim_x) + abs(aim_y), 1),
        aim_y / jnp.maximum(abs(aim_x) + abs(aim_y), 1),
        units.cycles_left / _LONGEST_STRIDE,
    )
    placed = jnp.concatenate([_place(task, units), traits], axis=1)
    dx, dy = units.x - units.x[:n, None], units.y - units.y[:n, None]  # [N, U]
    seen = (units.type > 0) & (dx * dx + dy * dy <= task.sight**2)
    rows = [_features(seen, dx / REACH, dy / REACH), jnp.broadcast_to(traits, (n, *traits.shape))]
    others = jnp.concatenate(rows, axis=-1) * seen[..., None]
    walls = _window(
        jnp.pad(task.map.walls[..., None], [(1, 1), (1, 1), (0, 0)], constant_values=1), units, n, 3
    )
    return jnp.concatenate([placed[:n], walls, others.reshape(n, -1)], axis=1), placed.ravel()


def _full_game(task: Task, units: Columns, stock: Array) -> tuple[Array, Array]:
    """A window of the grid around each agent; the state is the whole grid."""
    n, slot = task.slots[0], np.arange(sum(task.slots))
    present, waits = units.type > 0, jnp.log1p(units.cycles_left) / np.log1p(_LONGEST_ORDER)
    traits = _features(
        present & (slot < n),
        present & (slot >= n) & (slot < n + task.slots[1]),
        *(units.type == kind + 1 for kind in range(len(UNIT_TYPES))),
        units.hit_points / 4,
        jnp.log1p(units.load),
        units.order == ATTACK,
        waits,
    )
    (aim_x, aim_y), (height, width) = units.aim_offset, task.map.walls.shape
    reserves = (units.order == MOVE) | (units.order >= PRODUCE)
    walls = np.pad(task.map.walls, REACH, constant_values=True)
    y, x = units.y + REACH, units.x + REACH
    reserved = jnp.zeros(walls.shape).at[y + aim_y, x + aim_x].add(reserves)
    grid = jnp.zeros((*walls.shape, traits.shape[1])).at[y, x].add(traits)
    grid = jnp.concatenate([_features(walls, reserved), grid], axis=-1)
    orders = jnp.minimum(units.order[:n, None], PRODUCE) == np.arange(1, PRODUCE + 1)
    wealth = jnp.log1p(stock) / 2
    own = [_place(task, units)[:n], orders, jnp.full((n, 1), wealth[0]), _window(grid, units, n, SPAN)]
    state = jnp.append(grid[REACH : REACH + height, REACH : REACH + width], wealth)
    return jnp.concatenate(own, axis=1), state


def _features(*values: Array | np.ndarray) -> Array:
    return jnp.stack(values, axis=-1, dtype=jnp.float32)


def _place(task: Task, units: Columns) -> Array:
    """[U, 2], from -1 to 1 across the map."""
    height, width = task.map.walls.shape
    return (
        _features((2 * units.x + 1) / width - 1, (2 * units.y + 1) / height - 1) * (units.type > 0)[:, None]
    )


def _window(grid: Array, units: Columns, n: int, span: int) -> Array:
    """[N, span² C]: the cells around each agent, from a grid [H, W, C] with a border of half the span."""
    steps = np.arange(span)
    return grid[units.y[:n, None, None] + steps[:, None], units.x[:n, None, None] + steps].reshape(n, -1)
