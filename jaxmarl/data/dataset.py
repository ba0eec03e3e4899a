"""Episodes as NumPy arrays, with the names, shapes and types of PyMARL's `EpisodeBatch`."""

from collections.abc import Callable

import jax
import numpy as np

from jaxmarl.data.episodes import Episodes
from jaxmarl.data.trees import PyTree, entry
from jaxmarl_envs.contract import View


def as_dataset(episodes: Episodes, observe: Callable[[PyTree], View]) -> dict[str, np.ndarray]:
    """From episodes on the host. Their observations are made one episode at a time, to spare the device."""
    views, (count, timesteps) = jax.jit(jax.vmap(observe)), episodes.reward.shape
    t, length = np.arange(timesteps)[:, None], np.asarray(episodes.length)[:, None, None]
    filled = t <= length  # [episodes, timesteps, 1]
    shapes = views.eval_shape(entry(episodes.snapshot, 0))
    kinds = {"obs": np.float32, "state": np.float32, "avail_actions": np.int32}
    data = {name: np.zeros((count, *getattr(shapes, name).shape), kind) for name, kind in kinds.items()}
    for index, end in enumerate(length.ravel() + 1):
        view = jax.device_get(views(entry(episodes.snapshot, index)))
        for name, values in data.items():
            values[index, :end] = getattr(view, name)[:end]
    return data | {
        "actions": np.where(filled, episodes.actions, 0)[..., None].astype(np.int64),
        "reward": np.where(t < length, episodes.reward[..., None], 0).astype(np.float32),
        "terminated": ((t == length - 1) & episodes.terminated[:, None, None]).astype(np.uint8),
        "filled": filled.astype(np.int64),
    }
