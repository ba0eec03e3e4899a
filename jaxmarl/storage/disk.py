"""Whether the disk has room for a run's checkpoints."""

import math
import shutil
from pathlib import Path

from jaxmarl.config.run_config import Config
from jaxmarl.data.trees import size_in_bytes
from jaxmarl.training.loop import Loop
from jaxmarl.training.memory import pretty
from jaxmarl_common.errors import require

_KEPT = 2  # checkpoints of each group


def require_disk(config: Config, loop: Loop, folder: Path) -> None:
    """Any episode may last until the time limit. `folder` need not exist, and its checkpoints make way."""
    state, timesteps = loop.shapes, loop.env.spec.episode_limit + 1
    replay, capacity = size_in_bytes(state.replay.episodes), len(state.replay.episodes.length)
    # Each episode also stores its last view, and the last rollout goes past `t_max`.
    played = config.last_point + min(capacity, config.last_point) + loop.rollout_size * timesteps
    filled = min(played / max(capacity * timesteps, 1), 1)
    each = size_in_bytes(state) - replay + math.ceil(replay * filled)
    needed = config.seeds * math.prod(map(len, config.sweep.values()))
    needed *= _KEPT * each + size_in_bytes(state.learner.params)

    folder = folder.expanduser().absolute()
    free = shutil.disk_usage(next(place for place in (folder, *folder.parents) if place.exists())).free
    free += sum(file.stat().st_size for file in folder.glob("checkpoints/*/*.npz"))
    require(
        needed <= free,
        f"the checkpoints may need {pretty(needed)}, and the disk of {folder} has room for {pretty(free)}:"
        " free some of it, or use another out=, fewer seeds or a smaller replay buffer",
    )
