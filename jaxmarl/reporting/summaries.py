"""What a report's tables say."""

import itertools
import math

from jaxmarl.reporting import statistics
from jaxmarl.reporting.statistics import Comparison, Estimate
from jaxmarl.reporting.study import Cell, Study
from jaxmarl.reporting.tables import Table
from jaxmarl.storage.metrics import is_rate, metric_name


def final_table(study: Study) -> Table:
    """The SMAC paper's Table 2."""
    learnt = [cell.end for cell in study.cells.values() if not cell.method.is_baseline]

    def entry(cell: Cell | None) -> str:
        if cell is None:
            return ""
        is_short = not cell.method.is_baseline and cell.end < 0.99 * max(learnt)
        return _number(statistics.final(cell, study.metric), study.metric) + f" at {cell.end:,}" * is_short

    end = max(learnt, default=0)
    span = f" within the last {statistics.window(end):,} steps of {end:,}" if learnt else ""
    span += ", or the same share of a shorter run" * any(each < 0.99 * end for each in learnt)
    return Table(
        "final",
        f"The highest median {_unit(study.metric)}{span}. Baselines show their mean. {_engines(study)}",
        ["map", *(method.name for method in study.methods)],
        [[name, *(entry(study.cells.get((name, m))) for m in study.methods)] for name in study.maps],
    )


def runs_table(study: Study) -> Table:
    rows = [
        [
            *(cell.map, cell.method.name, cell.method.engine, str(len(cell.complete)), str(cell.end)),
            _number(statistics.final(cell, study.metric), study.metric),
        ]
        for name in study.maps
        for cell in study.on(name)
    ]
    header = ["map", "method", "engine", "seeds", "steps", "final"]
    return Table("runs", "The complete runs behind each figure.", header, rows)


def aggregate_tables(comparison: Comparison) -> list[Table]:
    study, scores = (
        comparison.study,
        {method.name: comparison.scores(method) for method in comparison.methods},
    )
    maps = ", ".join(f"{name} at step {comparison.end(name):,}" for name in comparison.maps)
    how = (
        f"on {maps}, with a 95% bootstrap interval. A run's score is its mean over the"
        f" last tenth of those steps. {_engines(study)}"
    )
    means = [
        [name, *_cells(statistics.interquartile_mean(own), study.metric)] for name, own in scores.items()
    ]
    chances = [
        [a, b, *_cells(statistics.probability_of_improvement(scores[a], scores[b]), "probability")]
        for a, b in itertools.combinations(scores, 2)
    ]
    tables = [
        Table(
            "iqm",
            f"The interquartile mean {_unit(study.metric)} {how}",
            ["method", "IQM", "low", "high"],
            means,
        ),
        Table(
            "improvement",
            f"The probability that a run of X scores above one of Y {how}",
            ["X", "Y", "P(X > Y)", "low", "high"],
            chances,
        ),
    ]
    return [table for table in tables if table.rows]


def _cells(estimate: Estimate, metric: str) -> list[str]:
    return [_number(value, metric) for value in estimate]


def _number(value: float, metric: str) -> str:
    return "" if math.isnan(value) else f"{100 * value:.1f}" if is_rate(metric) else f"{value:.2f}"


def _unit(metric: str) -> str:
    return metric_name(metric) + " (%)" * is_rate(metric)


def _engines(study: Study) -> str:
    engines = sorted({method.engine for method in study.methods} - {""})
    return f"Engine: {'; '.join(engines)}." if engines else ""
