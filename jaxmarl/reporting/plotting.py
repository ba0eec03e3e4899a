"""Learning curves on Matplotlib's axes."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from jaxmarl.reporting.smoothing import smoothed
from jaxmarl.storage.metrics import Row, is_rate, is_score, metric_name

# Okabe and Ito's (2008), which stay apart in every common kind of colour blindness.
_COLOURS: tuple[str, ...] = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
# Those of Paul Tol's schemes follow.
_COLOURS += (
    "#332288",
    "#88CCEE",
    "#117733",
    "#999933",
    "#882255",
    "#44AA99",
    "#AA4499",
    "#DDCC77",
    "#CC6677",
)
_COLOURS += ("#661100", "#6699CC", "#777777")
_MARKERS = "osD^vPX*<>"
# Each has the look of its index in every report. A new algorithm goes at the end.
BUILT_IN_LOOKS = (
    "qmix", "vdn", "iql", "qtran", "coma", "mappo", "qplex", "ippo", "mat", "happo", "pqn_vdn", "ow_qmix",
    "cw_qmix", "mat_dec", "bc", "qmix_cql", "cfcql", "icq",
)  # fmt: skip


def look(index: int) -> dict[str, Any]:
    """The colour and the marker of a curve. The markers also tell curves apart in print."""
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "markersize": 3.2,
    }


def looks_of(algorithms: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    """From each label's algorithm. A built-in one's first label has its look, and the rest take free ones."""
    indices = dict[str, int]()
    for label, name in algorithms.items():
        if name in BUILT_IN_LOOKS and BUILT_IN_LOOKS.index(name) not in indices.values():
            indices[label] = BUILT_IN_LOOKS.index(name)
    free = (index for index in itertools.count() if index not in indices.values())
    return {label: look(indices[label] if label in indices else next(free)) for label in algorithms}


def draw_runs(
    axes: Axes, runs: Sequence[tuple[str, list[Row]]], metric: str, title: str, smooth: int
) -> None:
    """For each labelled run, the median over seeds and the band from 25 to 75%."""
    lines = [
        draw_band(axes, *quartile_curve(rows, metric, smooth), **look(index))
        for index, (_, rows) in enumerate(runs, len(axes.lines))
    ]
    scale_values(axes, metric)
    scale_steps(axes)
    how = "median, 25–75%" + f", smoothed over {smooth} tests" * (smooth > 1)
    axes.set_ylabel(f"{metric_name(metric)} ({how})", parse_math=False)
    axes.set_title(title, parse_math=False)
    add_legend(axes, lines, [label for label, _ in runs])


def clock_name(clocks: Iterable[str]) -> str:
    """For the horizontal axis."""
    return " or ".join(sorted({"environment steps" if clock == "steps" else clock for clock in clocks}))


def quartile_curve(aligned: Sequence[Row], key: str, smooth: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """From a row for each seed and step: the steps, and the three quartiles over seeds [3, steps]."""
    rows = [row for row in aligned if key in row]
    (seeds, curve), (steps, point) = (
        np.unique([row[x] for row in rows], return_inverse=True) for x in ("seed", "step")
    )
    curves = np.full((len(seeds), len(steps)), np.nan)
    curves[curve, point] = [row[key] for row in rows]
    return steps, np.nanpercentile(smoothed(curves, smooth), [25, 50, 75], axis=0)


def draw_line(axes: Axes, steps: np.ndarray, values: np.ndarray, **style: Any) -> Line2D:
    """With about five markers, which are staggered from one line to the next."""
    every = max(len(steps) // 5, 1)
    (line,) = axes.plot(
        steps, values, markevery=(int(every * 0.38 * (len(axes.lines) + 1)) % every, every), **style
    )
    return line


def draw_band(axes: Axes, steps: np.ndarray, quartiles: np.ndarray, **style: Any) -> Line2D:
    line = draw_line(axes, steps, quartiles[1], **style)
    axes.fill_between(steps, quartiles[0], quartiles[2], color=line.get_color(), alpha=0.15, linewidth=0)
    return line


def scale_values(axes: Axes, metric: str) -> None:
    """After drawing. A statistic that spans more than two orders of magnitude gets a logarithmic axis."""
    if is_rate(metric):
        axes.set_ylim(-0.03, 1.03)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    elif not is_score(metric) and 0 < 100 * axes.dataLim.ymin < axes.dataLim.ymax:
        axes.set_yscale("log")
    axes.grid(alpha=0.25, linewidth=0.5)


def scale_steps(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 2.5, 5, 10], min_n_ticks=3, integer=True))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def add_legend(owner: Any, lines: Sequence[Line2D], labels: Sequence[str], **options: Any) -> None:
    """To axes or a figure. Labels are shown as they are, whatever they begin with or hold."""
    for text, label in zip(
        owner.legend(lines, ["-"] * len(lines), **options).get_texts(), labels, strict=True
    ):
        text.set(text=label, parse_math=False)
