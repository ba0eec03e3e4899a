"""What a run learns from and is tested on: its maps, and their datasets."""

import os
from collections.abc import Mapping
from typing import Any

from jaxmarl.algorithms import CQL, Algorithm
from jaxmarl.algorithms.own_classes import built_in_parent
from jaxmarl_common.conversion import typed
from jaxmarl_common.errors import require
from jaxmarl_envs.sim.options import listed
from jaxmarl_envs.sim.two_teams import TwoTeams

IN_MEMORY = "<episodes>"  # what a run folder has in place of the path, for a dataset that had none
_OFFLINE_TEST_INTERVAL = 1000


def checked_map(map: Any) -> Any:
    map = os.fspath(map) if isinstance(map, os.PathLike) else map
    require(isinstance(map, str) or hasattr(map, "spec"), f"map must be a name, not {map!r}")
    require(
        not isinstance(map, TwoTeams),
        "to train with two teams, give the map's name, and self_play or opponent",
    )
    return map


def with_task_lists(given: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """The trained maps, and the settings with the first as `map`. One item may stand for a list of one."""
    maps, settings = [checked_map(each) for each in listed(given["map"])], dict(given)
    require(maps, "map is an empty list")
    datasets, test_maps, networks = (
        [] if settings.get(key) is None else listed(settings[key]) for key in ("dataset", "test_maps", "load")
    )
    names = [getattr(each, "name", each) for each in maps]
    if len(datasets) == 1 and isinstance(datasets[0], Mapping) and set(datasets[0]) == set(names):
        datasets = [datasets[0][name] for name in names]
    require(
        len(datasets) in (0, len(maps)),
        f"there are {len(maps)} maps and {len(datasets)} datasets: give one for each map, in their order",
    )
    if "updates" in settings:
        require(datasets, "updates= is the length of a run on a dataset; without one, set t_max")
        require("t_max" not in settings or settings.get("resume"), "give updates= or t_max=, and not both")
        settings["t_max"] = typed("updates", settings.pop("updates"), int)
    return maps, settings | {
        "map": maps[0],
        "test_maps": [checked_map(each) for each in test_maps],
        "dataset": [_checked_dataset(each) for each in datasets],
        "load": [typed("load", each, str) for each in networks],
    }


def clock_defaults(cls: type[Algorithm], datasets: list[Any]) -> dict[str, int]:
    return {"t_max": cls.default_updates, "test_interval": _OFFLINE_TEST_INTERVAL} if datasets else {}


def require_learnable(algo: Algorithm, name: str, has_dataset: bool, has_checkpoint: bool) -> None:
    if has_dataset:
        require(algo.learns, f"algo={name} does not learn, so it takes no dataset")
        require(
            not (algo.feed.on_policy and algo.needs_own_episodes),
            f"algo={name} learns only from episodes that its own policy played, so it takes no dataset",
        )
    else:
        require(not algo.needs_dataset, f"algo={name} learns from recorded episodes: give dataset=")
        require(
            has_checkpoint or built_in_parent(type(algo)) is not CQL,
            f"algo={name} learns from recorded episodes: give dataset=, or checkpoint_path= to go on online",
        )


def _checked_dataset(given: Any) -> Any:
    if isinstance(given, Mapping) or given == IN_MEMORY:
        return given
    require(
        isinstance(given, str | os.PathLike) and given != "",
        f"a dataset is a path or what Policy.collect returns, not {given!r}",
    )
    return os.path.abspath(os.path.expanduser(typed("dataset", os.fspath(given), str)))
