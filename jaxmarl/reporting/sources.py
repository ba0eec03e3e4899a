"""Reads test curves: from our run folders, from PyMARL's Sacred folders, and from files of published runs."""

import dataclasses
import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxmarl.algorithms import ALGORITHMS
from jaxmarl.config import resolve
from jaxmarl.members import Member
from jaxmarl.training.metrics import WIN_RATE, Row
from jaxmarl.training.provenance import engine_of
from jaxmarl.training.run_folder import RunFolder
from jaxmarl.training.stored_settings import INCIDENTAL, dotted, plain
from jaxmarl_envs import map_names
from jaxmarl_envs.errors import InputError, require

# Runs that differ only in these are samples of one method. The engine and the map are kept apart elsewhere.
_NOT_THE_METHOD = INCIDENTAL | {
    *("map", "name", "backend", "seed", "seeds", "group_size", "deterministic", "test_interval"),
    *("env_args.map_name", "env_args.key", "env_args.seed", "env_args.game_version", "env_args.debug"),
    *("log_interval", "runner_log_interval", "learner_log_interval", "save_model_interval", "repeat_id"),
    *("use_cuda", "use_tensorboard", "buffer_cpu_only", "local_results_path"),
}


@dataclasses.dataclass(frozen=True)
class Curve:
    """The tests of one seed."""

    source: Path
    map: str
    label: str
    engine: str
    seed: int | str
    steps: np.ndarray  # [tests]
    values: dict[str, np.ndarray]  # by metric, each [tests]
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)  # what sets its method apart
    interval: int | None = None  # between tests, where it is known
    map_digest: str = ""  # of a user's map file
    is_baseline: bool = False
    diverged: bool = False


def read_curves(paths: Sequence[Path], notes: list[str]) -> list[Curve]:
    """Every curve in or below `paths`. What cannot be read is left out, with a line in `notes`."""
    places: dict[Path, Path] = {}
    for path in paths:
        require(path.exists(), f"{path} does not exist")
        marks = (mark for name in ("run.json", "info.json") for mark in path.rglob(name))
        found = [path] if path.is_file() else sorted({mark.parent for mark in marks})
        require(found, f"{path} holds no run folder, of ours or of Sacred's")
        places |= {place.resolve(): place for place in found}
    curves = []
    for place in places.values():
        read = _published if place.is_file() else _sacred if (place / "config.json").exists() else _ours
        try:
            own = list(read(place))
            require(own, "it has no test yet")
            curves += own
        except InputError as error:
            notes.append(f"left out {place}: {error}")
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            notes.append(f"left out {place}: it is damaged, or in another layout ({error!r})")
    return curves


def _ours(path: Path) -> Iterator[Curve]:
    folder = RunFolder.open(path)
    stored, origin, algo = dotted(folder.stored()), folder.provenance(), folder.stored()["algo"]["name"]
    require(not stored["evaluate"], "it only evaluates a checkpoint")
    smac_map = {"map": stored["map"]} if stored["map"] in map_names() else {}
    usual = dotted(plain(resolve({"algo": algo, "preset": stored["preset"], **smac_map})))
    usual |= {"preset": "paper", "algo.name": stored["name"]}
    settings = {key: value for key, value in _of_the_method(stored).items() if value != usual.get(key)}
    digest = "".join(hashlib.sha256(file.read_bytes()).hexdigest()[:6] for file in path.glob("map/*"))
    members: dict[Member, list[Row]] = {}
    for row in folder.rows():
        members.setdefault(Member.of(row), []).append(row)
    for member, rows in members.items():
        if tests := [row for row in rows if WIN_RATE in row]:
            swept = dict(member.variant)
            yield Curve(
                path,
                origin["map"],
                stored["name"],
                engine_of(origin),
                member.seed,
                np.array([row["t_env"] for row in tests]),
                {key: np.array([row[key] for row in tests]) for key in tests[0] if key.startswith("test_")},
                {key: value for key, value in (settings | swept).items() if value != usual.get(key)},
                stored["test_interval"],
                digest,
                is_baseline=not ALGORITHMS[algo].learns,
                diverged=bool(rows[-1].get("diverged")),
            )


def _sacred(path: Path) -> Iterator[Curve]:
    config = dotted(json.loads((path / "config.json").read_bytes()))
    require(not config.get("evaluate"), "it only evaluates a checkpoint")
    info = json.loads((path / "info.json").read_bytes()) if (path / "info.json").exists() else {}
    values = {
        key: np.array(
            [x["value"] if isinstance(x, dict) else x for x in info[key]], float
        )  # NumPy's are boxed
        for key in info
        if key.startswith("test_") and f"{key}_T" in info
    }
    if values:
        count = min(map(len, values.values()))  # a killed run can stop between two statistics
        yield Curve(
            path,
            str(config.get("env_args.map_name") or config.get("env_args.key") or config["env"]),
            str(config["name"]),
            f"PyMARL on {config['env']} {config.get('env_args.game_version') or ''}".strip(),
            config["seed"],
            np.array(info[f"{next(iter(values))}_T"][:count]),
            {key: each[:count] for key, each in values.items()},
            _of_the_method(config),
            config["test_interval"],
            is_baseline=bool(config.get("env_args.heuristic_ai")),
        )


def _published(path: Path) -> Iterator[Curve]:
    published = json.loads(path.read_bytes())["paper_runs"]
    engine = f"StarCraft II {published['sc2_version']}, published"
    for map_name, algorithms in published["maps"].items():
        for label, runs in algorithms.items():
            for run in runs:
                values = {
                    WIN_RATE: np.array(run["test_win_rate"]),
                    "test_return_mean": np.array(run["test_return"]),
                }
                yield Curve(path, map_name, label, engine, run["run"], np.array(run["t_env"]), values)


def _of_the_method(settings: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in settings.items() if k not in _NOT_THE_METHOD and not k.startswith("sweep.")}
