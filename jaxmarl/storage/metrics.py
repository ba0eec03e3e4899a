"""Rows of `metrics.jsonl`."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from jaxmarl.data.episodes import INVALID

Row = dict[str, Any]
WIN_RATE = "test_battle_won_mean"
RETURN = "test_return_mean"


def is_rate(metric: str) -> bool:
    return metric.endswith("battle_won_mean")


def is_score(metric: str) -> bool:
    """Whether higher is better."""
    return is_rate(metric) or metric.endswith("return_mean")


def metric_name(metric: str) -> str:
    return metric.replace("battle_won", "win_rate").removesuffix("_mean").replace("_", " ")


def wilson_interval(wins: int, episodes: int) -> tuple[float, float]:
    """The 95% interval of a win rate."""
    import scipy.stats

    low, high = scipy.stats.binomtest(int(wins), int(episodes)).proportion_ci(method="wilson")
    return float(low), float(high)


def episode_stats(sums: Mapping[str, Any], prefix: str = "") -> Row:
    """PyMARL's statistics of some episodes, from the sums of their outcomes. Empty if there were none."""
    if not sums["count"]:
        return {}
    means = {name: float(total) / float(sums["count"]) for name, total in sums.items() if name != "count"}
    offset, square = means.pop("return_offset"), means.pop("return_squared")
    means["return"] = float(sums["return_origin"]) + offset
    stats = {
        f"{prefix}{name}_mean": mean for name, mean in means.items() if name not in ("return_origin", INVALID)
    }
    return stats | {f"{prefix}return_std": max(square - offset**2, 0) ** 0.5}


def update_stats(stats: Mapping[str, Any], taken: Iterable[str]) -> Row:
    """An update's finite statistics. A user's name that means something else in a row gets a prefix."""
    reserved = {*taken, "variant", "map", "step", "diverged", "not_finite", "return_mean", "battle_won_mean"}
    return {
        f"learner_{name}" if name in reserved or name.startswith("test_") else name: float(value)
        for name, value in stats.items()
        if np.isfinite(value)
    }
