"""The SMAC paper's summaries (Samvelyan et al., 2019), and those of Agarwal et al. (2021)."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import scipy.stats

from jaxmarl.reporting.curves import Curve
from jaxmarl.reporting.names import Method
from jaxmarl.reporting.smoothing import smoothed
from jaxmarl.reporting.study import NEARLY, Cell, Final, Study, grid, values_at
from jaxmarl.storage.metrics import is_score

_WINDOW = 250_000  # of the paper's 2M steps
LEAD = 1 / 32
_ROUNDING = 1e-3  # published win rates have four decimals
_RESAMPLES = 2000
FEWEST_RUNS = 5  # on each map, for an interval. Even the range of four misses their median one time in eight


class Estimate(NamedTuple):
    value: float
    low: float  # of the 95% interval; NaN if the runs support none
    high: float


def quartiles(cell: Cell, metric: str, smooth: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The steps, and the 25th, 50th and 75th percentile [3, steps]. A short run counts up to its end."""
    steps, complete = grid(cell.end, cell.interval), set(map(id, cell.complete))
    values = [
        np.where(
            (steps <= curve.steps[-1]) | (id(curve) in complete), values_at(curve, metric, steps), np.nan
        )
        for curve in cell.curves
    ]
    begun = ~np.isnan(values).all(0)
    return steps[begun], np.nanpercentile(smoothed(np.array(values), smooth)[:, begun], [25, 50, 75], axis=0)


def window(end: int) -> int:
    """The paper's last 250,000 steps, or the same share of a run that is shorter than the paper's."""
    return min(_WINDOW, end // 8)


class Spread(NamedTuple):
    """A final figure, and what the seeds behind it give."""

    value: float
    low: float  # their 25th percentile
    high: float  # their 75th
    mean: float  # of their means over the last `window` of steps
    deviation: float  # the standard deviation of those means, or NaN for one seed


def final(cell: Cell, metric: str, rule: Final = "smac") -> float:
    return final_spread(cell, metric, rule).value


def final_spread(cell: Cell, metric: str, rule: Final = "smac") -> Spread:
    """By SMAC's rule, a score gives its highest median in the last `window` of steps.

    For any other statistic, higher need not be better, so that rule gives the median of the seeds' means
    there. A policy that does not learn gives its mean under every rule.
    """
    means = seeds = seed_means(cell, metric)
    is_mean = rule == "mean" or cell.method.is_baseline
    if not is_mean and (rule == "last" or is_score(metric)):
        values = _last_tests(cell, metric)
        medians = np.nan_to_num(np.median(values, axis=0), nan=-np.inf)  # NaN until all seeds have begun
        seeds = values[:, -1 if rule == "last" else medians.argmax()]
    median, low, high = np.percentile(seeds, [50, 25, 75]).tolist()
    mean, deviation = float(means.mean()), float(means.std(ddof=1)) if len(means) > 1 else math.nan
    return Spread(mean if is_mean else median, low, high, mean, deviation)


def seed_means(cell: Cell, metric: str) -> np.ndarray:
    """[complete runs]: each one's mean over the last `window` of steps."""
    if cell.method.is_baseline:
        return np.array([np.nanmean(curve.values[metric]) for curve in cell.curves])
    return np.nanmean(_last_tests(cell, metric), axis=1)


def _last_tests(cell: Cell, metric: str) -> np.ndarray:
    """[complete runs, tests in the last `window` of steps]."""
    steps = np.append(np.arange(0, cell.end, cell.interval), cell.end)
    first = cell.end - window(cell.end)
    return np.array(
        [values_at(_within(x, metric, first, cell.end), metric, steps[steps >= first]) for x in cell.complete]
    )


def _within(curve: Curve, metric: str, first: int, last: int) -> Curve:
    """Where tests drift, the nearest one to a step may lie outside the window. Those are left out."""
    is_inside = (first <= curve.steps) & (curve.steps <= last)
    if curve.last_step is not None or not is_inside.any():
        return curve
    values = {metric: curve.values[metric][is_inside]}
    return dataclasses.replace(curve, steps=curve.steps[is_inside], values=values, steps_by_metric={})


def short_cells(study: Study) -> list[Cell]:
    """Those that would cut a comparison short, or that begin after it ends.

    On each map, methods are compared as far as the median one went. A trial run has no say in that: one that
    went no more than a tenth as far as the longest on its map, or as its own method on another map.
    """
    learnt = [cell for cell in study.cells.values() if not cell.method.is_baseline]

    def is_trial(cell: Cell) -> bool:
        return 10 * cell.end <= max(x.end for x in learnt if x.map == cell.map or x.method == cell.method) > 0

    short = []
    for name in study.maps:
        cells = [cell for cell in learnt if cell.map == name]
        ends = sorted(cell.end for cell in cells if not is_trial(cell))
        end = min((each for each in ends if each >= NEARLY * ends[len(ends) // 2]), default=0)
        short += [x for x in cells if is_trial(x) or x.end < end or any(c.start > end for c in x.complete)]
    return short


@dataclasses.dataclass(frozen=True)
class Comparison:
    """Methods that all ran on the same maps."""

    study: Study
    methods: list[Method]
    maps: list[str]

    @classmethod
    def of(cls, study: Study) -> "Comparison | None":
        """The largest such block of cells, preferring one with several methods."""
        learners = [method for method in study.methods if not method.is_baseline]
        short = {(cell.map, cell.method) for cell in short_cells(study)}
        played = {
            m: {name for name in study.maps if (name, m) in study.cells.keys() - short} for m in learners
        }
        pairs = itertools.combinations_with_replacement(played.values(), 2)
        blocks = [
            cls(study, [method for method in learners if maps <= played[method]], sorted(maps))
            for a, b in pairs
            if (maps := a & b)
        ]
        return max(blocks, key=lambda b: (len(b.methods) > 1, len(b.methods) * len(b.maps)), default=None)

    def cells(self, map_name: str) -> list[Cell]:
        return [self.study.cells[map_name, method] for method in self.methods]

    @property
    def all_cells(self) -> list[Cell]:
        return [cell for name in self.maps for cell in self.cells(name)]

    def end(self, map_name: str) -> int:
        """The step that every method reached on that map."""
        return min(cell.end for cell in self.cells(map_name))

    def over_time(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The steps; then the median across maps, and the number of maps led on, both [methods, steps]."""
        cells = [self.cells(name) for name in self.maps]
        every, metric, smooth = list(itertools.chain(*cells)), self.study.metric, self.study.smooth
        steps = grid(min(cell.end for cell in every), max(cell.interval for cell in every))
        medians = np.array(
            [[np.median(smoothed(c.at(metric, steps), smooth), axis=0) for c in row] for row in cells]
        )
        ranked = np.sort(medians, axis=1)
        runner_up = ranked[:, -2, None] if len(self.methods) > 1 else np.inf
        leads = np.where(
            np.isnan(medians).any((0, 1)), np.nan, (medians - runner_up >= LEAD - _ROUNDING).sum(0)
        )
        return steps, np.median(medians, axis=0), leads

    def scores(self, method: Method) -> list[np.ndarray]:
        """For each map, [runs]: the mean over the last tenth of the steps that every method reached there."""
        scores = []
        for name in self.maps:
            cell, end = self.study.cells[name, method], self.end(name)
            steps = grid(end, cell.interval)
            scores.append(np.nanmean(cell.at(self.study.metric, steps[steps >= 0.9 * end]), axis=1))
        return scores


def interquartile_mean(scores: Sequence[np.ndarray]) -> Estimate:
    """The mean of the middle half of all runs. Every map weighs the same, whatever its number of runs."""
    weights = np.concatenate([np.full(len(runs), 1 / len(runs) / len(scores)) for runs in scores])

    def statistic(*maps: np.ndarray, axis: int) -> np.ndarray:
        values = np.concatenate(maps, axis=-1)
        order = values.argsort(-1)
        inside = np.diff(weights[order].cumsum(-1).clip(0.25, 0.75), prepend=0.25, axis=-1)
        return 2 * (inside * np.take_along_axis(values, order, -1)).sum(-1)

    return _bootstrap(statistic, scores)


def probability_of_improvement(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> Estimate:
    """The chance that a run of `first` beats one of `second` on a random map. A tie counts half."""

    def statistic(*maps: np.ndarray, axis: int) -> np.ndarray:
        pairs = zip(maps[: len(first)], maps[len(first) :], strict=True)
        signs = [np.sign(np.round(x[..., None] - y[..., None, :], 9)).mean((-1, -2)) for x, y in pairs]
        return (1 + np.mean(signs, axis=0)) / 2

    return _bootstrap(statistic, [*first, *second])


def _bootstrap(statistic: Callable[..., np.ndarray], samples: Sequence[np.ndarray]) -> Estimate:
    """Resamples the runs within each map.

    The percentiles of few runs are too close together, so they are widened as Student's interval is
    (Hesterberg, 2015). If all resamples agree, that shows only that there were too few runs to differ.
    """
    value, fewest = float(statistic(*samples, axis=-1)), min(map(len, samples))
    if fewest >= FEWEST_RUNS:
        reach = (
            scipy.stats.t.ppf(0.975, sum(len(runs) - 1 for runs in samples)) * (fewest / (fewest - 1)) ** 0.5
        )
        level = 1 - 2 * scipy.stats.norm.sf(reach)
        low, high = scipy.stats.bootstrap(
            tuple(samples),
            statistic,
            n_resamples=_RESAMPLES,
            batch=100,
            confidence_level=level,
            method="percentile",
            random_state=0,
        ).confidence_interval
        if high - low > 1e-9 * max(abs(value), 1):
            return Estimate(value, float(low), float(high))
    return Estimate(value, math.nan, math.nan)
