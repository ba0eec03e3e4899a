"""What determines a run's numbers besides its settings: the user's code, and the content of its map.

`run.json` records it. Runs that differ in it are never pooled, and none is resumed as another.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxmarl.algorithms import ALGORITHMS, Algorithm
from jaxmarl.algorithms.registry import PARENTS
from jaxmarl.config.algorithm_settings import code_settings
from jaxmarl.config.presets import YU_FLAGS
from jaxmarl.config.run_config import Config
from jaxmarl_envs.code_digest import code_digest, digest
from jaxmarl_envs.contract import AnyEnvironment
from jaxmarl_envs.games import GAMES, StagedGame
from jaxmarl_envs.imported_env import ImportedEnv
from jaxmarl_envs.registry import is_map_file
from jaxmarl_envs.sc2.options import GameOptions
from jaxmarl_envs.sim.env import SimEnv
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.scenario_file import is_built_in, is_scenario_path, load_scenario

METHOD_FLAGS = {key for algo in ALGORITHMS.values() for key in algo.env_defaults} | YU_FLAGS["mappo"].keys()
# Digests under "map", "algo", and settings such as "mixer", and an environment object's "env_args".
Identity = dict[str, Any]


def identity_of(config: Config, env: AnyEnvironment) -> Identity:
    """An imported environment must have started. What is built in and unchanged has no entry."""
    identity = code_identity(config.algo)
    if isinstance(env, ImportedEnv):
        own = {"map": env.code_digest}
    elif isinstance(config.map, str):
        own = {"map": file_digest(config.map)} if is_map_file(config.map) else {}
    else:
        own = _object_identity(env)
    return identity | {key: value for key, value in own.items() if value}


def code_identity(algo: Algorithm) -> Identity:
    """The digests of a learner's own class, and of each setting that is code."""
    own = {} if type(algo) in PARENTS.values() else {"algo": type(algo)}
    return {key: code_digest(code) for key, code in (own | code_settings(algo)).items()}


def task_flags(env_args: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that make another task: not those at their defaults, nor those that algorithms set."""
    defaults = {key: str(value) for key, value in (vars(Flags()) | vars(GameOptions())).items()}
    return {
        key: value
        for key, value in sorted(env_args.items())
        if key not in METHOD_FLAGS and not (key in defaults and _same(value, defaults[key]))
    }


def _same(value: Any, default: str) -> bool:
    return str(value).removesuffix(".0") == default.removesuffix(".0")


def file_digest(path: str | Path) -> str:
    """Of what a scenario or MicroRTS file says, however it is written."""
    if is_scenario_path(str(path)):
        return load_scenario(str(path)).digest
    from jaxmarl_envs.microrts.maps import load_map

    game = load_map(path)
    return digest((game.walls.tolist(), game.stock, [tuple(unit) for unit in game.units]))


def _object_identity(env: Any) -> Identity:
    if isinstance(env, StagedGame) and type(env) in GAMES.values():
        is_usual = env.payoffs.tolist() == GAMES[env.name]().payoffs.tolist()  # type: ignore[call-arg]
        return {} if is_usual else {"env_args": {"payoff": env.payoffs[0].tolist()}}
    if not isinstance(env, SimEnv):
        return {"map": code_digest(env)}
    content = env.scenario.digest
    if type(env) is not SimEnv or any(map(callable, vars(env).values())):
        content = digest(
            (content, code_digest(env), [code_digest(x) for x in vars(env).values() if callable(x)])
        )
    elif is_built_in(env.name) and content == load_scenario(env.name).digest:
        content = ""
    return {"map": content, "env_args": env.flags.changed}
