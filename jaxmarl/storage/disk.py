"""Whether the disk has room for a run's checkpoints."""

import math
import shutil
from collections.abc import Sequence
from pathlib import Path

from jaxmarl.config.run_config import Config
from jaxmarl.data.trees import size_in_bytes
from jaxmarl.training.loop import Loop
from jaxmarl.training.memory import pretty
from jaxmarl_common.errors import require

_KEPT = 2  # checkpoints of each group


def require_disk(config: Config, loops: Sequence[Loop], folder: Path) -> None:
    """The checkpoints that `folder` has already will make way."""
    weights = sum(size_in_bytes(loop.shapes.learner.params) for loop in loops)
    copies = 1 + (config.save_model_interval and config.last_point // config.save_model_interval)
    needed = config.seeds * math.prod(map(len, config.sweep.values()))
    needed *= _KEPT * sum(_state_bytes(loop, config.last_point) for loop in loops) + copies * weights
    free = shutil.disk_usage(folder).free
    free += sum(file.stat().st_size for file in folder.glob("checkpoints/*/*.npz"))
    require(
        needed <= free,
        f"the checkpoints may need {pretty(needed)}, and the disk of {folder} has room for {pretty(free)}:"
        " free some of it, or use another out=, fewer seeds or a smaller replay buffer",
    )


def _state_bytes(loop: Loop, t_max: int) -> int:
    """Any episode may last until the time limit."""
    state, timesteps = loop.shapes, loop.env.spec.episode_limit + 1
    replay, capacity = size_in_bytes(state.replay.episodes), len(state.replay.episodes.length)
    # Each episode also stores its last view, and the last rollout goes past `t_max`.
    played = t_max + min(capacity, t_max) + loop.rollout_size * timesteps
    return size_in_bytes(state) - replay + math.ceil(replay * min(played / max(capacity * timesteps, 1), 1))
