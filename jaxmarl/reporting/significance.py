"""Whether each method differs from a chosen one by more than their seeds do."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np
import scipy.stats

from jaxmarl.reporting import statistics, summaries
from jaxmarl.reporting.names import Method
from jaxmarl.reporting.study import Cell, Study
from jaxmarl.reporting.tables import Table

LEVEL = 0.05
_MOST_PERMUTATIONS = 200_000  # ten seeds against ten


class _Test(NamedTuple):
    map: str
    end: int
    ours: np.ndarray  # [seeds]
    theirs: np.ndarray  # [seeds], of the chosen method

    @property
    def permutations(self) -> int:
        return math.comb(len(self.ours) + len(self.theirs), len(self.ours))

    @property
    def p(self) -> float:
        """Of Mann and Whitney's two-sided rank test. With ties and very many seeds, it is approximate."""
        pooled = np.concatenate([self.ours, self.theirs])
        if (distinct := len(np.unique(pooled))) == 1:
            return 1.0
        method = "exact" if distinct == len(pooled) else "asymptotic"
        if method != "exact" and self.permutations <= _MOST_PERMUTATIONS and min(map(len, self[2:])) > 1:
            method = scipy.stats.PermutationMethod(n_resamples=np.inf)
        return float(scipy.stats.mannwhitneyu(self.ours, self.theirs, method=method).pvalue)


def significance_table(study: Study, chosen: Method) -> Table:
    rows = list[list[str]]()
    for method in (each for each in study.methods if each != chosen):
        pairs = [(study.cells.get((name, method)), study.cells.get((name, chosen))) for name in study.maps]
        tests = [test for a, b in pairs if a and b and (test := _test(a, b, study.metric))]
        values = [test.p for test in tests]
        for test, p, corrected in zip(tests, values, holm(values), strict=True):
            difference = test.ours.mean() - test.theirs.mean()
            verdict = "no difference shown"
            if corrected < LEVEL:
                verdict = "higher" if np.sign(test.ours[:, None] - test.theirs).sum() > 0 else "lower"
            elif 2 * len(tests) / test.permutations >= LEVEL:
                verdict = "too few seeds"
            counts = summaries.rounded(test.end, separator=""), f"{len(test.ours)} and {len(test.theirs)}"
            figures = *summaries.numbers([difference], study.metric), f"{p:.2g}", f"{corrected:.2g}"
            rows.append([test.map, str(method.label), *counts, *figures, verdict])
    caption = (
        f"Each method against {chosen.label}, in its {summaries.unit_of(study.metric)}, from"
        f" {summaries.seeds_phrase(list(study.cells.values()))}. A seed's score is its mean over the last"
        " tests that both methods reached. p is from Mann and Whitney's two-sided rank test, and is"
        f" corrected for each method's number of maps by Holm's rule. The verdict is at {LEVEL}; with too"
        f" few seeds, no outcome could reach that. {summaries.engines_sentence(study.engines)}"
    )
    header = ["map", "method", "steps", "seeds", "difference", "p", "corrected p", "verdict"]
    return Table(
        "significance",
        caption if rows else f"No other method shares a map with {chosen.label}.",
        header,
        rows,
    )


def holm(p: list[float]) -> np.ndarray:
    """The p-values, corrected for their number (Holm, 1979)."""
    order = np.argsort(p)
    return np.maximum.accumulate(np.take(p, order) * np.arange(len(p), 0, -1)).clip(max=1)[np.argsort(order)]


def _test(ours: Cell, theirs: Cell, metric: str) -> _Test | None:
    """None if a run begins after the other method has ended."""
    end = min((cell.end for cell in (ours, theirs) if not cell.method.is_baseline), default=0)
    if any(curve.start > end for cell in (ours, theirs) for curve in cell.curves):
        return None
    scores = (statistics.seed_means(dataclasses.replace(cell, end=end), metric) for cell in (ours, theirs))
    return _Test(ours.map, end, *(each.round(9) for each in scores))
