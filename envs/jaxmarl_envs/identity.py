"""What tells one environment from another: its engine, its content, and its arguments."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

from jaxmarl_common.code_digest import Rule, code_digest, digest
from jaxmarl_envs.contract import AnyEnvironment, HostEnvironment
from jaxmarl_envs.games import GAMES, StagedGame
from jaxmarl_envs.imported_env import ImportedEnv
from jaxmarl_envs.registry import is_map_file
from jaxmarl_envs.sc2.options import GameOptions
from jaxmarl_envs.sim.env import SimEnv, simulator_code
from jaxmarl_envs.sim.options import describe
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.scenario_file import is_built_in, is_scenario_path, load_scenario

# SMAC's arguments that change no episode. In any other environment, the same names may mean anything.
HARMLESS_IN_SMAC = ("attach", "replay_dir", "replay_prefix", "debug", "window_size_x", "window_size_y")


def engine_facts(env: AnyEnvironment, rule: Rule = "2") -> dict[str, Any]:
    """The version of what plays the episodes. The simulator's include a digest of a user's opponent."""
    if isinstance(env, SimEnv):
        return env.provenance | (
            {"opponent": describe(env.opponents, rule)} if rule != "2" and env.has_own_opponent else {}
        )
    return dict(env.provenance) if isinstance(env, HostEnvironment) else {"env_version": env.version}


def content_of(env: AnyEnvironment, name: str | None, rule: Rule) -> dict[str, Any]:
    """A digest under "map", and an object's arguments under "env_args". Both are empty for what is built in.

    Args:
        env: if it is imported, it must have started.
        name: what it was made from, or None if the user gave the object.
        rule: of the digest.
    """
    if isinstance(env, ImportedEnv):
        return {"map": env.code_digests[rule]}
    if name is not None:
        return {"map": file_digest(name)} if is_map_file(name) else {}
    if isinstance(env, StagedGame) and type(env) in GAMES.values():
        is_usual = env.payoffs.tolist() == GAMES[env.name]().payoffs.tolist()  # type: ignore[call-arg]
        return {} if is_usual else {"env_args": {"payoff": env.payoffs[0].tolist()}}
    if not isinstance(env, SimEnv):
        return {"map": code_digest(env, rule)}
    content, replaced = env.scenario.digest, list(filter(callable, vars(env).values()))
    if type(env) is not SimEnv or replaced:
        content = digest((content, code_digest(env, rule), [code_digest(x, rule) for x in replaced]))
    elif is_built_in(env.name) and content == load_scenario(env.name).digest:
        content = ""
    return {"map": content, "env_args": env.flags.changed}


def file_digest(path: str | Path) -> str:
    """Of what a scenario or MicroRTS file says, however it is written."""
    if is_scenario_path(str(path)):
        return load_scenario(str(path)).digest
    from jaxmarl_envs.microrts.maps import load_map

    game = load_map(path)
    return digest((game.walls.tolist(), game.stock, [tuple(unit) for unit in game.units]))


def smacs_task_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a SMAC map that make it another task. The game's version and the opponent are the engine's."""
    defaults = {key: str(value) for key, value in (vars(Flags()) | vars(GameOptions())).items()}
    return {
        key: value
        for key, value in sorted(arguments.items())
        if key not in (*HARMLESS_IN_SMAC, "game_version", "opponent")
        and not (key in defaults and str(value).removesuffix(".0") == defaults[key].removesuffix(".0"))
    }


def whole_description(env: AnyEnvironment) -> Hashable | None:
    """All that a simulator's programs depend on. None if it is no simulator, or holds code of the user's."""
    if type(env) is not SimEnv or env.has_own_opponent or any(map(callable, vars(env).values())):
        return None
    return (
        env.scenario,
        env.flags,
        env.opponents,
        env.spec,
        env.formations.tobytes(),
        env.code,
        simulator_code(),
    )
