"""Reads curves: from our run folders, and from whatever else lies in the places that a user names."""

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxmarl.algorithms.registry import PARENTS
from jaxmarl.config.algorithm_settings import MODULE_KEYS
from jaxmarl.config.dotted import dotted
from jaxmarl.config.idle_settings import OF_SELF_PLAY
from jaxmarl.config.presets import METHOD_FLAGS
from jaxmarl.config.run_config import Config, resolve
from jaxmarl.reporting.csv_curves import csv_curves
from jaxmarl.reporting.curves import Curve, across_releases
from jaxmarl.reporting.other_projects import is_yus_run, published_curves, sacred_curves, yu_curves
from jaxmarl.reporting.tasks import method_and_task
from jaxmarl.storage.identity import OF_THE_TASKS
from jaxmarl.storage.metrics import WIN_RATE, Row
from jaxmarl.storage.provenance import engine_of, headline_metric, is_unseen, plays_smac
from jaxmarl.storage.run_folder import RunFolder
from jaxmarl.storage.run_record import RunRecord
from jaxmarl.storage.steps import Timeline, by_member, clock_of
from jaxmarl.storage.stored_settings import CENTRALISED, RIVALS, comparable, plain
from jaxmarl_common.code_digest import digest
from jaxmarl_common.errors import InputError, require
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.scenario_file import is_built_in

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
        require(found, f"{source} holds no run folder, of ours, of Sacred's or of Yu et al.'s")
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
        elif {"run.json", "info.json"} & set(files) or is_yus_run(Path(folder)):
            inner[:] = [name for name in inner if name != RIVALS]
            yield Path(folder)
        seen.add(os.path.realpath(folder))


def _curves(run: Path | RunRecord) -> Iterator[Curve]:
    if isinstance(run, RunRecord):
        return itertools.chain(*map(_ours, run.by_map()))
    if run.is_file():
        return published_curves(run) if run.suffix.lower() == ".json" else csv_curves(run)
    if (run / "config.json").exists():
        return sacred_curves(run)
    if is_yus_run(run) and not (run / "run.json").exists():
        return yu_curves(run)
    folder = RunFolder.open(run)
    return _curves(folder.record(folder.rows()))


def _ours(run: RunRecord) -> Iterator[Curve]:
    stored, origin, identity = comparable(run.stored), run.provenance, run.identity
    require(not stored["evaluate"], "it only evaluates a checkpoint")
    algo = stored.get("learner.extends", stored["algo.name"])
    stored |= dotted(identity.get("env_args", {}), "env_args.")
    if origin["backend"] == "microrts":
        stored.pop("env_args.opponent", None)  # it is in the engine's name
    method, task = method_and_task(
        stored,
        plays_smac(origin),
    )
    if origin.get("trained_on", [origin["map"]]) != [origin["map"]]:
        method |= {"trained_on": "+".join(origin["trained_on"]), "data": origin["trained_with"][:6] or None}
    if changes := origin.get("earlier_code"):
        method["new_code_after_step"] = [step for change in changes for step in change["until_steps"]]
    smac_map = {"map": origin["map"]} if is_built_in(origin["map"]) else {}
    usual = comparable(plain(resolve({"algo": algo, "preset": stored["preset"], **smac_map}, "allow")))
    usual = {f"env_args.{key}": getattr(Flags, key) for key in METHOD_FLAGS} | usual
    usual |= {key: getattr(Config, key) for key in OF_SELF_PLAY}
    usual |= {CENTRALISED: False, "preset": "paper", "algo.name": stored["name"]}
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
                    round(clock_of(tests[0]) / stored["test_interval"]) * stored["test_interval"]
                )
            yield Curve(
                run.source,
                origin["map"],
                stored["name"],
                engine_of(origin),
                member.seed,
                np.array([clock_of(row) for row in tests]),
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
                dataset=_dataset(run),
                is_unseen=is_unseen(origin),
            )


def _dataset(run: RunRecord) -> tuple[str, str] | None:
    """The name and the digest of its map's dataset. An unseen map has those of all the trained ones."""
    if not (digests := run.identity.get("dataset")):
        return None
    names, map = (
        dict(zip(digests, (Path(path).stem for path in run.stored["dataset"]), strict=True)),
        run.provenance["map"],
    )
    return (
        (names[map], digests[map])
        if map in digests
        else ("+".join(dict.fromkeys(names.values())), digest(digests))
    )


def _digests(run: RunRecord, identity: Mapping[str, Any]) -> tuple[str, str]:
    """Of its map, and of all its other code, with any that it had earlier."""
    keys = [key for key in dict.fromkeys([*MODULE_KEYS, *identity]) if key not in OF_THE_TASKS]
    # What a run of format 1 recorded when it was resumed may not be the code that it began with.
    code = [(identity[key], run.began_in_format_1) for key in keys if key in identity]
    code += run.provenance.get("earlier_code", [])
    return identity.get("map", ""), digest(code) if code else ""


def _columns(tests: Sequence[Row]) -> dict[str, np.ndarray]:
    """Each metric's values, [tests], which are NaN where a row has none."""
    numbers = {key for row in tests for key, value in row.items() if isinstance(value, int | float)}
    columns = {key: np.array([row.get(key) for row in tests], float) for key in numbers - _NOT_METRICS}
    return {key: np.where(np.isfinite(x), x, np.nan) for key, x in columns.items() if np.isfinite(x).any()}
