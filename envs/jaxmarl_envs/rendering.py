"""GIFs of episodes. Needs no display."""

import base64
import io
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import jax
import numpy as np
from PIL import Image

from jaxmarl_common.errors import InputError, require
from jaxmarl_envs.contract import Environment
from jaxmarl_envs.sim.env import SimEnv, SimState

_STEP_MS, _PAUSE_MS = 180, 1200
_COLOURS = 96


class Animation:
    """An episode's frames. It plays in a notebook, and `save` writes a GIF."""

    def __init__(self, frames: Iterable[Image.Image], steps: int) -> None:
        self._frames = list(frames)
        if self._frames[0].mode == "RGB":
            self._frames = _with_one_palette(self._frames)
        self._frame_ms = round(_STEP_MS * max(steps, 1) / max(len(self._frames) - 1, 1))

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
            duration=[self._frame_ms] * len(rest) + [_PAUSE_MS],
            loop=0,
        )
        return file.getvalue()


def _with_one_palette(frames: list[Image.Image]) -> list[Image.Image]:
    """A palette for each frame would make the colours flicker, and the file large."""
    samples = np.concatenate([np.asarray(frame) for frame in frames[:: max(len(frames) // 6, 1)]])
    palette = Image.fromarray(samples).quantize(_COLOURS, Image.Quantize.FASTOCTREE)
    return [frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames]


def render(env: Environment, states: Sequence[SimState]) -> Animation:
    """Draws an episode on the simulator.

    Agents are blue, and enemies orange. A unit's shape gives its type, its fill its health, and the ring
    around it its shield. An arrow leads to the unit that it attacks or heals, once that is in range.

    Args:
        env: the environment that played the episode.
        states: what `env.reset` and `env.step` returned, in order.
    """
    if not isinstance(env, SimEnv):
        raise InputError("only SMAC maps can be drawn")
    require(len(states), "there are no states to draw")
    snapshots, targets = zip(
        *jax.device_get([(s.last.snapshot, s.battle.target) for s in states]), strict=True
    )
    return Animation(env.frames(snapshots, targets), len(states) - 1)
