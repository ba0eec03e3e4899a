"""Sorts curves into cells, one for each map and method. Only the curves of one cell are ever pooled."""

import collections
import dataclasses
import functools
import json
from collections.abc import Sequence

import numpy as np

from jaxmarl.reporting.sources import Curve
from jaxmarl_envs.errors import require, unknown_name

NEARLY = 0.9  # a run that got this far counts as complete, at its last test
_MILLION, _OVERRUN = 1_000_000, 100_000  # the paper trains for 2.05M steps, and reports 2M


@dataclasses.dataclass(frozen=True)
class Method:
    name: str  # unique: the label, and whatever sets it apart
    label: str
    engine: str
    is_baseline: bool


@dataclasses.dataclass(frozen=True)
class Cell:
    map: str
    method: Method
    curves: list[Curve]
    end: int  # the last step that is reported

    @functools.cached_property
    def interval(self) -> int:
        return max(curve.interval or _typical_gap(curve.steps) for curve in self.curves)

    @property
    def complete(self) -> list[Curve]:
        """A seed that diverged keeps its last value. Leaving it out would flatter the method."""
        return [curve for curve in self.curves if curve.diverged or curve.steps[-1] >= NEARLY * self.end]

    def at(self, metric: str, steps: np.ndarray) -> np.ndarray:
        """[complete runs, steps]: each run's nearest test."""
        return np.array([nearest(curve, metric, steps) for curve in self.complete])


@dataclasses.dataclass(frozen=True)
class Study:
    metric: str
    cells: dict[tuple[str, Method], Cell]
    notes: list[str]

    @property
    def maps(self) -> list[str]:
        return list(dict.fromkeys(name for name, _ in self.cells))

    @property
    def methods(self) -> list[Method]:
        methods = {method for _, method in self.cells}
        return sorted(methods, key=lambda method: (method.is_baseline, method.name.lower(), method.name))

    def on(self, map_name: str) -> list[Cell]:
        return [self.cells[map_name, method] for method in self.methods if (map_name, method) in self.cells]


def grid(end: int, interval: int) -> np.ndarray:
    """The multiples of the interval, with the last one moved to `end`."""
    return np.append(np.arange(0, end - interval / 2, interval, dtype=int), end)


def nearest(curve: Curve, metric: str, steps: np.ndarray) -> np.ndarray:
    return curve.values[metric][np.searchsorted((curve.steps[1:] + curve.steps[:-1]) / 2, steps)]


def study_of(
    curves: list[Curve], metric: str, maps: Sequence[str], until: int | None, notes: list[str]
) -> Study:
    require(curves, f"there is nothing to report: {'; '.join(notes)}")
    for name in maps:
        if name not in (known := sorted({curve.map for curve in curves})):
            raise unknown_name("map", name, known)
    curves = [curve for curve in curves if not maps or curve.map in maps]
    if metric not in (known := sorted({key for curve in curves for key in curve.values})):
        raise unknown_name("metric", metric, known)
    notes += sorted({f"left out {c.source}: it has no {metric}" for c in curves if metric not in c.values})
    curves = [curve for curve in curves if metric in curve.values]

    seeds: dict[tuple[str, Method], dict[int | str, Curve]] = {}
    for curve, *key in sorted(
        zip(curves, _map_names(curves), _methods(curves), strict=True), key=lambda x: (x[1], -x[0].steps[-1])
    ):
        first = seeds.setdefault(tuple(key), {}).setdefault(curve.seed, curve)  # type: ignore[arg-type]
        if first is not curve:
            notes.append(f"left out seed {curve.seed} of {curve.source}: {first.source} has the same run")
    cells = {}
    for (map_name, method), own in seeds.items():
        reached = max(int(curve.steps[-1]) for curve in own.values())
        if until is None and reached >= _MILLION and reached % _MILLION < _OVERRUN:
            reached -= reached % _MILLION
        cell = cells[map_name, method] = Cell(
            map_name, method, list(own.values()), min(reached, until or reached)
        )
        notes += _remarks(cell)
    if len(engines := sorted({curve.engine for curve in curves})) > 1:
        notes.append(f"the runs come from several engines, which are kept apart: {'; '.join(engines)}")
    return Study(metric, cells, notes)


def _remarks(cell: Cell) -> list[str]:
    remarks = []
    for curve in cell.curves:
        which = f"seed {curve.seed} of {cell.method.name} on {cell.map}"
        if curve.diverged:
            remarks.append(f"{which} diverged, and keeps the value of its last test")
        elif curve.steps[-1] < NEARLY * cell.end:
            remarks.append(
                f"{which} stops at step {curve.steps[-1]:,}: it is in its map's curve, and no table"
            )
    return remarks


def _map_names(curves: list[Curve]) -> list[str]:
    """Two map files of one name are two maps."""
    versions = collections.Counter(name for name, _ in {(curve.map, curve.map_digest) for curve in curves})
    return [f"{c.map} ({c.map_digest or 'built in'})" if versions[c.map] > 1 else c.map for c in curves]


def _methods(curves: list[Curve]) -> list[Method]:
    """A name shows the engine if there are several, and each setting in which its label's runs differ."""
    settings = [
        {
            f"{k.removeprefix('algo.')}={v if isinstance(v, str) else json.dumps(v)}"
            for k, v in c.settings.items()
        }
        for c in curves
    ]
    shared: dict[tuple[str, str], set[str]] = {}
    for curve, own in zip(curves, settings, strict=True):
        shared[curve.label, curve.engine] = shared.get((curve.label, curve.engine), own) & own
    mixed = len({curve.engine for curve in curves}) > 1
    methods = []
    for curve, own in zip(curves, settings, strict=True):
        apart = [*sorted(own - shared[curve.label, curve.engine]), curve.engine * mixed]
        name = f"{curve.label} ({', '.join(filter(None, apart))})" if any(apart) else curve.label
        methods.append(Method(name, curve.label, curve.engine, curve.is_baseline))
    return methods


def _typical_gap(steps: np.ndarray) -> int:
    """To one significant digit, since tests drift."""
    return max(int(float(f"{np.median(np.diff(steps, prepend=0)):.1g}")), 1)
