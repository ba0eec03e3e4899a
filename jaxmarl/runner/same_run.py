"""The checks that a stored run still has the same settings, code and engine. They only read."""

import contextlib
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxmarl.algorithms.own_classes import built_in_parent
from jaxmarl.algorithms.settings import setting_fields
from jaxmarl.config.run_config import Config
from jaxmarl.storage.identity import identity_of
from jaxmarl.storage.provenance import origin_of, plays_smac
from jaxmarl.storage.run_folder import RunFolder
from jaxmarl.storage.stored_settings import INCIDENTAL, STORED_IF_SET, comparable, plain
from jaxmarl.storage.values import NotStored, as_lists
from jaxmarl_common.errors import require
from jaxmarl_envs.contract import AnyEnvironment
from jaxmarl_envs.identity import HARMLESS_IN_SMAC, engine_facts
from jaxmarl_envs.pool.settings import PoolSettings
from jaxmarl_envs.registry import is_map_file
from jaxmarl_envs.sim.env import USUAL_OPTIONS

_UNSET = "(unset)"  # which is not the same as None
_OPPONENTS_DIGEST = re.compile(r" [0-9a-f]{6}\b")


def require_same_settings(folder: RunFolder, config: Config) -> None:
    stored, wanted = folder.stored(), plain(config)
    if folder.first_format < 3:  # tuples and arrays were stored as lists
        for key, value in config.env_args.items():
            with contextlib.suppress(ValueError):
                if stored["env_args"].get(key) == (lists := as_lists(key, value)):
                    wanted["env_args"][key] = lists
                elif folder.first_format == 1 and stored["env_args"].get(key) == np.asarray(value).tolist():
                    wanted["env_args"][key] = stored["env_args"][key]
    stored, wanted, ignored = comparable(stored), comparable(wanted), set(INCIDENTAL)
    if plays_smac(folder.provenance()):
        ignored |= {f"env_args.{key}" for key in HARMLESS_IN_SMAC}
    # A setting that is newer than the run was at its default.
    defaults = {
        f"algo.{field.name}": field.default for field in setting_fields(built_in_parent(type(config.algo)))
    }
    defaults |= {f"pool.{key}": value for key, value in vars(PoolSettings()).items()}
    defaults |= dict.fromkeys(STORED_IF_SET, _UNSET)
    groups = ("env_args.", "sweep.", *(f"algo.{key}." for key in ("agent", *folder.code_settings())))
    # The digest covers a module's field that could not be stored, as long as the field is given.
    for key in [
        key for key, value in stored.items() if key.startswith("algo.") and isinstance(value, NotStored)
    ]:
        if given := [name for name in wanted if f"{name}.".startswith(f"{key}.")]:
            ignored |= {key, *given}
    for key in stored | wanted:
        if key not in ignored and (key in stored or key in defaults or key.startswith(groups)):
            require_equal(folder, key, stored.get(key, defaults.get(key, _UNSET)), wanted.get(key, _UNSET))
    require_equal(folder, "clock", folder.provenance().get("clock", "steps"), config.clock)
    reached = folder.checkpoints(0).progress().tested
    require(config.t_max >= reached, f"t_max={config.t_max} is behind {folder.path}, at step {reached:,}")


def changed_code(folder: RunFolder, config: Config, envs: list[AnyEnvironment]) -> dict[str, Any]:
    """The stored digests that the user's code no longer has. Unless that is accepted, there must be none."""
    provenance = folder.provenance()
    stored = folder.identity() | _opponents_code(provenance)
    stored.pop("dataset", None)  # it is compared once it has been read
    now = [
        identity_of(config, envs, rule) | _opponents_code(engine_facts(envs[0], rule))
        for rule in folder.digest_rules
    ]
    keys = stored | now[0] if "identity" in provenance else stored  # format 1 recorded none
    changed = {key: stored.get(key) for key in keys if all(stored.get(key) != each.get(key) for each in now)}
    for key in changed:
        if key == "env_args":
            require_equal(folder, key, stored.get(key, {}), now[0].get(key, {}))
        maps = {"map": config.maps[:1], "other_maps": config.maps[1:]}.get(key, ())
        is_code = not any(isinstance(each, str) and is_map_file(each) for each in maps)
        what = "a map" if key == "other_maps" else f"the {key}"
        advice = "accept_new_code=true carries on all the same, and records the change; " if is_code else ""
        require(
            is_code and config.accept_new_code,
            f"{what} differs from the one that {folder.path} was run with, in its code or its content; "
            f"{advice}checkpoint_path= with another out= starts a new run from its weights",
        )
    return changed


def changed_engine(folder: RunFolder, config: Config, env: AnyEnvironment) -> dict[str, Any]:
    """The stored versions, if the engine's are others. Nothing else may differ, and they only if accepted."""
    stored, origin = folder.provenance(), origin_of(config, env)
    stored = USUAL_OPTIONS | stored if "simulator_version" in stored else stored
    versions = [
        "simulator_version",
        "env_version",
        *(("game_version", "game_build") if config.backend == "sc2" else ()),
    ]
    for key, value in origin.items():
        if key == "opponent":  # its code is for `changed_code` to check
            require_equal(folder, key, *(_OPPONENTS_DIGEST.sub("", str(x)) for x in (stored.get(key), value)))
        elif key not in versions:
            require_equal(folder, key, stored.get(key), value)
        else:
            require(
                config.accept_new_engine or stored.get(key) == value,
                f"{folder.path} was run with {key}={stored.get(key)}, and cannot be resumed with {value}; "
                "accept_new_engine=true carries on from its checkpoint all the same, and records the change",
            )
    old = {key: stored.get(key) for key in versions if key in origin}
    return {} if old.items() <= origin.items() else old


def require_equal(folder: RunFolder, key: str, stored: Any, wanted: Any) -> None:
    require(
        stored == wanted or repr(stored) == repr(wanted),  # NaN is not equal to itself
        f"{folder.path} was run with {key}={stored}, and cannot be resumed with {wanted}; "
        "checkpoint_path= starts a new run from its weights",
    )


def _opponents_code(engine: Mapping[str, Any]) -> dict[str, str]:
    return {"opponent": engine["opponent"]} if _OPPONENTS_DIGEST.search(engine.get("opponent", "")) else {}
