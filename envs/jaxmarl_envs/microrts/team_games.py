"""The workers' side of the cooperative view. Shapes: N agents, A actions, U slots for units."""

import dataclasses
from typing import ClassVar

import numpy as np

from jaxmarl_common.errors import require
from jaxmarl_envs.microrts.engine import COUNTS, Engine, opponent_class
from jaxmarl_envs.microrts.maps import LIGHT, GameMap
from jaxmarl_envs.microrts.table import COLUMNS
from jaxmarl_envs.pool.games import Description, Games, Launcher

_BASIC_ACTIONS, _FULL_ACTIONS = 6, 66


@dataclasses.dataclass(frozen=True, kw_only=True)
class TeamOptions:
    """A run's `env_args`. What is None follows from the map."""

    opponent: str = "randomBiasedAI"
    cycle_limit: int | None = None
    episode_limit: int | None = None
    slots: int | None = None
    sight: int | None = None
    shuffle: bool | None = None

    def __post_init__(self) -> None:
        opponent_class(self.opponent)
        for name, most in (("cycle_limit", 10**6), ("episode_limit", 10**4), ("slots", 128), ("sight", 400)):
            value = getattr(self, name)
            require(value is None or 1 <= value <= most, f"env_args.{name} must be from 1 to {most}: {value}")


class Task(Launcher):
    """A map with its options. The slots hold our units, then the enemy's, then the resources."""

    shares_process: ClassVar[bool] = True

    def __init__(self, game_map: GameMap, options: TeamOptions) -> None:
        ours, theirs, resources = (game_map.owned_by(owner) for owner in (0, 1, -1))
        require(ours and theirs, f"{game_map.name} needs units of both players")
        self.map, self.opponent, side = game_map, options.opponent, max(game_map.walls.shape)
        self.melee = all(unit.kind >= LIGHT for unit in ours + theirs)
        if self.melee:
            require(options.slots is None, "a melee map has a slot for each unit; leave out env_args.slots")
            self.slots = len(ours), len(theirs), len(resources)
        else:
            require(options.sight is None and not options.shuffle, "sight and shuffle are for melee maps")
            agents = options.slots or max(8 if side <= 8 else 16, len(ours))
            require(agents >= len(ours), f"env_args.slots is below the {len(ours)} units that we start with")
            affordable = game_map.stock[1] + sum(unit.load for unit in game_map.units)  # each costs 1 or more
            self.slots = agents, min(len(theirs) + affordable, int((~game_map.walls).sum())), len(resources)
        self.n_actions = _BASIC_ACTIONS + len(theirs) if self.melee else _FULL_ACTIONS
        self.cycle_limit = options.cycle_limit or side * (50 if self.melee else 250)
        steps = self.cycle_limit * 2 // 3 if self.melee else self.cycle_limit // 4
        self.episode_limit = options.episode_limit or int(np.clip(steps, 1, 10**4))
        self.sight, self.shuffle = options.sight or 5, self.melee and options.shuffle is not False

    def launch(self, worker: int, games: int, seed: int) -> Games:
        return _TeamGames(self, games)


class _TeamGames(Games):
    def __init__(self, task: Task, count: int) -> None:
        agents = task.slots[0]
        record = [
            ("units", "u1", (sum(task.slots), COLUMNS)),
            ("mask_bits", "u1", (agents, -(-task.n_actions // 8))),
            ("is_new", "?", (agents,)),
            ("tally", "i4", (4,)),  # in this step: damage, kills, resources returned, units completed
        ]
        record_type = np.dtype([*record, *COUNTS])
        self._engine = Engine(task.map, task.opponent, count, agents, record_type)
        self.description = Description(self._engine.command_type, record_type)
        for _ in range(count):
            self._engine.java.addTeam(task.slots, task.n_actions, task.melee, task.shuffle, task.cycle_limit)

    def play(self, requests: np.ndarray) -> np.ndarray:
        return self._engine.play(requests)
