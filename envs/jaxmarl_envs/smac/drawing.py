"""A picture of a table of units."""

import numpy as np
from PIL import Image, ImageDraw

from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.table import UnitTable
from jaxmarl_envs.smac.terrain import Terrain
from jaxmarl_envs.smac.units import UNIT_TYPES

_PIXELS = 22  # to the cell
_COLOURS = {
    "wall": (24, 26, 32),
    "cliff": (92, 78, 62),
    "ground": (58, 64, 72),
    "high": (80, 88, 98),
    "ally": (86, 160, 255),
    "enemy": (240, 96, 86),
    "life": (96, 214, 110),
    "shield": (150, 226, 255),
    "text": (255, 255, 255),
}
_INK = {name: index for index, name in enumerate(_COLOURS)}


def draw(scenario: Scenario, table: UnitTable, targets: np.ndarray | None, caption: str) -> Image.Image:
    """Agents are blue and enemies red, with bars for life and shields and lines to any `targets` (int[U])."""
    image, left, top = _ground(scenario.terrain)
    pen = ImageDraw.Draw(image)
    places = np.stack([table.x - left, top - table.y], -1) * _PIXELS
    living = np.flatnonzero(table.health > 0)
    side = [_INK["ally" if unit < scenario.n_agents else "enemy"] for unit in range(len(places))]
    for unit in living:
        kind, target = UNIT_TYPES[table.kind[unit]], -1 if targets is None else targets[unit]
        if target in living:
            gap = np.hypot(*(places[unit] - places[target])) / _PIXELS - kind.radius
            if gap - UNIT_TYPES[table.kind[target]].radius <= kind.range + kind.range_slop:
                pen.line([*places[unit], *places[target]], _INK["life"] if kind.heals else side[unit])
    for unit in living:
        kind, (x, y) = UNIT_TYPES[table.kind[unit]], places[unit]
        r = kind.radius * _PIXELS
        fill = None if kind.flies or kind.strides else side[unit]  # others can pass beneath these
        pen.ellipse(
            [x - r, y - r, x + r, y + r], fill, _INK["wall"] if fill else side[unit], 1 if fill else 2
        )
        pen.text((x, y), kind.name[0].upper(), _INK["text"], anchor="mm")
    for unit in living:
        kind = scenario.unit_type(UNIT_TYPES[table.kind[unit]].name, bool(unit >= scenario.n_agents))
        (x, y), r = places[unit], kind.radius * _PIXELS
        bars = (("life", table.health[unit], kind.life, 3), ("shield", table.shield[unit], kind.shield, 6))
        for name, value, full, rise in bars:
            if value > 0:
                pen.rectangle(
                    [x - r, y - r - rise, x - r + 2 * r * value / full, y - r - rise + 1], _INK[name]
                )
    pen.text((6, 4), caption, _INK["text"])
    return image


def _ground(terrain: Terrain) -> tuple[Image.Image, int, int]:
    """The open ground with a cell of wall around it, and the map coordinates of its top left corner."""
    high = terrain.height[:, ::-1] > terrain.height[:, ::-1][terrain.walkable].min()
    cells = np.select(
        [terrain.cliffs, ~terrain.walkable, high], [_INK["cliff"], _INK["wall"], _INK["high"]], _INK["ground"]
    )
    open_cells = np.argwhere(terrain.walkable)
    (left, bottom), (right, top) = (
        np.maximum(open_cells.min(0) - 1, 0),
        np.minimum(open_cells.max(0) + 2, cells.shape),
    )
    rows = cells[left:right, bottom:top].T[::-1].astype(np.uint8)
    image = Image.fromarray(rows.repeat(_PIXELS, 0).repeat(_PIXELS, 1))
    image.putpalette([channel for colour in _COLOURS.values() for channel in colour])
    return image, left, top
