"""Environments by name."""

import os
import re
import typing
from collections.abc import Mapping
from typing import Any

from jaxmarl_common.conversion import from_mapping
from jaxmarl_common.errors import require, unknown_name
from jaxmarl_envs.contract import AnyEnvironment, Environment
from jaxmarl_envs.games import GAMES
from jaxmarl_envs.imported_env import ImportedEnv
from jaxmarl_envs.pool.imported import is_gymnasium_id
from jaxmarl_envs.pool.settings import PoolSettings
from jaxmarl_envs.sc2.env import Sc2Env
from jaxmarl_envs.sc2.options import GAME_LOOPS, RESET_LOOPS, GameOptions
from jaxmarl_envs.sim.env import SimEnv
from jaxmarl_envs.sim.options import SimOptions, data_version
from jaxmarl_envs.sim.two_teams import TwoTeams
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.scenario_file import is_built_in, is_scenario_path, unknown_map
from jaxmarl_envs.smac.task import is_task_key, load_task

GAME_OPTIONS = tuple(GameOptions.__dataclass_fields__)
SIM_OPTIONS = tuple(SimOptions.__dataclass_fields__)
_IMPORT_PATH = re.compile(r"[^\W\d]\w*([.:][^\W\d]\w*)+")


def is_smac(name: str) -> bool:
    return is_built_in(name) or is_scenario_path(name)


def is_map_file(name: str) -> bool:
    return is_scenario_path(name) or name.lower().endswith(".xml")


def smac_task(map: object, arguments: Mapping[str, Any]) -> tuple[Scenario, Flags] | None:
    """The scenario and the flags of a SMAC map, which is given by its name or as an environment."""
    if isinstance(map, SimEnv):
        return map.scenario, map.flags
    if isinstance(map, str) and is_smac(map):
        return load_task(
            map, {key: value for key, value in arguments.items() if is_task_key(key)}, "env_args."
        )
    return None


def choose_backend(name: str, backend: str | None) -> str:
    """Checks that `backend` can play the map, or gives the map's default."""
    if is_smac(name):
        able = ["sim", "sc2"]
    elif name.startswith("microrts/") or is_map_file(name):
        able = ["microrts"]
    elif name in GAMES:
        able = ["sim"]
    elif (_IMPORT_PATH.fullmatch(name) or is_gymnasium_id(name)) and not os.path.isfile(name):
        able = ["host"]
    else:
        raise unknown_map(name, list(GAMES))
    if backend not in (None, *able):
        raise unknown_name(f"backend for {name}:", backend, able)
    return backend or able[0]


def build(
    name: str, backend: str | None, arguments: Mapping[str, Any], pool: PoolSettings | None = None
) -> AnyEnvironment:
    """Any environment. Nothing is launched, and no code of the user's is imported."""
    backend, pool = choose_backend(name, backend), pool or PoolSettings()
    if backend == "host":
        return ImportedEnv(name, dict(arguments), pool.episode_limit, pool.epymarl_endings)
    for key in ("episode_limit", "epymarl_endings"):
        require(
            not getattr(pool, key),
            f"pool.{key} is for PettingZoo and Gymnasium environments; {name} has its own",
        )
    if backend == "microrts":
        from jaxmarl_envs.microrts.maps import load_map
        from jaxmarl_envs.microrts.team_env import MicrortsTeam
        from jaxmarl_envs.microrts.team_games import Task, TeamOptions

        return MicrortsTeam(Task(load_map(name), from_mapping(TeamOptions, arguments, "env_args.")))
    if name in GAMES:
        return from_mapping(GAMES[name], arguments, "env_args.")
    options = {key: value for key, value in arguments.items() if not is_task_key(key)}
    for key in options:
        if key not in (*GAME_OPTIONS, *SIM_OPTIONS):
            known = (*Flags.__dataclass_fields__, "capability_config", *GAME_OPTIONS, *SIM_OPTIONS)
            raise unknown_name("key", f"env_args.{key}", [f"env_args.{each}" for each in known])
    task = smac_task(name, arguments)
    assert task
    if backend == "sc2":
        require(options.pop("opponent", "default") == "default", "only backend=sim has env_args.opponent")
        loops = task[0].episode_limit * task[1].step_mul
        require(
            loops + RESET_LOOPS < GAME_LOOPS,
            f"an episode of {loops:,} loops does not fit in a game; lower step_mul",
        )
        return Sc2Env(*task, from_mapping(GameOptions, options, "env_args."))
    foreign = [key for key in options if key not in SIM_OPTIONS]
    require(not foreign, f"only backend=sc2 has env_args.{', env_args.'.join(foreign)}")
    return SimEnv(*task, from_mapping(SimOptions, options, "env_args."))


def fits_simulator(key: str, value: object) -> bool:
    """Whether an argument that was meant for the real game means something on the simulator too."""
    return bool(data_version(value)) if key == "game_version" else key not in GAME_OPTIONS


def make(name: str | os.PathLike[str], /, **flags: object) -> Environment:
    """Makes a pure environment.

    Args:
        name: a map of SMAC or SMACv2, the path of a scenario file (.yaml), "matrix" or "two_step".
        flags: their flags, `capability_config`, `game_version` and `opponent`, or a small game's arguments.

    Returns:
        An object with `spec`, `reset`, `step` and `observe`, written for one episode.
    """
    name = os.fspath(name)
    require(choose_backend(name, None) == "sim", f"{name} runs on the host, so it has no pure functions")
    return typing.cast(Environment, build(name, "sim", flags))


def two_teams(name: str | os.PathLike[str], /, **flags: object) -> TwoTeams:
    """Makes a pure game in which both sides are agents, with SMAC's actions and observations.

    Args:
        name: a map of SMAC or SMACv2, or the path of a scenario file.
        flags: as for `make`, but for `opponent`.

    Returns:
        An object like an environment, with a pair of steps and a pair of actions in place of one.
    """
    require("opponent" not in flags, "two_teams takes both sides' actions, so it has no opponent")
    env = make(name, **flags)
    require(isinstance(env, SimEnv), f"two_teams needs a SMAC map, and {env.name} is not one")
    assert isinstance(env, SimEnv)
    return TwoTeams(env.scenario, env.flags, SimOptions(game_version=env.scenario.game_version))
