"""A table of win rates for pairs of policies, with their intervals, as text and as a picture."""

import numpy as np
import pandas
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from jaxmarl.reporting.layout import wrap
from jaxmarl.reporting.tables import Table

_CELL, _MARGIN = 0.75, 3.0  # inches


def interval_table(rates: pandas.DataFrame, title: str) -> Table:
    """`rates` has the tables "win_rate", "low" and "high"."""
    names = list(rates.index)
    rows = [[name, *own] for name, own in zip(names, _cells(rates, " "), strict=True)]
    return Table("rates", f"{title}. In brackets is the 95% interval.", ["", *names], rows)


def heat_map(rates: pandas.DataFrame, title: str) -> Figure:
    values, names = rates["win_rate"].to_numpy(), list(rates.index)
    side = _CELL * len(names) + _MARGIN
    figure = Figure(figsize=(side + 0.8, side), layout="constrained")
    axes, cells = figure.subplots(), _cells(rates, "\n")
    figure.colorbar(
        axes.imshow(values, cmap="cividis", vmin=0, vmax=1), format=PercentFormatter(1), shrink=0.8
    )
    for (row, column), value in np.ndenumerate(values):
        colour = "black" if value > 0.5 else "white"
        axes.text(column, row, cells[row][column], ha="center", va="center", color=colour, fontsize=8)
    axes.set_xticks(range(len(names)), names, rotation=40, ha="right", parse_math=False)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    figure.suptitle(wrap(title, 0.75 * side), fontsize=10, parse_math=False)
    return figure


def _cells(rates: pandas.DataFrame, separator: str) -> list[list[str]]:
    rows = zip(*(rates[name].to_numpy() for name in ("win_rate", "low", "high")), strict=True)
    return [
        [f"{x:.0%}{separator}({100 * low:.0f}–{100 * high:.0f})" for x, low, high in zip(*row, strict=True)]
        for row in rows
    ]
