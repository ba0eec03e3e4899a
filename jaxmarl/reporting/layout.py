"""Figures of an exact width, with panels in a grid and one legend, in the type sizes of a paper."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from jaxmarl.reporting.plotting import add_legend

PAGE_WIDTH, COLUMN_WIDTH = 6.75, 3.25  # in inches, as at ICML and AISTATS
PAPER_STYLE: dict[Any, Any] = {
    "pdf.fonttype": 42,  # TrueType. Conferences reject Matplotlib's default, Type 3.
    "savefig.bbox": "standard",  # cropping would change the width
    "font.size": 8,
    "axes.titlesize": 8,
    "figure.labelsize": 8,
    "legend.fontsize": 7.5,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.2,
}
_CHARACTER, _LINE = 0.062, 0.16  # the width of one and the height of the other, in inches
_NARROWEST_PANEL = 1.5


def panels(width: float, titles: Sequence[str], share_y: bool) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(len(titles) / max(int(width / _NARROWEST_PANEL), 1))
    columns = math.ceil(len(titles) / rows)
    titles = [wrap(title, width / columns - 0.35) for title in titles]
    tallest = max(title.count("\n") + 1 for title in titles)
    height = min(max(0.62 * width / columns, 1.25), 2.4) + _LINE * tallest
    figure = Figure(figsize=(width, rows * height + 0.25), layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False, sharey=share_y).flat)
    for axes, title in zip(grid, titles, strict=False):
        axes.set_title(title, parse_math=False)
    for unused in grid[len(titles) :]:
        unused.remove()
    return figure, grid[: len(titles)]


def name_axes(figure: Figure, x: str, y: str) -> None:
    figure.supxlabel(wrap(x, figure.get_figwidth()), parse_math=False)
    figure.supylabel(wrap(y, figure.get_figheight()), parse_math=False)


def share_legend(figure: Figure, entries: Mapping[str, Line2D]) -> None:
    """Above the panels. The figure grows by its height."""
    width = figure.get_figwidth()
    labels = [wrap(label, width - 0.6) for label in entries]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    rows = math.ceil(len(labels) / max(int(width / (_CHARACTER * longest + 0.42)), 1))
    figure.set_figheight(figure.get_figheight() + _LINE * (rows + "".join(labels).count("\n")) + 0.1)
    add_legend(
        figure,
        list(entries.values()),
        labels,
        loc="outside upper center",
        ncols=math.ceil(len(labels) / rows),
        frameon=False,
        columnspacing=1.2,
        handletextpad=0.5,
    )


def wrap(text: str, inches: float) -> str:
    return "\n".join(textwrap.fill(line, max(int(inches / _CHARACTER), 8)) for line in text.split("\n"))
