"""Which part of the map a picture shows."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from jaxmarl_envs.smac.table import UnitTable
from jaxmarl_envs.smac.units import UNIT_TYPES

_MARGIN, _LEAST_HEIGHT = 0.5, 6.5  # in cells
_LOOK_AHEAD = 4  # in steps


def follow(tables: Sequence[UnitTable], aspect: float) -> np.ndarray:
    """[steps, 3]: the view's centre and its height, in cells. It glides, and always holds every living unit.

    A step's box is widened to hold those of the nearby steps, and then averaged over the same steps.
    """
    boxes = np.array([_box(table) for table in tables])
    for reduce in (np.max, np.mean):
        padded = np.pad(boxes, ((_LOOK_AHEAD, _LOOK_AHEAD), (0, 0)), "edge")
        boxes = reduce(sliding_window_view(padded, 2 * _LOOK_AHEAD + 1, axis=0), axis=-1)
    if len(tables) == 1:
        boxes = np.ceil(boxes / 2) * 2  # so that pictures drawn one at a time seldom move
    low, high = -boxes[:, :2], boxes[:, 2:]
    heights = ((high - low) / [aspect, 1]).max(1).clip(_LEAST_HEIGHT)
    return np.column_stack([(low + high) / 2, heights])


def _box(table: UnitTable) -> np.ndarray:
    """[4]: how far the units reach to the left, down, to the right and up."""
    shown = np.asarray(table.health > 0) | ~np.any(table.health > 0)
    radii = np.array([UNIT_TYPES[kind].radius for kind in table.kind])
    return (np.stack([-table.x, -table.y, table.x, table.y]) + radii + _MARGIN)[:, shown].max(1)
