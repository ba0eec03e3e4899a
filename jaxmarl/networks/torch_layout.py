"""Weights as PyTorch's state dicts hold them: flat names, and matrices as (out, in)."""

import collections
import re
from collections.abc import Collection, Mapping
from typing import Any

import jax
import numpy as np
from flax import traverse_util

from jaxmarl.data.trees import Params
from jaxmarl_common.errors import require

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


def shapes_of(params: Params) -> dict[str, tuple[int, ...]]:
    """The shapes that `to_state_dict` would give. The leaves need only have shapes themselves."""
    stand_ins = jax.tree.map(lambda x: np.broadcast_to(0, x.shape), params)
    return {name: array.shape for name, array in to_state_dict(stand_ins).items()}


def from_forks(state: Any, wanted: Collection[str]) -> dict[str, np.ndarray]:
    """A state dict of pymarl2's or EPyMARL's as ours: renamed, and with a network for each agent stacked."""
    if isinstance(state, Mapping) and all(name.startswith("agents.") for name in state):
        each = collections.defaultdict[int, dict[str, Any]](dict)
        for name, array in state.items():
            _, agent, layer = name.split(".", 2)
            each[int(agent)][layer] = array
        state = [each[agent] for agent in sorted(each)] or state
    if isinstance(state, list):
        state = {name: np.stack([each[name] for each in state]) for name in state[0]}
    for theirs, ours in {} if set(state) == set(wanted) else _PYMARL2_NAMES.items():
        state = {name.replace(theirs, ours): array for name, array in state.items()}
    return dict(state)


def from_state_dict(state: Mapping[str, Any], like: Params, source: str) -> Params:
    """Fills `like`, whose names and shapes `state` must match. `source` names it in errors."""
    wanted = shapes_of(like)
    state = from_forks(state, wanted)
    missing, extra = sorted(wanted.keys() - state.keys()), sorted(state.keys() - wanted.keys())
    require(not missing and not extra, f"{source} is another network: it lacks {missing} and adds {extra}")
    for name, needed in wanted.items():
        shape = tuple(state[name].shape)
        require(
            shape == needed,
            f"{source}: {name} has shape {shape}, and this map and these settings need {needed}",
        )
    paths = traverse_util.flatten_dict(like)
    return traverse_util.unflatten_dict({p: _flip(p, state[_name(p)]).astype(np.float32) for p in paths})
