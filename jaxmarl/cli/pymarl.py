"""PyMARL's command line: `--config=qmix --env-config=sc2 with key=value ...`."""

import ast
import dataclasses
from collections.abc import Sequence
from typing import Any

from jaxmarl.algorithms import ALGORITHMS
from jaxmarl_envs.errors import require, unknown_name

_PARALLEL = {"batch_size_run": 8}
_CONFIGS: dict[str, dict[str, Any]] = {name: {"algo": name} for name in ALGORITHMS} | {
    "iql_beta": {"algo": "iql", **_PARALLEL},
    "vdn_beta": {"algo": "vdn", **_PARALLEL},
    "qmix_beta": {"algo": "qmix", "hypernet_layers": 1, **_PARALLEL},
}
_ENV_CONFIGS: dict[str, dict[str, Any]] = {
    "sc2": {},
    "sc2_beta": {"t_max": 10_050_000, "test_interval": 20_000, "test_nepisode": 24},
}
_NO_EFFECT = {
    "statistics are logged at each test": "log_interval runner_log_interval learner_log_interval",
    "JAX chooses the device, and the replay lives on it": "use_cuda buffer_cpu_only",
    "batch_size_run alone decides how many games run at once": "runner",
    "metrics go to metrics.jsonl": "use_tensorboard",
    "weights are saved when the run ends": "save_model_interval",
    "it has none in PyMARL either": "label repeat_id env_args.seed critic_q_fn critic_baseline_fn"
    " critic_train_mode critic_train_reps q_nstep test_greedy",
    "the simulator has no such setting": "env_args.difficulty env_args.game_version env_args.replay_dir"
    " env_args.replay_prefix env_args.window_size_x env_args.window_size_y env_args.debug",
    "Policy.watch() draws an episode": "save_replay",
}
_MIXERS = {None: "iql", "vdn": "vdn", "qmix": "qmix"}


@dataclasses.dataclass(frozen=True)
class Translation:
    settings: dict[str, Any]
    notes: list[str]  # a line for each key that has no effect here
    results_dir: str


def translate(config: str | None, env_config: str | None, arguments: Sequence[str]) -> Translation:
    for option, name, known in (("--config", config, _CONFIGS), ("--env-config", env_config, _ENV_CONFIGS)):
        require(name is not None, f"PyMARL's command line needs {option} too")
        if name not in known:
            raise unknown_name(option, name, known)
    given = dict(_parse(argument) for argument in arguments if argument != "with")
    if isinstance(given.get("env_args"), dict):
        given = {f"env_args.{key}": value for key, value in given.pop("env_args").items()} | given
    settings = {"backend": "sc2"} | _ENV_CONFIGS[str(env_config)] | _CONFIGS[str(config)] | given
    if settings["algo"] in _MIXERS.values() and "mixer" in given and given["mixer"] in tuple(_MIXERS):
        settings["algo"] = _MIXERS[settings.pop("mixer")]
    if "env_args.map_name" in settings:
        settings["map"] = settings.pop("env_args.map_name")
    if settings.get("checkpoint_path") == "":
        del settings["checkpoint_path"]

    own = getattr(ALGORITHMS.get(settings["algo"]), "__dataclass_fields__", {})
    idle = {
        key: why
        for why, keys in _NO_EFFECT.items()
        for key in keys.split()
        if key in given and key not in own
    }
    settings = {key: value for key, value in settings.items() if key not in idle}
    notes = [f"{key} has no effect: {why}" for key, why in idle.items()]
    games = settings.get("batch_size_run", 1)
    has_ratio = {"updates_per_episode", "algo.updates_per_episode"} & settings.keys()
    if "updates_per_episode" in own and not has_ratio and isinstance(games, int) and games > 1:
        settings["updates_per_episode"] = 1 / games
        notes.append(f"updates_per_episode=1/{games}, since PyMARL makes one update for each rollout")
    results_dir = str(settings.pop("local_results_path", "results"))
    return Translation(settings, notes, results_dir)


def _parse(argument: str) -> tuple[str, Any]:
    """Sacred's rule: a Python literal if it is one, and otherwise text."""
    key, equals, text = argument.partition("=")
    require(key and equals, f"{argument!r} is not of the form key=value")
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return key, {"true": True, "false": False}.get(text, text)
    is_text = key in ("name", "out", "checkpoint_path", "local_results_path")
    return key, text if is_text and not isinstance(value, str) else value
