"""Parts a run's settings into its method and its task, by what they mean and not by how they are written."""

import contextlib
from collections.abc import Mapping
from typing import Any

from jaxmarl.config.dotted import dotted
from jaxmarl.config.presets import METHOD_FLAGS
from jaxmarl.storage.stored_settings import INCIDENTAL
from jaxmarl_common.errors import InputError
from jaxmarl_envs.identity import smacs_task_arguments
from jaxmarl_envs.pool.settings import PETTINGZOO_ID
from jaxmarl_envs.smac.capability_config import KEY, config_of, is_capability_key
from jaxmarl_envs.smac.scenario_file import is_built_in, load_scenario
from jaxmarl_envs.smac.task import idle_flags, is_task_key, load_task

# Runs that differ only in these are samples of one method. The engine and the map are kept apart elsewhere.
_NOT_THE_METHOD = INCIDENTAL | {
    *("map", "name", "backend", "seed", "seeds", "group_size", "test_interval", "test_nepisode"),
    *("learner.extends", "learner.own_test_policy", "test_maps", "save_model_interval"),
}


def method_and_task(settings: Mapping[str, Any], is_smac: bool) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings that make a method, and the environment's arguments that make a task."""
    method, task, name = {}, {}, str(settings.get("map"))
    # EPyMARL's endings change the returns of PettingZoo's environments, and elsewhere only what is learnt.
    of_the_task = ["pool.episode_limit", *(["pool.epymarl_endings"] if PETTINGZOO_ID.fullmatch(name) else [])]
    for key, value in settings.items():
        group, _, field = key.partition(".")
        if key in ("pool.episode_limit", "pool.epymarl_endings") and not value:
            continue
        if key == "env_args.opponent" and settings.get("self_play"):  # it is never tested against
            method[key] = value
        elif key in of_the_task or (group == "env_args" and not (is_smac and field in METHOD_FLAGS)):
            task[field] = value
        elif key not in _NOT_THE_METHOD and group != "sweep":
            method[key] = value
    return method, smac_task_of(name, task) if is_smac else task


def smac_task_of(name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that change a SMAC map's episodes, each in one spelling."""
    if is_built_in(name):
        with contextlib.suppress(InputError):  # another project's may mean nothing here; they stay as written
            scenario, flags = load_task(name, {key: x for key, x in arguments.items() if is_task_key(key)})
            idle = idle_flags(scenario, flags)
            arguments = {k: x for k, x in arguments.items() if k not in idle and not is_capability_key(k)}
            if scenario.draws and (standard := load_scenario(name).draws):
                own, usual = (dotted({KEY: config_of(draws)}) for draws in (scenario.draws, standard))
                arguments |= {key: x for key, x in own.items() if key not in usual or usual[key] != x}
    return smacs_task_arguments(arguments)
