"""Where the game puts units that are created around a point. Runs once, in NumPy.

It tries the sites of a square lattice whose pitch is the unit's radius, nearest first. A site next to the
point itself may be nudged out of the units already there, which are met in no fixed order. That is why
mixed armies start in one of several formations.
"""

import functools
import itertools
import math
from collections.abc import Iterator

import numpy as np

from jaxmarl_common.errors import InputError
from jaxmarl_envs.sim.walls import nearest_wall
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.terrain import MAP_SIZE
from jaxmarl_envs.smac.units import KIND, UNIT_TYPES, UnitType

SPAWN_SLACK = 0.0615  # how far two new units overlap
_TOKEN_RADIUS = 0.125
_REACH = 24  # lattice sites in each direction


@functools.cache
def _lattice(reach: int = _REACH) -> np.ndarray:
    """[S, 2]. Sites at one distance come in fours, anticlockwise from the south."""
    quarter = [(i, j) for i in range(reach) for j in range(1, reach)]
    quarter.sort(key=lambda site: (site[0] ** 2 + site[1] ** 2, site[0]))
    return np.array([(0, 0)] + [s for i, j in quarter for s in ((i, -j), (j, i), (-i, j), (-j, -i))])


def lattice(sites: int) -> np.ndarray:
    """[sites, 2]: the lattice's innermost sites, in the order in which they are tried."""
    return _lattice(math.isqrt(sites) + 2)[:sites]


def formations(scenario: Scenario, count: int) -> np.ndarray:
    """float32[count, U, 2]: samples of every unit's place, in order of creation."""
    groups = [
        (f"{side}[{index}]", group, UNIT_TYPES[KIND[group.unit]])
        for side, army in (("allies", scenario.allies), ("enemies", scenario.enemies))
        for index, group in enumerate(army)
    ]
    sites = [_sites(scenario, unit, np.array(group.at)) for _, group, unit in groups]
    random = np.random.default_rng(0)
    samples = []
    for _ in range(count):
        placed: list[tuple[float, float, UnitType]] = []
        for (where, group, unit), (points, inner) in zip(groups, sites, strict=True):
            for place in itertools.islice(_places(unit, points, inner, placed, random), group.count):
                if place is None:
                    raise InputError(f"scenario {scenario.name}: {where} has no room for {group.count} units")
                placed.append((place[0], place[1], unit))
        samples.append([(x, y) for x, y, _ in placed])
    return np.array(samples, np.float32)


def _sites(scenario: Scenario, unit: UnitType, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sites on open ground [S, 2], and which of them may be nudged."""
    if not unit.speed:
        point = point.round()  # a structure snaps to the grid
    points = point + _lattice() * unit.radius
    inside = ((points >= 0) & (points < MAP_SIZE)).all(1)
    room = nearest_wall(scenario.terrain.walkable, points)[0]
    clearance = (_TOKEN_RADIUS if unit.spawns_at_walls else unit.inner_radius) - SPAWN_SLACK
    fits = inside & (room >= clearance)
    # An army spreads over open ground from its point, and does not jump a wall.
    line = point + (points - point)[:, None] * np.linspace(0, 1, 4 * _REACH)[:, None]
    fits &= scenario.terrain.walkable[tuple(line.astype(int).clip(0, MAP_SIZE - 1).T)].all(0)
    # A nudge moves a unit by less than its radius, and must not end in a wall.
    inner = (abs(_lattice()).max(1) == 1) & (room >= unit.radius + clearance)
    return points[fits], inner[fits]


def _places(
    unit: UnitType,
    sites: np.ndarray,
    inner: np.ndarray,
    placed: list[tuple[float, float, UnitType]],
    random: np.random.Generator,
) -> Iterator[np.ndarray | None]:
    """The places of one unit after another among those `placed`, and None when there is no room."""
    layer = unit.flies or unit.strides
    others = np.array([(x, y, u.radius) for x, y, u in placed if (u.flies or u.strides) == layer])
    others = others.reshape(-1, 3)
    centres, apart = others[:, :2], others[:, 2] + unit.radius - SPAWN_SLACK

    def overlaps(points: np.ndarray, first: int = 0) -> np.ndarray:
        offset = points[..., None, :] - centres[first:]
        return np.hypot(offset[..., 0], offset[..., 1]) < apart[first:] - 1e-4

    def nudged(site: np.ndarray) -> np.ndarray | None:
        point = site
        for other in random.permutation(np.flatnonzero(overlaps(site))):
            offset = point - centres[other]
            if 0 < np.hypot(*offset) < apart[other]:
                point = centres[other] + offset * apart[other] / np.hypot(*offset)
        return point if np.hypot(*(point - site)) < unit.radius and not overlaps(point).any() else None

    taken = overlaps(sites).any(1)
    while True:
        tried = (nudged(sites[k]) for k in np.flatnonzero(~taken | inner))
        place = next((point for point in tried if point is not None), None)
        yield place
        centres, apart = (
            np.vstack([centres, np.array(place)]),
            np.append(apart, 2 * unit.radius - SPAWN_SLACK),
        )
        taken |= overlaps(sites, first=-1)[:, 0]
