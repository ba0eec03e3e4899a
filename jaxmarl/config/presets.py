"""Named groups of settings. What a user sets takes precedence."""

from typing import Any

from jaxmarl.algorithms.ppo import PPO
from jaxmarl.algorithms.registry import PARENTS
from jaxmarl.algorithms.value_based import ValueBased
from jaxmarl.config.forks import FORKS
from jaxmarl_common.errors import require, unknown_name
from jaxmarl_envs.smac.scenario_file import is_smacv2

# The most wins for each minute on a CPU. With a higher lambda and a smaller buffer, close fights stall.
_FAST = {
    "t_max": 250_000,
    "optimizer": "adam",
    "lr": 1e-3,
    "td_lambda": 0.3,
    "batch_size_run": 8,
    "updates_per_episode": 0.5,
    "buffer_size": 2000,
    "epsilon_anneal_time": 30_000,
    "target_update_interval": 40,
}

YU_FLAGS = {"ippo": {"obs_mappo": True}, "mappo": {"obs_mappo": True, "use_state_agent": True}}
"""What the preset sets on a map with SMAC's fixed armies. Elsewhere the environment's own features stay."""
# SMAC's flags that an algorithm or a preset sets. They are a part of the method, and not of the task.
METHOD_FLAGS = {key for algo in PARENTS.values() for key in algo.env_defaults} | YU_FLAGS["mappo"].keys()
METHOD_FLAGS |= {"state_happo", "continuing_episode"}

PRESETS: dict[str, dict[str, Any]] = {"paper": {}, "fast": {"settings": _FAST}, **FORKS["presets"]}


def preset_settings(preset: str, algo: str, map_name: str) -> dict[str, Any]:
    if preset not in PRESETS:
        raise unknown_name("preset", preset, PRESETS)
    own = FORKS["algorithms"].get(algo)
    require(not own or preset in own, f"{algo} has no preset={preset}; it has {' and '.join(own or ())}")
    table = own[preset] if own else PRESETS[preset]
    of_smacv2 = table.get("smacv2", {}) if is_smacv2(map_name) else {}
    settings = table.get("settings", {}) | of_smacv2 | table.get("maps", {}).get(map_name, {})
    if own:
        return settings
    if not PARENTS[algo].learns:
        return {key: value for key, value in settings.items() if key == "t_max"}
    family, name = (PPO, "ippo and mappo") if preset == "yu" else (ValueBased, "Q-learners")
    require(
        not settings or issubclass(PARENTS[algo], family),
        f"preset={preset} is for {name}, and {algo} is not one",
    )
    return {key: value for key, value in settings.items() if key == "t_max" or hasattr(PARENTS[algo], key)}
