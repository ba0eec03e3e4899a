"""A configuration as `config.yaml` holds it, and which of its settings decide a run's numbers."""

import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import flax.linen as nn

from jaxmarl.config import MODULE_KEYS, Config
from jaxmarl_envs.errors import require
from jaxmarl_envs.registry import is_map_file

# These change no row of metrics, so a resumed run may change them, and a report ignores them.
INCIDENTAL = {
    *("t_max", "out", "resume", "checkpoint_interval_s", "save_model", "save_replay", "tensorboard", "wandb"),
    *(f"pool.{key}" for key in ("games", "workers", "timeout_s", "launch_timeout_s", "max_restarts")),
    *("pool.ray_address", "env_args.attach", "env_args.replay_dir", "env_args.replay_prefix"),
}


def plain(config: Config) -> dict[str, Any]:
    algo = {"name": config.algo_name, **vars(config.algo)}
    algo |= {key: _describe(algo[key]) for key in MODULE_KEYS if algo.get(key) is not None}
    settings = vars(config) | {
        "algo": algo,
        "name": config.label,
        "env_args": {key: storable(f"env_args.{key}", value) for key, value in config.env_args.items()},
        "pool": vars(config.pool),
    }
    if not isinstance(config.map, str):
        settings["map"] = f"<{config.map.name}>"
    elif is_map_file(config.map):
        settings["map"] = Path(config.map).name  # the folder has a copy
    return {key: value for key, value in settings.items() if key not in ("algo_name", "out", "resume")}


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
    """A module's description without the import path of its file, which may be moved."""
    path, bracket, attributes = description.partition("(")
    return path.rpartition(".")[2] + bracket + attributes


def _describe(module: nn.Module) -> str:
    """The import path of a module's class, followed by any attributes that differ from their defaults."""
    fields = [field for field in dataclasses.fields(module) if field.name not in ("parent", "name")]
    changed = [f"{f.name}={getattr(module, f.name)!r}" for f in fields]
    changed = [text for f, text in zip(fields, changed, strict=True) if text != f"{f.name}={f.default!r}"]
    attributes = re.sub(r" at 0x\w+", "", f"({', '.join(changed)})" if changed else "")
    return f"{type(module).__module__}.{type(module).__qualname__}{attributes}"
