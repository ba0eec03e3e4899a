"""Opening a stored run again: its settings, and the checks that it is still the same run."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxmarl.config import MODULE_KEYS, Config, resolve
from jaxmarl.training.provenance import origin_of
from jaxmarl.training.run_folder import RunFolder
from jaxmarl.training.stored_settings import INCIDENTAL, dotted, plain
from jaxmarl_envs.contract import AnyEnvironment
from jaxmarl_envs.errors import require, typed
from jaxmarl_envs.registry import is_map_file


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
        if key not in INCIDENTAL and (key in stored or key.startswith(("env_args.", "sweep."))):
            _require_equal(folder, key, stored.get(key), wanted.get(key))
    if isinstance(config.map, str) and is_map_file(config.map):
        given, copy = Path(config.map).expanduser(), Path(folder.settings()["map"])
        require(given.read_bytes() == copy.read_bytes(), f"{given} differs from the run's own {copy}")
    reached = folder.checkpoints(0).progress().tested
    require(config.t_max >= reached, f"t_max={config.t_max} is behind {folder.path}, at step {reached:,}")


def require_same_engine(folder: RunFolder, config: Config, env: AnyEnvironment) -> None:
    stored = folder.provenance()
    for key, value in origin_of(config, env).items():
        _require_equal(folder, key, stored.get(key), value)


def _require_equal(folder: RunFolder, key: str, stored: Any, wanted: Any) -> None:
    require(
        stored == wanted,
        f"{folder.path} was run with {key}={stored}, and cannot be resumed with {wanted}; "
        "checkpoint_path= starts a new run from its weights",
    )
