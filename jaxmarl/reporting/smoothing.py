"""Curves as the mean of a few tests."""

import numpy as np

from jaxmarl_common.conversion import typed
from jaxmarl_common.errors import require


def smoothed(curves: np.ndarray, count: int) -> np.ndarray:
    """[seeds, points]: the centred mean of `count` points. With an even count, the outermost two count half.

    Near a curve's ends the window narrows on both sides, so that smoothing never shifts a trend.
    """
    result = curves.astype(float)
    for curve in result:
        values = curve[~np.isnan(curve)]
        totals, weights = values.copy(), np.ones(len(values))
        for reach in range(1, min(count, len(values) - 1) // 2 + 1):
            weight = 0.5 if 2 * reach == count else 1
            totals[reach:-reach] += weight * (values[: -2 * reach] + values[2 * reach :])
            weights[reach:-reach] += 2 * weight
        curve[~np.isnan(curve)] = totals / weights
    return result


def checked_smoothing(count: float) -> int:
    is_count = typed("smooth", count, float) >= 1 and float(count).is_integer()
    require(is_count, f"smooth is the number of tests to average, such as 5, and cannot be {count}")
    return int(count)
