"""Environments by name."""

import os
from typing import Any

from jaxmarl_envs.errors import from_mapping, unknown_name
from jaxmarl_envs.games import GAMES
from jaxmarl_envs.sim.env import SimEnv
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.scenario_file import is_scenario_path, load_scenario, map_names


def make(name: str | os.PathLike[str], /, **flags: Any) -> Any:
    """A pure environment, with `spec`, `reset`, `step` and `observe`.

    Args:
        name: a SMAC map, the path of a scenario file (.yaml), "matrix" or "two_step".
        flags: SMAC's flags, or the arguments of a small game.
    """
    name = os.fspath(name)
    if name in GAMES:
        return from_mapping(GAMES[name], flags, "env_args.")
    if name not in map_names() and not is_scenario_path(name):
        raise unknown_name("map", name, [*map_names(), *GAMES])
    checked = from_mapping(Flags, flags, "env_args.")
    return SimEnv(load_scenario(name), checked)
