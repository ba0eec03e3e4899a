"""Opening a stored run again: its settings, and the checks that it is still the same run."""

import collections
import contextlib
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxmarl.config import MODULE_KEYS, Config, resolve
from jaxmarl.members import Member
from jaxmarl.training.checkpoints import ResumePoint
from jaxmarl.training.identity import Identity
from jaxmarl.training.loop import TrainState
from jaxmarl.training.provenance import origin_of
from jaxmarl.training.run_folder import RunFolder
from jaxmarl.training.stored_settings import INCIDENTAL, dotted, plain, without_file
from jaxmarl_envs.contract import AnyEnvironment
from jaxmarl_envs.errors import require, typed


def configure(settings: Mapping[str, Any]) -> Config:
    """Like `resolve`, but with `resume`, what is not given comes from that folder."""
    if (path := settings.get("resume")) is None:
        return resolve(settings)
    folder = RunFolder.open(path if isinstance(path, os.PathLike) else typed("resume", path, str))
    stored = folder.settings()
    _require_equal(folder, "algo", stored["algo"], settings.get("algo", stored["algo"]))
    return resolve(over(stored, settings, MODULE_KEYS))


def over(stored: dict[str, Any], given: Mapping[str, Any], modules: tuple[str, ...]) -> dict[str, Any]:
    """The user's code must be named again, since nothing is imported on a folder's word."""
    given = {key.removeprefix("algo."): value for key, value in given.items()}
    needed = [key for key in modules if stored.get(key) is not None]
    needed += ["map"] if stored["map"].startswith("<") or stored["backend"] == "host" else []
    for key in needed:
        require(key in given, f"this run needs {key}=, which was {stored[key]}")
    groups = [key for key in ("env_args", "pool") if isinstance(given.get(key), Mapping)]
    return stored | given | {key: stored[key] | dict(given[key]) for key in groups}


def require_same_settings(folder: RunFolder, config: Config) -> None:
    stored, wanted = dotted(folder.stored()), dotted(plain(config))
    for key in stored | wanted:
        if key in INCIDENTAL or not (key in stored or key.startswith(("env_args.", "sweep."))):
            continue
        old, new = stored.get(key), wanted.get(key)
        if old and new and key.removeprefix("algo.") in MODULE_KEYS:
            old, new = without_file(old), without_file(new)
        if folder.began_in_format_1 and key.startswith("env_args.") and old != new:
            with contextlib.suppress(ValueError):
                new = np.asarray(new).tolist()  # as that format stored it
        _require_equal(folder, key, old, new)
    reached = folder.checkpoints(0).progress().tested
    require(config.t_max >= reached, f"t_max={config.t_max} is behind {folder.path}, at step {reached:,}")


def require_same_identity(folder: RunFolder, identity: Identity) -> None:
    stored = folder.identity()
    for key in stored if "identity" not in folder.provenance() else stored | identity:
        if key == "env_args":
            _require_equal(folder, key, stored.get(key, {}), identity.get(key, {}))
        require(
            stored.get(key) == identity.get(key),
            f"the {key} differs from the one that {folder.path} was run with, in its code or its content; "
            "use another out=, and checkpoint_path= to start from that run's weights",
        )


def require_same_engine(folder: RunFolder, config: Config, env: AnyEnvironment) -> None:
    stored = folder.provenance()
    for key, value in origin_of(config, env).items():
        _require_equal(folder, key, stored.get(key), value)


def require_states(folder: RunFolder, config: Config) -> None:
    """A group that has begun and is to go on needs a state. Starting it again would discard what it has."""
    begun = {Member.of(row) for row in folder.rows()}
    for index, members in enumerate(config.groups):
        checkpoints = folder.checkpoints(index)
        tested = checkpoints.progress().tested
        if tested < config.last_point and not checkpoints.states():
            require(
                tested < 0,
                f"{checkpoints.folder} has weights but no state to resume; "
                "checkpoint_path= starts a new run from them",
            )
            require(
                begun.isdisjoint(members),
                f"{folder.path} has metrics but no checkpoint, so it cannot be resumed; use another out=",
            )


def resume_points(folder: RunFolder, config: Config, shapes: TrainState) -> dict[int, ResumePoint]:
    """Where each unfinished group that has begun will go on from. This only reads."""
    points, rows = {}, collections.Counter(map(Member.of, folder.rows()))
    for index, members in enumerate(config.groups):
        checkpoints = folder.checkpoints(index)
        if checkpoints.progress().tested < config.last_point and (
            point := checkpoints.resume_point(shapes, len(members))
        ):
            lost = point.progress.rows - sum(rows[member] for member in members)
            require(lost <= 0, f"metrics.jsonl has lost {lost} rows since the checkpoint")
            points[index] = point
    return points


def _require_equal(folder: RunFolder, key: str, stored: Any, wanted: Any) -> None:
    require(
        stored == wanted,
        f"{folder.path} was run with {key}={stored}, and cannot be resumed with {wanted}; "
        "checkpoint_path= starts a new run from its weights",
    )
