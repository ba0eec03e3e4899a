"""What a report's tables say."""

import itertools
import math
from collections.abc import Iterable, Sequence

from jaxmarl.reporting import statistics
from jaxmarl.reporting.names import settings_text
from jaxmarl.reporting.statistics import Comparison
from jaxmarl.reporting.study import Cell, Study
from jaxmarl.reporting.tables import PAPER_CHARACTERS, Bold, Table
from jaxmarl.storage.metrics import is_rate, is_score, metric_name


def final_table(study: Study) -> Table:
    """The SMAC paper's Table 2, with quartiles. It has a row for each method if that fits a page better."""
    learnt = [cell.end for cell in study.cells.values() if not cell.method.is_baseline]
    end, labels = max(learnt, default=0), [str(method.label) for method in study.methods]
    parts = [_final_parts(study, name, end) for name in study.maps]
    entries = [[_entry(*each) for each in row] for row in parts]

    columns = [f"{label} {what}" for label in labels for what in ("25%", "75%", "best")]
    data = [["map", *labels, *columns]] + [
        [name, *(value + step for value, step, *_ in row), *(x for each in row for x in each[2:])]
        for name, row in zip(study.maps, parts, strict=True)
    ]
    caption = _final_caption(study, learnt, any(isinstance(x, Bold) for row in entries for x in row))
    by_map = [[name, *row] for name, row in zip(study.maps, entries, strict=True)]
    by_method = [list(row) for row in zip(labels, *entries, strict=True)]
    return min(
        Table("final", caption, ["map", *labels], by_map, data),
        Table("final", caption, ["method", *study.maps], by_method, data),
        key=lambda table: max(sum(table.widths), PAPER_CHARACTERS),
    )


def _final_parts(study: Study, map_name: str, end: int) -> list[tuple[str, ...]]:
    """For each method: its figure, its last step if that is early, its quartiles, and if it is the best."""
    cells = {cell.method: cell for cell in study.on(map_name)}
    numbers = {
        m: _numbers(statistics.final_spread(cell, study.metric), study.metric) for m, cell in cells.items()
    }
    parts: list[tuple[str, ...]] = []
    for method in study.methods:
        if method not in cells:
            parts.append(("",) * 5)
            continue
        cell, (value, low, high) = cells[method], numbers[method]
        rivals = [float(own[0]) for other, own in numbers.items() if other.engine == method.engine and own[0]]
        is_best = is_score(study.metric) and value and min(rivals) < max(rivals) == float(value)
        step = f" at {cell.end:,}" * (not method.is_baseline and cell.end < 0.99 * end)
        spread = (low, high) if len(cell.complete) > 1 else ("", "")
        parts.append((value, step, *spread, "true" if is_best else "false"))
    return parts


def _entry(value: str, step: str, low: str, high: str, is_best: str) -> str:
    dash = " to " if "-" in low + high else "–"
    text = value + f" ({low}{dash}{high})" * bool(low) + step
    return Bold(text) if is_best == "true" else text


def _final_caption(study: Study, ends: Sequence[int], marks_best: bool) -> str:
    end, cells = max(ends, default=0), list(study.cells.values())
    span = f" the last {statistics.window(end):,} steps of {end:,}"
    span += ", or the same share of a shorter run" * any(each < 0.99 * end for each in ends)
    what = (
        f"The highest median {_unit(study.metric)}{f' within{span}' * bool(ends)}"
        if is_score(study.metric)
        else f"The median {_unit(study.metric)}, each seed's being its mean{f' over{span}' * bool(ends)}"
    )
    sentences = [
        f"{what}, from {seeds_phrase(cells)}.",
        "In brackets are the 25th and 75th percentiles over the seeds."
        * any(len(c.complete) > 1 for c in cells),
        f"The best on each map{' and engine' * (len(study.engines) > 1)} is in bold." * marks_best,
        "Baselines show their mean." * (len(ends) < len(cells)),
        engines_sentence(study.engines),
    ]
    return " ".join(filter(None, sentences))


def runs_table(study: Study) -> Table:
    rows = [
        [
            *(cell.map, str(cell.method.label), cell.method.engine, str(len(cell.complete)), str(cell.end)),
            *_numbers([statistics.final(cell, study.metric)], study.metric),
            settings_text(cell.curves[0]),
        ]
        for name in study.maps
        for cell in study.on(name)
    ]
    header = ["map", "method", "engine", "seeds", "steps", "final", "settings"]
    caption = (
        f"The complete runs behind each figure, which has {seeds_phrase(list(study.cells.values()))}."
        " A setting that is not listed has its preset's value."
    )
    return Table("runs", caption, header, rows, ends_in_prose=True)


def aggregate_tables(comparison: Comparison) -> list[Table]:
    metric, how = comparison.study.metric, how_compared(comparison)
    scores = {str(method.label): comparison.scores(method) for method in comparison.methods}
    means = [[name, *_numbers(statistics.interquartile_mean(own), metric)] for name, own in scores.items()]
    chances = [
        [a, b, *_numbers(statistics.probability_of_improvement(scores[a], scores[b]), None)]
        for a, b in itertools.combinations(scores, 2)
    ]
    tables = [
        Table(
            "iqm", f"The interquartile mean {_unit(metric)} {how}", ["method", "IQM", "low", "high"], means
        ),
        Table(
            "improvement",
            f"The probability that a run of X scores above one of Y {how}",
            ["X", "Y", "P(X > Y)", "low", "high"],
            chances,
        ),
    ]
    return [table for table in tables if table.rows]


def how_compared(comparison: Comparison) -> str:
    maps = ", ".join(f"{name} at step {comparison.end(name):,}" for name in comparison.maps)
    return (
        f"on {maps}, from {seeds_phrase(comparison.all_cells)} on each. A run's score is its mean over the"
        " last tenth of those steps. A 95% bootstrap interval is given where each map has"
        f" {statistics.FEWEST_RUNS} seeds or more, and the resamples differ."
        f" {engines_sentence(method.engine for method in comparison.methods)}"
    )


def seeds_phrase(cells: Sequence[Cell]) -> str:
    fewest, most = (extreme(len(cell.complete) for cell in cells) for extreme in (min, max))
    return f"{fewest} to {most} seeds" if fewest < most else f"{most} seed{'s' * (most > 1)}"


def engines_sentence(engines: Iterable[str]) -> str:
    named = sorted(set(engines) - {""}, key=str.lower)
    return f"Engine{'s' * (len(named) > 1)}: {'; '.join(named)}." if named else ""


def _numbers(values: Iterable[float], metric: str | None) -> list[str]:
    """Without a metric, they are probabilities."""

    def text(value: float) -> str:
        if metric and is_rate(metric):
            return f"{100 * value:.1f}"
        return (
            f"{value:.2f}" if metric is None or is_score(metric) or 1 <= abs(value) < 1e6 else f"{value:.3g}"
        )

    return ["" if math.isnan(value) else text(value) for value in values]


def _unit(metric: str) -> str:
    return metric_name(metric) + " (%)" * is_rate(metric)
