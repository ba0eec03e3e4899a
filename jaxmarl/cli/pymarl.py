"""The command line of PyMARL and its forks: `--config=qmix --env-config=sc2 with key=value ...`."""

import ast
import dataclasses
import os
import secrets
from collections.abc import Sequence
from typing import Any

from jaxmarl.algorithms import ALGORITHMS
from jaxmarl.cli import forks
from jaxmarl.cli.overrides import TEXT_KEYS, as_typed, require_readable, text_or_nothing
from jaxmarl.config.fork_keys import with_named_mixer
from jaxmarl_common.conversion import typed
from jaxmarl_common.errors import InputError, require, unknown_name
from jaxmarl_envs.registry import fits_simulator
from jaxmarl_envs.smac.capability_config import KEY, is_capability_key, with_changes
from jaxmarl_envs.smac.races import RACES

# The key that names the environment, and an example, where it has no default.
_MAP_KEYS = {
    "sc2v2": ("env_args.map_name", "protoss_5_vs_5"),
    "gymma": ("env_args.key", "lbforaging:Foraging-8x8-2p-3f-v3"),
}


@dataclasses.dataclass(frozen=True)
class Translation:
    settings: dict[str, Any]
    notes: list[str]  # a line for each key that has no effect here
    results_dir: str


def translate(config: str | None, env_config: str | None, arguments: Sequence[str]) -> Translation:
    given = dict(_parse(argument) for argument in arguments if argument != "with")
    if isinstance(given.get("env_args"), dict):
        given = {f"env_args.{key}": value for key, value in given.pop("env_args").items()} | given
    base, notes = _configured(config, env_config)
    given = _with_map(str(env_config), base.pop("map", None), given)
    given = with_named_mixer({"algo": base["algo"]} | given)
    if given["algo"] in ("vdn", "qmix") and given.get("mixer", "") is None:
        given["algo"] = "iql"
    if (algo := str(given["algo"])) not in ALGORITHMS:
        raise unknown_name("algo", algo, ALGORITHMS)
    if algo != "qmix":
        base.pop("hypernet_layers", None)
    if {"target_update_interval", "target_tau"} & given.keys():
        base.pop("target_update_interval_or_tau", None)
    if given.pop("use_wandb", False):
        require(given.get("wandb_project"), "use_wandb=True needs a wandb_project")
        given["wandb"] = given["wandb_project"]
    given.pop("wandb_project", None)

    base |= _take_parts(algo, given)
    idle = _idle_keys(algo, given)
    if env_config == "sc2v2" and "env_args.time_limit" in given:
        idle["env_args.time_limit"] = "EPyMARL does not pass it on to SMACv2 either"
    given = {key: value for key, value in given.items() if key not in idle}
    settings = {key: value for key, value in base.items() if key not in given} | given  # the later counts
    notes += [f"{key} has no effect: {why}" for key, why in idle.items()] + _one_update_a_rollout(settings)
    settings["checkpoint_path"] = settings.get("checkpoint_path") or None
    # Seeds that are taken from a run folder must not be drawn.
    start = os.path.expanduser(str(settings["checkpoint_path"]))
    from_folder = settings.get("resume") or os.path.exists(os.path.join(start, "run.json"))
    if settings.get("seed") is None and not from_folder:
        settings["seed"] = secrets.randbelow(10**9)  # as Sacred does, so that each launch is another run
    save_replay = bool(settings.get("save_replay"))
    require(settings["checkpoint_path"] or not save_replay, "save_replay needs a checkpoint_path")
    if save_replay:
        settings["evaluate"] = True
    results_dir = settings.pop("local_results_path", None) or "results"
    return Translation(settings, notes, results_dir)


def _configured(config: str | None, env_config: str | None) -> tuple[dict[str, Any], list[str]]:
    """The settings of the two configurations, and a note if they are a fork's and not PyMARL's."""
    if config in forks.NEAREST_CONFIGS:
        raise InputError(f"--config={config} does not exist here; nearest: {forks.NEAREST_CONFIGS[config]}")
    for option, name, known in (
        ("--config", config, forks.CONFIGS),
        ("--env-config", env_config, forks.ENV_CONFIGS),
    ):
        require(name is not None, f"PyMARL's command line needs {option} too")
        if name not in known:
            raise unknown_name(option, name, known)
    fork, its_configs = forks.FORK_OF_ENV_CONFIG.get(str(env_config), ("", {}))
    of_the_fork = its_configs.get(str(config), {})
    listed = " ".join(f"{key}={value}" for key, value in of_the_fork.items())
    notes = [f"--env-config={env_config} is {fork}'s, so --config={config} is too: {listed}"] * bool(listed)
    return forks.ENV_CONFIGS[str(env_config)] | forks.CONFIGS[str(config)] | of_the_fork, notes


def _with_map(env_config: str, usual_map: str | None, given: dict[str, Any]) -> dict[str, Any]:
    """The `given` keys, with `map` in place of those that name the environment."""
    key, example = _MAP_KEYS.get(env_config, ("env_args.map_name", ""))
    renamed = {key: "map"} | ({"env_args.time_limit": "pool.episode_limit"} if env_config == "gymma" else {})
    given = {renamed.get(key, key): value for key, value in given.items()}
    require(given.get("map") or not example, f"--env-config={env_config} needs {key}, such as {example}")
    if (race := str(given.get("map", usual_map)).removeprefix("10gen_")) in RACES:
        given["map"] = "{}_{}_vs_{}".format(race, *_take_sizes(given))
    return given


def _take_parts(algo: str, given: dict[str, Any]) -> dict[str, Any]:
    """Removes the keys that name a class or a feature that has one choice here. Returns what they imply."""
    implied = dict[str, Any]()
    for key, names in (forks.COMMON_PARTS | forks.PARTS.get(algo, {})).items():
        if key in given:
            value = given.pop(key)
            require(value in names, f"{key} can only be {' or '.join(map(str, names))} for {algo}")
            implied |= forks.PART_SETTINGS.get((key, value), {})
    for key, (only, nearest) in forks.ONLY_VALUES.items():
        is_a_setting = key in ALGORITHMS[algo].__dataclass_fields__
        require(
            is_a_setting or given.pop(key, only) == only, f"{key} can only be {only} here; nearest: {nearest}"
        )
    return implied


def _take_sizes(given: dict[str, Any]) -> tuple[int, int]:
    """Removes the sides' sizes from SMACv2's `capability_config`, since a scenario's name has them here."""
    keys = [key for key in given if key.startswith("env_args.") and is_capability_key(key.partition(".")[2])]
    config = with_changes({KEY: {}}, {key.partition(".")[2]: given.pop(key) for key in keys})[KEY]
    require(isinstance(config, dict), f"env_args.{KEY} must be a mapping, not {config!r}")
    n, m = (typed(f"env_args.{KEY}.{key}", config.pop(key, 5), int) for key in ("n_units", "n_enemies"))
    require(min(n, m) >= 1, f"env_args.{KEY} needs at least one unit on each side")
    if config:
        given[f"env_args.{KEY}"] = config
    return n, m


def _idle_keys(algo: str, given: dict[str, Any]) -> dict[str, str]:
    """The given keys that PyMARL knows and that change nothing here, each with the reason."""
    own = ALGORITHMS[algo].__dataclass_fields__
    idle = {key: why for why, keys in forks.NO_EFFECT.items() for key in keys.split() if key not in own}
    if given.get("backend") == "sim":
        idle |= {
            key: "the simulator has no such setting"
            for key, value in given.items()
            if key.startswith("env_args.") and not fits_simulator(key.removeprefix("env_args."), value)
        }
    if "critic_lr" not in own:
        idle["critic_lr"] = f"{algo} has no critic with a rate of its own"
    if ALGORITHMS[algo].on_policy and "buffer_size" in given:
        size = given.get("batch_size", ALGORITHMS[algo].batch_size)
        require(
            given["buffer_size"] == size,
            f"{algo} is on-policy, so buffer_size must equal batch_size ({size})",
        )
        idle["buffer_size"] = "an on-policy learner keeps one batch"
    return {key: why for key, why in idle.items() if key in given}


def _one_update_a_rollout(settings: dict[str, Any]) -> list[str]:
    """Keeps PyMARL's schedule, and returns a note if that takes a setting."""
    algo = ALGORITHMS[settings["algo"]]
    games = typed("batch_size_run", settings.get("batch_size_run", algo.batch_size_run), int)
    changes_the_ratio = games > 1 or (
        "batch_size_run" in settings and settings.get("preset", "paper") != "paper"
    )
    if algo.on_policy:
        size = settings.get("batch_size", algo.batch_size)
        require(
            games == size,
            f"PyMARL updates after each rollout, so batch_size_run must equal batch_size ({size})",
        )
    elif algo.learns and games > 0 and changes_the_ratio and "updates_per_episode" not in settings:
        settings["updates_per_episode"] = 1 / games
        return [f"updates_per_episode=1/{games}, since PyMARL makes one update for each rollout"]
    return []


def _parse(argument: str) -> tuple[str, Any]:
    """Sacred's rule: a Python literal if it is one, and otherwise text."""
    key, equals, text = argument.removeprefix("algo.").partition("=")
    require(key and equals, f"{argument!r} is not of the form key=value")
    is_text = key in ("local_results_path", "env_args.map_name", "env_args.key", "wandb_project", *TEXT_KEYS)
    if not is_text:
        require_readable(key, text)
    try:
        value = ast.literal_eval(text)
    except (MemoryError, RecursionError, SyntaxError, TypeError, ValueError):
        value = {"true": True, "false": False}.get(text, text)
    if is_text:
        return key, text_or_nothing(key, value if isinstance(value, str) else text)
    return key, as_typed(value, text)
