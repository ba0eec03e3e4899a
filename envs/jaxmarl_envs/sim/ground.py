"""Terrain as the engine uses it: keeping units out of walls, and finding the way round them.

Tables are built once, in NumPy, with one layer for ground units and, where there are cliffs, one for colossi.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.ndimage import binary_dilation
from scipy.sparse.csgraph import shortest_path

from jaxmarl_envs.sim.walls import bevels, nearest_wall
from jaxmarl_envs.smac.terrain import MAP_SIZE, PLAYABLE, Terrain

_FINE = 4  # samples of the nearest wall, to the cell
_ROUTE_CLEARANCE = 0.3


class Ground:
    """Arguments named `strides` say which units are colossi. Arrays are of any one shape."""

    def __init__(self, terrain: Terrain) -> None:
        cells = np.argwhere(terrain.walkable)
        self._low, self._high = cells.min(0), cells.max(0) + 1
        self.is_rectangle = len(cells) == np.prod(self._high - self._low) and not terrain.cliffs.any()
        if self.is_rectangle:
            return
        climbable = terrain.cliffs & ~binary_dilation(terrain.ramps, np.ones((3, 3)))  # but not a ramp's rim
        layers = [terrain.walkable] + [terrain.walkable | climbable] * bool(climbable.any())
        self._layers = len(layers)
        rims = terrain.cliffs & binary_dilation(terrain.ramps)
        tables = (_layer_tables(free, bevels(free, rims, terrain.ramps)) for free in layers)
        self._planes, self._spots, self._next = map(np.concatenate, zip(*tables, strict=True))

    def confine(self, x: Array, y: Array, clearance: Array, strides: Array) -> tuple[Array, Array]:
        """The nearest place that is at least `clearance` from any wall."""
        if self.is_rectangle:
            x = jnp.clip(x, self._low[0] + clearance, self._high[0] - clearance)
            return x, jnp.clip(y, self._low[1] + clearance, self._high[1] - clearance)
        for _ in range(2):  # a corner has two walls
            out_x, out_y, distance = self._nearest_wall(x, y, strides)
            push = jnp.maximum(clearance - distance, 0)
            x, y = x + out_x * push, y + out_y * push
        return x, y

    def waypoint(self, x: Array, y: Array, to_x: Array, to_y: Array, strides: Array) -> tuple[Array, Array]:
        """The end of the first straight leg of the shortest way to a point."""
        if self.is_rectangle:
            return to_x, to_y
        cell = jnp.asarray(self._next)[self._pair(x, y, to_x, to_y, strides)].astype(int)
        spot = jnp.asarray(self._spots)[cell + self._layer(strides) * MAP_SIZE**2]
        return jnp.where(cell < 0, to_x, spot[..., 0]), jnp.where(cell < 0, to_y, spot[..., 1])

    def _nearest_wall(self, x: Array, y: Array, strides: Array) -> tuple[Array, Array, Array]:
        index = _cell(x, y, _FINE) + self._layer(strides) * (MAP_SIZE * _FINE) ** 2
        out_x, out_y, offset = jnp.moveaxis(jnp.asarray(self._planes)[index], -1, 0)
        return out_x, out_y, out_x * x + out_y * y + offset

    def _layer(self, strides: Array) -> Array:
        return strides * (self._layers - 1)

    def _pair(self, x: Array, y: Array, to_x: Array, to_y: Array, strides: Array) -> Array:
        return (self._layer(strides) * MAP_SIZE**2 + _cell(x, y)) * MAP_SIZE**2 + _cell(to_x, to_y)


def confine_flier(position: Array, radius: Array) -> Array:
    return jnp.clip(position, PLAYABLE[0] + radius, PLAYABLE[1] - radius)


def _cell(x: Array, y: Array, fine: int = 1) -> Array:
    column, row = (jnp.clip((v * fine).astype(int), 0, MAP_SIZE * fine - 1) for v in (x, y))
    return column * MAP_SIZE * fine + row


def _centres(fine: int) -> np.ndarray:
    return (np.indices((MAP_SIZE * fine,) * 2).reshape(2, -1).T + 0.5) / fine


def _layer_tables(free: np.ndarray, bevelled: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Three flat tables.

    For each fine sample, the nearest wall as a line (normal and offset). For each cell, a spot to walk
    to. For each pair of cells, the next cell on the way (-1 to go straight).
    """
    samples = _centres(_FINE)
    distance, out = nearest_wall(free, samples, bevelled)
    planes = np.column_stack([out, distance - (out * samples).sum(1)]).astype(np.float32)
    centres = _centres(1)
    distance, out = nearest_wall(free, centres, bevelled)
    spots = centres + out * np.maximum(0.5 - distance, 0)[:, None]

    cells = np.flatnonzero(free)
    legs = _straight_legs(spots[cells].astype(np.float32), planes)
    # A small cost for each leg prefers one straight line to two that add up to the same.
    _, previous = shortest_path(np.where(legs > 0, legs + 0.01, 0), return_predecessors=True)
    first = previous.T  # the graph is symmetric, so the last stop from b to a is the first from a to b
    straight = (first < 0) | (first == np.arange(len(cells)))
    step = np.where(straight, -1, cells[np.maximum(first, 0)]).astype(np.int16)
    stand_in = np.linalg.norm(centres[:, None] - centres[cells], axis=-1).argmin(1)  # for a cell in a wall
    return planes, spots.astype(np.float32), step[np.ix_(stand_in, stand_in)].ravel()


def _straight_legs(spots: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """[S, S]: the distance between two spots, or 0 where a wall is in the way."""
    a, b = np.triu_indices(len(spots), 1)
    legs = np.zeros((len(spots),) * 2)
    span = np.linalg.norm(spots[b] - spots[a], axis=-1)
    done = np.zeros_like(span)
    while len(a):  # walk each line, in strides as long as the nearest wall allows
        point = spots[a] + (spots[b] - spots[a]) * (done / np.maximum(span, 1e-6))[:, None]
        column, row = (point * _FINE).astype(int).T
        plane = planes[column * MAP_SIZE * _FINE + row]
        room = (plane[:, :2] * point).sum(1) + plane[:, 2] - _ROUTE_CLEARANCE
        done = done + np.maximum(room, 0.1)
        arrived = (room > 0) & (done >= span)
        legs[a[arrived], b[arrived]] = span[arrived]
        going = (room > 0) & ~arrived
        a, b, span, done = a[going], b[going], span[going], done[going]
    return legs + legs.T
