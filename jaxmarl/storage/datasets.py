"""Checks recorded episodes against a map, and loads them. Shapes: E episodes, M timesteps, N agents."""

import contextlib
import hashlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
from numpy.typing import DTypeLike

from jaxmarl.data.dataset import Dataset, shareable_zeros
from jaxmarl.data.episodes import Episodes
from jaxmarl.data.pymarl_arrays import alive_in_smac
from jaxmarl.storage.recordings import Recording, WithoutIndices, open_recordings
from jaxmarl.training.memory import require_host_memory
from jaxmarl_common.errors import InputError, require
from jaxmarl_envs.contract import AnyEnvironment, EnvSpec, View
from jaxmarl_envs.smac.interface import SmacInterface
from jaxmarl_envs.smac.sizes import flags_that_fit, maps_that_fit


def load_dataset(source: str | Mapping[str, Any], env: AnyEnvironment) -> Dataset:
    """What the sizes can show to be wrong is refused before any view is read."""
    spec, name = env.spec, source if isinstance(source, str) else "the dataset"
    with contextlib.ExitStack() as stack:
        parts = [_fitted(part, env) for part in open_recordings(source, stack)]
        length, has_last_view, terminated = (
            np.concatenate([getattr(part, x) for part in parts])
            for x in ("length", "has_last_view", "terminated")
        )
        require(len(length), f"{name} holds no episode")
        n, recorded, t = spec.n_agents, length + has_last_view, np.arange(spec.episode_limit + 1)
        count, of_a_view = int(recorded.sum()), n * (4 * spec.obs_size + spec.n_actions) + 4 * spec.state_size
        require_host_memory(name, count * (of_a_view + 16 * n) + len(length) * len(t) * (24 + 8 * n))
        first = recorded.cumsum() - recorded
        available = _read(parts, "avail_actions", (count + 1, n, spec.n_actions), bool)
        views = View(
            obs=_read(parts, "obs", (count + 1, n, spec.obs_size), np.float32),
            state=_read(parts, "state", (count + 1, spec.state_size), np.float32),
            avail_actions=available,
            alive=_read(parts, "alive", (count + 1, n), bool, alive_in_smac(available)),
            is_first=_read(
                parts, "is_first", (count + 1, n), bool, np.isin(np.arange(count + 1), first)[:, None]
            ),
        )
        actions = _read(parts, "actions", (count + 1, n), np.int64)
        rewards = _read(parts, "reward", (count + 1, math.prod(parts[0].shapes["reward"])), np.float32)

    place = np.where(t < recorded[:, None], first[:, None] + t, count)  # [E, T + 1]
    is_played, valid = t < length[:, None], actions.clip(0, spec.n_actions - 1)
    is_legal = (actions == valid) & np.take_along_axis(available, valid[..., None], -1)[..., 0]
    for episode, step in np.argwhere(is_played & ~is_legal.all(1)[place])[:1]:
        raise InputError(
            f"{name} is damaged: step {step} of episode {episode} has an action that is not available"
        )
    require(
        (rewards == rewards[:, :1]).all(), f"{name} gives the agents different rewards, and a team has one"
    )
    available[..., 0] |= ~available.any(-1)  # where there is no view
    episodes = Episodes(
        snapshot=_shareable(place, np.int32),
        actions=_shareable(valid[place], np.int16),
        reward=_shareable(rewards[place, 0] * is_played, np.float32),
        length=_shareable(length, np.int32),
        terminated=_shareable(terminated, bool),
    )
    return Dataset(episodes, views)


def dataset_digest(dataset: Dataset) -> str:
    """Of the episodes in their order, whatever files held them."""
    content = hashlib.sha256()
    for array in jax.tree.leaves(dataset):
        content.update(array.ravel().view(np.uint8))
    return content.hexdigest()[:16]


def _fitted(part: Recording, env: AnyEnvironment) -> Recording:
    spec, shapes = env.spec, part.shapes
    require(
        [len(shapes[field]) for field in ("obs", "avail_actions", "state")] == [2, 2, 1],
        f"in {part.name}, a timestep's obs, avail_actions and state must be [agents, features],"
        " [agents, actions] and [features]",
    )
    if spec.state_is_by_agent and _spec_of(WithoutIndices(part), spec) == spec:
        part = WithoutIndices(part)
    if _spec_of(part, spec) != spec:
        problem = f"{part.name} has {_sizes(_spec_of(part, spec))}, and {env.name} has {_sizes(spec)}"
        raise InputError(problem + (f": {_advice(part, env)}" if isinstance(env, SmacInterface) else ""))
    longest = part.length.max(initial=0)
    require(
        longest <= spec.episode_limit,
        f"{part.name} has an episode of {longest} steps, and the limit of {env.name} is {spec.episode_limit}",
    )
    return part


def _spec_of(part: Recording, like: EnvSpec) -> EnvSpec:
    n_agents, n_actions = part.shapes["avail_actions"]
    return EnvSpec(n_agents, n_actions, part.shapes["obs"][1], part.shapes["state"][0], like.episode_limit)


def _sizes(spec: EnvSpec) -> str:
    return (
        f"{spec.n_agents} agents, {spec.n_actions} actions, observations of size {spec.obs_size}"
        f" and a state of size {spec.state_size}"
    )


def _advice(part: Recording, env: SmacInterface) -> str:
    theirs, of_yu = (_spec_of(each, env.spec) for each in (part, WithoutIndices(part)))
    choices = flags_that_fit(env.scenario, env.flags, theirs) or [
        changes
        for changes in flags_that_fit(env.scenario, env.flags, of_yu)
        if changes.get("use_state_agent", env.flags.use_state_agent)
    ]
    if choices:
        each = [" ".join(f"env_args.{key}={str(x).lower()}" for key, x in own.items()) for own in choices]
        return f"it would fit with {', or with '.join(each)}"
    maps = [name for name in maps_that_fit(theirs) if name != env.name]
    return f"it may be from {' or '.join(maps)}" if maps else "no flags would fit, so it is from another map"


def _read(
    parts: Sequence[Recording], field: str, shape: tuple[int, ...], dtype: DTypeLike, usual: Any = None
) -> Any:
    """[M + 1, ...], which ends in zeros. It is `usual` for a part that lacks the field."""
    array, end = shareable_zeros(shape, dtype), 0
    if usual is not None:
        array[...] = usual
    for part in parts:
        if field not in part.shapes:
            end += int((part.length + part.has_last_view).sum())
            continue
        require(
            math.prod(part.shapes[field]) == math.prod(shape[1:]),
            f"in {part.name}, a timestep's {field} has the shape {part.shapes[field]}, and not {shape[1:]}",
        )
        for block in part.timesteps(field):
            is_sound = block.dtype.kind in "biuf" and np.isfinite(block).all()
            require(
                is_sound, f"{part.name} is damaged: its {field} holds something other than finite numbers"
            )
            array[end : end + len(block)], end = block.reshape(len(block), *shape[1:]), end + len(block)
    return array


def _shareable(values: np.ndarray, dtype: DTypeLike) -> Any:
    array = shareable_zeros(values.shape, dtype)
    array[...] = values
    return array
