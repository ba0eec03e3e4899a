"""The outline of the ground that a unit may stand on, as straight segments. Runs once, in NumPy."""

import itertools
from collections.abc import Iterable

import numpy as np

_SIDES = [np.array(side) for side in ((1, 0), (0, 1), (-1, 0), (0, -1))]


def bevels(free: np.ndarray, rims: np.ndarray, ramps: np.ndarray) -> np.ndarray:
    """float[B, 2, 2]: the diagonals that cut off the outer corners of the ramps' `rims`, as wall segments."""
    level, diagonals = np.pad(free & ~ramps, 1), []
    for cell in np.argwhere(rims):
        is_open = [level[tuple(cell + 1 + side)] for side in _SIDES]
        for k in range(4):
            if is_open[k - 1] and is_open[k] and sum(is_open) == 2:
                half = (_SIDES[k] - _SIDES[k - 1]) / 2
                diagonals.append((cell + 0.5 + half, cell + 0.5 - half))
    return np.reshape(diagonals, (-1, 2, 2))


def outline(free: np.ndarray) -> np.ndarray:
    """float[S, 2, 2]: the start and end of each wall segment, with open ground on its left.

    The game's diagonal edges are straight, and a staircase of cells stands for one. So an open cell
    in the crook of a stair is cut in half.
    """
    padded = np.pad(free, 2)
    segments = []
    for cell in np.argwhere(free):

        def blocked(offset: np.ndarray, cell: np.ndarray = cell) -> bool:
            return not padded[tuple(cell + 2 + offset)]

        closed = [blocked(side) for side in _SIDES]
        centre = cell + 0.5
        for k in range(4):
            out, along = _SIDES[k], _SIDES[(k + 1) % 4]
            in_crook = closed[k] and closed[(k + 1) % 4] and sum(closed) == 2
            if in_crook and not (blocked(out - along) and blocked(along - out)):
                segments.append((centre + (out - along) / 2, centre + (along - out) / 2))
                break
        else:
            for out, along in itertools.pairwise([*_SIDES, _SIDES[0]]):
                if blocked(out):
                    segments.append((centre + (out - along) / 2, centre + (out + along) / 2))
    return np.array(segments)


def nearest_wall(
    free: np.ndarray, points: np.ndarray, bevelled: Iterable[np.ndarray] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """For points [P, 2]: the distance to the wall [P], negative inside it, and the way out [P, 2]."""
    segments, has_ground = outline(free), free.copy()
    for diagonal in bevelled:  # it takes the place of the two sides that meet at its corner
        centre, (x, y) = diagonal.mean(0), (diagonal[1] - diagonal[0]) / 2
        middles = centre + np.array([(-y, 0), (0, x)])
        is_cut = np.isclose(segments.mean(1)[:, None], middles).all(-1).any(-1)
        segments = np.concatenate([segments[~is_cut], [diagonal]])
        has_ground[tuple(centre.astype(int))] = True
    start, end = segments.astype(np.float32).transpose(1, 0, 2)
    edge = end - start
    offset = points[:, None].astype(np.float32) - start
    fraction = np.clip((offset * edge).sum(-1) / (edge * edge).sum(-1), 0, 1)
    away = offset - fraction[..., None] * edge
    distances = np.hypot(away[..., 0], away[..., 1])
    distance = distances.min(1)
    # At a corner two segments are equally near, and the sum of their normals tells inside from outside.
    normals = np.stack([-edge[:, 1], edge[:, 0]], -1) / np.linalg.norm(edge, axis=-1, keepdims=True)
    normal = (distances <= distance[:, None] + 1e-6) @ normals
    away = away[np.arange(len(points)), distances.argmin(1)]
    sign = np.where((away * normal).sum(-1) >= 0, 1, -1)
    sign = np.where(has_ground[tuple(points.astype(int).clip(0, len(free) - 1).T)], sign, -1)
    way_out = np.where(distance[:, None] > 1e-6, away * sign[:, None], normal)
    return distance * sign, way_out / np.maximum(np.linalg.norm(way_out, axis=-1, keepdims=True), 1e-9)
