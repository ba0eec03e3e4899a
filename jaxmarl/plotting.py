"""Learning curves."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, PercentFormatter

from jaxmarl.training.metrics import Row, quartile_curve


def draw_curves(axes: Axes, runs: Sequence[tuple[str, list[Row]]], metric: str, title: str) -> None:
    """For each labelled run, the median over seeds and the band from 25 to 75%."""
    lines = []
    for _, rows in runs:
        steps, (low, median, high) = quartile_curve(rows, metric)
        lines += axes.plot(steps, median, marker="o" if len(steps) == 1 else "")
        axes.fill_between(steps, low, high, color=lines[-1].get_color(), alpha=0.2, linewidth=0)
    if metric.endswith("battle_won_mean"):
        axes.set_ylim(-0.02, 1.02)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set(xlabel="environment steps", ylabel=f"{metric} (median, 25–75%)")
    axes.set_title(title, parse_math=False)
    axes.grid(alpha=0.3)
    for text in axes.legend(lines, [label for label, _ in runs]).get_texts():
        text.set_parse_math(False)
