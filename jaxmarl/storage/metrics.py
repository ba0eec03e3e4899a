"""Rows of `metrics.jsonl`, and curves from them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from jaxmarl_envs.errors import require, typed

Row = dict[str, Any]
WIN_RATE = "test_battle_won_mean"
RETURN = "test_return_mean"


def headline_metric(counts_wins: bool, rows: Iterable[Row]) -> str:
    """The win rate, unless nothing shows that the environment has a notion of winning."""
    return (
        WIN_RATE
        if counts_wins or any(row.get(WIN_RATE) or row.get("battle_won_mean") for row in rows)
        else RETURN
    )


def is_rate(metric: str) -> bool:
    return metric.endswith("battle_won_mean")


def is_score(metric: str) -> bool:
    """Whether higher is better."""
    return is_rate(metric) or metric.endswith("return_mean")


def metric_name(metric: str) -> str:
    return metric.replace("battle_won", "win_rate").removesuffix("_mean").replace("_", " ")


def episode_stats(sums: Mapping[str, Any], prefix: str = "") -> Row:
    """PyMARL's statistics of some episodes, from the sums of their outcomes. Empty if there were none."""
    if not sums["count"]:
        return {}
    means = {name: float(total) / float(sums["count"]) for name, total in sums.items() if name != "count"}
    variance = max(means.pop("return_squared") - means["return"] ** 2, 0)
    return {f"{prefix}{name}_mean": mean for name, mean in means.items()} | {
        f"{prefix}return_std": variance**0.5
    }


def update_stats(stats: Mapping[str, Any], taken: Iterable[str]) -> Row:
    """An update's finite statistics. A user's name that means something else in a row gets a prefix."""
    reserved = {*taken, "variant", "step", "diverged", "not_finite", "return_mean", "battle_won_mean"}
    return {
        f"learner_{name}" if name in reserved or name.startswith("test_") else name: float(value)
        for name, value in stats.items()
        if np.isfinite(value)
    }


def by_seed(rows: Iterable[Row], key: str) -> dict[int, np.ndarray]:
    """For each seed, [points, 2]: `t_env` and the value of `key`."""
    points: dict[int, list[tuple[float, float]]] = {}
    for row in rows:
        if key in row:
            points.setdefault(row["seed"], []).append((row["t_env"], row[key]))
    return {seed: np.array(values) for seed, values in points.items()}


def quartile_curve(rows: Sequence[Row], key: str, smooth: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The steps [points], and the 25th, 50th and 75th percentile over seeds [3, points].

    Each seed reaches a test at a slightly different step, and gives its nearest one. A seed that diverged
    keeps its last value, as in a report. One that was stopped early counts up to there.
    """
    curves, diverged = by_seed(rows, key), {row["seed"] for row in rows if row.get("diverged")}
    steps = max(curves.values(), key=len)[:, 0]
    since = (steps + np.append(-np.inf, steps[:-1])) / 2
    values = [
        np.where(
            (curve[-1, 0] >= since) | (seed in diverged),
            curve[abs(curve[:, :1] - steps).argmin(0), 1],
            np.nan,
        )
        for seed, curve in curves.items()
    ]
    return steps, np.nanpercentile(smoothed(np.array(values), smooth), [25, 50, 75], axis=0)


def smoothed(curves: np.ndarray, count: int) -> np.ndarray:
    """[seeds, points]: the centred mean of `count` points. With an even count, the outermost two count half.

    Near a curve's ends the window narrows on both sides, so that smoothing never shifts a trend.
    """
    result = curves.astype(float)
    for curve, out in zip(curves, result, strict=True) if count > 1 else ():
        known = np.flatnonzero(~np.isnan(curve))
        for i, at in enumerate(known):
            reach = min(count // 2, i, len(known) - 1 - i)
            weights = np.clip(count / 2 + 0.5 - abs(np.arange(-reach, reach + 1)), 0, 1)
            out[at] = np.average(curve[known[i - reach : i + reach + 1]], weights=weights)
    return result


def checked_smoothing(count: float) -> int:
    is_count = typed("smooth", count, float) >= 1 and float(count).is_integer()
    require(is_count, f"smooth is the number of tests to average, such as 5, and cannot be {count}")
    return int(count)
