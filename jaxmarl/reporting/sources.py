"""Reads curves: from our run folders, from PyMARL's Sacred folders, and from files of published runs."""

import dataclasses
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxmarl.algorithms.registry import PARENTS
from jaxmarl.config.algorithm_settings import MODULE_KEYS
from jaxmarl.config.members import Member
from jaxmarl.config.run_config import resolve
from jaxmarl.storage.identity import METHOD_FLAGS, task_flags
from jaxmarl.storage.metrics import RETURN, WIN_RATE, Row, headline_metric
from jaxmarl.storage.provenance import counts_wins, engine_of
from jaxmarl.storage.run_folder import RunFolder
from jaxmarl.storage.run_record import RunRecord
from jaxmarl.storage.stored_settings import INCIDENTAL, dotted, plain, without_file
from jaxmarl_envs.code_digest import digest
from jaxmarl_envs.errors import InputError, require
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.scenario_file import is_built_in

# Runs that differ only in these are samples of one method. The engine and the map are kept apart elsewhere.
_NOT_THE_METHOD = INCIDENTAL | {
    *("map", "name", "backend", "seed", "seeds", "group_size", "deterministic", "test_interval"),
    *("env_args.map_name", "env_args.key", "env_args.seed", "env_args.game_version", "env_args.debug"),
    *("log_interval", "runner_log_interval", "learner_log_interval", "save_model_interval", "repeat_id"),
    *("env_args.window_size_x", "env_args.window_size_y", "env_args.opponent"),
    *("learner.extends", "learner.own_test_policy"),
    *("use_cuda", "use_tensorboard", "buffer_cpu_only", "local_results_path"),
}


@dataclasses.dataclass(frozen=True)
class Curve:
    """The tests of one seed, and its other logged statistics."""

    source: str  # a folder, a file, or a description of a result
    map: str
    label: str
    engine: str
    seed: int | str
    steps: np.ndarray  # [tests]
    values: dict[str, np.ndarray]  # by metric, each [tests]
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)  # what sets its method apart
    interval: int | None = None  # between tests, where it is known
    map_digest: str = ""  # of a user's map file or environment
    is_baseline: bool = False
    diverged: bool = False
    task: dict[str, Any] = dataclasses.field(default_factory=dict)  # the environment's arguments
    code: str = ""  # a digest of the user's learner, agent, mixer and optimiser
    swept: tuple[str, ...] = ()  # the keys of its run's sweep
    all_settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    start: int = 0  # the step at which it began, from earlier weights
    t_max: int = 0  # the step that it was meant to reach, where that is known
    counts_wins: bool = True
    steps_by_metric: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)  # where they differ

    def steps_of(self, metric: str) -> np.ndarray:
        return self.steps_by_metric.get(metric, self.steps)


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
    return curves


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
    return _sacred(run) if (run / "config.json").exists() else _ours(RunFolder.open(run).record())


def _ours(run: RunRecord) -> Iterator[Curve]:
    stored, origin, identity, rows = dotted(run.stored), run.provenance, run.identity, run.rows
    require(not stored["evaluate"], "it only evaluates a checkpoint")
    algo = stored.get("learner.extends", stored["algo.name"])
    own_code = [key for key in dict.fromkeys([*MODULE_KEYS, *identity]) if key not in ("map", "env_args")]
    stored |= dotted(identity.get("env_args", {}), "env_args.")
    stored |= {
        f"algo.{key}": without_file(text)
        for key in ("name", *own_code)
        if (text := stored.get(f"algo.{key}"))
    }
    smac_map = {"map": origin["map"]} if is_built_in(origin["map"]) else {}
    usual = dotted(plain(resolve({"algo": algo, "preset": stored["preset"], **smac_map})))
    usual = {f"env_args.{key}": getattr(Flags, key) for key in METHOD_FLAGS} | usual
    usual |= {"preset": "paper", "algo.name": stored["name"]}
    # Of an environment object, format 1 kept only the name.
    is_unknown = stored["map"].startswith("<") and "identity" not in origin
    # What a run of format 1 recorded when it was resumed may not be the code that it began with.
    code = [(identity[key], run.began_in_format_1) for key in own_code if key in identity]
    members: dict[Member, list[Row]] = {}
    for row in rows:
        members.setdefault(Member.of(row), []).append(row)
    for member, own in members.items():
        if tests := [row for row in own if WIN_RATE in row]:
            settings = of_the_method(stored) | dict(member.variant)
            if stored["checkpoint_path"]:  # the run there may have been trained further between two starts
                settings["from_step"] = (
                    round(tests[0]["t_env"] / stored["test_interval"]) * stored["test_interval"]
                )
            logged = {
                key: _finite((row["t_env"], row[key]) for row in own if key in row) for key in _keys(own)
            }
            yield Curve(
                run.source,
                origin["map"],
                stored["name"],
                engine_of(origin),
                member.seed,
                np.array([row["t_env"] for row in tests]),
                {key: values for key, (steps, values) in logged.items() if len(steps)},
                {key: value for key, value in settings.items() if value != usual.get(key)},
                stored["test_interval"],
                "unrecorded" if is_unknown else identity.get("map", ""),
                is_baseline=not PARENTS[algo].learns,
                diverged=bool(own[-1].get("diverged")),
                task=_of_the_task(stored),
                code=digest(code) if code else "",
                swept=tuple(dict(member.variant)),
                all_settings=settings,
                start=tests[0]["t_env"],
                t_max=stored["t_max"],
                counts_wins=headline_metric(counts_wins(origin), rows) == WIN_RATE,
                steps_by_metric={key: steps for key, (steps, _) in logged.items()},
            )


def _keys(rows: Sequence[Row]) -> set[str]:
    return {key for row in rows for key in row} - {"seed", "t_env", "variant", "diverged", "not_finite"}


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
        yield Curve(
            str(path),
            str(config.get("env_args.map_name") or config.get("env_args.key") or config["env"]),
            str(config["name"]),
            f"PyMARL on {config['env']} {config.get('env_args.game_version') or ''}".strip(),
            config["seed"],
            every,
            values,
            of_the_method(config),
            config["test_interval"],
            is_baseline=bool(config.get("env_args.heuristic_ai")),
            task=_of_the_task(config),
            start=int(every[0] - config["test_interval"] // 2) if config.get("checkpoint_path") else 0,
            counts_wins=WIN_RATE in values,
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


def of_the_method(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: value
        for key, value in settings.items()
        if key not in _NOT_THE_METHOD and not key.startswith("sweep.") and not _is_of_the_task(key)
    }


def _of_the_task(settings: Mapping[str, Any]) -> dict[str, Any]:
    given = {
        key: value for key, value in settings.items() if _is_of_the_task(key) and key not in _NOT_THE_METHOD
    }
    return task_flags({key.partition(".")[2]: value for key, value in given.items() if value is not None})


def _is_of_the_task(key: str) -> bool:
    return key == "pool.episode_limit" or (
        key.startswith("env_args.") and key.partition(".")[2] not in METHOD_FLAGS
    )
