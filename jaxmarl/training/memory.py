"""How much memory a run needs, and whether the machine has it."""

import jax
import psutil

from jaxmarl.algorithms.own_classes import built_in_parent
from jaxmarl.data.packing import most_rows
from jaxmarl.data.trees import Params, size_in_bytes
from jaxmarl.training import cgroups
from jaxmarl.training.layout import tape_bytes, view_bytes
from jaxmarl.training.loop import Loop
from jaxmarl_common.errors import InputError

_BASE = 1_000_000_000  # the compiler and the compiled program


def pretty(size: float) -> str:
    return f"{size / 1e9:,.2f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def bytes_per_seed(loop: Loop) -> int:
    """The state of one seed, and an estimate of the working space of an update or a rollout, erring high."""
    algo, spec, state, layout = loop.algo, loop.env.spec, loop.shapes, loop.layout
    rollout, learner = size_in_bytes(loop.rollout_shapes), size_in_bytes(state.learner)
    view = view_bytes(spec)
    widths = {name: _layer_widths(network) for name, network in state.learner.params.items()}
    # Mixers run once for a team, and all other networks once for each agent.
    activations = 4 * sum(width * (1 if "mixer" in name else spec.n_agents) for name, width in widths.items())

    game = 4 * (spec.episode_limit + 1) * spec.n_agents + 4 * view + 8 * spec.n_agents * widths["agent"]
    playing = 2 * rollout + max(algo.batch_size_run, loop.test_nepisode) * game
    batch = algo.batch_size * rollout // algo.rollout_size
    timesteps = most_rows(algo.batch_size, spec.episode_limit + 1, layout) * layout.lanes
    kept = tape_bytes(algo, spec, layout) + 4 * timesteps * spec.n_agents * spec.n_actions * (
        3 if algo.on_policy else 1
    )
    at_once = layout.chunk_steps if getattr(algo, "data_chunk_length", None) else layout.block * layout.lanes
    block = at_once * (2 * view + 2 * activations)
    kept += layout.keeps_views * timesteps * view
    if algo.overrides("batch_loss") or type(algo).learn is not built_in_parent(type(algo)).learn:
        kept += algo.batch_size * (spec.episode_limit + 1) * (2 * view + 2 * activations)  # `batch.padded()`
    return size_in_bytes(state) + max(playing, (rollout + batch + kept + block + learner) * algo.learns)


def _layer_widths(network: Params) -> int:
    return sum(
        x.shape[-1] for path, x in jax.tree.leaves_with_path(network) if x.ndim and "bias" not in str(path)
    )


def free_bytes() -> int:
    """On each device, or, for CPU devices, in the memory that they share."""
    if stats := jax.local_devices()[0].memory_stats():
        return stats["bytes_limit"] - stats["bytes_in_use"]
    return min([psutil.virtual_memory().available, *cgroups.room_in_each()]) - _BASE


def require_room(loop: Loop, seeds: int) -> None:
    per_seed, size = (
        bytes_per_seed(loop),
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
