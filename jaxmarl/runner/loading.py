"""Opens a run folder, to use its metrics and weights or to play against it."""

import dataclasses
import os
import warnings
from collections.abc import Mapping
from typing import Any

from jaxmarl.algorithms.registry import PARENTS
from jaxmarl.config.algorithm_settings import MODULE_KEYS, choose
from jaxmarl.config.idle_settings import OF_SELF_PLAY
from jaxmarl.config.run_config import resolve
from jaxmarl.runner.stored_config import merge_settings, named_code, with_stored_fields
from jaxmarl.runner.trained_run import TrainedRun
from jaxmarl.storage.identity import code_identity
from jaxmarl.storage.run_folder import RunFolder
from jaxmarl.storage.stored_settings import without_file
from jaxmarl_common.errors import InputError, require, unknown_name
from jaxmarl_envs.registry import fits_simulator, is_smac
from jaxmarl_envs.sim.opponents import OPPONENTS
from jaxmarl_envs.sim.options import listed

_WHERE_TO_PLAY = ("map", "test_maps", "backend", "env_args", "pool")


def load_run(path: str | os.PathLike[str], given: Mapping[str, Any]) -> TrainedRun:
    """Of the user's code, only the agent and the map must be `given` again. The rest is for a few uses."""
    folder, given = RunFolder.open(path), with_short_opponent(given)
    stored, code, learner = folder.settings(), folder.code_settings(), folder.stored().get("learner")
    allowed = dict.fromkeys([*_WHERE_TO_PLAY, "algo", *MODULE_KEYS, *code])
    for key in given:
        if key.removeprefix("algo.").partition(".")[0] not in allowed:
            raise unknown_name("setting for a stored run", key, allowed)
    if "algo" in given:
        is_same = without_file(choose(given["algo"]).name) == without_file(stored["algo"])
        require(is_same, f"{folder.path} was trained with algo={stored['algo']}")
    absent = {key: description for key, description in code.items() if key not in named_code(given)}
    if learner and "algo" not in given:  # the built-in algorithm that it extends takes its place
        absent["algo"], fields = stored["algo"], folder.stored()["algo"]
        own = fields.keys() - PARENTS[learner["extends"]].__dataclass_fields__.keys() - {"name"}
        stored = {key: value for key, value in stored.items() if key not in own} | {
            "algo": learner["extends"]
        }
    if stored["backend"] == "sc2" and given.get("backend") == "sim":
        flags = {key: value for key, value in stored["env_args"].items() if fits_simulator(key, value)}
        stored |= {"env_args": flags, "pool": {}}
    if stored["backend"] == "sim" and given.get("backend") == "sc2":  # the game has only its own enemy
        stored["env_args"].pop("opponent", None)
    if stored.get("self_play"):  # its policies play as in its tests
        stored = {key: value for key, value in stored.items() if key not in OF_SELF_PLAY}
        stored["env_args"].pop("opponent", None)
    if "map" in given:  # the run's own maps may be objects, or more than are given
        stored |= {"test_maps": [], "dataset": stored.get("dataset", [])[:1] * len(listed(given["map"]))}
    unneeded = {"save_replay": False, "sweep": {}}  # the sweep may be over the settings of absent code
    settings = merge_settings(folder, stored | unneeded, given, code.keys() - {"agent", "controller"})
    config = resolve(with_rivals(settings), idle="allow")
    algo, lost = with_stored_fields(folder, config.algo, code.keys() - absent.keys(), named_code(given))
    config, identity = dataclasses.replace(config, algo=algo, sweep=stored["sweep"]), folder.identity()
    digests = [code_identity(algo, rule) for rule in folder.digest_rules]
    for key in (key for key in digests[0] if all(identity.get(key) != each[key] for each in digests)):
        for name, description in lost.items():
            require(not name.startswith(f"{key}."), f"this run needs {name}=, which was {description}")
        if key in identity or key not in (*code, "algo"):  # format 1 recorded no digest
            warnings.warn(
                f"the {key}'s code differs from that with which {folder.path} was trained, or its fields do",
                stacklevel=3,
            )
    weights, can_act = folder.weights(), not ("algo" in absent and learner and learner["own_test_policy"])
    members, origin = config.members[: len(weights.t_env)], folder.provenance()
    return TrainedRun(
        config,
        config.make_env(),
        members,
        weights,
        folder.rows(),
        folder.path,
        identity,
        origin,
        folder.kept_weights(),
        absent,
        can_act,
    )


def with_short_opponent(settings: Mapping[str, Any]) -> dict[str, Any]:
    """`opponent` is short for `env_args.opponent`."""
    return {"env_args.opponent" if key == "opponent" else key: value for key, value in settings.items()}


def with_rivals(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings, with a `Rival` for each opponent on a SMAC map that is a policy or a run folder."""
    settings, map = with_short_opponent(settings), next(iter(listed(settings.get("map", "3m"))), None)
    whole = settings.get("env_args")
    given = settings.get("env_args.opponent", whole.get("opponent") if isinstance(whole, Mapping) else None)
    if given is None or not (isinstance(map, str | os.PathLike) and is_smac(os.fspath(map))):
        return settings
    opponents = [as_opponent(each, map) for each in listed(given)]
    return settings | {"env_args.opponent": opponents if isinstance(given, list | tuple) else opponents[0]}


def as_opponent(given: Any, map: Any) -> Any:
    """A script stays as it is. Of a run folder, the first seed plays."""
    if hasattr(given, "as_rival"):
        return given.as_rival()
    is_text = isinstance(given, str) and given not in OPPONENTS
    if not (isinstance(given, os.PathLike) or (is_text and (os.sep in given or os.path.isdir(given)))):
        return given
    RunFolder.open(given)
    try:
        run = load_run(given, {"map": map, "backend": "sim", "env_args.opponent": "default"})
        return run.only(run.members[:1]).as_rival()
    except InputError as error:
        advice = (
            "give opponent=jaxmarl.load(folder, ...).policy(), with any code of its own, or opponent=default"
        )
        raise InputError(f"the opponent {given} cannot play: {error}; {advice}") from None
