"""Sorts curves into cells, one for each map and method. Only the curves of one cell are ever pooled."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence

import numpy as np

from jaxmarl.reporting.names import Method, map_names, methods
from jaxmarl.reporting.sources import Curve
from jaxmarl_envs.errors import require, unknown_name

NEARLY = 0.9  # a run that got this far counts as complete, at its last test
_MILLION, _OVERRUN = 1_000_000, 100_000  # the paper trains for 2.05M steps, and reports 2M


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
        """[complete runs, steps]: each run's nearest test, or NaN before it began."""
        return np.array([nearest(curve, metric, steps) for curve in self.complete])


@dataclasses.dataclass(frozen=True)
class Study:
    metric: str
    cells: dict[tuple[str, Method], Cell]
    methods: list[Method]  # in the order of legends and tables
    notes: list[str]
    smooth: int = 1  # the number of tests that a point of a curve averages

    @property
    def maps(self) -> list[str]:
        return list(dict.fromkeys(name for name, _ in self.cells))

    @property
    def engines(self) -> list[str]:
        return sorted({method.engine for method in self.methods}, key=lambda name: (name.lower(), name))

    def showing(self, shown: Mapping[Method, Method], smooth: int) -> "Study":
        """With only the methods that are keys of `shown`, in its order, and each replaced by its value."""
        methods = [new for old, new in shown.items() if old in self.methods]
        labels = [str(method.label) for method in methods]
        for label in labels:
            require(
                labels.count(label) == 1, f"two methods would be called {label!r}: give each its own name"
            )
        cells = {
            (name, shown[method]): dataclasses.replace(cell, method=shown[method])
            for (name, method), cell in self.cells.items()
            if method in shown
        }
        return Study(self.metric, cells, methods, self.notes, smooth)

    def on(self, map_name: str) -> list[Cell]:
        return [self.cells[map_name, method] for method in self.methods if (map_name, method) in self.cells]


def grid(end: int, interval: int) -> np.ndarray:
    """The multiples of the interval, with the last one moved to `end`."""
    return np.append(np.arange(0, end - interval / 2, interval, dtype=int), end)


def nearest(curve: Curve, metric: str, steps: np.ndarray) -> np.ndarray:
    tested = curve.steps_of(metric)
    values = curve.values[metric][np.searchsorted((tested[1:] + tested[:-1]) / 2, steps)]
    # A statistic of training has no value before the first update.
    first = 0 if metric.startswith("test_") else tested[0] - (curve.interval or 0) / 2
    return np.where(steps < max(curve.start, first), np.nan, values)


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
    curves = [dataclasses.replace(c, steps=c.steps_of(metric)) for c in curves if metric in c.values]
    late = {c.source for c in curves if until and np.isnan(nearest(c, metric, np.array([until]))).all()}
    notes += sorted(f"left out {source}: it begins after step {until:,}" for source in late)
    curves = [curve for curve in curves if curve.source not in late]
    require(curves, f"there is nothing to report: {'; '.join(notes)}")

    seeds: dict[tuple[str, Method], dict[int | str, Curve]] = {}
    for curve, *key in sorted(
        zip(curves, map_names(curves), methods(curves), strict=True), key=lambda x: (x[1], -x[0].steps[-1])
    ):
        first = seeds.setdefault(tuple(key), {}).setdefault(curve.seed, curve)  # type: ignore[arg-type]
        if first is not curve:
            notes.append(f"left out seed {curve.seed} of {curve.source}: {first.source} has the same run")
    cells = {}
    for (map_name, method), own in seeds.items():
        reached = max(int(curve.steps[-1]) for curve in own.values())
        if all(curve.diverged for curve in own.values()):  # they keep their last values to the planned end
            reached = max(reached, *(curve.t_max for curve in own.values()))
        start = max(curve.start for curve in own.values())
        if (
            until is None
            and reached >= _MILLION
            and reached % _MILLION < _OVERRUN
            and start < reached - reached % _MILLION
        ):
            reached -= reached % _MILLION
        cells[map_name, method] = Cell(map_name, method, list(own.values()), min(reached, until or reached))
    order = sorted({method for _, method in cells}, key=lambda m: (m.is_baseline, m.name.lower(), m.name))
    return Study(metric, cells, order, notes)


def _typical_gap(steps: np.ndarray) -> int:
    """To one significant digit, since tests drift."""
    return max(int(float(f"{np.median(np.diff(steps, prepend=0)):.1g}")), 1)
