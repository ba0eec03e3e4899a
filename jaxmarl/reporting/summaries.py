"""What a report's tables say."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from jaxmarl.reporting import statistics
from jaxmarl.reporting.names import Method, settings_text
from jaxmarl.reporting.statistics import Comparison
from jaxmarl.reporting.study import Cell, Study
from jaxmarl.reporting.tables import PAPER_CHARACTERS, Bold, Table
from jaxmarl.storage.metrics import is_rate, is_score, metric_name


class _Entry(NamedTuple):
    """One method on one map, as text. What does not apply is empty."""

    value: str = ""
    step: str = ""  # its last one, if that is early
    low: str = ""
    high: str = ""
    best: str = ""  # "true" or "false"
    mean: str = ""
    deviation: str = ""


def final_table(study: Study) -> Table:
    """The SMAC paper's Table 2, with spreads. It has a row for each method if that fits a page better."""
    learnt = [cell.end for cell in study.cells.values() if not cell.method.is_baseline]
    end, labels = max(learnt, default=0), [str(method.label) for method in study.methods]
    entries = [_final_entries(study, name, end) for name in study.maps]
    texts = [[_text(study, *each) for each in zip(study.methods, row, strict=True)] for row in entries]

    columns = [
        f"{label} {what}"
        for more in (("25%", "75%", "best"), ("mean", "std"))
        for label in labels
        for what in more
    ]
    data = [["map", *labels, *columns]] + [
        [
            name,
            *(x.value + x.step for x in row),
            *(x for own in row for x in own[2:5]),
            *(x for own in row for x in own[5:]),
        ]
        for name, row in zip(study.maps, entries, strict=True)
    ]
    caption = _final_caption(study, learnt, any(isinstance(x, Bold) for row in texts for x in row))
    by_map = [[name, *row] for name, row in zip(study.maps, texts, strict=True)]
    by_method = [list(row) for row in zip(labels, *texts, strict=True)]
    return min(
        Table("final", caption, ["map", *labels], by_map, data),
        Table("final", caption, ["method", *study.maps], by_method, data),
        key=lambda table: max(sum(table.widths), PAPER_CHARACTERS),
    )


def _final_entries(study: Study, map_name: str, end: int) -> list[_Entry]:
    entries = dict.fromkeys(study.methods, _Entry())
    for cell in study.on(map_name):
        spread = statistics.final_spread(cell, study.metric, study.final)
        value, low, high, mean, deviation = numbers(spread, study.metric)
        step = f" at {rounded(cell.end)}" * (not cell.method.is_baseline and cell.end < 0.99 * end)
        low, high = (low, high) if len(cell.complete) > 1 else ("", "")
        entries[cell.method] = _Entry(value, step, low, high, "false", mean, deviation)
    for engine in study.engines if is_score(study.metric) else ():
        own = {method: x for method, x in entries.items() if method.engine == engine and x.value}
        by_means = any(method.is_baseline for method in own)  # a highest median would have the advantage
        scores = {method: float(x.mean if by_means else x.value) for method, x in own.items()}
        for method, score in scores.items():
            if min(scores.values()) < score == max(scores.values()):
                entries[method] = entries[method]._replace(best="true")
    return list(entries.values())


def _text(study: Study, method: Method, entry: _Entry) -> str:
    dash = " to " if "-" in entry.low + entry.high else "–"
    spread = f" ({entry.low}{dash}{entry.high})" * bool(entry.low)
    if study.final == "mean":
        spread = f" ± {entry.deviation}" * bool(entry.deviation)
    has_mean = entry.mean and _is_highest_median(study) and not method.is_baseline
    text = entry.value + spread + entry.step + f", mean {entry.mean}" * bool(has_mean)
    return Bold(text) if entry.best == "true" else text


def _is_highest_median(study: Study) -> bool:
    return study.final == "smac" and is_score(study.metric)


def _final_caption(study: Study, ends: Sequence[int], marks_best: bool) -> str:
    end, cells, unit = max(ends, default=0), list(study.cells.values()), unit_of(study.metric)
    clock = " or ".join(sorted({cell.clock for cell in cells}))
    span = f" the last {rounded(statistics.window(end))} {clock} of {rounded(end)}"
    span += ", or the same share of a shorter run" * any(each < 0.99 * end for each in ends)
    within, over = (f" {word}{span}" * bool(ends) for word in ("within", "over"))
    what = {
        "smac": f"The median {unit}, each seed's being its mean{over}",
        "mean": f"The mean {unit}{over}",
        "last": f"The median {unit} in the last test" + f", after {rounded(end)} {clock}" * bool(ends),
    }[study.final]
    if _is_highest_median(study):
        what = f"The highest median {unit}{within}" + ", and the mean there" * bool(ends)
    spread = "In brackets are the 25th and 75th percentiles over the seeds."
    if study.final == "mean":
        spread = "After ± is the standard deviation over the seeds."
    has_fixed = len(ends) < len(cells)
    sentences = [
        f"{what}, from {seeds_phrase(cells)}.",
        spread * any(len(cell.complete) > 1 for cell in cells),
        f"The best on each map{' and engine' * (len(study.engines) > 1)} is in bold." * marks_best,
        "A policy that does not learn shows its mean." * has_fixed,
        "Beside one, bold goes by the means of the last tests."
        * (has_fixed and marks_best and study.final != "mean"),
        engines_sentence(study.engines),
    ]
    return " ".join(filter(None, sentences))


def rounded(steps: int, separator: str = ",") -> str:
    """To three digits, since a run's last test lies a little beyond its plan."""
    return format(int(float(f"{steps:.3g}")), separator)


def runs_table(study: Study) -> Table:
    rows = [
        [
            *(cell.map, str(cell.method.label), cell.method.engine, str(len(cell.complete))),
            rounded(cell.end, separator=""),
            *numbers([statistics.final(cell, study.metric, study.final)], study.metric),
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
    means = [[name, *numbers(statistics.interquartile_mean(own), metric)] for name, own in scores.items()]
    chances = [
        [a, b, *numbers(statistics.probability_of_improvement(scores[a], scores[b]), None)]
        for a, b in itertools.combinations(scores, 2)
    ]
    tables = [
        Table(
            "iqm", f"The interquartile mean {unit_of(metric)} {how}", ["method", "IQM", "low", "high"], means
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
    maps = ", ".join(f"{name} at step {rounded(comparison.end(name))}" for name in comparison.maps)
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


def numbers(values: Iterable[float], metric: str | None) -> list[str]:
    """Without a metric, they are probabilities."""

    def text(value: float) -> str:
        if metric and is_rate(metric):
            return f"{100 * value:.1f}"
        return (
            f"{value:.2f}" if metric is None or is_score(metric) or 1 <= abs(value) < 1e6 else f"{value:.3g}"
        )

    return ["" if math.isnan(value) else text(value) for value in values]


def unit_of(metric: str) -> str:
    return metric_name(metric) + " (%)" * is_rate(metric)
