"""The real game's settings, checked before anything starts."""

import dataclasses
import re
from typing import Any

from jaxmarl_common.errors import require, unknown_name

DIFFICULTIES = "123456789A"  # SMAC's names for the game's levels 1 to 10
GAME_LOOPS = 2**19  # after which a game ends
RESET_LOOPS = 16_000  # more than a reset can spend waiting for units


@dataclasses.dataclass(frozen=True, kw_only=True)
class GameOptions:
    """The `env_args` of the real game that are not SMAC's flags. SMAC has all but the last two."""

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
