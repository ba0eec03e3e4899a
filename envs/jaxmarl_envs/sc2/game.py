"""One StarCraft II process, driven as SMAC drives it. Import it after `load_messages`."""

import collections
import os
import socket
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from absl.flags import FLAGS
from pysc2 import run_configs
from pysc2.lib import remote_controller, sc_process
from s2clientprotocol import common_pb2, debug_pb2, sc2api_pb2

from jaxmarl_common.errors import InputError
from jaxmarl_envs.pool.games import Description, OneGame
from jaxmarl_envs.sc2.armies import ALLY, ENEMY, Armies, command_type, record_type
from jaxmarl_envs.sc2.installation import find_game, game_map_of
from jaxmarl_envs.sc2.options import DIFFICULTIES, GAME_LOOPS, RESET_LOOPS, GameOptions
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.races import RACE_OF
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.terrain import Terrain
from jaxmarl_envs.smac.units import UnitType

_SPAWN_LOOPS = 500  # about half a minute of the game's time
_ATTACH_S = 360  # for each reply; the pool's own deadline is usually sooner


class Sc2Game(OneGame):
    def __init__(
        self,
        scenario: Scenario,
        flags: Flags,
        options: GameOptions,
        map_data: bytes | None,
        worker: int,
        seed: int,
    ) -> None:
        self._scenario, self._flags = scenario, flags
        FLAGS.mark_as_parsed()
        os.environ["no_proxy"] = "*"  # the websocket library would send even 127.0.0.1 through a proxy
        self._process = None if options.attach else _start(options)
        self._game = self._process.controller if self._process else _attach(options.addresses[worker])

        self._options, self._map_data, self._seeds = options, map_data, np.random.default_rng(seed)
        self._create_game(seed)
        terrain, ping = read_terrain(self._game.game_info().start_raw), self._game.ping()
        facts = {"terrain": terrain, "maxima": self._prepare()}
        facts |= {"game_version": ping.game_version, "game_build": ping.base_build}
        self.description = Description(command_type(scenario), record_type(scenario), facts)

    def _create_game(self, seed: int) -> None:
        scenario, options = self._scenario, self._options
        request = sc2api_pb2.RequestCreateGame(realtime=False, random_seed=seed)
        request.local_map.map_path = f"SMAC_Maps/{game_map_of(scenario)}.SC2Map"
        request.local_map.map_data = self._map_data
        request.player_setup.add(type=sc2api_pb2.Participant)
        difficulty = DIFFICULTIES.index(str(options.difficulty)) + 1
        race = _race(scenario.enemy_types or scenario.roster)
        request.player_setup.add(type=sc2api_pb2.Computer, race=race, difficulty=difficulty)
        self._game.create_game(request)
        interface = sc2api_pb2.InterfaceOptions(raw=True, score=False)
        self._game.join_game(
            sc2api_pb2.RequestJoinGame(race=_race(scenario.ally_types or scenario.roster), options=interface)
        )
        self._loop, self._is_new = -1, True

    def _make_room_for_an_episode(self) -> None:
        """A game ends after `GAME_LOOPS`, so one that might do so in the next episode is replaced first."""
        needed = self._scenario.episode_limit * self._flags.step_mul + RESET_LOOPS
        if not self._is_new and self._loop + needed >= GAME_LOOPS:
            self._create_game(int(self._seeds.integers(2**30)))
            self._prepare()
        self._is_new = False

    def _prepare(self) -> dict[str, tuple[float, float]]:
        """Waits for the first armies, and returns each type's life and shield."""
        self._unplayed: Sequence[Any] | None = self._await_armies(())
        self._armies = Armies(self._scenario, self._unplayed)
        return self._armies.maxima

    def reset(self, seed: int) -> dict[str, Any]:
        """The game was seeded at its launch. The map makes new armies when no unit is left."""
        self._make_room_for_an_episode()
        listed, self._unplayed = self._unplayed, None
        if listed is None:
            self._kill(self._armies.living_tags)
            self._game.step(2)
            listed = self._await_armies(self._armies.tags)
        self._armies = Armies(self._scenario, listed)
        return self._armies.read(listed)

    def step(self, command: np.void) -> dict[str, Any]:
        self._game.actions(self._armies.commands(command))
        self._game.step(self._flags.step_mul)
        return self._armies.read(self._units())

    def replay(self) -> bytes:
        """Of everything since the present game was created."""
        return self._game.save_replay()

    def close(self) -> None:
        """A game that was attached to goes on running."""
        (self._process or self._game).close()

    def _kill(self, tags: Sequence[int]) -> None:
        self._game.debug(debug_pb2.DebugCommand(kill_unit={"tag": tags}))

    def _units(self, has_stepped: bool = True) -> Sequence[Any]:
        """An answer that is empty or stale must not pass for the death of every unit."""
        seen = self._game.observe().observation
        if (
            not seen.HasField("raw_data")
            or seen.game_loop < self._loop + has_stepped
            or self._game.status_ended
        ):
            raise RuntimeError(f"the game has ended, or gave no new observation after loop {self._loop}")
        self._loop = seen.game_loop
        return seen.raw_data.units

    def _await_armies(self, old_tags: Collection[int]) -> Sequence[Any]:
        wanted = self._scenario.n_agents, self._scenario.n_enemies
        for _ in range(_SPAWN_LOOPS):
            listed = self._units()
            owners = collections.Counter(unit.owner for unit in listed)
            if (owners[ALLY], owners[ENEMY]) == wanted and not any(unit.tag in old_tags for unit in listed):
                return listed
            self._game.step(1)
        error = RuntimeError if old_tags else InputError  # the first time, the map file is at fault
        raise error(
            f"{self._scenario.name} needs {wanted[0]} units against {wanted[1]}, and after"
            f" {_SPAWN_LOOPS} loops the map has {owners[ALLY]} against {owners[ENEMY]}"
        )


def read_terrain(start: Any) -> Terrain:
    """From the game's `StartRaw` message."""
    area, pathing = start.playable_area, start.pathing_grid
    size, playable = (start.map_size.x, start.map_size.y), (area.p1.x - area.p0.x, area.p1.y - area.p0.y)
    return Terrain.from_images(
        size, playable, pathing.data, pathing.bits_per_pixel, start.terrain_height.data
    )


def _race(army: Sequence[UnitType]) -> int:
    return common_pb2.Race.Value(RACE_OF.get(army[0].name, "zerg").title())


def _start(options: GameOptions) -> Any:
    os.environ["SC2PATH"] = folder = str(find_game())
    try:
        installed = run_configs.get(version=options.game_version)
        return installed.start(want_rgb=False, window_size=(options.window_size_x, options.window_size_y))
    except (ValueError, sc_process.SC2LaunchError) as error:
        version = options.game_version or "its newest version"
        raise InputError(
            f"the game in {folder} cannot run {version}: {' '.join(str(error).split())}"
        ) from None


def _attach(address: str) -> Any:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection(
            (host.strip("[]"), int(port)), timeout=10
        ).close()  # pysc2 retries for minutes
    except (OSError, OverflowError) as error:
        raise InputError(f"no game listens at {address} ({error}); start it with -listen and -port") from None
    return remote_controller.RemoteController(host, int(port), timeout_seconds=_ATTACH_S)
