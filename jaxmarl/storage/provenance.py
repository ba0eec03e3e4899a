"""Where a run's numbers come from: the engine, the machine and the code."""

import contextlib
import datetime
import importlib.metadata
import platform
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax

from jaxmarl.config.run_config import Config
from jaxmarl.storage.metrics import RETURN, WIN_RATE
from jaxmarl_common.code_digest import digest
from jaxmarl_envs.contract import AnyEnvironment
from jaxmarl_envs.games import GAMES
from jaxmarl_envs.identity import engine_facts
from jaxmarl_envs.sim.env import USUAL_OPTIONS

_PACKAGES = ("jaxmarl-smac", "jax", "jaxlib", "flax", "optax", "numpy")


def origin_of(config: Config, env: AnyEnvironment) -> dict[str, Any]:
    """The map and the engine. Results that differ in these must not be pooled."""
    return {"map": env.name, "backend": config.backend, **engine_facts(env)}


def map_names(origin: Mapping[str, Any]) -> list[str]:
    """The trained ones, and then those that are only tested."""
    return [*origin.get("maps", [origin["map"]]), *origin.get("test_maps", ())]


def origin_on(origin: Mapping[str, Any], name: str) -> dict[str, Any]:
    """That of one map's part of a run with several.

    It lists the maps that the agents were `trained_on`, and has a digest of their files and datasets.
    """
    common, identity = {k: x for k, x in origin.items() if k not in ("maps", "test_maps")}, origin["identity"]
    content = [identity.get(key) for key in ("map", "env_args", "dataset")]
    content += [identity.get("other_maps", {}).get(each) for each in origin["maps"]]
    return common | {
        "map": name,
        "trained_on": origin["maps"],
        "trained_with": digest(content) * any(content),
    }


def is_unseen(origin: Mapping[str, Any]) -> bool:
    return origin["map"] not in origin.get("trained_on", [origin["map"]])


def plays_smac(origin: Mapping[str, Any]) -> bool:
    return "simulator_version" in origin or origin["backend"] == "sc2"


def headline_metric(origin: Mapping[str, Any]) -> str:
    """The win rate where the environment is known to have a notion of winning. A user's own may not."""
    counts_wins = plays_smac(origin) or origin["backend"] == "microrts" or origin["map"] in GAMES
    return WIN_RATE if counts_wins else RETURN


def engine_of(origin: Mapping[str, Any]) -> str:
    """The engine in words. A run that went on with a newer one names each, and where it changed."""
    engines = []
    for earlier in origin.get("earlier_engines", ()):
        steps = " or ".join(f"{step:,}" for step in earlier["until_steps"])
        engines.append(f"{_one_engine({**origin, **earlier})} to step {steps}")
    return ", then ".join([*engines, _one_engine(origin)])


def _one_engine(origin: Mapping[str, Any]) -> str:
    if "simulator_version" in origin:
        phrases = {"game_version": " with the data of {}", "opponent": " against {}"}
        unusual = [key for key, usual in USUAL_OPTIONS.items() if origin.get(key, usual) != usual]
        return f"simulator v{origin['simulator_version']}" + "".join(
            phrases[k].format(origin[k]) for k in unusual
        )
    if origin["backend"] == "sc2":
        return f"StarCraft II {origin.get('game_version') or 'of unknown version'}"
    if origin["backend"] == "microrts":
        return f"against {origin['opponent']}, v{origin['env_version']}"
    return f"v{origin['env_version']}" if "env_version" in origin else ""


def place_of(origin: Mapping[str, Any]) -> str:
    """Plots label each curve with it as soon as two differ."""
    details = ", ".join(filter(None, ["unseen" * is_unseen(origin), engine_of(origin)]))
    return ", ".join(origin.get("maps", [origin["map"]])) + f" ({details})" * bool(details)


def machine() -> dict[str, Any]:
    packages = {}
    for name in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            packages[name] = importlib.metadata.version(name)
    return {
        "started": datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
        "device": jax.local_devices()[0].device_kind,
        "device_count": jax.local_device_count(),
        "commit": _commit(),
        "python": platform.python_version(),
        "packages": packages,
    }


def _commit() -> str | None:
    """Of this package's own checkout, if it runs from one."""
    root = Path(__file__).parents[2]
    if not (root / ".git").exists() or not shutil.which("git"):
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    return subprocess.run(command, cwd=root, capture_output=True, encoding="utf-8").stdout.strip() or None
