"""The game as SMACv2 drives it: the map makes no units, so each reset creates them with debug commands.

Import it after `load_messages`.
"""

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np
from s2clientprotocol import debug_pb2

from jaxmarl_common.errors import InputError
from jaxmarl_envs.sc2.armies import ALLY, ENEMY, Armies
from jaxmarl_envs.sc2.game import Sc2Game
from jaxmarl_envs.smac.draws import Creation
from jaxmarl_envs.smac.races import RACE_OF
from jaxmarl_envs.smac.units import UNIT_TYPES

_MOST_WAITS = 1000  # for the units to appear or to die, as in SMACv2
_MOST_DRAWS = 5
_OWN_TYPES = sorted(RACE_OF)  # the map's copies of these come last among the game's types, in this order


class DrawnGame(Sc2Game):
    def _prepare(self) -> dict[str, tuple[float, float]]:
        self._left: Sequence[Any] | None = None  # the units of the last observation, once some were created
        return {}

    def reset(self, seed: int) -> dict[str, Any]:
        """If the game does not make all the units, it draws others."""
        draws, random = self._scenario.draws, np.random.default_rng(seed)
        assert draws
        self._make_room_for_an_episode()
        self._key = random.integers(2**32, size=2, dtype=np.uint32)
        for _ in range(_MOST_DRAWS):
            self._clear()
            creation = draws.creation(random.random(draws.uniform_shape))
            if self._create(creation):
                assert self._left
                self._armies = Armies(self._scenario, self._left, creation.kind.tolist())
                return self._armies.read(self._left) | {"key": self._key}
        raise InputError(
            f"the game did not create the units of {self._scenario.name} in {_MOST_DRAWS} draws;"
            " its map must be SMACv2's 32x32_flat, or define the same nine unit types"
        )

    def step(self, command: np.void) -> dict[str, Any]:
        self._game.actions(self._armies.commands(command))
        if "kill" in (command.dtype.names or ()):
            self._game.step(self._flags.step_mul - self._flags.kill_unit_step_mul)
            self._kill([self._armies.tags[agent] for agent in np.flatnonzero(command["kill"])])
            self._game.step(self._flags.kill_unit_step_mul)
        else:
            self._game.step(self._flags.step_mul)
        return self._armies.read(self._look()) | {"key": self._key}

    def _look(self, has_stepped: bool = True) -> Sequence[Any]:
        self._left = [unit for unit in self._units(has_stepped) if unit.owner in (ALLY, ENEMY)]
        return self._left

    def _clear(self) -> None:
        if self._left is not None:
            self._kill([unit.tag for unit in self._left])
        for _ in range(_MOST_WAITS):
            if not self._left:
                return
            self._game.step(2)
            self._look()
        raise RuntimeError("the last episode's units did not die")

    def _create(self, creation: Creation) -> bool:
        """Whether all the units appeared."""
        wanted = {ALLY: self._scenario.n_agents, ENEMY: self._scenario.n_enemies}
        self._look(has_stepped=False)
        for commands in creation_commands(creation, wanted[ALLY], len(self._game.data_raw().units)):
            self._game.debug(commands)
        for _ in range(_MOST_WAITS):
            self._game.step(1)
            if collections.Counter(unit.owner for unit in self._look()) == wanted:
                return True
        return False


def creation_commands(creation: Creation, n_agents: int, n_types: int) -> tuple[list[Any], list[Any]]:
    """The `DebugCommand`s that create the allies, and the enemies, in a game of `n_types` unit types."""
    commands = []
    for index, (kind, x, y) in enumerate(zip(*creation, strict=True)):
        unit, owner = UNIT_TYPES[kind], ALLY if index < n_agents else ENEMY
        type_id = n_types - len(_OWN_TYPES) + _OWN_TYPES.index(unit.name) if owner == ALLY else unit.type_id
        fields = {"unit_type": type_id, "owner": owner, "pos": {"x": x, "y": y}, "quantity": 1}
        commands.append(debug_pb2.DebugCommand(create_unit=fields))
    return commands[:n_agents], commands[n_agents:]
