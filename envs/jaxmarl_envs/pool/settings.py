"""The `pool.` settings of a run."""

import dataclasses
import re

from jaxmarl_common.errors import require

PETTINGZOO_ID = re.compile(r"pz-(\w+)-.+")  # EPyMARL registers PettingZoo's environments under such ids


@dataclasses.dataclass(frozen=True, kw_only=True)
class PoolSettings:
    games: int | None = None
    workers: int | None = None  # fewer than games only where games can share a process
    strict: bool | None = None
    timeout_s: float = 60
    launch_timeout_s: float = 360
    max_restarts: int = 10  # of one worker, without a finished episode between them
    ray_address: str | None = None
    episode_limit: int | None = None  # of a PettingZoo or Gymnasium environment
    # As in EPyMARL, nothing is bootstrapped after a time limit, and a PettingZoo id's last reward is dropped.
    epymarl_endings: bool = False

    def __post_init__(self) -> None:
        for name in ("games", "workers", "timeout_s", "launch_timeout_s", "episode_limit"):
            value = getattr(self, name)
            require(
                value is None or 0 < value <= 1e6, f"pool.{name} must be positive, up to 1e6, not {value}"
            )
        require(self.max_restarts >= 0, f"pool.max_restarts must not be negative, not {self.max_restarts}")
