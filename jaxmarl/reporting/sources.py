"""Reads curves: from our run folders, from PyMARL's Sacred folders, and from files of published runs."""

import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxmarl.algorithms.registry import PARENTS
from jaxmarl.config.algorithm_settings import MODULE_KEYS
from jaxmarl.config.dotted import dotted
from jaxmarl.config.presets import METHOD_FLAGS
from jaxmarl.config.run_config import resolve
from jaxmarl.reporting.curves import Curve, across_releases
from jaxmarl.storage.metrics import RETURN, WIN_RATE, Row
from jaxmarl.storage.provenance import engine_of, headline_metric, plays_smac
from jaxmarl.storage.run_folder import RunFolder
from jaxmarl.storage.run_record import RunRecord
from jaxmarl.storage.steps import Timeline, by_member
from jaxmarl.storage.stored_settings import INCIDENTAL, comparable, plain
from jaxmarl_common.code_digest import digest
from jaxmarl_common.errors import InputError, require
from jaxmarl_envs.identity import smacs_task_arguments
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.scenario_file import is_built_in

# Runs that differ only in these are samples of one method. The engine and the map are kept apart elsewhere.
_NOT_THE_METHOD = INCIDENTAL | {
    *("map", "name", "backend", "seed", "seeds", "group_size", "deterministic", "test_interval"),
    *("log_interval", "runner_log_interval", "learner_log_interval", "save_model_interval", "repeat_id"),
    *("learner.extends", "learner.own_test_policy"),
    *("use_cuda", "use_tensorboard", "buffer_cpu_only", "local_results_path"),
}
_NOT_METRICS = {"seed", "step", "t_env", "variant", "diverged", "not_finite"}


def read_curves(sources: Sequence[Path | RunRecord], notes: list[str]) -> list[Curve]:
    """Every curve in or below the `sources`. What cannot be read is left out, with a line in `notes`."""
    runs: dict[Path | int, Path | RunRecord] = {}
    for source in sources:
        if isinstance(source, RunRecord):
            runs[id(source)] = source
            continue
        require(source.exists(), f"{source} does not exist")
        found = [source] if source.is_file() else sorted(_run_folders(source))
        require(found, f"{source} holds no run folder, of ours or of Sacred's")
        runs |= {place.resolve(): place for place in found}
    curves = []
    for run in runs.values():
        place = run.source if isinstance(run, RunRecord) else run
        try:
            own = list(_curves(run))
            require(own, "it has no test yet")
            curves += own
        except InputError as error:
            notes.append(f"left out {place}: {error}")
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            notes.append(f"left out {place}: it is damaged, or in another layout ({error!r})")
    return across_releases(curves)


def _run_folders(path: Path) -> Iterator[Path]:
    """It follows links, each once."""
    seen = set[str]()
    for folder, inner, files in os.walk(path, followlinks=True):
        inner.sort()
        if os.path.realpath(folder) in seen:
            inner.clear()
        elif {"run.json", "info.json"} & set(files):
            yield Path(folder)
        seen.add(os.path.realpath(folder))


def _curves(run: Path | RunRecord) -> Iterator[Curve]:
    if isinstance(run, RunRecord):
        return _ours(run)
    if run.is_file():
        return _published(run)
    if (run / "config.json").exists():
        return _sacred(run)
    folder = RunFolder.open(run)
    return _ours(folder.record(folder.rows()))


def _ours(run: RunRecord) -> Iterator[Curve]:
    stored, origin, identity = comparable(run.stored), run.provenance, run.identity
    require(not stored["evaluate"], "it only evaluates a checkpoint")
    algo = stored.get("learner.extends", stored["algo.name"])
    stored |= dotted(identity.get("env_args", {}), "env_args.")
    if origin["backend"] == "microrts":
        stored.pop("env_args.opponent", None)  # it is in the engine's name
    method, task = method_and_task(stored, plays_smac(origin))
    if changes := origin.get("earlier_code"):
        method["new_code_after_step"] = [step for change in changes for step in change["until_steps"]]
    smac_map = {"map": origin["map"]} if is_built_in(origin["map"]) else {}
    usual = comparable(plain(resolve({"algo": algo, "preset": stored["preset"], **smac_map})))
    usual = {f"env_args.{key}": getattr(Flags, key) for key in METHOD_FLAGS} | usual
    usual |= {"preset": "paper", "algo.name": stored["name"]}
    # Of an environment object, format 1 kept only the name.
    is_unknown = stored["map"].startswith("<") and "identity" not in origin
    digests, earlier = _digests(run, identity), _digests(run, identity | origin.get("version_1_digests", {}))

    members = by_member(run.rows)
    timeline = Timeline(members, stored["test_interval"], stored["t_max"])
    for member, own in members.items():
        if tests := [row for row in own if WIN_RATE in row]:
            settings = method | dict(member.variant)
            if stored["checkpoint_path"]:  # the run there may have been trained further between two starts
                settings["from_step"] = (
                    round(tests[0]["t_env"] / stored["test_interval"]) * stored["test_interval"]
                )
            yield Curve(
                run.source,
                origin["map"],
                stored["name"],
                engine_of(origin),
                member.seed,
                np.array([row["t_env"] for row in tests]),
                _columns(tests),
                {key: value for key, value in settings.items() if value != usual.get(key)},
                stored["test_interval"],
                "unrecorded" if is_unknown else digests[0],
                is_baseline=not PARENTS[algo].learns,
                diverged=bool(own[-1].get("diverged")),
                task=task,
                code=digests[1],
                swept=tuple(dict(member.variant)),
                all_settings=settings,
                start=timeline.first(own),
                t_max=stored["t_max"],
                counts_wins=headline_metric(origin) == WIN_RATE,
                last_step=timeline.last(tests[-1]),
                later_digests={old: new for old, new in zip(earlier, digests, strict=True) if old != new},
            )


def _digests(run: RunRecord, identity: Mapping[str, Any]) -> tuple[str, str]:
    """Of its map, and of all its other code, with any that it had earlier."""
    keys = [key for key in dict.fromkeys([*MODULE_KEYS, *identity]) if key not in ("map", "env_args")]
    # What a run of format 1 recorded when it was resumed may not be the code that it began with.
    code = [(identity[key], run.began_in_format_1) for key in keys if key in identity]
    code += run.provenance.get("earlier_code", [])
    return identity.get("map", ""), digest(code) if code else ""


def _columns(tests: Sequence[Row]) -> dict[str, np.ndarray]:
    """Each metric's values, [tests], which are NaN where a row has none."""
    numbers = {key for row in tests for key, value in row.items() if isinstance(value, int | float)}
    columns = {key: np.array([row.get(key) for row in tests], float) for key in numbers - _NOT_METRICS}
    return {key: np.where(np.isfinite(x), x, np.nan) for key, x in columns.items() if np.isfinite(x).any()}


def _finite(points: Iterable[tuple[int, Any]]) -> tuple[np.ndarray, np.ndarray]:
    """The steps and the values of those points that are finite numbers."""
    kept = [
        (step, value) for step, value in points if isinstance(value, int | float) and math.isfinite(value)
    ]
    return np.array([step for step, _ in kept]), np.array([value for _, value in kept], float)


def _sacred(path: Path) -> Iterator[Curve]:
    config = dotted(json.loads((path / "config.json").read_bytes()))
    require(not config.get("evaluate"), "it only evaluates a checkpoint")
    info = json.loads((path / "info.json").read_bytes()) if (path / "info.json").exists() else {}
    steps, values = {}, {}
    for key in (key for key in info if info[key] and info.get(f"{key}_T")):
        unboxed = [x.get("value") if isinstance(x, dict) else x for x in info[key]]
        logged = _finite(
            zip(info[f"{key}_T"], unboxed, strict=False)
        )  # a killed run can stop between the two
        if len(logged[0]):
            steps[key], values[key] = logged
    sizes = [f"env_args.capability_config.{key}" for key in ("n_units", "n_enemies")]
    if str(config.get("env_args.map_name")).startswith("10gen_") and sizes[0] in config:
        n = config.pop(sizes[0])
        race, m = config["env_args.map_name"].removeprefix("10gen_"), config.pop(sizes[1], n)
        config["env_args.map_name"] = f"{race}_{n}_vs_{m}"
    if tests := [own for key, own in steps.items() if key.startswith("test_")]:
        every = max(tests, key=len)
        names = [config.pop(f"env_args.{key}", None) for key in ("map_name", "key")]
        config.pop("env_args.seed", None)  # PyMARL writes the run's seed there
        is_smac = str(config["env"]).startswith("sc2")
        method, task = method_and_task(config, is_smac)
        yield Curve(
            str(path),
            str(names[0] or names[1] or config["env"]),
            str(config["name"]),
            f"PyMARL on {config['env']} {config.get('env_args.game_version') or ''}".strip(),
            config["seed"],
            every,
            values,
            method,
            config["test_interval"],
            is_baseline=bool(config.get("env_args.heuristic_ai")),
            task=task,
            start=int(every[0] - config["test_interval"] // 2) if config.get("checkpoint_path") else 0,
            counts_wins=is_smac or WIN_RATE in values,
            steps_by_metric=steps,
        )


def _published(path: Path) -> Iterator[Curve]:
    published = json.loads(path.read_bytes())["paper_runs"]
    engine = f"StarCraft II {published['sc2_version']}, published"
    for map_name, algorithms in published["maps"].items():
        for label, runs in algorithms.items():
            for run in runs:
                values = {
                    WIN_RATE: np.array(run["test_win_rate"]),
                    RETURN: np.array(run["test_return"]),
                }
                yield Curve(str(path), map_name, label, engine, run["run"], np.array(run["t_env"]), values)


def method_and_task(settings: Mapping[str, Any], is_smac: bool) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings that make a method, and the environment's arguments that make a task."""
    method, task = {}, {}
    for key, value in settings.items():
        group, _, name = key.partition(".")
        if (group == "env_args" and not (is_smac and name in METHOD_FLAGS)) or (
            key == "pool.episode_limit" and value
        ):
            task[name] = value
        elif key not in (*_NOT_THE_METHOD, "pool.episode_limit") and group != "sweep":
            method[key] = value
    return method, smacs_task_arguments(task) if is_smac else task
