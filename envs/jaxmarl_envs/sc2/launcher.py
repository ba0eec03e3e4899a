"""The real game's settings, checked before anything starts."""

import dataclasses
import re
from typing import Any

from jaxmarl_envs.errors import require, require_extra, unknown_name
from jaxmarl_envs.pool.games import Games, Launcher
from jaxmarl_envs.sc2.installation import find_game, read_map
from jaxmarl_envs.sc2.protocol import load_messages
from jaxmarl_envs.smac.scenario import Scenario

DIFFICULTIES = "123456789A"  # SMAC's names for the game's levels 1 to 10


@dataclasses.dataclass(frozen=True, kw_only=True)
class GameOptions:
    """The `env_args` that only the real game has. All but the last two are SMAC's."""

    difficulty: Any = "7"
    game_version: str | None = None
    replay_dir: str = ""
    replay_prefix: str = ""
    window_size_x: int = 1920
    window_size_y: int = 1200
    map_file: str | None = None
    attach: Any = None  # "host:port" of a running game, or a list of them

    def __post_init__(self) -> None:
        if str(self.difficulty) not in list(DIFFICULTIES):
            raise unknown_name("difficulty", self.difficulty, DIFFICULTIES)
        require("/" not in self.replay_prefix, "replay_prefix cannot hold a folder; use replay_dir")
        for address in self.addresses:
            require(re.fullmatch(r".+:\d{1,5}", address), f"attach must be host:port, not {address!r}")
        require(len(set(self.addresses)) == len(self.addresses), "attach names a game twice")
        require(not (self.attach and self.game_version), "game_version cannot change a game that is running")

    @property
    def addresses(self) -> list[str]:
        many = self.attach if isinstance(self.attach, list | tuple) else [self.attach]
        return [str(address) for address in many] if self.attach else []


class Sc2Launcher(Launcher):
    def __init__(self, scenario: Scenario, step_mul: int, options: GameOptions) -> None:
        self.scenario, self.step_mul, self.options = scenario, step_mul, options
        self.map_data: bytes | None = None

    @property
    def fixed_count(self) -> int | None:
        return len(self.options.addresses) or None

    def check_machine(self) -> None:
        require_extra("sc2", "pysc2")
        if not self.options.attach:
            find_game()
        self.map_data = self.map_data or read_map(self.scenario.name, self.options.map_file)

    def launch(self, worker: int, games: int, seed: int) -> Games:
        load_messages()
        from jaxmarl_envs.sc2.game import Sc2Game

        return Sc2Game(self, worker, seed)
