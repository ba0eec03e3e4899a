"""A configuration as `config.yaml` holds it, and which of its settings decide a run's numbers."""

import ast
import contextlib
import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import flax.linen as nn

from jaxmarl.algorithms import ALGORITHMS
from jaxmarl.algorithms.optimisers import is_transformation
from jaxmarl.algorithms.own_classes import built_in_parent
from jaxmarl.config.algorithm_settings import is_code, parent_name, settings_of
from jaxmarl.config.run_config import Config
from jaxmarl_envs.errors import require
from jaxmarl_envs.registry import is_map_file

# These change no row of metrics, so a resumed run may change them, and a report ignores them.
INCIDENTAL = {
    *("t_max", "out", "resume", "checkpoint_interval_s", "save_model", "save_replay", "tensorboard", "wandb"),
    "cpu_kernels",  # it changes rounding, as another processor does
    *(f"pool.{key}" for key in ("games", "workers", "timeout_s", "launch_timeout_s", "max_restarts")),
    *("pool.ray_address", "env_args.attach", "env_args.replay_dir", "env_args.replay_prefix"),
}
_NOT_STORED = ("algo_name", "out", "resume", "accept_new_engine", "callback")
_TEST_POLICY = (
    "exploit",
    "log_policy",
    "agents",
    "precision",
)  # the methods that decide how tests are played


def plain(config: Config) -> dict[str, Any]:
    algo = {"name": config.algo_name}
    for key, value in settings_of(config.algo).items():
        algo[key] = describe(value) if is_code(value) else storable(f"algo.{key}", value)
    settings = vars(config) | {
        "algo": algo,
        "name": config.label,
        "env_args": {key: _stored_argument(key, value) for key, value in config.env_args.items()},
        "pool": vars(config.pool),
    }
    if not isinstance(config.map, str):
        settings["map"] = f"<{config.map.name}>"
    elif is_map_file(config.map):
        settings["map"] = Path(config.map).name  # the folder has a copy
    if config.algo_name not in ALGORITHMS:  # enough to open the run without the user's class
        cls, parent = type(config.algo), built_in_parent(type(config.algo))
        own_test_policy = any(getattr(cls, x, None) is not getattr(parent, x, None) for x in _TEST_POLICY)
        settings["learner"] = {"extends": parent_name(cls), "own_test_policy": own_test_policy}
    return {key: value for key, value in settings.items() if key not in _NOT_STORED}


def _stored_argument(key: str, value: Any) -> Any:
    """An opponent that is a function is stored as a description. `run.json` has its digest."""
    if key == "opponent" and isinstance(value, list | tuple):
        return [_stored_argument(key, each) for each in value]
    return describe(value) if key == "opponent" and callable(value) else storable(f"env_args.{key}", value)


def storable(name: str, value: Any) -> Any:
    """The same value in the types that YAML has. Tuples and arrays become lists."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {storable(name, key): storable(name, item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [storable(name, item) for item in value]
    kinds = [kind for kind in (bool, int, float, str) if isinstance(value, kind)]
    require(
        kinds or value is None or isinstance(value, Path),
        f"{name} cannot be stored in a run folder: {value!r}",
    )
    return None if value is None else kinds[0](value) if kinds else str(value)


def dotted(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under keys such as `algo.lr`."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= dotted(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def without_file(description: str) -> str:
    """A class's description without the import path of its file, which may be moved."""
    path, bracket, attributes = description.partition("(")
    return path.rpartition(".")[2] + bracket + attributes


def describe(code: object) -> str:
    """A setting that cannot be stored, in words. Its digest in `run.json` tells it from others."""
    if isinstance(code, nn.Module):
        return _describe_module(code)
    if is_transformation(code):
        return "<an Optax transformation>"
    return f"<{getattr(code, '__qualname__', type(code).__name__).partition('.')[0].strip('<>')}>"


def stored_fields(description: str, module: nn.Module) -> dict[str, Any]:
    """The plain values that a description records of those fields that `module` leaves at their defaults."""
    name, bracket, attributes = without_file(description).partition("(")
    defaults = {field.name: field.default for field in dataclasses.fields(module)}
    values = {}
    with contextlib.suppress(SyntaxError):  # a field may hold a function, which is not written as Python
        call = ast.parse(f"f{bracket}{attributes}", mode="eval").body
        for keyword in getattr(call, "keywords", ()) if name == type(module).__name__ else ():
            if keyword.arg in defaults and repr(getattr(module, keyword.arg)) == repr(defaults[keyword.arg]):
                with contextlib.suppress(ValueError):
                    values[keyword.arg] = ast.literal_eval(keyword.value)
    return values


def _describe_module(module: nn.Module) -> str:
    """The import path of a module's class, followed by any attributes that differ from their defaults."""
    fields = [field for field in dataclasses.fields(module) if field.name not in ("parent", "name")]
    changed = [f"{f.name}={getattr(module, f.name)!r}" for f in fields]
    changed = [text for f, text in zip(fields, changed, strict=True) if text != f"{f.name}={f.default!r}"]
    attributes = re.sub(r" at 0x\w+", "", f"({', '.join(changed)})" if changed else "")
    return f"{type(module).__module__}.{type(module).__qualname__}{attributes}"
