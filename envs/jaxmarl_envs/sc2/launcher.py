"""Starts one StarCraft II process for each worker of a pool."""

from jaxmarl_common.errors import require_extra
from jaxmarl_envs.pool.games import Games, Launcher
from jaxmarl_envs.sc2.installation import find_game, game_map_of, read_map
from jaxmarl_envs.sc2.options import GameOptions
from jaxmarl_envs.sc2.protocol import load_messages
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.scenario import Scenario


class Sc2Launcher(Launcher):
    def __init__(self, scenario: Scenario, flags: Flags, options: GameOptions) -> None:
        self.scenario, self.flags, self.options = scenario, flags, options
        self.map_data: bytes | None = None

    @property
    def fixed_count(self) -> int | None:
        return len(self.options.addresses) or None

    def check_machine(self) -> None:
        require_extra("sc2", "pysc2")
        if not self.options.attach:
            find_game()
        self.map_data = self.map_data or read_map(game_map_of(self.scenario), self.options.map_file)

    def launch(self, worker: int, games: int, seed: int) -> Games:
        load_messages()
        from jaxmarl_envs.sc2.drawn_game import DrawnGame
        from jaxmarl_envs.sc2.game import Sc2Game

        game = DrawnGame if self.scenario.draws else Sc2Game
        return game(self.scenario, self.flags, self.options, self.map_data, worker, seed)
