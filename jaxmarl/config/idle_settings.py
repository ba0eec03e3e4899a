"""Finds the settings that were given and would change nothing."""

from collections.abc import Collection, Mapping
from typing import Any

from jaxmarl.algorithms import Algorithm, ValueBased
from jaxmarl.algorithms.own_classes import built_in_parent, names_read_by
from jaxmarl.config.dotted import dotted
from jaxmarl_envs.registry import is_smac, smac_task
from jaxmarl_envs.smac.capability_config import KEY, idle_fields, is_capability_key
from jaxmarl_envs.smac.scenario_file import is_scenario_path, scenario_fields
from jaxmarl_envs.smac.task import idle_flags

_OF_A_FEED = ("buffer_size", "batch_size", "batch_steps", "updates_per_episode", "use_per")
OF_SELF_PLAY = ("self_play", "league_size", "league_interval", "script_share")
_OF_PLAYING: tuple[str, ...] = ("buffer_size", "batch_size_run", "batch_steps", "updates_per_episode")
_OF_EXPLORING: tuple[str, ...] = ("epsilon_start", "epsilon_finish", "epsilon_anneal_time")


def of_algorithm(algo: Algorithm, chosen: Collection[str], has_dataset: bool) -> dict[str, str]:
    """A sentence for each of the `chosen` settings that has no effect."""
    used = names_read_by(type(algo))
    idle = algo.idle_settings() | _left_out_by_the_feed(algo, chosen)
    if has_dataset:
        of_playing = _OF_PLAYING + _OF_EXPLORING * isinstance(algo, ValueBased)
        idle |= dict.fromkeys(of_playing, "on a dataset, where only the tests are played")
    return {
        name: f"algo.{name} has no effect {why}"
        for name, why in idle.items()
        if name in chosen and name not in used
    }


def _left_out_by_the_feed(algo: Algorithm, chosen: Collection[str]) -> dict[str, str]:
    """The settings of the parent's feed, where a learner's own does not change with them."""
    parent = built_in_parent(type(algo))
    if type(algo).feed is parent.feed:
        return {}
    usual = {
        name: algo.with_settings({name: getattr(parent, name)})
        for name in chosen
        if name in _OF_A_FEED and hasattr(parent, name)
    }
    return {name: "on a feed of your own" for name, other in usual.items() if other.feed == algo.feed}


def of_self_play(given: Mapping[str, Any]) -> list[str]:
    if not given.get("self_play"):
        return [f"{key} has no effect without self_play" for key in OF_SELF_PLAY[1:] if key in given]
    has_idle_opponent = "opponent" in given["env_args"] and not given.get("script_share")
    return ["in self_play, opponent has no effect without a script_share"] * has_idle_opponent


def of_map(map: object, env_args: Mapping[str, Any], given: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    """Sentences about the `given` ones among a SMAC map's `env_args`, and about its scenario file."""
    if not (isinstance(map, str) and is_smac(map) and (task := smac_task(map, env_args))):
        return [], []
    scenario, flags = task
    idle = {name: why for name, why in idle_flags(scenario, flags).items() if name in flags.changed}
    in_file = dict[str, str]()
    if scenario.draws:
        changes = {key: value for key, value in env_args.items() if is_capability_key(key)}
        idle |= idle_fields(scenario_fields(map, changes)[KEY])
        in_file = idle_fields(scenario_fields(map)[KEY]) if is_scenario_path(map) else {}
    return (
        [
            f"env_args.{name} has no effect {why}"
            for name, why in sorted(idle.items())
            if name in dotted(given)
        ],
        [f"in {map}, {name} has no effect {why}" for name, why in sorted(in_file.items())],
    )
