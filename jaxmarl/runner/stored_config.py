"""A stored run's configuration, from its folder and from the code that the user gives again."""

import dataclasses
import os
import warnings
from collections.abc import Collection, Mapping
from typing import Any

import flax.linen as nn

from jaxmarl.algorithms import Algorithm
from jaxmarl.algorithms.own_classes import own_fields
from jaxmarl.algorithms.registry import PARENTS
from jaxmarl.config.algorithm_settings import choose
from jaxmarl.config.dotted import dotted
from jaxmarl.storage.run_folder import RunFolder
from jaxmarl.storage.values import NotStored, decoded
from jaxmarl_common.errors import require
from jaxmarl_envs.sim.opponents import OPPONENTS
from jaxmarl_envs.sim.options import listed


def named_code(given: Mapping[str, Any]) -> set[str]:
    """The settings that are given, directly or by the class or the instance that is given as `algo`."""
    choice = choose(given.get("algo", "qmix"))
    return {*(key.removeprefix("algo.") for key in given), *choice.settings, *own_fields(choice.cls)}


def merge_settings(
    folder: RunFolder, stored: dict[str, Any], given: Mapping[str, Any], optional: Collection[str] = ()
) -> dict[str, Any]:
    """The `stored` settings, overridden by those that are given.

    Opening a run folder never imports the modules that it names, so the user's code must be given again,
    except for the `optional` settings of the algorithm.
    """
    code, named = folder.code_settings(), named_code(given)
    needed = ["algo"] * (stored["algo"] not in PARENTS) + [key for key in code if key not in optional]
    for key in stored.keys() & {"map", "test_maps"}:
        needed += [key] * any(stored["backend"] == "host" or name.startswith("<") for name in stored[key])
    for key in needed:
        require(key in named, f"this run needs {key}=, which was {', '.join(listed(stored[key]))}")
    _require_arguments(folder, stored, dotted(given))
    given = {key.removeprefix("algo."): value for key, value in given.items()}
    given = {**choose(given.get("algo", "qmix")).settings, **given}
    if isinstance(given.get("agent"), nn.Module):  # an instance is taken as it is
        stored = {key: value for key, value in stored.items() if not key.startswith("agent.")}
    stored = {key: value for key, value in stored.items() if key not in code and key not in given} | {
        key: stored[key] | dict(given.pop(key))
        for key in ("env_args", "pool")
        if isinstance(given.get(key), Mapping)
    }
    return stored | given


def _require_arguments(folder: RunFolder, stored: dict[str, Any], given: Mapping[str, Any]) -> None:
    for key, value in stored["env_args"].items():
        if any(name == f"env_args.{key}" or name.startswith(f"env_args.{key}.") for name in given):
            continue
        scripts = [x for x in listed(value) if key == "opponent" and not isinstance(x, os.PathLike)]
        is_code = stored["backend"] == "sim" and not set(scripts) <= OPPONENTS.keys()
        require(
            not (is_code or isinstance(value, NotStored)),
            f"this run needs env_args.{key}=, which was {value}",
        )
        if stored["backend"] == "host" and folder.provenance()["format_version"] < 3 and "[" in repr(value):
            problem = f"{folder.path} does not record whether env_args.{key}={value} held tuples or arrays"
            warnings.warn(f"{problem}; if it did, give it again", stacklevel=1)


def with_stored_fields(
    folder: RunFolder, algo: Algorithm, modules: Collection[str], given: Collection[str]
) -> tuple[Algorithm, dict[str, NotStored]]:
    """Gives those `modules` their stored values, in the fields that are left at their defaults.

    Also returns the fields whose values could not be stored.
    """
    values = {}
    for path, stored in folder.stored()["algo"].items():
        key, _, name = path.partition(".")
        module = getattr(algo, key) if key in modules else None
        field = getattr(module, "__dataclass_fields__", {}).get(name)
        if field and field.init and path not in given:
            default = (
                field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
            )
            if repr(getattr(module, name)) == repr(default):
                values[path] = decoded(stored, type(module).__module__.partition(".")[0])
    lost = {path: value for path, value in values.items() if isinstance(value, NotStored)}
    return algo.with_settings({path: value for path, value in values.items() if path not in lost}), lost
