"""A configuration as `config.yaml` holds it, and which of its settings decide a run's numbers."""

import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import flax.linen as nn
import numpy as np

from jaxmarl.config import MODULE_KEYS, Config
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
        "env_args": {key: np.asarray(value).tolist() for key, value in config.env_args.items()},
        "pool": vars(config.pool),
    }
    if not isinstance(config.map, str):
        settings["map"] = f"<{config.map.name}>"
    elif is_map_file(config.map):
        settings["map"] = Path(config.map).name  # the folder has a copy
    return {key: value for key, value in settings.items() if key not in ("algo_name", "out", "resume")}


def dotted(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under keys such as `algo.lr`."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= dotted(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def _describe(module: nn.Module) -> str:
    """The import path of a module's class, followed by any attributes that differ from their defaults."""
    fields = [field for field in dataclasses.fields(module) if field.name not in ("parent", "name")]
    changed = [f"{f.name}={getattr(module, f.name)!r}" for f in fields]
    changed = [text for f, text in zip(fields, changed, strict=True) if text != f"{f.name}={f.default!r}"]
    attributes = re.sub(r" at 0x\w+", "", f"({', '.join(changed)})" if changed else "")
    return f"{type(module).__module__}.{type(module).__qualname__}{attributes}"
