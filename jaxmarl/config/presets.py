"""Named groups of settings. What a user sets takes precedence."""

from typing import Any

from jaxmarl.algorithms import ALGORITHMS
from jaxmarl.algorithms.q_learning import ValueBased
from jaxmarl_envs.errors import require, unknown_name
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

PRESETS: dict[str, dict[str, Any]] = {"paper": {}, "fast": _FAST, "pymarl2": _PYMARL2}


def preset_settings(preset: str, algo: str, map_name: str) -> dict[str, Any]:
    if preset not in PRESETS:
        raise unknown_name("preset", preset, PRESETS)
    settings = PRESETS[preset]
    if preset == "pymarl2":
        settings = settings | (_PYMARL2_SMACV2 if is_smacv2(map_name) else _PYMARL2_MAPS.get(map_name, {}))
    if not ALGORITHMS[algo].learns:
        return {key: value for key, value in settings.items() if key == "t_max"}
    if settings:
        require(
            issubclass(ALGORITHMS[algo], ValueBased),
            f"preset={preset} is for Q-learners, and {algo} is not one",
        )
    return {key: value for key, value in settings.items() if key == "t_max" or hasattr(ALGORITHMS[algo], key)}
