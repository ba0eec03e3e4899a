"""A report's figures, each with its caption."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from jaxmarl.reporting import layout, statistics, summaries
from jaxmarl.reporting.labels import short_engines, value_text
from jaxmarl.reporting.names import Method
from jaxmarl.reporting.plotting import (
    clock_name,
    draw_band,
    draw_line,
    look,
    looks_of,
    scale_steps,
    scale_values,
)
from jaxmarl.reporting.shipped import SHIPPED
from jaxmarl.reporting.statistics import Comparison
from jaxmarl.reporting.study import Cell, Study
from jaxmarl.reporting.sweeps import Line
from jaxmarl.storage.metrics import is_rate, is_score, metric_name

_DASHES = ("-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)))
_DOTS = ((0, (1, 1)), (0, (1, 3)), (0, (1, 1, 1, 4)), (0, (1, 1, 1, 1, 1, 5)))
_CROWDED = 4  # curves of several engines in one panel


class Picture(NamedTuple):
    figure: Figure
    caption: str


class _Entry(NamedTuple):
    cell: Cell
    label: str
    style: dict[str, Any]


def maps_figure(study: Study, maps: Sequence[str], width: float) -> Picture:
    """A panel for each map. Where several engines would crowd one, each engine gets its own."""
    if not any(_is_crowded(study.on(name)) for name in maps):
        panels = [
            (
                name,
                [_Entry(cell, str(cell.method.label), _style(study, cell.method)) for cell in study.on(name)],
            )
            for name in maps
        ]
        return _curves(study, panels, width, _where(maps))
    engines = short_engines(study.engines)
    panels = [
        (f"{name}\n{engines[engine]}", entries)
        for name in maps
        for engine in study.engines
        if (
            entries := [
                _Entry(cell, cell.method.label.without_engine, _style(study, cell.method, dashed=False))
                for cell in study.on(name)
                if cell.method.engine == engine
            ]
        )
    ]
    return _curves(study, panels, width, _where(maps))


def map_figure(study: Study, name: str, width: float) -> Picture:
    """Algorithms that ran on several engines get a panel each, with a colour for each engine."""
    cells = study.on(name)
    learnt = [cell for cell in cells if not cell.method.is_baseline]
    titles = list(dict.fromkeys(cell.method.label.without_engine for cell in learnt))
    if len(titles) == len(learnt) or len(cells) <= 2:
        return maps_figure(study, [name], width if _is_crowded(cells) else min(width, 3.5))
    engines = short_engines(study.engines)

    def entry(cell: Cell) -> _Entry:
        style = look(study.engines.index(cell.method.engine))
        if cell.method.is_baseline:
            return _Entry(cell, str(cell.method.label), _style(study, cell.method))
        return _Entry(cell, engines[cell.method.engine], style)

    panels = [
        (title, [entry(c) for c in cells if c.method.is_baseline or c.method.label.without_engine == title])
        for title in titles
    ]
    return _curves(study, panels, width, _where([name]))


def across_maps_figure(comparison: Comparison, width: float) -> Picture:
    """The SMAC paper's Figure 3. Where several engines would crowd it, each engine gets its own panels."""
    study, count, has_leads = comparison.study, len(comparison.maps), is_score(comparison.study.metric)
    cells, parts = comparison.cells(comparison.maps[0]), {"": comparison}
    if is_split := _is_crowded(cells):
        parts = {
            f"\n{short}": dataclasses.replace(comparison, methods=own)
            for engine, short in short_engines(study.engines).items()
            if (own := [method for method in comparison.methods if method.engine == engine])
        }
    titles = [f"Median of {count} map{'s' * (count > 1)}", "Maps led by 1/32 or more"][: 1 + has_leads]
    figure, grid = layout.panels(width, [title + part for title in titles for part in parts], share_y=False)
    legend = dict[str, Line2D]()
    for i, part in enumerate(parts.values()):
        steps, *values = part.over_time()
        for axes, curves in zip(grid[i :: len(parts)], values, strict=False):
            for method, curve in zip(part.methods, curves, strict=True):
                label = method.label.without_engine if is_split else str(method.label)
                legend[label] = draw_line(axes, steps, curve, **_style(study, method, dashed=not is_split))
            scale_steps(axes)
        scale_values(grid[i], study.metric)
    for axes in grid[len(parts) :]:
        axes.set(ylabel="maps", ylim=(-0.03 * count, 1.03 * count))
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    layout.name_axes(figure, _on_engine(clock_name(cell.clock for cell in cells), cells), _axis_name(study))
    layout.share_legend(figure, legend)
    leads = f", and the number of maps on which a method leads the others{' of its engine' * is_split}"
    return Picture(
        figure,
        f"The median across {', '.join(comparison.maps)} of each map's median {metric_name(study.metric)}"
        f" of {summaries.seeds_phrase(comparison.all_cells)}{leads * has_leads}.{_smoothing(study)}"
        f" {_engines(cells)}",
    )


def iqm_figure(comparison: Comparison, width: float) -> Picture:
    study, methods = comparison.study, comparison.methods
    labels = [layout.wrap(str(method.label), width / 2) for method in methods]
    height = 0.55 + len(methods) * (0.08 + 0.14 * max(label.count("\n") + 1 for label in labels))
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.subplots()
    for row, method in enumerate(methods):
        value, low, high = statistics.interquartile_mean(comparison.scores(method))
        axes.barh(row, high - low, left=low, height=0.6, color=_style(study, method)["color"], alpha=0.7)
        axes.vlines(value, row - 0.3, row + 0.3, color="black")
    axes.set_yticks(range(len(methods)), labels, parse_math=False)
    figure.supxlabel(f"{metric_name(study.metric)} (interquartile mean)", parse_math=False)
    axes.invert_yaxis()
    axes.grid(alpha=0.25, linewidth=0.5, axis="x")
    axes.use_sticky_edges = False
    if is_rate(study.metric):
        axes.set_xlim(-0.02, 1.02)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    how = summaries.how_compared(comparison)
    return Picture(figure, f"The interquartile mean {metric_name(study.metric)} {how}")


def sweep_figure(study: Study, key: str, lines: Sequence[Line], width: float) -> Picture:
    """The figure of the final table against one setting, with a panel for each map."""
    maps, labels = (
        list(dict.fromkeys(each)) for each in zip(*((x.map, x.label) for x in lines), strict=True)
    )
    figure, grid = layout.panels(min(width, 3.25 * len(maps)), maps, share_y=is_rate(study.metric))
    values = {repr(value): value for line in lines for value, _ in line.points}
    places, is_log = _places(list(values.values()))
    place_of, legend = dict(zip(values, places, strict=True)), dict[str, Line2D]()
    for line in lines:
        points = sorted(
            (place_of[repr(v)], *statistics.final_spread(c, study.metric, study.final)[:3])
            for v, c in line.points
        )
        x, median, low, high = np.array(points).T
        axes, style = grid[maps.index(line.map)], look(labels.index(line.label))
        (legend[line.label],) = axes.plot(x, median, **style)
        axes.errorbar(x, (low + high) / 2, (high - low) / 2, fmt="none", color=style["color"], capsize=2)
    for axes in grid:
        axes.set_xscale("log" if is_log else "linear")
        texts = [value_text(value) for value in values.values()]
        is_tight = sum(len(text) + 2 for text in texts) > 40 * figure.get_figwidth() / 3.25 / min(
            len(grid), 4
        )
        axes.set_xticks(places, texts, parse_math=False, rotation=60 * is_tight)
        axes.minorticks_off()
        scale_values(axes, study.metric)
    cells = [cell for line in lines for _, cell in line.points]
    layout.name_axes(figure, _on_engine(key, cells), f"final {metric_name(study.metric)}")
    layout.share_legend(figure, legend)
    centre, seeds = "mean" if study.final == "mean" else "median", summaries.seeds_phrase(cells)
    return Picture(
        figure,
        f"The final {metric_name(study.metric)} against {key}: the {centre} of {seeds},"
        f" with bars from the 25th to the 75th percentile. {_engines(cells)}",
    )


def _places(values: Sequence[Any]) -> tuple[list[float], bool]:
    """Where the values lie on the axis, and whether it is logarithmic."""
    if not all(isinstance(value, int | float) and not isinstance(value, bool) for value in values):
        order = sorted(map(repr, values))
        return [order.index(repr(value)) for value in values], False
    if min(values) == 0 and 10 * min(filter(None, values), default=0) <= max(values):
        return [sorted(values).index(value) for value in values], False  # no logarithmic axis holds 0
    return list(values), 0 < 10 * min(values) <= max(values)


def _curves(study: Study, panels: Sequence[tuple[str, list[_Entry]]], width: float, where: str) -> Picture:
    figure, grid = layout.panels(width, [title for title, _ in panels], share_y=is_rate(study.metric))
    legend = dict[str, Line2D]()
    for axes, (_, entries) in zip(grid, panels, strict=True):
        for cell, label, style in entries:
            if cell.method.is_baseline:
                legend[label] = axes.axhline(statistics.final(cell, study.metric), **style)
            else:
                legend[label] = draw_band(
                    axes, *statistics.quartiles(cell, study.metric, study.smooth), **style
                )
        scale_values(axes, study.metric)
        scale_steps(axes)
    shown = sorted(
        (entry for _, entries in panels for entry in entries),
        key=lambda e: study.methods.index(e.cell.method),
    )
    layout.share_legend(figure, {entry.label: legend[entry.label] for entry in shown})
    cells = [entry.cell for entry in shown]
    layout.name_axes(figure, _on_engine(clock_name(cell.clock for cell in cells), cells), _axis_name(study))
    baselines = " A dotted line is the mean of a policy that does not learn." * any(
        cell.method.is_baseline for cell in cells
    )
    return Picture(
        figure,
        f"The {metric_name(study.metric)} {where}: the median of {summaries.seeds_phrase(cells)}, with a band"
        f" from the 25th to the 75th percentile.{_smoothing(study)}{baselines} {_engines(cells)}",
    )


def _style(study: Study, method: Method, dashed: bool = True) -> dict[str, Any]:
    """The same algorithm on two engines has one colour, and two kinds of line."""
    if method.is_baseline:
        baselines = [each for each in study.methods if each.is_baseline]
        return {"linestyle": _DOTS[baselines.index(method) % len(_DOTS)], "color": "0.35"}
    plain_first = sorted(study.methods, key=lambda each: bool(each.label.details))
    names = {x.label.without_engine: x.run_name.lower().removesuffix(SHIPPED) for x in plain_first}
    if len(names) == 1 < len(study.engines):
        return look(study.engines.index(method.engine))
    dashes = _DASHES[dashed * study.engines.index(method.engine) % len(_DASHES)]
    return looks_of(names)[method.label.without_engine] | {"linestyle": dashes}


def _is_crowded(cells: Sequence[Cell]) -> bool:
    return len(cells) > _CROWDED and len({cell.method.engine for cell in cells}) > 1


def _where(maps: Sequence[str]) -> str:
    return f"on {maps[0]}" if len(maps) == 1 else "on each map"


def _axis_name(study: Study) -> str:
    return metric_name(study.metric) + " (smoothed)" * (study.smooth > 1)


def _smoothing(study: Study) -> str:
    return f" Each seed's curve is smoothed by a centred mean over {study.smooth} tests." * (study.smooth > 1)


def _engines(cells: Sequence[Cell]) -> str:
    return summaries.engines_sentence([cell.method.engine for cell in cells])


def _on_engine(text: str, cells: Sequence[Cell]) -> str:
    """A figure names its engine even without its caption. Of several engines, the legend or the titles do."""
    engines = {cell.method.engine for cell in cells}
    return f"{text} ({min(engines)})" if len(engines) == 1 and min(engines) else text
