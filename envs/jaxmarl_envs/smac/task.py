"""A task: a scenario and its flags, from a map's name and a user's arguments."""

from collections.abc import Mapping
from typing import Any

from jaxmarl_common.conversion import from_mapping
from jaxmarl_common.errors import require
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
        not flags.of_mappos_copy,
        f"{prefix}obs_mappo, use_state_agent and state_happo need fixed armies, unlike {scenario.name}",
    )
    if scenario.draws.health:
        require(flags.reward_only_positive, f"the capability health needs {prefix}reward_only_positive")
        require(
            1 <= flags.kill_unit_step_mul < flags.step_mul,
            f"{prefix}kill_unit_step_mul must be at least 1, and less than step_mul",
        )
    return flags


def idle_flags(scenario: Scenario, flags: Flags) -> dict[str, str]:
    """The flags that have no effect beside the others, each with the end of a sentence that says why."""
    of_battle = "reward_only_positive", "reward_negative_scale", "reward_defeat", "reward_regeneration"
    of_obs = "obs_all_health", "obs_own_health", "obs_own_pos", "obs_last_action", "obs_pathing_grid"
    rules = [
        (flags.reward_only_positive, "with reward_only_positive", ["reward_negative_scale"]),
        (not flags.reward_only_positive, "without reward_only_positive", ["reward_regeneration"]),
        (flags.reward_sparse, "with reward_sparse", of_battle),
        (
            flags.reward_sparse and not flags.reward_scale,
            "with reward_sparse",
            ["reward_win", "reward_death_value"],
        ),
        (not flags.reward_scale, "without reward_scale", ["reward_scale_rate"]),
        (flags.obs_all_health, "with obs_all_health", ["obs_own_health"]),
        (
            not flags.obs_starcraft,
            "without obs_starcraft",
            [*of_obs, "obs_terrain_height", "fully_observable"],
        ),
        (
            flags.obs_instead_of_state,
            "with obs_instead_of_state",
            ["state_last_action", "state_timestep_number"],
        ),
        (flags.state_happo, "with state_happo", ["state_last_action", "state_timestep_number"]),
        (not flags.heuristic_ai, "without algo=heuristic", ["heuristic_rest"]),
        (not flags.conic_fov, "without conic_fov", ["num_fov_actions"]),
        (not flags.use_unit_ranges, "without use_unit_ranges", ["min_attack_range"]),
        (
            not (scenario.draws and scenario.draws.health),
            "without the capability health",
            ["kill_unit_step_mul"],
        ),
    ]
    return {name: why for holds, why, names in rules if holds for name in names}
