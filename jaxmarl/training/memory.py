"""How much memory a run needs, and whether the machine has it."""

import math
from pathlib import Path
from typing import Any

import jax
import psutil

from jaxmarl.training.loop import Loop, TrainState
from jaxmarl_envs.errors import InputError

_BASE = 1_000_000_000  # the compiler and the compiled program


def size_in_bytes(tree: Any) -> int:
    return sum(math.prod(x.shape) * x.dtype.itemsize for x in jax.tree.leaves(tree))


def pretty(size: float) -> str:
    return f"{size / 1e9:,.2f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def bytes_per_seed(loop: Loop, state: TrainState) -> int:
    """The state of one seed, and a generous estimate of the working space of updates and rollouts."""
    algo, spec = loop.algo, loop.env.spec
    slots, games = spec.episode_limit + 1, max(algo.batch_size_run, loop.test_nepisode)
    episode = size_in_bytes(state.replay) // max(algo.capacity, 1)
    hidden = algo.agents(spec).initial_hidden().nbytes
    view = 4 * (spec.n_agents * (spec.obs_size + spec.n_actions) + spec.state_size)
    update = algo.batch_size * (episode + 3 * slots * hidden + 8 * view + 32 * hidden)
    rollout = algo.batch_size_run * 2 * episode + games * (4 * slots * spec.n_agents + 16 * view + 8 * hidden)
    return size_in_bytes(state) + 2 * size_in_bytes(state.learner) + update + rollout


def free_bytes() -> int:
    """On each device, or, for CPU devices, in the memory that they share."""
    if stats := jax.local_devices()[0].memory_stats():
        return stats["bytes_limit"] - stats["bytes_in_use"]
    free, limit = psutil.virtual_memory().available, Path("/sys/fs/cgroup/memory.max")
    if limit.exists() and (text := limit.read_text().strip()).isdigit():  # a container's
        free = min(free, int(text) - psutil.Process().memory_info().rss)
    return free - _BASE


def require_room(loop: Loop, seeds: int) -> None:
    per_seed, size = (
        bytes_per_seed(loop, loop.shapes),
        "buffer_size" if hasattr(loop.algo, "buffer_size") else "batch_size",
    )
    devices, free = jax.local_device_count(), max(free_bytes(), 0)
    fit = free // per_seed
    if jax.default_backend() != "cpu":
        fit, free = fit * devices, free * devices
    elif fit > devices:
        fit -= fit % devices  # an uneven count is padded
    if seeds > fit:
        advice = f"use group_size={fit} to run them in turn, or" if fit else "use"
        raise InputError(
            f"{seeds} seeds need {pretty(seeds * per_seed)} and {pretty(free)} is free: "
            f"{fit} would fit; {advice} a smaller algo.{size}"
        )
