"""Pictures and GIFs of simulated battles. Needs no display."""

import base64
import io
import os
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
from PIL import Image, ImageDraw

from jaxmarl_envs.errors import require
from jaxmarl_envs.sim.env import SimEnv, SimState
from jaxmarl_envs.smac.terrain import Terrain
from jaxmarl_envs.smac.units import UNIT_TYPES

_PIXELS = 22  # to the cell
_STEP_MS, _PAUSE_MS = 150, 1200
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


class Animation:
    """An episode's frames. It plays in a notebook, and `save` writes a GIF."""

    def __init__(self, frames: list[Image.Image]) -> None:
        self._frames = frames

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_bytes(self._gif())

    def _repr_html_(self) -> str:
        return f'<img alt="an episode" src="data:image/gif;base64,{base64.b64encode(self._gif()).decode()}">'

    def _gif(self) -> bytes:
        file, (first, *rest) = io.BytesIO(), self._frames
        first.save(
            file,
            "GIF",
            save_all=True,
            append_images=rest,
            duration=[_STEP_MS] * len(rest) + [_PAUSE_MS],
            loop=0,
        )
        return file.getvalue()


def render(env: SimEnv, states: Sequence[SimState]) -> Animation:
    """Draws the states that `env.reset` and `env.step` returned for one episode."""
    require(isinstance(env, SimEnv), "only SMAC maps can be drawn")
    require(len(states), "there are no states to draw")
    return Animation([draw(env, state) for state in jax.device_get(states)])


def draw(env: SimEnv, state: SimState) -> Image.Image:
    """Agents are blue and enemies red, with bars for life and shields and a line to each one's target."""
    image, left, top = _ground(env.scenario.terrain)
    pen, battle = ImageDraw.Draw(image), state.battle
    places = np.stack([battle.x - left, top - battle.y], -1) * _PIXELS
    living = np.flatnonzero(battle.health > 0)
    side = [_INK["ally" if unit < env.spec.n_agents else "enemy"] for unit in range(len(places))]
    for unit in living:
        kind, target = UNIT_TYPES[battle.kind[unit]], battle.target[unit]
        if target in living:
            gap = np.hypot(*(places[unit] - places[target])) / _PIXELS - kind.radius
            if gap - UNIT_TYPES[battle.kind[target]].radius <= kind.range + kind.range_slop:
                pen.line([*places[unit], *places[target]], _INK["life"] if kind.heals else side[unit])
    for unit in living:
        kind, (x, y) = UNIT_TYPES[battle.kind[unit]], places[unit]
        r = kind.radius * _PIXELS
        fill = None if kind.flies or kind.strides else side[unit]  # others can pass beneath these
        pen.ellipse(
            [x - r, y - r, x + r, y + r], fill, _INK["wall"] if fill else side[unit], 1 if fill else 2
        )
        pen.text((x, y), kind.name[0].upper(), _INK["text"], anchor="mm")
    for unit in living:
        kind, (x, y) = UNIT_TYPES[battle.kind[unit]], places[unit]
        r = kind.radius * _PIXELS
        bars = (("life", battle.health[unit], kind.life, 3), ("shield", battle.shield[unit], kind.shield, 6))
        for name, value, full, rise in bars:
            if value > 0:
                pen.rectangle(
                    [x - r, y - r - rise, x - r + 2 * r * value / full, y - r - rise + 1], _INK[name]
                )
    pen.text((6, 4), f"{env.name}, simulated: step {state.last.snapshot.t}", _INK["text"])
    return image


def _ground(terrain: Terrain) -> tuple[Image.Image, int, int]:
    """The open ground with a cell of wall around it, and the map coordinates of its top left corner."""
    high = terrain.height[:, ::-1] > terrain.height[:, ::-1][terrain.walkable].min()
    cells = np.select(
        [terrain.cliffs, ~terrain.walkable, high], [_INK["cliff"], _INK["wall"], _INK["high"]], _INK["ground"]
    )
    open_cells = np.argwhere(terrain.walkable)
    (left, bottom), (right, top) = open_cells.min(0) - 1, open_cells.max(0) + 2
    rows = cells[left:right, bottom:top].T[::-1].astype(np.uint8)
    image = Image.fromarray(rows.repeat(_PIXELS, 0).repeat(_PIXELS, 1))
    image.putpalette([channel for colour in _COLOURS.values() for channel in colour])
    return image, left, top
