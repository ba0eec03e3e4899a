"""A report's figures. A method looks the same in all of them."""

from collections.abc import Sequence
from typing import Any

from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from jaxmarl.reporting import statistics
from jaxmarl.reporting.names import Method
from jaxmarl.reporting.plotting import add_legend, draw_band, label_curves
from jaxmarl.reporting.statistics import Comparison
from jaxmarl.reporting.study import Study
from jaxmarl.storage.metrics import is_rate, metric_name

_COLOURS = [colormaps["tab20"](i) for i in (*range(0, 20, 2), *range(1, 20, 2))]
_DASHES = ("-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)))


def map_figure(study: Study, map_name: str) -> Figure:
    cells = study.on(map_name)
    figure = _figure(6.5, len(cells))
    axes, lines = figure.subplots(), []
    for cell in cells:
        style = _style(study, cell.method)
        if cell.method.is_baseline:
            lines.append(axes.axhline(statistics.final(cell, study.metric), **style))
        else:
            lines.append(draw_band(axes, *statistics.quartiles(cell, study.metric), **style))
    engines = {cell.method.engine for cell in cells}
    engine = f" ({min(engines)})" if len(engines) == 1 and min(engines) else ""
    label_curves(axes, study.metric, "median, 25–75%", map_name + engine)
    _legend(figure, lines, [f"{cell.method.name}, n={len(cell.curves)}" for cell in cells])
    return figure


def across_maps_figure(comparison: Comparison) -> Figure:
    """The SMAC paper's Figure 3."""
    study, count = comparison.study, len(comparison.maps)
    figure = _figure(10, len(comparison.methods))
    left, right = figure.subplots(1, 2)
    steps, medians, leads = comparison.over_time()
    for method, median, lead in zip(comparison.methods, medians, leads, strict=True):
        left.plot(steps, median, **_style(study, method))
        right.plot(steps, lead, **_style(study, method))
    label_curves(left, study.metric, "median", f"Across {count} map{'s' * (count > 1)}")
    label_curves(right, "", "", "Maps with a lead of at least 1/32")
    right.set(ylabel="maps", ylim=(-0.02 * count, 1.02 * count))
    right.yaxis.set_major_locator(MaxNLocator(integer=True))
    _legend(figure, left.get_lines(), [method.name for method in comparison.methods])
    return figure


def iqm_figure(comparison: Comparison) -> Figure:
    study, methods = comparison.study, comparison.methods
    figure = Figure(figsize=(8, 1.1 + 0.35 * len(methods)), layout="constrained")
    axes = figure.subplots()
    for row, method in enumerate(methods):
        value, low, high = statistics.interquartile_mean(comparison.scores(method))
        axes.barh(row, high - low, left=low, height=0.6, color=_style(study, method)["color"], alpha=0.7)
        axes.vlines(value, row - 0.3, row + 0.3, color="black")
    axes.set_yticks(range(len(methods)), [method.name for method in methods], parse_math=False)
    axes.set(xlabel=f"{metric_name(study.metric)} (interquartile mean, 95% interval)")
    axes.invert_yaxis()
    axes.grid(alpha=0.3, axis="x")
    if is_rate(study.metric):
        axes.set_xlim(-0.02, 1.02)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _style(study: Study, method: Method) -> dict[str, Any]:
    """The same algorithm on two engines has one colour, and two kinds of line."""

    def shade(method: Method) -> tuple[str, int]:
        alike = [
            m for m in study.methods if (m.label.lower(), m.engine) == (method.label.lower(), method.engine)
        ]
        return method.label.lower(), alike.index(method)

    shades = list(dict.fromkeys(map(shade, study.methods)))
    engines = sorted({each.engine for each in study.methods}, key=str.lower)
    dashes = ":" if method.is_baseline else _DASHES[engines.index(method.engine) % len(_DASHES)]
    return {"color": _COLOURS[shades.index(shade(method)) % len(_COLOURS)], "linestyle": dashes}


def _figure(width: float, entries: int) -> Figure:
    return Figure(figsize=(width, 3.8 + 0.1 * entries), layout="constrained")


def _legend(figure: Figure, lines: Sequence[Line2D], labels: Sequence[str]) -> None:
    columns = max(int(figure.get_figwidth() * 15 / (max(map(len, labels)) + 8)), 1)
    add_legend(figure, lines, labels, loc="outside lower center", ncols=columns, fontsize=8, frameon=False)
