"""Pictures of a battle."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image, ImageDraw

from jaxmarl_envs.smac.camera import follow
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.symbols import ALLY, ENEMY, NEUTRAL, WHITE, draw_unit, font
from jaxmarl_envs.smac.table import UnitTable
from jaxmarl_envs.smac.units import UNIT_TYPES

_FRAMES_PER_STEP, _ENOUGH_FRAMES = 3, 300  # a long episode gets fewer frames for each step
_FINER = 2  # everything is drawn at this many times its size, and then reduced, which smooths the edges
_WIDTH, _HEIGHT, _BAR = 640 * _FINER, 368 * _FINER, 24 * _FINER  # of the field, and of each strip of text
_GROUND, _GRID, _HIGH, _CLIFF, _WALL = (
    (244, 241, 232),
    (228, 224, 212),
    (224, 232, 208),
    (176, 156, 124),
    (84, 88, 96),
)
_HEALING, _TEXT = (0, 158, 115), (40, 44, 52)


def frames(
    scenario: Scenario, tables: Sequence[UnitTable], targets: Sequence[np.ndarray], caption: str
) -> Iterator[Image.Image]:
    """A picture of each table, and others between them, in which the units glide.

    `targets` has each unit's target, int[U].
    """
    views, strip = follow(tables, _WIDTH / _HEIGHT), _legend(tables[0])
    count = min(max(_ENOUGH_FRAMES // len(tables), 1), _FRAMES_PER_STEP)
    for t, table in enumerate(tables):
        before = max(t - 1, 0)
        for share in np.arange(1, count + 1) / count if t else [1.0]:
            picture = Image.new("RGB", (_WIDTH, _HEIGHT + 2 * _BAR), WHITE)
            now, view = (
                _between(tables[before], table, share),
                views[before] + share * (views[t] - views[before]),
            )
            picture.paste(_field(scenario, now, targets[t], view), (0, _BAR))
            picture.paste(strip, (0, _BAR + _HEIGHT))
            _headline(ImageDraw.Draw(picture), scenario, now, f"{caption}: step {table.t}")
            yield picture.reduce(_FINER)


def _between(before: UnitTable, after: UnitTable, share: float) -> UnitTable:
    def blend(field: str) -> np.ndarray:
        return (1 - share) * np.asarray(getattr(before, field)) + share * np.asarray(getattr(after, field))

    moved = {key: np.where(after.health > 0, blend(key), getattr(before, key)) for key in ("x", "y")}
    return after._replace(**moved, **{key: blend(key) for key in ("health", "shield")})  # type: ignore[arg-type]


def _field(scenario: Scenario, table: UnitTable, targets: np.ndarray, view: np.ndarray) -> Image.Image:
    scale = _HEIGHT / view[2]
    left, top = view[0] - _WIDTH / 2 / scale, view[1] + view[2] / 2
    image = _ground(scenario, left, top, scale)
    pen, kinds = ImageDraw.Draw(image), [UNIT_TYPES[kind] for kind in table.kind]
    places = np.stack([table.x - left, top - table.y], -1).astype(float) * scale
    radii, living = [kind.radius * scale for kind in kinds], np.flatnonzero(table.health > 0)
    paints = [ALLY if unit < scenario.n_agents else ENEMY for unit in range(len(kinds))]
    heads = []
    for unit in (unit for unit in living if targets[unit] in living and targets[unit] != unit):
        kind, target = kinds[unit], targets[unit]
        distance = max(float(np.hypot(*(places[target] - places[unit]))), 1e-6)
        if distance - radii[unit] - radii[target] <= (kind.range + kind.range_slop) * scale:
            along, length = (places[target] - places[unit]) / distance, min(max(0.24 * scale, 14), 24)
            across = np.array([-along[1], along[0]]) * length
            tip = places[target] - along * 0.8 * radii[target] + 0.25 * across  # a duel's two stay apart
            colour = _HEALING if kind.heals else paints[unit].full
            pen.line(
                [*(places[unit] + 0.25 * across), *(tip - along * length / 2)], colour, round(length / 6)
            )
            heads.append(
                (
                    [*tip, *(tip - along * length + 0.4 * across), *(tip - along * length - 0.4 * across)],
                    colour,
                )
            )
    # Others can pass beneath those that fly or stride, and would be hidden if these were drawn last.
    for unit in sorted(living, key=lambda unit: not (kinds[unit].flies or kinds[unit].strides)):
        full = scenario.unit_type(kinds[unit].name, bool(unit >= scenario.n_agents))
        shield = float(table.shield[unit]) / full.shield if full.shield else None
        health = float(table.health[unit]) / full.life
        draw_unit(pen, full.name, places[unit], radii[unit], paints[unit], health, shield)
    for corners, colour in heads:
        pen.polygon(corners, colour, WHITE)
    return image


def _ground(scenario: Scenario, left: float, top: float, scale: float) -> Image.Image:
    """With a line at every second cell, by which the eye tells the units' movement from the camera's."""
    terrain = scenario.terrain
    high = terrain.height[:, ::-1] > terrain.height[:, ::-1][terrain.walkable].min()
    cells = np.select([terrain.cliffs, ~terrain.walkable, high], [3, 0, 2], 1).T[::-1]
    whole = Image.fromarray(cells.astype(np.uint8))
    whole.putpalette([*_WALL, *_GROUND, *_HIGH, *_CLIFF])
    mapping = (1 / scale, 0, left, 0, 1 / scale, len(cells) - top)
    image = whole.transform((_WIDTH, _HEIGHT), Image.Transform.AFFINE, mapping).convert("RGB")
    pen = ImageDraw.Draw(image)
    for x in np.arange(-left % 2 * scale, _WIDTH, 2 * scale):
        pen.line([x, 0, x, _HEIGHT], _GRID, _FINER)
    for y in np.arange(top % 2 * scale, _HEIGHT, 2 * scale):
        pen.line([0, y, _WIDTH, y], _GRID, _FINER)
    return image


def _headline(pen: ImageDraw.ImageDraw, scenario: Scenario, table: UnitTable, caption: str) -> None:
    alive, letters = np.asarray(table.health > 0), font(13 * _FINER)
    pen.text((8 * _FINER, _BAR / 2), caption, _TEXT, letters, "lm")
    sides = (
        ("agents", alive[: scenario.n_agents], ALLY, 104),
        ("enemies", alive[scenario.n_agents :], ENEMY, 8),
    )
    for name, own, paint, inset in sides:
        pen.text(
            (_WIDTH - inset * _FINER, _BAR / 2), f"{name} {own.sum()}/{len(own)}", paint.full, letters, "rm"
        )


def _legend(table: UnitTable) -> Image.Image:
    kinds = [UNIT_TYPES[kind] for kind in np.unique(table.kind)]
    key = "fill: health    " + "ring: shield    " * any(kind.shield for kind in kinds) + "arrow: target"
    names = [kind.name.replace("_", " ") for kind in kinds]
    letters = font(13 * _FINER if len(kinds) <= 4 else 10 * _FINER)
    strip = Image.new("RGB", (_WIDTH, _BAR), WHITE)
    pen, x, radius = ImageDraw.Draw(strip), 8.0 * _FINER, 0.42 * _BAR
    for kind, name in zip(kinds, names, strict=True):
        draw_unit(pen, kind.name, np.array([x + radius, _BAR / 2]), radius, NEUTRAL, 1, None)
        pen.text((x + 2.3 * radius, _BAR / 2), name, _TEXT, letters, "lm")
        x += 3 * radius + pen.textlength(name, letters)
    if x + pen.textlength(key, letters) < _WIDTH:
        pen.text((_WIDTH - 8 * _FINER, _BAR / 2), key, _TEXT, letters, "rm")
    return strip
