"""The names of Yu et al.'s command line that mean more than one setting of ours, or none."""

import math
from collections.abc import Mapping
from typing import Any

from jaxmarl.algorithms import HAPPO, MAT, Algorithm
from jaxmarl.config.fork_keys import take_only_values
from jaxmarl.config.forks import FORKS
from jaxmarl_common.conversion import typed
from jaxmarl_common.errors import require, unknown_name

_YU, _PRESET = FORKS["yu"], FORKS["presets"]["yu"]["settings"]


def with_yus_algorithm(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Their `rmappo` is recurrent and their `mappo` is not. IPPO is either without a central critic."""
    given = dict(settings)
    if "map_name" in given:
        require("map" not in given, "map_name is another name for map; give one of them")
        given["map"] = given.pop("map_name")
    if "algorithm_name" in given:
        require("algo" not in given, "algorithm_name is another name for algo; give one of them")
    elif isinstance(given.get("algo"), str) and given["algo"] == "rmappo":
        given["algorithm_name"] = given.pop("algo")
    if (name := given.pop("algorithm_name", None)) is not None:
        if str(name) not in _YU["algorithm_name"]:
            raise unknown_name("algorithm_name", name, _YU["algorithm_name"])
        require(given.setdefault("preset", "yu") == "yu", f"{name} is Yu et al.'s, so its preset is yu")
        given = _YU["algorithm_name"][name] | given
    if "use_centralized_V" in given:
        is_central, algo = typed("use_centralized_V", given.pop("use_centralized_V"), bool), given.get("algo")
        require(
            algo == "mappo" or (algo == "ippo" and not is_central),
            "use_centralized_V chooses between algo=mappo and algo=ippo; give one of those instead",
        )
        given["algo"] = "mappo" if is_central else "ippo"
    return given


def with_yus_schedule(settings: Mapping[str, Any], cls: type[Algorithm]) -> dict[str, Any]:
    """An update has `n_rollout_threads` times `episode_length` steps, and `eval_interval` counts updates."""
    given = dict(settings)
    theirs = {*_YU["rollout"], *_YU["only_values"], *_YU["elsewhere"], "eval_interval"}
    if not (keys := sorted(theirs & given.keys() - cls.__dataclass_fields__.keys())):
        return given
    for key in keys:
        require(key not in _YU["elsewhere"], f"{key} is no setting here: {_YU['elsewhere'].get(key)}")
    require(
        given.get("preset") == "yu" or issubclass(cls, MAT | HAPPO),  # their code is built on Yu et al.'s
        f"{keys[0]} is a setting of Yu et al.'s PPO, which is preset=yu",
    )
    require(
        not issubclass(cls, HAPPO) or not {*_YU["rollout"], "eval_interval"} & set(keys),
        "for HAPPO, give the steps of an update as batch_steps, and those between tests as test_interval",
    )
    take_only_values(given, _YU["only_values"], cls)

    if _YU["rollout"].keys() & keys:
        steps = math.prod(typed(key, given.pop(key, usual), int) for key, usual in _YU["rollout"].items())
        require(steps > 0, "n_rollout_threads and episode_length must be positive")
        # The most episodes of an update grow in proportion, in whole rounds of games.
        games = _PRESET["batch_size_run"]
        rounds = math.ceil(_PRESET["batch_size"] * steps / _PRESET["batch_steps"] / games)
        for key in ("batch_steps", "algo.batch_steps"):
            require(given.pop(key, steps) == steps, f"batch_steps must be their product, {steps}")
        given["batch_steps"] = steps
        if "algo.batch_size" not in given:
            given.setdefault("batch_size", rounds * games)
    if "eval_interval" in keys:
        steps = given.get("batch_steps", given.get("algo.batch_steps", _PRESET["batch_steps"]))
        updates = typed("eval_interval", given.pop("eval_interval"), int)
        given["test_interval"] = updates * typed("batch_steps", steps, int)
    return given
