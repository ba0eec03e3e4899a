"""Named groups of settings. What a user sets takes precedence."""

from typing import Any

from jaxmarl.algorithms.ppo import PPO
from jaxmarl.algorithms.registry import PARENTS
from jaxmarl.algorithms.value_based import ValueBased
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

# The tuned QMIX of hijkzzz/pymarl2 (Hu et al., 2021), with that project's advice for two maps.
_PYMARL2 = {
    "t_max": 10_050_000,
    "optimizer": "adam",
    "lr": 1e-3,
    "td_lambda": 0.6,
    "td_loss_scale": 0.5,
    "batch_size": 128,
    "batch_size_run": 8,
    "updates_per_episode": 1 / 8,
    "epsilon_anneal_time": 100_000,
}
_PYMARL2_MAPS: dict[str, dict[str, Any]] = {
    "6h_vs_8z": {"td_lambda": 0.3, "epsilon_anneal_time": 500_000},
    "3s5z_vs_3s6z": {
        "batch_size_run": 4,
        "updates_per_episode": 1 / 4,
        "buffer_size": 2500,
        "batch_size": 64,
    },
}
# The same learner as SMACv2's authors ran it (Ellis et al., 2023), in benellis3/pymarl2.
_PYMARL2_SMACV2 = {"td_lambda": 0.4, "batch_size_run": 4, "updates_per_episode": 1 / 4}

# MAPPO and IPPO as the SMAC scripts of marlbenchmark/on-policy (de66d7a) run them (Yu et al., 2022).
_YU = {
    "t_max": 10_000_000,
    "network": "yu",
    "rnn_hidden_dim": 64,
    "lr": 5e-4,
    "critic_lr": 5e-4,
    "optim_eps": 1e-5,
    "test_greedy": True,
    "batch_steps": 3200,
    "batch_size": 256,
    "batch_size_run": 64,
    "epochs": 15,
    "data_chunk_length": 10,
    "standardise_rewards": False,
    "gae_lambda": 0.95,
    "use_target_critic": False,
    "use_valuenorm": True,
    "normalise_advantages": True,
    "entropy_coef": 0.01,
    "use_clipped_value_loss": True,
    "use_huber_loss": True,
    "use_policy_active_masks": True,
}
_FRAMES = {"use_rnn": False, "stacked_frames": 4}
_YU_MAPS: dict[str, dict[str, Any]] = {
    "8m_vs_9m": {"eps_clip": 0.05},
    "5m_vs_6m": {"epochs": 10, "eps_clip": 0.05},
    **{name: {"epochs": 10} for name in ("10m_vs_11m", "25m")},
    **{name: {"epochs": 5} for name in ("3s5z", "3s5z_vs_3s6z", "2c_vs_64zg", "27m_vs_30m")},
    "MMM2": {"epochs": 5, "num_mini_batch": 2, "gain": 1.0},
    **{name: {"epochs": 5, "use_rnn": False} for name in ("6h_vs_8z", "corridor")},
    "3s_vs_4z": _FRAMES,
    "3s_vs_5z": {**_FRAMES, "eps_clip": 0.05},
}
YU_FLAGS = {"ippo": {"obs_mappo": True}, "mappo": {"obs_mappo": True, "use_state_agent": True}}
"""What the preset sets on a map with SMAC's fixed armies. Elsewhere the environment's own features stay."""
# SMAC's flags that an algorithm or a preset sets. They are a part of the method, and not of the task.
METHOD_FLAGS = {key for algo in PARENTS.values() for key in algo.env_defaults} | YU_FLAGS["mappo"].keys()

PRESETS: dict[str, dict[str, Any]] = {"paper": {}, "fast": _FAST, "pymarl2": _PYMARL2, "yu": _YU}


def preset_settings(preset: str, algo: str, map_name: str) -> dict[str, Any]:
    if preset not in PRESETS:
        raise unknown_name("preset", preset, PRESETS)
    settings = PRESETS[preset]
    if preset == "pymarl2":
        settings = settings | (_PYMARL2_SMACV2 if is_smacv2(map_name) else _PYMARL2_MAPS.get(map_name, {}))
    if preset == "yu":
        settings = settings | _YU_MAPS.get(map_name, {})
    if not PARENTS[algo].learns:
        return {key: value for key, value in settings.items() if key == "t_max"}
    family, name = (PPO, "ippo and mappo") if preset == "yu" else (ValueBased, "Q-learners")
    require(
        not settings or issubclass(PARENTS[algo], family),
        f"preset={preset} is for {name}, and {algo} is not one",
    )
    return {key: value for key, value in settings.items() if key == "t_max" or hasattr(PARENTS[algo], key)}
