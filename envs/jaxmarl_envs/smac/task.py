"""A task: a scenario and its flags, from a map's name and a user's arguments."""

from collections.abc import Mapping
from typing import Any

from jaxmarl_envs.errors import from_mapping, require
from jaxmarl_envs.smac.capability_config import is_capability_key
from jaxmarl_envs.smac.flags import SMACV2_FLAGS, Flags
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.scenario_file import load_scenario


def is_task_key(key: str) -> bool:
    """Whether an argument changes the episodes on either engine."""
    return key in Flags.__dataclass_fields__ or is_capability_key(key)


def load_task(name: str, arguments: Mapping[str, Any], prefix: str = "") -> tuple[Scenario, Flags]:
    """Errors name the `arguments` with the `prefix`."""
    changes = {key: value for key, value in arguments.items() if is_capability_key(key)}
    scenario = load_scenario(name, changes)
    return scenario, flags_for(scenario, {k: v for k, v in arguments.items() if k not in changes}, prefix)


def flags_for(scenario: Scenario, arguments: Mapping[str, Any], prefix: str = "") -> Flags:
    """Refuses the flags that would do nothing on this scenario, or that contradict it."""
    flags = from_mapping(Flags, arguments, prefix)
    if scenario.draws is None:
        for key in SMACV2_FLAGS:
            require(key not in arguments, f"{prefix}{key} is SMACv2's, and {scenario.name} has fixed armies")
        return flags
    require(
        "reward_regeneration" not in arguments, f"SMACv2 has no {prefix}reward_regeneration: it pays none"
    )
    require(
        not (flags.obs_mappo or flags.use_state_agent),
        f"{prefix}obs_mappo and {prefix}use_state_agent need fixed armies, and {scenario.name} draws them",
    )
    if scenario.draws.health:
        require(flags.reward_only_positive, f"the capability health needs {prefix}reward_only_positive")
        require(
            1 <= flags.kill_unit_step_mul < flags.step_mul,
            f"{prefix}kill_unit_step_mul must be at least 1, and less than step_mul",
        )
    return flags
