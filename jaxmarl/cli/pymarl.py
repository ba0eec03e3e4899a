"""PyMARL's command line: `--config=qmix --env-config=sc2 with key=value ...`."""

import ast
import dataclasses
import os
import secrets
from collections.abc import Sequence
from typing import Any

from jaxmarl.algorithms import ALGORITHMS
from jaxmarl.cli.overrides import TEXT_KEYS, as_typed, require_readable, text_or_nothing
from jaxmarl_envs.errors import require, typed, unknown_name
from jaxmarl_envs.registry import fits_simulator
from jaxmarl_envs.smac.capability_config import KEY, is_capability_key, with_changes
from jaxmarl_envs.smac.races import RACES

_PARALLEL = {"batch_size_run": 8}
_CONFIGS: dict[str, dict[str, Any]] = {name: {"algo": name} for name in ALGORITHMS} | {
    "iql_beta": {"algo": "iql", **_PARALLEL},
    "vdn_beta": {"algo": "vdn", **_PARALLEL},
    "qmix_beta": {"algo": "qmix", "hypernet_layers": 1, **_PARALLEL},
}
_ENV_CONFIGS: dict[str, dict[str, Any]] = {
    "sc2": {},
    "sc2_beta": {"t_max": 10_050_000, "test_interval": 20_000, "test_nepisode": 24},
    "sc2v2": {"test_interval": 50_000, "test_nepisode": 100},  # EPyMARL's, which takes a scenario's name
} | {f"sc2_gen_{race}": {"map": f"10gen_{race}", "t_max": 10_050_000} for race in RACES}
_NO_EFFECT = {
    "statistics are logged at each test": "log_interval runner_log_interval learner_log_interval",
    "JAX chooses the device, and the replay lives on it": "use_cuda buffer_cpu_only",
    "batch_size_run alone decides how many games run at once": "runner",
    "metrics go to metrics.jsonl": "use_tensorboard",
    "PyMARL's files are written when the run ends": "save_model_interval",
    "it has none in PyMARL either": "label repeat_id env_args.seed critic_q_fn critic_baseline_fn"
    " critic_train_mode critic_train_reps q_nstep test_greedy",
    "only StarCraft2Env logs its steps": "env_args.debug",
}
_MIXERS = {None: "iql", "vdn": "vdn", "qmix": "qmix", "qtran_base": "qtran"}
# Keys that name PyMARL's classes. Each algorithm has one choice here, so they may only repeat it.
_Q_PARTS = {"learner": "q_learner", "action_selector": "epsilon_greedy", "agent_output_type": "q"}
_PARTS = dict.fromkeys(("iql", "vdn", "qmix"), _Q_PARTS) | {
    "qtran": _Q_PARTS | {"learner": "qtran_learner"},
    "coma": {"learner": "coma_learner", "action_selector": "multinomial", "agent_output_type": "pi_logits"},
}
_COMMON_PARTS = {"agent": "rnn", "mac": "basic_mac", "env": "sc2"}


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
    if "env_args.map_name" in given:
        given["map"] = given.pop("env_args.map_name")
    base = _ENV_CONFIGS[str(env_config)] | _CONFIGS[str(config)]
    require(
        env_config != "sc2v2" or "map" in given,
        "--env-config=sc2v2 needs env_args.map_name=protoss_5_vs_5, or the like",
    )
    if (race := str(given.get("map", base.get("map"))).removeprefix("10gen_")) in RACES:
        given["map"] = "{}_{}_vs_{}".format(race, *_take_sizes(given))
    algo = str(given.pop("algo", base["algo"]))
    if algo in _MIXERS.values() and given.get("mixer", "") in list(_MIXERS):
        algo = _MIXERS[given.pop("mixer")]
    if algo not in ALGORITHMS:
        raise unknown_name("algo", algo, ALGORITHMS)
    if algo != "qmix":
        base.pop("hypernet_layers", None)

    idle = _idle_keys(algo, given)
    if env_config == "sc2v2" and "env_args.time_limit" in given:
        idle["env_args.time_limit"] = "EPyMARL does not pass it on to SMACv2 either"
    settings = {"backend": "sc2", **base, "algo": algo} | {k: v for k, v in given.items() if k not in idle}
    notes = [f"{key} has no effect: {why}" for key, why in idle.items()] + _one_update_a_rollout(settings)
    if str(env_config).startswith("sc2_gen_") and config == "qmix" and "preset" not in settings:
        notes.append("--config=qmix is PyMARL's QMIX; add preset=pymarl2 for that of SMACv2's authors")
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
    return Translation(settings, notes, results_dir)


def _take_sizes(given: dict[str, Any]) -> tuple[int, int]:
    """Removes the sides' sizes from SMACv2's `capability_config`, since a scenario's name has them here."""
    keys = [key for key in given if key.startswith("env_args.") and is_capability_key(key.partition(".")[2])]
    config = with_changes({KEY: {}}, {key.partition(".")[2]: given.pop(key) for key in keys})[KEY]
    require(isinstance(config, dict), f"env_args.{KEY} must be a mapping, not {config!r}")
    n, m = (typed(f"env_args.{KEY}.{key}", config.pop(key, 5), int) for key in ("n_units", "n_enemies"))
    require(min(n, m) >= 1, f"env_args.{KEY} needs at least one unit on each side")
    if config:
        given[f"env_args.{KEY}"] = config
    return n, m


def _idle_keys(algo: str, given: dict[str, Any]) -> dict[str, str]:
    """The given keys that PyMARL knows and that change nothing here, each with the reason."""
    own = ALGORITHMS[algo].__dataclass_fields__
    idle = {key: why for why, keys in _NO_EFFECT.items() for key in keys.split() if key not in own}
    for key, value in (_COMMON_PARTS | _PARTS.get(algo, {})).items():
        if given.get(key) == value:
            idle[key] = f"{algo} uses {value} anyway"
        else:
            require(key not in given or key == "agent", f"{key} can only be {value} for {algo}")
    if given.get("backend") == "sim":
        idle |= {
            key: "the simulator has no such setting"
            for key, value in given.items()
            if key.startswith("env_args.") and not fits_simulator(key.removeprefix("env_args."), value)
        }
    if "critic_lr" not in own:
        idle["critic_lr"] = f"{algo} has no critic with a rate of its own"
    if ALGORITHMS[algo].on_policy and "buffer_size" in given:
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
    if algo.on_policy:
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
    is_text = key in ("local_results_path", "env_args.map_name", *TEXT_KEYS)
    if not is_text:
        require_readable(key, text)
    try:
        value = ast.literal_eval(text)
    except (MemoryError, RecursionError, SyntaxError, TypeError, ValueError):
        value = {"true": True, "false": False}.get(text, text)
    if is_text:
        return key, text_or_nothing(key, value if isinstance(value, str) else text)
    return key, as_typed(value, text)
