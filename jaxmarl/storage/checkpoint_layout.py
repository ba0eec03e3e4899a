"""The names under which a checkpoint stores a training state, and the migrations from earlier layouts.

The names are a released format, so they are written out here and do not follow the classes that hold the
state. Below each name, an array is called by its path within what a network, an optimiser, an algorithm or
an environment keeps, as in `params/agent/fc1/kernel`. To change any name, raise `LAYOUT_VERSION` and add a
migration.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from jaxmarl.algorithms.state import LearnerState
from jaxmarl.data.buffer import Buffer
from jaxmarl.data.episodes import Episodes
from jaxmarl.data.trees import PyTree
from jaxmarl.training.loop import TrainState

LAYOUT_VERSION = 4
REPLAY = "replay"  # its arrays are stored member by member, with the member's index after the name
# These have a row for each timestep that was played, one episode after another.
BY_TIMESTEP = tuple(f"{REPLAY}/{name}" for name in ("snapshot", "actions", "reward"))
STATS = "update_stats"  # a later release may log more of them, so any may be missing

Arrays = dict[str, Callable[[], np.ndarray]]  # each is read when it is called


def named(state: TrainState) -> dict[str, Any]:
    learner, episodes = state.learner, state.replay.episodes
    return {
        "key": state.key,
        "params": learner.params,
        "target_params": learner.target,
        "optimiser": learner.optimiser,
        "last_target_update": learner.last_sync,
        "algorithm_state": learner.extra,
        "own_state": learner.own_state,
        REPLAY: {
            "snapshot": episodes.snapshot,
            "actions": episodes.actions,
            "reward": episodes.reward,
            "length": episodes.length,
            "terminated": episodes.terminated,
            "key": episodes.key,
        },
        "episodes_stored": state.replay.added,
        "feed_state": state.replay.feed_state,
        "t_env": state.t_env,
        "episode": state.episode,
        "updates": state.updates,
        "diverged": state.diverged,
        "outcome_sums": state.sums,
        STATS: state.stats,
        "rivals": state.rivals,
        "league": state.league,
    }


def state_of(parts: Mapping[str, Any], settings: PyTree) -> TrainState:
    """The inverse of `named`. The settings are in `config.yaml`, and not in a checkpoint."""
    replay = parts[REPLAY]
    episodes = Episodes(**replay)
    return TrainState(
        key=parts["key"],
        settings=settings,
        learner=LearnerState(
            params=parts["params"],
            target=parts["target_params"],
            optimiser=parts["optimiser"],
            last_sync=parts["last_target_update"],
            extra=parts["algorithm_state"],
            own_state=parts["own_state"],
        ),
        replay=Buffer(episodes, added=parts["episodes_stored"], feed_state=parts["feed_state"]),
        t_env=parts["t_env"],
        episode=parts["episode"],
        updates=parts["updates"],
        diverged=parts["diverged"],
        sums=parts["outcome_sums"],
        stats=parts[STATS],
        rivals=parts["rivals"],
        league=parts["league"],
    )


def is_played(length: np.ndarray, timesteps: int) -> np.ndarray:
    """bool[episodes, timesteps]. An episode of L steps has L + 1 timesteps."""
    return np.arange(timesteps) <= length[:, None]


def migrated(arrays: Mapping[str, np.ndarray], version: int) -> Arrays:
    """The arrays of a checkpoint in that layout, as the current layout has them. The file stays as it is."""
    current: Arrays = {name: functools.partial(arrays.__getitem__, name) for name in arrays}
    for earlier in range(version, LAYOUT_VERSION):
        current = _MIGRATIONS[earlier](current)
    return current


def _from_version_1(arrays: Arrays) -> Arrays:
    prefixes = {
        "learner/params": "params",
        "learner/target": "target_params",
        "learner/optimiser": "optimiser",
        "learner/last_sync": "last_target_update",
        "learner/extra": "algorithm_state",
        "replay/episodes": "replay",
        "replay/added": "episodes_stored",
        "sums": "outcome_sums",
        "stats": "update_stats",
    }

    def renamed(name: str) -> str:
        return next(
            (new + name.removeprefix(old) for old, new in prefixes.items() if name.startswith(old)), name
        )

    return {renamed(name): read for name, read in arrays.items()}


def _from_version_2(arrays: Arrays) -> Arrays:
    """It summed the returns and their squares as they were, which is as offsets from zero."""

    def zeros() -> np.ndarray:
        return np.zeros_like(arrays["outcome_sums/return"]())

    added = {
        "return_offset": arrays["outcome_sums/return"],
        "return_origin": zeros,
        "invalid_probabilities": zeros,
    }
    return arrays | {f"outcome_sums/{name}": read for name, read in added.items()}


def _from_version_3(arrays: Arrays) -> Arrays:
    """It padded each episode to the time limit, and kept no keys. A feed's only state was its priorities."""

    def without_padding(name: str) -> np.ndarray:
        padded, length = arrays[name](), arrays[f"{REPLAY}/length/{name.rpartition('/')[2]}"]()
        return padded[is_played(length, padded.shape[1])]

    def new_keys(lengths: str) -> np.ndarray:
        return np.random.default_rng(0).integers(2**32, size=(len(arrays[lengths]()), 2), dtype=np.uint32)

    migrated = {"feed_state" if name == "priorities" else name: read for name, read in arrays.items()}
    for name in arrays:
        if name.startswith(BY_TIMESTEP):
            migrated[name] = functools.partial(without_padding, name)
        if name.startswith(f"{REPLAY}/length/"):
            migrated[name.replace("length", "key")] = functools.partial(new_keys, name)
    return migrated


_MIGRATIONS = {1: _from_version_1, 2: _from_version_2, 3: _from_version_3}  # each gives the next layout
