"""Sorts curves into cells, one for each map and method. Only the curves of one cell are ever pooled."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from jaxmarl.reporting.curves import Curve
from jaxmarl.reporting.names import Method, map_names, methods
from jaxmarl.storage.steps import first_test_from
from jaxmarl_common.errors import require, unknown_name

Final = Literal["smac", "mean", "last"]  # the rules for a final figure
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
    def clock(self) -> str:
        return "updates" if self.curves[0].dataset else "steps"

    @property
    def kind(self) -> str:
        """Maps of different kinds are never summed up together."""
        return " ".join(["offline"] * (self.clock == "updates") + ["unseen"] * self.curves[0].is_unseen)

    @property
    def complete(self) -> list[Curve]:
        """A seed that diverged keeps its last value. Leaving it out would flatter the method."""
        return [curve for curve in self.curves if curve.diverged or curve.steps[-1] >= NEARLY * self.end]

    def at(self, metric: str, steps: np.ndarray) -> np.ndarray:
        """[complete runs, steps]: each run's values, or NaN before it began."""
        return np.array([values_at(curve, metric, steps) for curve in self.complete])


@dataclasses.dataclass(frozen=True)
class Study:
    metric: str
    cells: dict[tuple[str, Method], Cell]
    methods: list[Method]  # in the order of legends and tables
    notes: list[str]
    smooth: int = 1  # the number of tests that a point of a curve averages
    final: Final = "smac"

    @property
    def maps(self) -> list[str]:
        return list(dict.fromkeys(name for name, _ in self.cells))

    @property
    def engines(self) -> list[str]:
        return sorted({method.engine for method in self.methods}, key=lambda name: (name.lower(), name))

    def showing(self, shown: Mapping[Method, Method], smooth: int, final: Final = "smac") -> "Study":
        """With only the methods that are keys of `shown`, in its order, and each replaced by its value.

        Those that get one label become one method, if they ran on one engine and on different maps.
        """
        methods, cells = dict[str, Method](), dict[tuple[str, Method], Cell]()
        for old, new in shown.items():
            if old in self.methods:
                methods.setdefault(str(new.label), new)
        for (name, old), cell in self.cells.items():
            if old in shown:
                new = methods[str(shown[old].label)]
                require(
                    (name, new) not in cells
                    and (new.engine, new.is_baseline) == (old.engine, old.is_baseline),
                    f"two methods would be called {str(new.label)!r}: give each its own name",
                )
                cells[name, new] = dataclasses.replace(cell, method=new)
        return Study(self.metric, cells, list(methods.values()), self.notes, smooth, final)

    def by_kind(self) -> dict[str, "Study"]:
        kinds = dict.fromkeys(cell.kind for cell in self.cells.values())
        cells = {kind: {key: cell for key, cell in self.cells.items() if cell.kind == kind} for kind in kinds}
        return {
            kind: dataclasses.replace(
                self, cells=own, methods=[m for m in self.methods if m in {x for _, x in own}]
            )
            for kind, own in cells.items()
        }

    def on(self, map_name: str) -> list[Cell]:
        return [self.cells[map_name, method] for method in self.methods if (map_name, method) in self.cells]


def grid(end: int, interval: int) -> np.ndarray:
    """The multiples of the interval, with the last one moved to `end`."""
    return np.append(np.arange(0, end - interval / 2, interval, dtype=int), end)


def values_at(curve: Curve, metric: str, steps: np.ndarray) -> np.ndarray:
    """By the rule of `storage/steps.py`. Another project's tests drift, so there the nearest one counts."""
    tested, first = curve.steps_of(metric), curve.start
    if curve.last_step is not None:
        index = first_test_from(steps, tested).clip(max=len(tested) - 1)
    else:
        index = np.searchsorted((tested[1:] + tested[:-1]) / 2, steps)
        if not metric.startswith("test_"):  # a statistic of training has no value before the first update
            first = max(first, tested[0] - (curve.interval or 0) / 2)
    return np.where(steps < first, np.nan, curve.values[metric][index])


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
    late = {c.source for c in curves if until and np.isnan(values_at(c, metric, np.array([until]))).all()}
    notes += sorted(f"left out {source}: it begins after step {until:,}" for source in late)
    curves = [curve for curve in curves if curve.source not in late]
    require(curves, f"there is nothing to report: {'; '.join(notes)}")

    seeds: dict[tuple[str, Method], dict[int | str, Curve]] = {}
    names = map_names(curves)
    for curve, *key in sorted(
        zip(curves, names, methods(curves, names), strict=True),
        key=lambda x: (x[0].is_unseen, x[1], -x[0].steps[-1]),
    ):
        first = seeds.setdefault(tuple(key), {}).setdefault(curve.seed, curve)  # type: ignore[arg-type]
        if first is not curve:
            notes.append(f"left out seed {curve.seed} of {curve.source}: {first.source} has the same run")
    cells = {}
    for (map_name, method), own in seeds.items():
        cells[map_name, method] = _cell(map_name, method, list(own.values()), until)
    order = sorted({method for _, method in cells}, key=lambda m: (m.is_baseline, m.name.lower(), m.name))
    return Study(metric, cells, order, notes)


def _cell(map_name: str, method: Method, curves: list[Curve], until: int | None) -> Cell:
    reached = max(int(curve.steps[-1]) if curve.last_step is None else curve.last_step for curve in curves)
    if all(curve.diverged for curve in curves):  # they keep their last values to the planned end
        reached = max(reached, *(curve.t_max for curve in curves))
    cell, start = Cell(map_name, method, curves, reached), max(curve.start for curve in curves)
    cut = until or reached
    if until is None and reached % _MILLION < _OVERRUN and start < reached - reached % _MILLION:
        cut -= reached % _MILLION
    if cut >= reached:
        return cell
    if any(curve.last_step is not None for curve in curves):  # a later test must not count for the cut
        cut = max(cut - cut % cell.interval, min(start, cut))
    return dataclasses.replace(cell, end=cut)


def _typical_gap(steps: np.ndarray) -> int:
    """To one significant digit, since tests drift."""
    return max(int(float(f"{np.median(np.diff(steps, prepend=0)):.1g}")), 1)
