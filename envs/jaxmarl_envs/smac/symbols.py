"""How a unit is drawn: a shape for its type, filled as far as it is healthy, in a ring for its shield."""

import functools
from typing import NamedTuple, TypeAlias

import numpy as np
from PIL import ImageDraw, ImageFont

Colour: TypeAlias = tuple[int, int, int]


class Paint(NamedTuple):
    full: Colour
    empty: Colour
    edge: Colour


ALLY, ENEMY = (
    Paint((0, 114, 178), (196, 224, 244), (0, 66, 108)),
    Paint((213, 94, 0), (250, 218, 190), (128, 52, 0)),
)
NEUTRAL = Paint((110, 114, 122), (222, 224, 228), (56, 60, 68))
SHIELD: Colour = (40, 200, 220)
WHITE: Colour = (255, 255, 255)

# The number of corners, and the direction of the first in degrees.
_SHAPES = {
    "baneling": (32, 0),
    "colossus": (8, 22.5),
    "hydralisk": (5, 90),
    "marauder": (4, 45),
    "marine": (32, 0),
    "medivac": (6, 0),
    "spine_crawler": (5, 270),
    "stalker": (6, 90),
    "zealot": (4, 90),
    "zergling": (3, 90),
}


@functools.cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def draw_unit(
    pen: ImageDraw.ImageDraw,
    name: str,
    at: np.ndarray,
    radius: float,
    paint: Paint,
    health: float,
    shield: float | None,
) -> None:
    """`health` and `shield` are shares of the full amounts. Nothing is drawn outside the unit's radius."""
    if shield is not None:
        width = max(round(0.16 * radius), 2)
        pen.arc([*(at - radius), *(at + radius)], -90, -90 + 360 * min(shield, 1), SHIELD, width)
        radius -= width
    corners, first = _SHAPES[name]
    angles = np.radians(first + np.arange(corners) * 360 / corners)
    outline = at + radius * np.stack([np.cos(angles), -np.sin(angles)], -1)
    bottom, top = outline[:, 1].max(), outline[:, 1].min()
    pen.polygon(outline.ravel().tolist(), paint.empty)
    pen.polygon(_below(outline, bottom + (top - bottom) * min(max(health, 0.03), 1)), paint.full)
    pen.line(np.concatenate([outline, outline[:2]]).ravel().tolist(), paint.edge, max(round(radius / 14), 2))
    size = round(radius * (0.75 if corners == 3 else 0.95))
    letter = "+" if name == "medivac" else name[0].upper()
    pen.text(tuple(at), letter, WHITE, font(max(size, 1)), "mm", stroke_width=2, stroke_fill=paint.edge)


def _below(outline: np.ndarray, level: float) -> list[float]:
    """The part of a convex outline [corners, 2] that lies below a level in the picture."""
    points = []
    for a, b in zip(outline, np.roll(outline, -1, 0), strict=True):
        if a[1] >= level:
            points += [*a]
        if (a[1] >= level) != (b[1] >= level):
            points += [*(a + (b - a) * (level - a[1]) / (b[1] - a[1]))]
    return points
