"""SMACv2's distributions of teams and start positions.

Each is a function of uniform numbers from [0, 1), without loops. Given JAX arrays it runs on the device, for
the simulator, and given NumPy arrays it runs in a worker of the real game, which does not import JAX.
Shapes: N agents, M enemies, U = N + M units; W is at least N, M and 4.
"""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from jaxmarl_envs.smac.units import KIND

Array = Any  # NumPy's or JAX's, as it was given
_CORNERS = np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)])
_NEAREST_GROUP = 2  # how far from the centre a surrounding group starts, at least, along each axis


@dataclasses.dataclass(frozen=True)
class WeightedTeams:
    """Each unit's type is drawn by weight, on the condition that not all of them are `exceptions`."""

    types: tuple[str, ...]
    weights: tuple[float, ...]
    exceptions: tuple[str, ...]

    def kinds(self, n: int, m: int, uniform: Array) -> tuple[Array, Array]:
        """int[N] and int[M], from `uniform` [3, W]. The enemy copies the allies, and draws any more."""
        xp = uniform.__array_namespace__()
        allies = self._team(uniform[0, :n], uniform[2, 0], among=min(n, m))
        if m <= n:
            return allies, allies[:m]
        return allies, xp.concat([allies, self._team(uniform[1, : m - n], uniform[2, 1], among=m - n)])

    def _team(self, uniform: Array, draw: Array, among: int) -> Array:
        """Rather than drawing again, it draws which of the first `among` units is the first ordinary one."""
        xp, weights = uniform.__array_namespace__(), np.array(self.weights)
        is_exception = np.isin(self.types, self.exceptions)
        chances = np.cumsum((weights[is_exception].sum() / weights.sum()) ** np.arange(among))
        first = (draw >= chances[:-1] / chances[-1]).sum()
        # The types' cumulative chances before that unit, for it, and after it.
        totals = np.cumsum([weights * is_exception, weights * ~is_exception, weights], axis=1)
        bounds = xp.asarray(totals[:, :-1] / np.maximum(totals[:, -1:], 1e-300))
        choice = (uniform[:, None] >= bounds[1 + xp.sign(xp.arange(len(uniform)) - first)]).sum(1)
        return xp.asarray([KIND[name] for name in self.types])[choice]


@dataclasses.dataclass(frozen=True)
class ListedTeams:
    """Both sides get one of the `teams`, each as likely as the others, in a random order."""

    teams: tuple[tuple[str, ...], ...]

    @property
    def types(self) -> tuple[str, ...]:
        return tuple(sorted(set[str]().union(*self.teams)))

    def kinds(self, n: int, m: int, uniform: Array) -> tuple[Array, Array]:
        xp = uniform.__array_namespace__()
        table = xp.asarray(np.array([[KIND[name] for name in team] for team in self.teams]))
        team = table[_below(len(self.teams), uniform[2, 0])][xp.argsort(uniform[0, :n])]
        return team, team


@dataclasses.dataclass(frozen=True)
class Places:
    """The sides mirror each other with the chance `p_reflect`, and otherwise the allies are surrounded."""

    p_reflect: float
    width: float
    height: float

    def points(self, n: int, m: int, uniform: Array) -> Array:
        """[U, 2], from `uniform` [8, W]. Some lie outside the playable area, and some coincide."""
        xp = uniform.__array_namespace__()
        allies = xp.broadcast_to(xp.asarray([self.width / 2, self.height / 2]), (n, 2))
        surrounded = xp.concat([allies, self.surrounding(m, uniform[4:])])
        return xp.where(uniform[7, 1] < self.p_reflect, self._reflected(n, m, uniform[:4]), surrounded)

    def _reflected(self, n: int, m: int, uniform: Array) -> Array:
        xp, half, extra = uniform.__array_namespace__(), self.width / 2, max(m - n, 0)
        x, y = uniform[0, :n] * (half - 1), uniform[1, :n] * self.height
        extra_x, extra_y = half + uniform[2, :extra] * half, uniform[3, :extra] * self.height
        return xp.stack([xp.concat([x, self.width - x[:m], extra_x]), xp.concat([y, y[:m], extra_y])], axis=1)

    def surrounding(self, m: int, uniform: Array) -> Array:
        """[M, 2]: each enemy is at the point of its group."""
        group, points = self.groups(m, uniform)
        return points[group]

    def groups(self, m: int, uniform: Array) -> tuple[Array, Array]:
        """Each enemy's group, int[M], of up to four, and their points [4, 2] on the map's diagonals."""
        xp, centre = uniform.__array_namespace__(), np.array([self.width, self.height]) / 2
        group = xp.sort(_below(1 + _below(4, uniform[3, 0]), uniform[0, :m]))
        corners = xp.asarray(_CORNERS)[xp.argsort(uniform[1, :4])]
        return group, centre + corners * (centre - uniform[2, :4, None] * (centre - _NEAREST_GROUP))


@dataclasses.dataclass(frozen=True)
class Uniform:
    """A capability of which each agent gets a value between two bounds."""

    low: float
    high: float
    is_observed: bool  # by the agent's allies


class Creation(NamedTuple):
    """The units to create, allies first. This is not yet the order of their slots."""

    kind: Array  # int[U]
    x: Array  # [U]
    y: Array  # [U]


@dataclasses.dataclass(frozen=True)
class Draws:
    """What a scenario draws at each reset: SMACv2's `capability_config`."""

    n_agents: int
    n_enemies: int
    teams: WeightedTeams | ListedTeams
    shows_ally_types: bool
    places: Places | None  # without them, the sides start at (8, 16) and (24, 16)
    attack: Uniform | None  # the chance that an attack is carried out
    health: Uniform | None  # the fraction of its life below which an agent dies
    p_unmasked: float | None  # the chance that an agent is shown an enemy's health and type

    @property
    def uniform_shape(self) -> tuple[int, int]:
        return 11, max(self.n_agents, self.n_enemies, 4)

    def creation(self, uniform: Array) -> Creation:
        """From numbers of `uniform_shape`."""
        xp, n, m = uniform.__array_namespace__(), self.n_agents, self.n_enemies
        if self.places:
            x, y = self.places.points(n, m, uniform[3:]).T
        else:
            x, y = xp.asarray([8.0] * n + [24.0] * m), xp.asarray([16.0] * (n + m))
        return Creation(xp.concat(self.teams.kinds(n, m, uniform[:3])), x, y)


def _below(count: Array, uniform: Array) -> Array:
    """Whole numbers from 0 to `count` - 1."""
    return (uniform * count).astype(np.int32).clip(max=count - 1)
