"""Recorded episodes to learn from. Shapes: E episodes, T + 1 timesteps to an episode, M timesteps in all."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from jaxmarl.data.episodes import Episodes
from jaxmarl_envs.contract import View

_ALIGNMENT = 64  # bytes


class Dataset(NamedTuple):
    """The views lie end to end, without padding, and an episode's snapshots are their indices."""

    episodes: Episodes  # [E, ...]. Its `snapshot` is int32[E, T + 1]
    views: View  # [M + 1, ...]. The last one is blank, for the timesteps that were not recorded

    @property
    def size(self) -> int:
        """E."""
        return len(self.episodes.length)


def shareable_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """An array that CPU devices can read where it lies. They would each copy one that is not aligned."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    return memory[start : start + size].view(dtype).reshape(shape)
