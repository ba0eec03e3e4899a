"""A battle's set-up: the two armies, the ground, and the enemy's order."""

import dataclasses
from typing import Literal

from jaxmarl_common.code_digest import digest
from jaxmarl_envs.smac.draws import Draws
from jaxmarl_envs.smac.races import types_of_their_races
from jaxmarl_envs.smac.terrain import Terrain
from jaxmarl_envs.smac.units import (
    DEFAULT_GAME_VERSION,
    DRAWN_ENEMY_BODIES,
    ENEMY_BODIES,
    GAME_VERSIONS,
    KIND,
    UNIT_TYPES,
    UnitType,
)

MAX_ARMY = 128

Point = tuple[float, float]


@dataclasses.dataclass(frozen=True)
class Group:
    """Units of one type, created around a point."""

    unit: str
    count: int
    at: Point


@dataclasses.dataclass(frozen=True)
class Scenario:
    """Its armies are fixed groups, as in SMAC, or else it has `draws`, and with them SMACv2's interface."""

    name: str
    episode_limit: int
    terrain: Terrain
    allies: tuple[Group, ...]  # in order of creation
    enemies: tuple[Group, ...]
    enemy_order: Literal["attack_move", "hunt", "hold", "chase"]
    enemy_goal: tuple[Point, Point]  # an attack-move aims at a random point of this segment
    # By unit, the life and shield that the real game reports. They replace those of `UNIT_TYPES`.
    maxima: dict[str, tuple[float, float]] = dataclasses.field(default_factory=dict, hash=False)
    game_version: str = DEFAULT_GAME_VERSION  # a key of `GAME_VERSIONS`; it chooses the units' data
    draws: Draws | None = None

    @property
    def ally_types(self) -> list[UnitType]:
        """The type of each unit in `allies`."""
        return [self.unit_type(group.unit) for group in self.allies for _ in range(group.count)]

    @property
    def enemy_types(self) -> list[UnitType]:
        """The type of each unit in `enemies`."""
        return [self.unit_type(group.unit, True) for group in self.enemies for _ in range(group.count)]

    @property
    def n_agents(self) -> int:
        return self.draws.n_agents if self.draws else sum(group.count for group in self.allies)

    @property
    def n_enemies(self) -> int:
        return self.draws.n_enemies if self.draws else sum(group.count for group in self.enemies)

    @property
    def roster(self) -> list[UnitType]:
        """The types of either side, in the order of their type bits. Drawn teams have all of their races'."""
        if self.draws:
            return [self.unit_type(name) for name in types_of_their_races(self.draws.teams.types)]
        return [self.unit_type(name) for name in sorted({group.unit for group in self.allies + self.enemies})]

    @property
    def enemy_roster(self) -> list[UnitType]:
        """The roster, with the bodies that its types have on the enemy's side."""
        return [self.unit_type(unit.name, True) for unit in self.roster]

    def agents_may_have(self, field: str) -> bool:
        """Whether some agent, in some episode, has that field of `UnitType`."""
        return any(getattr(unit, field) for unit in self.ally_types or self.roster)

    def enemies_may_have(self, field: str) -> bool:
        return any(getattr(unit, field) for unit in self.enemy_types or self.roster)

    @property
    def n_targets(self) -> int:
        """The number of attack actions, which a medivac uses for its patients."""
        return max(self.n_enemies, self.n_agents if self.agents_may_have("heals") else 0)

    @property
    def digest(self) -> str:
        """Run folders hold this, so it must give the same for the same scenario in every release."""
        terrain, armies = self.terrain, (self.allies, self.enemies)
        groups = [[(group.unit, group.count, *map(float, group.at)) for group in army] for army in armies]
        grids = [grid.tolist() for grid in (terrain.walkable, terrain.height, terrain.cliffs)]
        units = dataclasses.astuple(self.draws) if self.draws else groups
        return digest((self.episode_limit, units, grids, self.enemy_order, self.enemy_goal))

    def unit_type(self, name: str, is_enemy: bool = False) -> UnitType:
        changes = dict(GAME_VERSIONS[self.game_version].get(name, {}))
        if is_enemy:
            changes |= (DRAWN_ENEMY_BODIES if self.draws else ENEMY_BODIES).get(name, {})
        if name in self.maxima:
            changes["life"], changes["shield"] = self.maxima[name]
        return dataclasses.replace(UNIT_TYPES[KIND[name]], **changes)
