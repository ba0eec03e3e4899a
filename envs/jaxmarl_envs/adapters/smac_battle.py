"""The attributes and methods with which SMAC's class describes its map and its units."""

import dataclasses
import enum
import functools
import math
from typing import NamedTuple

import numpy as np

from jaxmarl_envs.adapters.smac_attributes import Described, read_only
from jaxmarl_envs.adapters.smac_base import MultiAgentEnv
from jaxmarl_envs.adapters.smac_engines import Engine
from jaxmarl_envs.smac.actions import DIRECTIONS
from jaxmarl_envs.smac.features import AROUND, Features
from jaxmarl_envs.smac.races import RACE_OF
from jaxmarl_envs.smac.ranges import shoot_range_of, sight_range_of
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.table import UnitTable
from jaxmarl_envs.smac.units import KIND, UNIT_TYPES, UnitType

_STOCK = {unit.type_id: unit for unit in UNIT_TYPES}
_MAP_TYPES = {
    ("marine",): "marines",
    ("stalker",): "stalkers",
    ("zealot",): "zealots",
    ("hydralisk",): "hydralisks",
    ("colossus",): "colossus",
    ("stalker", "zealot"): "stalkers_and_zealots",
    ("colossus", "stalker", "zealot"): "colossi_stalkers_zealots",
    ("marauder", "marine", "medivac"): "MMM",
    ("baneling", "zergling"): "bane",
}


class Direction(enum.IntEnum):
    """`NORTH`, `SOUTH`, `EAST` or `WEST`, as `can_move` takes them."""

    NORTH, SOUTH, EAST, WEST = range(4)


class Position(NamedTuple):
    x: float
    y: float


@dataclasses.dataclass(frozen=True)
class Unit:
    """The fields of the game's record of a unit that SMAC reads. Agents have stock type ids here."""

    tag: int
    owner: int
    unit_type: int
    pos: Position
    radius: float
    is_flying: bool
    health: float
    health_max: float
    shield: float
    shield_max: float
    energy: float
    weapon_cooldown: float


def _type_id(name: str) -> Described[int]:
    """Of a type that the agents can have, and otherwise 0."""
    return Described(lambda self: UNIT_TYPES[KIND[name]].type_id * (name in self._ally_names))


class BattleDescription(MultiAgentEnv):
    _engine: Engine
    _previous: UnitTable | None = None  # the frame before the last step
    _recorded: tuple[UnitTable, list[Unit]] | None = None

    n_agents = Described(lambda self: self._features.n)  # type: ignore[assignment]
    n_enemies = Described(lambda self: self._scenario.n_enemies)
    n_actions = Described(lambda self: self._features.n_actions)
    n_actions_no_attack = Described(lambda self: self._engine.flags.first_target)
    n_actions_move = Described(lambda self: len(Direction))
    n_obs_pathing = Described(lambda self: len(AROUND))
    n_obs_height = Described(lambda self: len(AROUND) + 1)
    obs_names = Described(lambda self: self._features.obs_names)
    state_names = Described(lambda self: self._features.state_names)
    ally_state_attr_names = Described(lambda self: list(self._features.state_layout["ally"][1]))
    enemy_state_attr_names = Described(lambda self: list(self._features.state_layout["enemy"][1]))
    shield_bits_ally = Described(lambda self: int(self._scenario.agents_may_have("shield")))
    shield_bits_enemy = Described(lambda self: int(self._scenario.enemies_may_have("shield")))
    unit_type_bits = Described(lambda self: len(self._features.type_bits["ally"]))
    _agent_race = Described(lambda self: self._race(self._scenario.ally_types)[0].upper())
    _bot_race = Described(lambda self: self._race(self._scenario.enemy_types)[0].upper())

    map_x = Described(lambda self: self._scenario.terrain.walkable.shape[0])
    map_y = Described(lambda self: self._scenario.terrain.walkable.shape[1])
    max_distance_x = Described(lambda self: self._scenario.terrain.playable_size[0])
    max_distance_y = Described(lambda self: self._scenario.terrain.playable_size[1])
    pathing_grid = Described(lambda self: read_only(self._scenario.terrain.walkable))
    terrain_height = Described(lambda self: read_only(self._scenario.terrain.height))

    marine_id, marauder_id, medivac_id = map(_type_id, ("marine", "marauder", "medivac"))
    stalker_id, zealot_id, colossus_id = map(_type_id, ("stalker", "zealot", "colossus"))
    zergling_id, hydralisk_id, baneling_id = map(_type_id, ("zergling", "hydralisk", "baneling"))

    agents = Described(lambda self: dict(enumerate(self._units()[: self.n_agents])))
    enemies = Described(lambda self: dict(enumerate(self._units()[self.n_agents :])))
    previous_ally_units = Described(lambda self: self._previous_units(slice(self.n_agents)))
    previous_enemy_units = Described(lambda self: self._previous_units(slice(self.n_agents, None)))

    @Described
    def map_type(self) -> str:
        if self._scenario.draws:
            return f"{self._race([])}_gen"
        return _MAP_TYPES.get(self._ally_names, "custom")

    @Described
    def last_action(self) -> np.ndarray:
        """[N, A]: one-hot, and zero before the first step."""
        actions = self._table.last_actions if self._engine.last else np.full(self.n_agents, -1)
        return read_only(np.array(actions[:, None] == np.arange(self.n_actions), float))

    @Described
    def heuristic_targets(self) -> list[int | None]:
        """Each agent's enemy, or a medivac's patient."""
        state, n = self._engine.state, self.n_agents
        targets = np.asarray(state.heuristic_target).tolist() if state else [-1] * n
        return [None if target < 0 else target - n * (target >= n) for target in targets]

    def get_unit_by_id(self, a_id: int) -> Unit:
        return self.agents[a_id]

    def get_unit_types(self) -> list[int] | None:
        """None before the first reset."""
        return [unit.unit_type for unit in self._units()] or None

    def get_unit_type_id(self, unit: Unit, ally: bool) -> int:
        """Which of the type bits the unit has."""
        bits = self._features.type_bits["ally" if ally else "enemy"]
        return bits.index(_STOCK[unit.unit_type].name) if bits else 0

    def unit_sight_range(self, agent_id: int) -> float:
        return sight_range_of(self._scenario, self._engine.flags, self._type_of(agent_id))

    def unit_shoot_range(self, agent_id: int) -> float:
        return shoot_range_of(self._scenario, self._engine.flags, self._type_of(agent_id))

    def unit_max_cooldown(self, unit: Unit) -> float:
        return _STOCK[unit.unit_type].cooldown_scale if unit.owner == 1 else UnitType.cooldown_scale

    def unit_max_shield(self, unit: Unit) -> float | None:
        return _STOCK[unit.unit_type].shield or None

    def only_medivac_left(self, ally: bool) -> bool:
        """Whether a side has no other unit left, on a map with medivacs. The enemy's must still have one."""
        living = [unit for unit in (self.agents if ally else self.enemies).values() if unit.health > 0]
        return (
            self._has_medivacs
            and bool(ally or living)
            and all(_STOCK[unit.unit_type].heals for unit in living)
        )

    @staticmethod
    def distance(x1: float, y1: float, x2: float, y2: float) -> float:
        return math.hypot(x2 - x1, y2 - y1)

    def check_bounds(self, x: float, y: float) -> bool:
        return 0 <= x < self.map_x and 0 <= y < self.map_y

    def can_move(self, unit: Unit, direction: int) -> bool:
        x, y = (np.array(unit.pos) + DIRECTIONS[direction] * self._engine.flags.move_amount / 2).astype(int)
        return bool(self.check_bounds(x, y) and self.pathing_grid[x, y])

    def get_surrounding_points(self, unit: Unit, include_self: bool = False) -> list[tuple[int, int]]:
        x, y, stride = int(unit.pos.x), int(unit.pos.y), int(self._engine.flags.move_amount)
        return [(x + east * stride, y + north * stride) for east, north in AROUND.values()] + [
            (x, y)
        ] * include_self

    def get_surrounding_pathing(self, unit: Unit) -> list[float]:
        return self._samples(self.pathing_grid, self.get_surrounding_points(unit))

    def get_surrounding_height(self, unit: Unit) -> list[float]:
        return self._samples(self.terrain_height, self.get_surrounding_points(unit, include_self=True))

    def get_obs_move_feats_size(self) -> int:
        return self._obs_block("move")[1]

    def get_obs_own_feats_size(self) -> int:
        return self._obs_block("own")[1] + self._obs_block("episode")[1]

    def get_obs_enemy_feats_size(self) -> tuple[int, int]:
        return self._obs_block("enemy")

    def get_obs_ally_feats_size(self) -> tuple[int, int]:
        return self._obs_block("ally")

    def get_ally_num_attributes(self) -> int:
        return len(self.ally_state_attr_names)

    def get_enemy_num_attributes(self) -> int:
        return len(self.enemy_state_attr_names)

    @property
    def _scenario(self) -> Scenario:
        return self._engine.env.scenario

    @property
    def _features(self) -> Features:
        return self._engine.env.features

    @property
    def _table(self) -> UnitTable:
        """The last one stays after the game is lost, since PyMARL observes it once more."""
        if self._engine.last is None:
            raise RuntimeError("call reset() first")
        return self._engine.last.snapshot

    @functools.cached_property
    def _has_medivacs(self) -> bool:
        return any(unit.heals for unit in self._scenario.roster)

    @property
    def _ally_names(self) -> tuple[str, ...]:
        return tuple(sorted({unit.name for unit in self._scenario.ally_types or self._scenario.roster}))

    def _race(self, army: list[UnitType]) -> str:
        return RACE_OF.get((army or self._scenario.roster)[0].name, "zerg")

    def _type_of(self, agent_id: int) -> str:
        """Only SMACv2's ranges depend on it, so SMAC's are known before a reset."""
        return UNIT_TYPES[self._table.kind[agent_id]].name if self._scenario.draws else ""

    def _obs_block(self, name: str) -> tuple[int, int]:
        rows, columns = self._features.obs_layout.get(name, (0, []))
        return rows, len(columns)

    def _samples(self, grid: np.ndarray, points: list[tuple[int, int]]) -> list[float]:
        return [grid[point].item() if self.check_bounds(*point) else 1 for point in points]

    def _units(self) -> list[Unit]:
        if self._engine.last is None:
            return []
        if self._recorded is None or self._recorded[0] is not self._table:
            self._recorded = self._table, _records(self._scenario, self._table)
        return self._recorded[1]

    def _previous_units(self, side: slice) -> dict[int, Unit] | None:
        return (
            None
            if self._previous is None
            else dict(enumerate(_records(self._scenario, self._previous)[side]))
        )


def _records(scenario: Scenario, table: UnitTable) -> list[Unit]:
    records = []
    for i, kind in enumerate(table.kind.tolist()):
        is_agent = i < scenario.n_agents
        unit = scenario.unit_type(UNIT_TYPES[kind].name, is_enemy=not is_agent)
        charge = float(table.charge[i]) if is_agent else 0.0
        records.append(
            Unit(
                tag=i + 1,
                owner=1 if is_agent else 2,
                unit_type=unit.type_id,
                pos=Position(float(table.x[i]), float(table.y[i])),
                radius=unit.radius,
                is_flying=unit.flies,
                health=float(table.health[i]),
                health_max=unit.life if table.max_health is None else float(table.max_health[i]),
                shield=float(table.shield[i]),
                shield_max=unit.shield if table.max_shield is None else float(table.max_shield[i]),
                energy=charge * unit.heals,
                weapon_cooldown=charge * (not unit.heals),
            )
        )
    return records
