"""GIFs of episodes. Needs no display."""

import base64
import io
import os
from collections.abc import Sequence
from pathlib import Path

import jax
from PIL import Image

from jaxmarl_envs.contract import Environment
from jaxmarl_envs.errors import InputError, require
from jaxmarl_envs.sim.env import SimEnv, SimState

_STEP_MS, _PAUSE_MS = 150, 1200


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


def render(env: Environment, states: Sequence[SimState]) -> Animation:
    """Draws the states that `env.reset` and `env.step` returned for one episode."""
    if not isinstance(env, SimEnv):
        raise InputError("only SMAC maps can be drawn")
    require(len(states), "there are no states to draw")
    return Animation([env.draw(state.last.snapshot, state.battle.target) for state in jax.device_get(states)])
