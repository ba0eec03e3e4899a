"""A configuration as `config.yaml` holds it, and which of its settings decide a run's numbers."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import flax.linen as nn

from jaxmarl.acting.rivals import Rival
from jaxmarl.algorithms import ALGORITHMS, Algorithm
from jaxmarl.algorithms.optimisers import is_transformation
from jaxmarl.algorithms.own_classes import built_in_parent
from jaxmarl.config.algorithm_settings import MODULE_KEYS, built_in_name, is_code, parent_name, settings_of
from jaxmarl.config.dotted import dotted
from jaxmarl.config.idle_settings import OF_SELF_PLAY
from jaxmarl.config.run_config import DERIVED, Config
from jaxmarl.storage.values import NotStored, as_lists, encoded, readable
from jaxmarl_envs.registry import is_map_file
from jaxmarl_envs.sim.options import listed

# These change no row of metrics, so a resumed run may change them, and a report ignores them.
INCIDENTAL = {
    *("t_max", "out", "resume", "checkpoint_interval_s", "save_model", "save_replay", "tensorboard", "wandb"),
    "dataset",  # its digest counts in place of its path
    *("cpu_kernels", "deterministic"),  # they change rounding, as another processor does
    *(
        f"pool.{key}"
        for key in ("games", "workers", "timeout_s", "launch_timeout_s", "max_restarts", "ray_address")
    ),
}
CENTRALISED = "centralised"  # it is no setting: it records that an action may depend on all observations
RIVALS = "opponents"
STORED_IF_SET = ("test_maps", "dataset", "load", "save_model_interval", "self_play")
_NOT_STORED = (*DERIVED, "out", "resume", "accept_new_engine", "accept_new_code", "callback")
_LARGEST_FIELD = 10_000  # entries of an array that a module holds
_TEST_POLICY = (
    "exploit",
    "log_policy",
    "agents",
    "built_in_controller",
    "precision",
)  # these methods decide how tests are played


def plain(config: Config) -> dict[str, Any]:
    algo = {"name": config.algo_name}
    for key, value in settings_of(config.algo).items():
        algo[key] = describe(value) if is_code(value) else encoded(value)
        if isinstance(value, nn.Module):
            algo |= {f"{key}.{name}": field for name, field in _changed_fields(value).items()}
    settings = vars(config) | {
        "algo": algo,
        "name": config.label,
        "env_args": {key: _stored_argument(config, key, value) for key, value in config.env_args.items()},
        "pool": vars(config.pool),
    }
    maps = [_stored_map(each) for each in config.trained_maps]
    settings |= {
        "map": maps if config.other_maps else maps[0],
        "test_maps": [_stored_map(each) for each in config.test_maps],
        "dataset": list(config.without_episodes().dataset),
        "load": list(config.load),
    }
    if config.algo_name not in ALGORITHMS:  # enough to open the run without the user's class
        cls = type(config.algo)
        settings["learner"] = {"extends": parent_name(cls), "own_test_policy": has_own_test_policy(cls)}
    if (module := config.algo.controller_module) is not None and getattr(module, "is_centralised", True):
        settings[CENTRALISED] = True
    left_out = _NOT_STORED if config.self_play else (*_NOT_STORED, *OF_SELF_PLAY)
    return {k: x for k, x in settings.items() if k not in left_out and (x or k not in STORED_IF_SET)}


def has_own_test_policy(cls: type[Algorithm]) -> bool:
    return any(getattr(cls, x, None) is not getattr(built_in_parent(cls), x, None) for x in _TEST_POLICY)


def _stored_map(map: Any) -> str:
    if not isinstance(map, str):
        return f"<{map.name}>"
    return Path(map).name if is_map_file(map) else map  # the folder has a copy


def stored_maps(stored: Mapping[str, Any]) -> list[str]:
    """The trained ones, and then those that are only tested."""
    return [*listed(stored["map"]), *stored.get("test_maps", ())]


def _stored_argument(config: Config, key: str, value: Any) -> Any:
    """Only a user's environment can tell a tuple from a list. `run.json` has the digest of an opponent."""
    if key == "opponent" and config.backend == "sim":
        names = [
            place_of_copy(x) if isinstance(x, Rival) else describe(x) if callable(x) else x
            for x in listed(value)
        ]
        value = names if isinstance(value, list | tuple) else names[0]
    lists = as_lists(f"env_args.{key}", value)  # which refuses what cannot be stored
    return encoded(value) if config.backend == "host" else lists


def place_of_copy(rival: Rival) -> str:
    """Within a run folder."""
    return f"{RIVALS}/{rival.digest}"


def comparable(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The content of `config.yaml` under keys such as `algo.lr`, without the files of the user's classes."""
    flat = dotted(readable(dict(stored)))
    for key, value in flat.items():
        if key.removeprefix("algo.") in ("name", *MODULE_KEYS) and key != "name" and value:
            flat[key] = without_file(value)
        elif key.startswith("algo.") and not isinstance(value, NotStored):
            flat[key] = as_lists(key, value)
    return flat


def without_file(path: str) -> str:
    """A class's name without the import path of its file, which may be moved."""
    return path.rpartition(".")[2]


def describe(code: object) -> str:
    """A setting that cannot be stored, in words. Its digest in `run.json` tells it from others."""
    if isinstance(code, nn.Module):
        return built_in_name(code) or f"{type(code).__module__}.{type(code).__qualname__}"
    if is_transformation(code):
        return "<an Optax transformation>"
    return f"<{getattr(code, '__qualname__', type(code).__name__).partition('.')[0].strip('<>')}>"


def _changed_fields(module: nn.Module) -> dict[str, Any]:
    changed = {}
    for field in dataclasses.fields(module):
        value = getattr(module, field.name)
        if field.name not in ("parent", "name") and repr(value) != repr(field.default):
            is_large = getattr(value, "ndim", 0) and value.size > _LARGEST_FIELD
            changed[field.name] = {"$unknown": ["a large array"]} if is_large else encoded(value)
    return changed
