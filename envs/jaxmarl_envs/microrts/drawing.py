"""A picture of a game, in the engine's own colours. We are blue and the enemy is red."""

import numpy as np
from PIL import Image, ImageDraw

from jaxmarl_envs.microrts.maps import UNIT_TYPES, WORKER
from jaxmarl_envs.microrts.table import ATTACK, WAIT, Columns

SIZE = 640
_MARGIN = 32
_FILLS = ("#00c000", "#ffffff", "#c0c0c0", "#808080", "#ff8000", "#ffff00", "#00ffff")
_RIMS = {-1: "#006000", 0: "#0000ff", 1: "#ff0000"}


def draw(walls: np.ndarray, owners: np.ndarray, rows: np.ndarray, caption: str) -> Image.Image:
    """`walls` is bool[height, width], `owners` int[U] and `rows` uint8[U, COLUMNS]."""
    image = Image.new("RGB", (SIZE, SIZE), "#f4f4f0")
    pen, cell = ImageDraw.Draw(image), (SIZE - 2 * _MARGIN) / max(walls.shape)

    def centre(x: float, y: float) -> tuple[float, float]:
        return _MARGIN + (x + 0.5) * cell, _MARGIN + (y + 0.5) * cell

    def box(x: int, y: int, radius: float) -> tuple[float, ...]:
        return *centre(x - radius, y - radius), *centre(x + radius, y + radius)

    for (y, x), wall in np.ndenumerate(walls):
        pen.rectangle(box(x, y, 0.5), "#305030" if wall else None, "#d0d0d0")
    units = [(int(owner), Columns(*row.tolist())) for owner, row in zip(owners, rows, strict=True) if row[0]]
    for owner, unit in units:
        kind, (dx, dy) = unit.type - 1, unit.aim_offset
        if unit.order > WAIT:
            colour = _RIMS[owner] if unit.order == ATTACK else "#909090"
            pen.line([centre(unit.x, unit.y), centre(unit.x + dx, unit.y + dy)], colour, 3)
        shape = pen.rectangle if kind < WORKER else pen.ellipse
        outline = box(unit.x, unit.y, 0.28 if kind == WORKER else 0.42)
        shape(outline, _FILLS[kind], _RIMS[owner], max(round(cell / 14), 1))
        share = unit.hit_points / list(UNIT_TYPES.values())[kind]
        if share < 1:
            corners = centre(unit.x - 0.4, unit.y - 0.5), centre(unit.x - 0.4 + 0.8 * share, unit.y - 0.42)
            pen.rectangle(corners, "#008000")
        if unit.load:
            pen.text(centre(unit.x, unit.y), str(unit.load), "black", anchor="mm", font_size=max(cell / 3, 6))
    pen.text((_MARGIN, _MARGIN / 2), caption, "black", anchor="lm", font_size=15)
    return image
