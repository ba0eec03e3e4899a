"""What a worker holds. Commands and records are NumPy structured arrays, with a row for each game."""

import dataclasses
from typing import Any, ClassVar

import numpy as np

STEP = -1  # in place of a seed: go on with the episode


def request_type(command_type: np.dtype) -> np.dtype:
    """The game in `slot` begins an episode from `seed`, or plays `command` if the seed is `STEP`."""
    return np.dtype([("slot", np.int32), ("seed", np.int64), ("command", command_type)])


@dataclasses.dataclass(frozen=True)
class Description:
    """What only a running game can tell."""

    command_type: np.dtype
    record_type: np.dtype
    facts: dict[str, Any] = dataclasses.field(default_factory=dict)


class Games:
    """The games of one worker. An exception costs their episodes, and `InputError` ends the run."""

    description: Description

    def play(self, requests: np.ndarray) -> np.ndarray:
        """A record for each request."""
        raise NotImplementedError

    def close(self) -> None:
        """Ends whatever the games have started."""


class OneGame(Games):
    """For an engine that takes a process to itself."""

    def reset(self, seed: int) -> dict[str, Any]:
        raise NotImplementedError

    def step(self, command: np.void) -> dict[str, Any]:
        raise NotImplementedError

    def play(self, requests: np.ndarray) -> np.ndarray:
        request, kind = requests[0], self.description.record_type
        seed = int(request["seed"])
        fields = self.step(request["command"]) if seed == STEP else self.reset(seed)
        for name, value in fields.items():
            if (shape := getattr(value, "shape", ())) != kind[name].shape:
                raise ValueError(f"{name} has the shape {shape}, not {kind[name].shape}")
        return np.array([tuple(fields[name] for name in kind.names or ())], kind)


class Launcher:
    """Starts a worker's games. It is pickled, so it holds only plain data."""

    shares_process: ClassVar[bool] = False  # whether one worker can hold many games

    @property
    def fixed_count(self) -> int | None:
        """The number of games, if it is not for the pool to choose."""
        return None

    def check_machine(self) -> None:
        """Raises `InputError` if this machine lacks something that the games need. It starts nothing."""

    def launch(self, worker: int, games: int, seed: int) -> Games:
        """No other launch of the run gets this `seed`."""
        raise NotImplementedError
