"""Learning curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, PercentFormatter

from jaxmarl.storage.metrics import Row, is_rate, metric_name, quartile_curve


def draw_runs(axes: Axes, runs: Sequence[tuple[str, list[Row]]], metric: str, title: str) -> None:
    """For each labelled run, the median over seeds and the band from 25 to 75%."""
    lines = [draw_band(axes, *quartile_curve(rows, metric)) for _, rows in runs]
    label_curves(axes, metric, "median, 25–75%", title)
    add_legend(axes, lines, [label for label, _ in runs])


def draw_band(axes: Axes, steps: np.ndarray, quartiles: np.ndarray, **style: Any) -> Line2D:
    (line,) = axes.plot(steps, quartiles[1], marker="o" if len(steps) == 1 else "", **style)
    axes.fill_between(steps, quartiles[0], quartiles[2], color=line.get_color(), alpha=0.15, linewidth=0)
    return line


def label_curves(axes: Axes, metric: str, statistic: str, title: str) -> None:
    if is_rate(metric):
        axes.set_ylim(-0.02, 1.02)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set(xlabel="environment steps", ylabel=f"{metric_name(metric)} ({statistic})")
    axes.set_title(title, parse_math=False)
    axes.grid(alpha=0.3)


def add_legend(owner: Any, lines: Sequence[Line2D], labels: Sequence[str], **options: Any) -> None:
    """To axes or a figure. Labels are shown as they are, whatever they begin with or hold."""
    for text, label in zip(
        owner.legend(lines, ["-"] * len(lines), **options).get_texts(), labels, strict=True
    ):
        text.set(text=label, parse_math=False)
