"""Finds the settings that were swept: those in which runs differ that are otherwise alike."""

import collections
import dataclasses
import json
from collections.abc import Hashable
from typing import Any

from jaxmarl.config.algorithm_settings import MODULE_KEYS
from jaxmarl.reporting import statistics
from jaxmarl.reporting.labels import labels_of, short_keys
from jaxmarl.reporting.study import Cell, Study
from jaxmarl_envs.smac.flags import Flags


@dataclasses.dataclass(frozen=True)
class Line:
    """Runs on one map that differ in the swept setting alone."""

    map: str
    label: str
    points: list[tuple[Any, Cell]]  # the setting's value, and the runs that had it


def sweeps_of(study: Study) -> dict[str, list[Line]]:
    """By setting. It makes no difference whether the runs came from one program or from several."""
    short = set(map(id, statistics.short_cells(study)))
    cells = [cell for name in study.maps for cell in study.on(name) if id(cell) not in short]
    task_keys = {key for cell in cells for key in cell.curves[0].task}
    runs = [(cell, _settings(cell, task_keys)) for cell in cells]
    keys = sorted({key for _, settings in runs for key in settings} - {"code", "map"})
    return {key: lines for key in keys if (lines := _lines(runs, key))}


def _settings(cell: Cell, task_keys: set[str]) -> dict[str, Any]:
    curve = cell.curves[0]
    task = {f"env_args.{key}": curve.task.get(key, getattr(Flags, key, "default")) for key in task_keys}
    return short_keys(curve.all_settings or curve.settings) | task | {"code": curve.code[:6]}


def _lines(runs: list[tuple[Cell, dict[str, Any]]], key: str) -> list[Line]:
    swept = {key, "code"} if key.partition(".")[0] in MODULE_KEYS else {key}
    groups = collections.defaultdict[tuple[Hashable, ...], list[tuple[Any, Cell]]](list)
    for cell, settings in runs:
        if key in settings:
            method, curve = cell.method, cell.curves[0]
            rest = json.dumps({k: v for k, v in settings.items() if k not in swept}, sort_keys=True)
            groups[curve.map, curve.map_digest, method.run_name, method.engine, rest].append(
                (settings[key], cell)
            )
    found = {group: own for group, own in groups.items() if len({repr(value) for value, _ in own}) > 1}
    names = {group[2:]: _algorithm([cell for _, cell in own]) for group, own in found.items()}
    labels = labels_of(
        [(name, str(engine), json.loads(str(rest))) for (_, engine, rest), name in names.items()]
    )
    label_of = dict(zip(names, map(str, labels), strict=True))
    return [
        Line(str(group[0]) if key.startswith("env_args.") else own[0][1].map, label_of[group[2:]], own)
        for group, own in found.items()
    ]


def _algorithm(cells: list[Cell]) -> str:
    """Its new name, if the user gave all of them the same."""
    names = {cell.method.label.algorithm for cell in cells}
    return names.pop() if len(names) == 1 else cells[0].method.run_name
