"""Opening a stored run again: its settings, and the checks that it is still the same run."""

import collections
import contextlib
import dataclasses
import os
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from jaxmarl.algorithms.own_classes import built_in_parent, own_fields
from jaxmarl.algorithms.registry import PARENTS
from jaxmarl.config.algorithm_settings import choose
from jaxmarl.config.members import Member
from jaxmarl.config.run_config import Config, resolve
from jaxmarl.storage.checkpoints import ResumePoint
from jaxmarl.storage.identity import Identity
from jaxmarl.storage.provenance import origin_of
from jaxmarl.storage.run_folder import RunFolder
from jaxmarl.storage.stored_settings import INCIDENTAL, dotted, plain, without_file
from jaxmarl.training.loop import TrainState
from jaxmarl_envs.contract import AnyEnvironment
from jaxmarl_envs.errors import require, typed
from jaxmarl_envs.sim.env import USUAL_OPTIONS
from jaxmarl_envs.sim.opponents import OPPONENTS
from jaxmarl_envs.sim.options import listed


def configure(settings: Mapping[str, Any]) -> Config:
    """Like `resolve`, but with `resume`, what is not given comes from that folder."""
    if (path := settings.get("resume")) is None:
        return resolve(settings)
    folder = RunFolder.open(path if isinstance(path, os.PathLike) else typed("resume", path, str))
    stored = folder.settings()
    if "algo" in settings:
        _require_equal(folder, "algo", *map(without_file, (stored["algo"], choose(settings["algo"]).name)))
    return resolve(merge_settings(stored, settings, folder.code_settings()))


def named_code(given: Mapping[str, Any]) -> set[str]:
    """The settings that are given, directly or by the class or the instance that is given as `algo`."""
    choice = choose(given.get("algo", "qmix"))
    return {*(key.removeprefix("algo.") for key in given), *choice.settings, *own_fields(choice.cls)}


def merge_settings(
    stored: dict[str, Any], given: Mapping[str, Any], code: Collection[str], optional: Collection[str] = ()
) -> dict[str, Any]:
    """The stored settings, overridden by those that are given.

    Opening a run folder never imports the modules that it names, so the user's code must be given again.

    Args:
        code: the algorithm's settings that were code.
        optional: those of them that may be left at their defaults.
    """
    needed = ["algo"] * (stored["algo"] not in PARENTS) + [key for key in code if key not in optional]
    needed += ["map"] * (stored["map"].startswith("<") or stored["backend"] == "host")
    named = named_code(given)
    for key in needed:
        require(key in named, f"this run needs {key}=, which was {stored[key]}")
    opponent = stored["env_args"].get("opponent", "default")
    if stored["backend"] == "sim" and not set(listed(opponent)) <= OPPONENTS.keys():
        is_given = "env_args.opponent" in dotted(given)
        require(is_given, f"this run needs env_args.opponent=, which was {opponent}")
    given = {key.removeprefix("algo."): value for key, value in given.items()}
    given = {**choose(given.get("algo", "qmix")).settings, **given}
    stored = {key: value for key, value in stored.items() if key not in code}
    groups = [key for key in ("env_args", "pool") if isinstance(given.get(key), Mapping)]
    return stored | given | {key: stored[key] | dict(given[key]) for key in groups}


def require_same_settings(folder: RunFolder, config: Config) -> None:
    stored, wanted = dotted(folder.stored()), dotted(plain(config))
    parent = built_in_parent(type(config.algo))  # a setting that is newer than the run was at its default
    defaults = {f"algo.{field.name}": field.default for field in dataclasses.fields(parent)}
    code = [f"algo.{key}" for key in ("name", *folder.code_settings())]
    for key in stored | wanted:
        is_known = key in stored or key in defaults or key.startswith(("env_args.", "sweep."))
        if key in INCIDENTAL or not is_known:
            continue
        old, new = stored.get(key, defaults.get(key)), wanted.get(key)
        if key in code and isinstance(new, str):
            old, new = without_file(str(old)), without_file(new)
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
    """Only the engine's version may differ, and only if the user accepts that."""
    stored, origin = _stored_origin(folder), origin_of(config, env)
    for key, value in origin.items():
        if key not in _version_keys(origin):
            _require_equal(folder, key, stored.get(key), value)
        elif not config.accept_new_engine:
            require(
                stored.get(key) == value,
                f"{folder.path} was run with {key}={stored.get(key)}, and cannot be resumed with {value}; "
                "accept_new_engine=true carries on from its checkpoint all the same, and records the change",
            )


def engine_change(
    folder: RunFolder, config: Config, env: AnyEnvironment, points: Mapping[int, ResumePoint]
) -> dict[str, Any]:
    """What `run.json` gains if the run goes on with another version of its engine."""
    stored, origin = _stored_origin(folder), origin_of(config, env)
    old = {key: stored.get(key) for key in _version_keys(origin)}
    if old.items() <= origin.items():
        return {}
    # For each group, the last test that the old engine played and that is kept.
    steps = {
        (points[index].progress if index in points else folder.checkpoints(index).progress()).tested
        for index in range(len(config.groups))
    }
    old["until_steps"] = sorted({max(step, 0) for step in steps})
    return origin | {"earlier_engines": [*stored.get("earlier_engines", ()), old]}


def _version_keys(origin: Mapping[str, Any]) -> list[str]:
    of_the_game = ("game_version", "game_build") if origin["backend"] == "sc2" else ()
    return [key for key in ("simulator_version", "env_version", *of_the_game) if key in origin]


def _stored_origin(folder: RunFolder) -> dict[str, Any]:
    stored = folder.provenance()
    return USUAL_OPTIONS | stored if "simulator_version" in stored else stored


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
