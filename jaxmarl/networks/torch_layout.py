"""Weights as PyTorch's state dicts hold them: flat names, and matrices as (out, in)."""

import re
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from flax import traverse_util

from jaxmarl.data.trees import Params
from jaxmarl_envs.errors import require

# pymarl2 renamed the parts of QMIX's mixer.
_PYMARL2_NAMES = {
    "hyper_w1.": "hyper_w_1.",
    "hyper_b1.0.": "hyper_b_1.",
    "hyper_w2.": "hyper_w_final.",
    "hyper_b2.": "V.",
}


def _name(path: tuple[str, ...]) -> str:
    name = ".".join(path).replace(".kernel", ".weight")
    return re.sub(r"\.(ih|hh)\.(weight|bias)$", r".\2_\1", name)


def _flip(path: tuple[str, ...], array: Any) -> np.ndarray:
    return np.swapaxes(np.asarray(array), -1, -2) if path[-1] == "kernel" else np.asarray(array)


def to_state_dict(params: Params) -> dict[str, np.ndarray]:
    return {_name(path): _flip(path, array) for path, array in traverse_util.flatten_dict(params).items()}


def from_state_dict(state: Mapping[str, Any], like: Params, source: str) -> Params:
    """Fills `like`, whose names and shapes `state` must match. `source` names it in errors."""
    like = jax.tree.map(lambda x: np.empty(x.shape, np.float32), like)
    wanted = to_state_dict(like)
    if state.keys() != wanted.keys():
        for theirs, ours in _PYMARL2_NAMES.items():
            state = {name.replace(theirs, ours): array for name, array in state.items()}
    missing, extra = sorted(wanted.keys() - state.keys()), sorted(state.keys() - wanted.keys())
    require(not missing and not extra, f"{source} is another network: it lacks {missing} and adds {extra}")
    for name, array in wanted.items():
        shape = tuple(state[name].shape)
        require(
            shape == array.shape,
            f"{source}: {name} has shape {shape}, and this map and these settings need {array.shape}",
        )
    paths = traverse_util.flatten_dict(like)
    return traverse_util.unflatten_dict({p: _flip(p, state[_name(p)]).astype(np.float32) for p in paths})
