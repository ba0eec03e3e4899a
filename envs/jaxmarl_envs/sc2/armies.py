"""One episode's units: from the game's messages to SMAC's table, and from orders to the game's commands.

Import it after `load_messages`. Shapes: U units, of which the first N are agents.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from s2clientprotocol import sc2api_pb2

from jaxmarl_common.errors import require
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.units import KIND, MOVE_ABILITY, UNIT_TYPES

ALLY, ENEMY = 1, 2  # owners
_STOCK_KIND = {unit.type_id: kind for kind, unit in enumerate(UNIT_TYPES)}


def command_type(scenario: Scenario) -> np.dtype:
    """The fields of `Orders`, and whom SMACv2's capability `health` kills."""
    kinds = {"ability": "i4", "target": "i4", "x": "f4", "y": "f4"}
    kinds |= {"kill": "?"} if scenario.draws and scenario.draws.health else {}
    return np.dtype([(name, kind, (scenario.n_agents,)) for name, kind in kinds.items()])


def record_type(scenario: Scenario) -> np.dtype:
    """The fields of `UnitTable` that come from the game."""
    units = (scenario.n_agents + scenario.n_enemies,)
    floats = [(name, "f4", units) for name in ("x", "y", "health", "shield")]
    fields = [*floats, ("charge", "f4", (scenario.n_agents,)), ("kind", "i1", units)]
    if scenario.draws:
        fields += [("max_health", "f4", units), ("max_shield", "f4", units), ("key", "u4", (2,))]
    return np.dtype(fields)


class Armies:
    """Fixes each unit's slot from the first list of an episode, and follows it by its tag."""

    def __init__(self, scenario: Scenario, listed: Sequence[Any], drawn: Sequence[int] = ()) -> None:
        """A scenario that draws its teams needs the kinds that were `drawn`, allies first."""
        expected = drawn or [KIND[unit.name] for unit in scenario.ally_types + scenario.enemy_types]
        # The agents' types are the map's own. Their ids vary with the game's version, but not their order.
        allies = sorted((u for u in listed if u.owner == ALLY), key=lambda u: (u.unit_type, u.pos.x, u.pos.y))
        enemies = [unit for unit in listed if unit.owner == ENEMY]
        kinds = sorted(expected[: scenario.n_agents])
        enemy_kinds = [_STOCK_KIND.get(unit.unit_type, -1) for unit in enemies]
        require(
            sorted(enemy_kinds) == sorted(expected[scenario.n_agents :])
            and np.array_equal(np.diff(kinds) > 0, np.diff([unit.unit_type for unit in allies]) > 0),
            f"the map's units are not those of {scenario.name}: their type ids are"
            f" {[unit.unit_type for unit in allies + enemies]}",
        )
        self.tags, self._n = [unit.tag for unit in allies + enemies], len(allies)
        self._slots = {tag: slot for slot, tag in enumerate(self.tags)}
        self._row = np.zeros((), record_type(scenario))
        self._row["kind"], self._row["health"] = kinds + enemy_kinds, 1
        if scenario.draws:
            self._row["max_health"] = [unit.health_max for unit in allies + enemies]
            self._row["max_shield"] = [unit.shield_max for unit in allies + enemies]
        self.maxima = {
            UNIT_TYPES[kind].name: (unit.health_max, unit.shield_max)
            for kind, unit in zip(kinds + enemy_kinds, allies + enemies, strict=True)
        }

    def read(self, listed: Sequence[Any]) -> dict[str, np.ndarray]:
        """A unit that is not listed is dead, and keeps its other fields."""
        row, was_alive = self._row, self._row["health"] > 0
        row["health"] = 0
        for unit in listed:
            if (slot := self._slots.get(unit.tag)) is None:
                continue
            if not (0 <= unit.health <= unit.health_max and 0 <= unit.shield <= unit.shield_max):
                raise ValueError(f"a unit has {unit.health} life and {unit.shield} shield")
            row["x"][slot], row["y"][slot] = unit.pos.x, unit.pos.y
            row["health"][slot], row["shield"][slot] = unit.health, unit.shield
            if slot < self._n:
                heals = UNIT_TYPES[row["kind"][slot]].heals
                row["charge"][slot] = unit.energy if heals else unit.weapon_cooldown
        if (row["health"][~was_alive] > 0).any():
            raise ValueError("a unit has come back from the dead")
        return {name: row[name].copy() for name in row.dtype.names or ()}

    @property
    def living_tags(self) -> list[int]:
        return [tag for tag, health in zip(self.tags, self._row["health"], strict=True) if health > 0]

    def commands(self, orders: Any) -> Any:
        """The `RequestAction` for a row of `command_type`."""
        request = sc2api_pb2.RequestAction()
        for agent in np.flatnonzero(orders["ability"]):
            command = request.actions.add().action_raw.unit_command
            command.ability_id, command.queue_command = orders["ability"][agent], False
            command.unit_tags.append(self.tags[agent])
            if orders["target"][agent] >= 0:
                command.target_unit_tag = self.tags[orders["target"][agent]]
            elif command.ability_id == MOVE_ABILITY:
                point = command.target_world_space_pos
                point.x, point.y = orders["x"][agent], orders["y"][agent]
        return request
