"""The game's own replay files."""

import datetime
from pathlib import Path

from jaxmarl_common.errors import PoolError
from jaxmarl_envs.pool.pool import LOST, Pool


def save_replays(pool: Pool, folder: Path, prefix: str) -> list[Path]:
    """A file for each game, with all that it has played since it was created."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for worker in range(pool.workers):
        if (replay := pool.call(worker, "replay", slow=True)) is LOST:
            raise PoolError(f"worker {worker} failed while saving its replay")
        stamp = f"{datetime.datetime.now(datetime.UTC):%Y-%m-%d-%H-%M-%S-%f}"
        paths.append(folder / f"{prefix}_{stamp}.SC2Replay")
        paths[-1].write_bytes(replay)
    return paths
