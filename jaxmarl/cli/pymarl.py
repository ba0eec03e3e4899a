"""The command line of PyMARL and its forks: `--config=qmix --env-config=sc2 with key=value ...`."""

import ast
import dataclasses
import os
import secrets
from collections.abc import Sequence
from typing import Any

from jaxmarl.algorithms import ALGORITHMS
from jaxmarl.cli.forks import Pair, pair_of
from jaxmarl.cli.overrides import TEXT_KEYS, as_typed, require_readable, text_or_list
from jaxmarl.config.fork_keys import take_only_values, with_named_mixer
from jaxmarl.config.forks import FORKS
from jaxmarl.config.presets import PRESETS
from jaxmarl_common.conversion import typed
from jaxmarl_common.errors import require, unknown_name
from jaxmarl_envs.registry import fits_simulator, is_smac
from jaxmarl_envs.smac.capability_config import KEY
from jaxmarl_envs.smac.originals import named_scenario
from jaxmarl_envs.smac.races import RACES


@dataclasses.dataclass(frozen=True)
class Translation:
    settings: dict[str, Any]
    notes: list[str]  # a line for each key that has no effect here
    results_dir: str
    wants_cpu: bool = False


def translate(config: str | None, env_config: str | None, arguments: Sequence[str]) -> Translation:
    given = dict(_parse(argument) for argument in arguments if argument != "with")
    if isinstance(given.get("env_args"), dict):
        given = {f"env_args.{key}": value for key, value in given.pop("env_args").items()} | given
    pair = pair_of(config, env_config, given.pop("fork", None))
    base, notes = dict(pair.settings), list(pair.notes)
    given = _with_map(pair, base.pop("map", None), pair.from_file | given)
    given = with_named_mixer({"algo": base["algo"]} | given)
    if given["algo"] in ("vdn", "qmix") and given.get("mixer", "") is None:
        given["algo"] = "iql"
    if (algo := str(given["algo"])) not in ALGORITHMS:
        raise unknown_name("algo", algo, ALGORITHMS)
    # Another mixer has no use for QMIX's sizes, and a preset that is typed counts for more than a file.
    replaced = {*ALGORITHMS[base["algo"]].__dataclass_fields__} - {*ALGORITHMS[algo].__dataclass_fields__}
    replaced |= PRESETS.get(str(given.get("preset")), {}).get("settings", {}).keys()
    if not is_smac(str(given.get("map", "3m"))):  # a file's flags are SMAC's
        replaced |= {key for key in base if key.startswith("env_args.")}
    base = {key: value for key, value in base.items() if key not in replaced}
    if {"target_update_interval", "target_tau"} & given.keys():
        base.pop("target_update_interval_or_tau", None)
    if given.pop("use_wandb", False):
        require(given.get("wandb_project"), "use_wandb=True needs a wandb_project")
        given["wandb"] = given["wandb_project"]
    given.pop("wandb_project", None)

    base |= _take_parts(algo, given)
    if wants_cpu := not given.get("use_cuda", True):
        notes.append(f"use_cuda is {given.pop('use_cuda')}, so the run trains on the CPU")
    idle = _idle_keys(algo, given)
    if "map_key" in pair.env and "env_args.time_limit" in given:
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
    return Translation(settings, notes, results_dir, wants_cpu)


def _with_map(pair: Pair, usual_map: str | None, given: dict[str, Any]) -> dict[str, Any]:
    """The `given` keys, with `map` in place of those that name the environment."""
    key, example = pair.env.get("map_key", ("env_args.map_name", ""))
    if name := given.pop(key, None):
        given = {"map": pair.env.get("map_id", "{}").format(name)} | given
    require(given.get("map") or not example, f"this --env-config needs {key}, such as {example}")
    if "pool.episode_limit" in pair.settings and "env_args.time_limit" in given:
        given["pool.episode_limit"] = given.pop("env_args.time_limit")
    if (race := str(given.get("map", usual_map)).removeprefix("10gen_")) in RACES:
        keys = [key for key in given if key.startswith("env_args.")]
        arguments = {key.removeprefix("env_args."): given.pop(key) for key in keys}
        sizes = None if f"env_args.{KEY}" in pair.from_file else pair.env.get("sizes", (5, 5))
        given["map"], arguments = named_scenario(race, arguments, sizes)
        given |= {f"env_args.{key}": value for key, value in arguments.items()}
    return given


def _take_parts(algo: str, given: dict[str, Any]) -> dict[str, Any]:
    """Removes the keys that name a class or a feature that has one choice here. Returns what they imply."""
    implied = dict[str, Any]()
    for key, names in (FORKS["parts"]["all"] | FORKS["parts"].get(algo, {})).items():
        if key in given:
            value = given.pop(key)
            require(value in list(names), f"{key} can only be {' or '.join(map(str, names))} for {algo}")
            implied |= names[value]
    take_only_values(given, FORKS["only_values"], ALGORITHMS[algo])
    return implied


def _idle_keys(algo: str, given: dict[str, Any]) -> dict[str, str]:
    """The given keys that PyMARL knows and that change nothing here, each with the reason."""
    own = ALGORITHMS[algo].__dataclass_fields__
    idle = {key: why for why, keys in FORKS["no_effect"].items() for key in keys if key not in own}
    if given.get("backend") == "sim":
        idle |= {
            key: "the simulator has no such setting"
            for key, value in given.items()
            if key.startswith("env_args.") and not fits_simulator(key.removeprefix("env_args."), value)
        }
    if "critic_lr" not in own:
        idle["critic_lr"] = f"{algo} has no critic with a rate of its own"
    if ALGORITHMS[algo]().feed.on_policy and "buffer_size" in given:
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
    if settings["algo"] in FORKS["algorithms"]:  # no fork has it, so it keeps its own schedule
        return []
    if algo().feed.on_policy:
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
        return key, text_or_list(key, value if isinstance(value, str) else text)
    return key, as_typed(value, text)
