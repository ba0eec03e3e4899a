"""Where the game puts units that are created around a point. Runs once, in NumPy.

It tries the sites of a square lattice whose pitch is the unit's radius, nearest first. A site next to the
point itself may be nudged out of the units already there, which are met in no fixed order. That is why
mixed armies start in one of several formations. The rule does not say how often each occurs, so the recorded
frequencies are used where they differ from its own.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from jaxmarl_common.errors import InputError
from jaxmarl_envs.sim.walls import nearest_wall
from jaxmarl_envs.smac.scenario import Group, Scenario
from jaxmarl_envs.smac.terrain import MAP_SIZE
from jaxmarl_envs.smac.units import KIND, UNIT_TYPES, UnitType

SPAWN_SLACK = 0.0615  # how far two new units overlap
_TOKEN_RADIUS = 0.125
_REACH = 24  # lattice sites in each direction

Offsets = tuple[tuple[float, float], ...]
_NORTH_WEST = (-0.8311, 0.9661)
_RECORDED: dict[tuple[tuple[str, int], ...], list[tuple[int, list[tuple[float, float]]]]] = {
    (("marine", 7), ("marauder", 2)): [
        (55, [_NORTH_WEST, (-1.125, -1.125)]),
        (9, [_NORTH_WEST, (-0.8308, -0.9666)]),
        (8, [_NORTH_WEST, (0, 1.6875)]),
        (4, [_NORTH_WEST, (-0.9666, -0.8308)]),
        (2, [_NORTH_WEST, (0, -1.6875)]),
    ],
    (("marine", 8), ("marauder", 3)): [(26, [(-1.125, -1.125)]), (38, [])],
}
"""For two groups around one point: in how many episodes of MMM2 the second began with these offsets from it.

The episodes are those of miruyoun/PyMARL_RL_Project and rainandwind1/hierarchical_architecture.
"""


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
        (f"{side}[{index}]", group, UNIT_TYPES[KIND[group.unit]], _recorded(army[: index + 1]))
        for side, army in (("allies", scenario.allies), ("enemies", scenario.enemies))
        for index, group in enumerate(army)
    ]
    sites = functools.cache(functools.partial(_sites, scenario))
    random = np.random.default_rng(0)
    samples = []
    for sample in range(count):
        placed: list[tuple[float, float, UnitType]] = []
        for where, group, unit, recorded in groups:
            points, inner = sites(unit, group.at, recorded[int((sample + 0.5) / count * len(recorded))])
            for place in itertools.islice(_places(unit, points, inner, placed, random), group.count):
                if place is None:
                    raise InputError(f"scenario {scenario.name}: {where} has no room for {group.count} units")
                placed.append((place[0], place[1], unit))
        samples.append([(x, y) for x, y, _ in placed])
    return np.array(samples, np.float32)


def _recorded(army: Sequence[Group]) -> list[Offsets]:
    """For each recorded episode, the first places of the army's last group. Others have none."""
    key = tuple((group.unit, group.count) for group in army if group.at == army[-1].at)
    return [tuple(offsets) for episodes, offsets in _RECORDED.get(key, [(1, [])]) for _ in range(episodes)]


def _sites(
    scenario: Scenario, unit: UnitType, at: tuple[float, float], first: Offsets
) -> tuple[np.ndarray, np.ndarray]:
    """The sites on open ground [S, 2], from those at the `first` offsets on, and which may be nudged."""
    point = np.array(at) if unit.speed else np.round(at)  # a structure snaps to the grid
    points = point + np.concatenate([np.reshape(first, (-1, 2)), _lattice() * unit.radius])
    inside = ((points >= 0) & (points < MAP_SIZE)).all(1)
    room = nearest_wall(scenario.terrain.walkable, points)[0]
    clearance = (_TOKEN_RADIUS if unit.spawns_at_walls else unit.inner_radius) - SPAWN_SLACK
    fits = inside & (room >= clearance)
    # An army spreads over open ground from its point, and does not jump a wall.
    line = point + (points - point)[:, None] * np.linspace(0, 1, 4 * _REACH)[:, None]
    fits &= scenario.terrain.walkable[tuple(line.astype(int).clip(0, MAP_SIZE - 1).T)].all(0)
    # A nudge moves a unit by less than its radius, and must not end in a wall.
    inner = np.pad(abs(_lattice()).max(1) == 1, (len(first), 0)) & (room >= unit.radius + clearance)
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
