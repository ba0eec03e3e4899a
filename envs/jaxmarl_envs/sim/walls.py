"""The outline of the ground that a unit may stand on, as straight segments. Runs once, in NumPy."""

import itertools

import numpy as np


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

        sides = [np.array(side) for side in ((1, 0), (0, 1), (-1, 0), (0, -1))]
        closed = [blocked(side) for side in sides]
        centre = cell + 0.5
        for k in range(4):
            out, along = sides[k], sides[(k + 1) % 4]
            in_crook = closed[k] and closed[(k + 1) % 4] and sum(closed) == 2
            if in_crook and not (blocked(out - along) and blocked(along - out)):
                segments.append((centre + (out - along) / 2, centre + (along - out) / 2))
                break
        else:
            for out, along in itertools.pairwise([*sides, sides[0]]):
                if blocked(out):
                    segments.append((centre + (out - along) / 2, centre + (out + along) / 2))
    return np.array(segments)


def nearest_wall(free: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For points [P, 2]: the distance to the wall [P], negative inside it, and the way out [P, 2]."""
    start, end = outline(free).astype(np.float32).transpose(1, 0, 2)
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
    sign = np.where(free[tuple(points.astype(int).clip(0, len(free) - 1).T)], sign, -1)
    way_out = np.where(distance[:, None] > 1e-6, away * sign[:, None], normal)
    return distance * sign, way_out / np.maximum(np.linalg.norm(way_out, axis=-1, keepdims=True), 1e-9)
