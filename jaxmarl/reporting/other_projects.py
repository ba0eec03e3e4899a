"""Reads the results of other projects: Sacred's folders, Yu et al.'s, and a file of published runs."""

import collections
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxmarl.config.dotted import dotted
from jaxmarl.reporting.curves import Curve
from jaxmarl.reporting.tasks import method_and_task
from jaxmarl.storage.events import read_scalars
from jaxmarl.storage.metrics import RETURN, WIN_RATE
from jaxmarl_common.errors import require
from jaxmarl_envs.smac.capability_config import KEY, with_changes
from jaxmarl_envs.smac.originals import named_scenario, with_smacv2s_defaults
from jaxmarl_envs.smac.races import RACES

# The keys with which PyMARL and its forks name a launch, or say where it runs and logs.
_OF_THE_LAUNCH = re.compile(
    r"(env_args\.)?seed|(unique_)?token|(repeat|run|gpu)_id|label|(hyper)?group|project|entity|tag|comment"
    r"|(use_)?(wandb|tensorboard|cuda).*|device|gpu|thread_num|buffer_cpu_only|render|save_.*"
    r"|(\w+_)?log_interval|local_results_path|\w*(log|save|results)_dir"
)
_YUS_METRICS = {
    "eval_win_rate": WIN_RATE,
    "eval_average_episode_rewards": RETURN,
    "incre_win_rate": "battle_won_mean",
}
Points = Mapping[str, Iterable[tuple[int, Any]]]  # by metric, each step with its value


def sacred_curves(path: Path) -> Iterator[Curve]:
    config = json.loads((path / "config.json").read_bytes())
    require(not config.get("evaluate"), "it only evaluates a checkpoint")
    info = json.loads((path / "info.json").read_bytes()) if (path / "info.json").exists() else {}
    points = {}
    for key in (key for key in info if info[key] and info.get(f"{key}_T")):
        unboxed = [x.get("value") if isinstance(x, dict) else x for x in info[key]]
        points[key] = zip(info[f"{key}_T"], unboxed, strict=False)  # a killed run can stop between the two
    if not (logged := _logged(points)):
        return
    is_smac = str(config["env"]).startswith("sc2")
    settings = {k: x for k, x in _as_ours(config).items() if not _OF_THE_LAUNCH.fullmatch(k)}
    method, task = method_and_task(settings, is_smac)
    first = logged["steps"][0] - config["test_interval"] // 2
    yield Curve(
        str(path),
        settings["map"],
        str(config["name"]),
        f"PyMARL on {config['env']} {settings.get('env_args.game_version') or ''}".strip(),
        config["seed"],
        settings=method,
        interval=config["test_interval"],
        is_baseline=bool(settings.get("env_args.heuristic_ai")),
        task=task,
        start=int(first) if config.get("checkpoint_path") else 0,
        counts_wins=is_smac or WIN_RATE in logged["values"],
        **logged,
    )


def _as_ours(config: Mapping[str, Any]) -> dict[str, Any]:
    """A Sacred run's settings under dotted keys, with the environment as one of our runs would name it."""
    settings, arguments = dict(config), with_changes({}, config.get("env_args", {}))
    names = [arguments.pop(key, None) for key in ("map_name", "key")]
    name = str(names[0] or names[1] or config["env"])
    if (race := name.removeprefix("10gen_")) in RACES and KEY in arguments:
        if "team_gen" in arguments[KEY]:  # otherwise it records only its changes to a standard scenario
            arguments = with_smacv2s_defaults(arguments)
        name, arguments = named_scenario(race, arguments, None)
    if config["env"] == "sc2v2":
        arguments.pop("time_limit", None)  # EPyMARL does not pass it on
    if config["env"] in ("gymma", "smaclite"):
        settings |= {"pool.episode_limit": arguments.pop("time_limit", None), "pool.epymarl_endings": True}
        name = f"smaclite:smaclite/{name}-v0" if config["env"] == "smaclite" else name
        if arguments.get("pretrained_wrapper") is None:
            arguments.pop("pretrained_wrapper", None)
        if config.get("reward_scalarisation", "sum") != "sum":
            arguments["reward_scalarisation"] = config["reward_scalarisation"]
    return dotted(settings | {"env_args": arguments, "map": name})


def is_yus_run(folder: Path) -> bool:
    return bool(re.fullmatch(r"run\d+", folder.resolve().name)) and (folder / "logs").is_dir()


def yu_curves(path: Path) -> Iterator[Curve]:
    """The folders above a run name it: `<environment>/<map>/<algorithm>/<experiment>/run<number>`."""
    env, name, algorithm, experiment, run = path.resolve().parts[-5:]
    require(
        not name.startswith("10gen_"),
        f"the runs in {name} do not record their sizes. Move those of one size to a folder beside it with a"
        f" name such as {name.removeprefix('10gen_')}_5_vs_5",
    )
    points = collections.defaultdict[str, list[tuple[int, Any]]](list)
    if (summary := path / "logs" / "summary.json").is_file():  # it is written only when a run ends
        for key, triples in json.loads(summary.read_bytes()).items():
            points[re.split(r"[/\\]", key)[-1]] += [(step, value) for _, step, value in triples]
    else:
        for file in sorted((path / "logs").rglob("events.out.tfevents.*")):
            for tag, step, value in read_scalars(file):
                points[tag].append((step, value))
    if logged := _logged({_YUS_METRICS.get(tag, tag): own for tag, own in points.items()}):
        yield Curve(
            str(path),
            name,
            algorithm,
            f"Yu et al.'s code on {env}",
            int(run.removeprefix("run")),
            settings={"experiment": experiment},
            counts_wins=WIN_RATE in logged["values"],
            **logged,
        )


def published_curves(path: Path) -> Iterator[Curve]:
    published = json.loads(path.read_bytes())["paper_runs"]
    engine = f"StarCraft II {published['sc2_version']}, published"
    for map_name, algorithms in published["maps"].items():
        for label, runs in algorithms.items():
            for run in runs:
                values = {WIN_RATE: np.array(run["test_win_rate"]), RETURN: np.array(run["test_return"])}
                yield Curve(str(path), map_name, label, engine, run["run"], np.array(run["t_env"]), values)


def _logged(points: Points) -> dict[str, Any]:
    """The fields of a `Curve` that hold those `points` that are finite, or nothing if there is no test."""
    steps, values = {}, {}
    for metric, own in points.items():
        if kept := [(step, x) for step, x in own if isinstance(x, int | float) and math.isfinite(x)]:
            steps[metric] = np.array([step for step, _ in kept])
            values[metric] = np.array([value for _, value in kept], float)
    tests = [own for metric, own in steps.items() if metric.startswith("test_")]
    return {"steps": max(tests, key=len), "values": values, "steps_by_metric": steps} if tests else {}
