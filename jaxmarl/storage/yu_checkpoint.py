"""The checkpoints of Yu et al.'s code: a folder with `actor.pt` and `critic.pt`."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from jaxmarl.algorithms.base import Algorithm
from jaxmarl.algorithms.ppo import PPO
from jaxmarl.data.trees import Params
from jaxmarl.networks.torch_layout import shapes_of, to_state_dict
from jaxmarl.storage.torch_files import read_state_dict, write_state_dict
from jaxmarl_common.errors import require

FILES = {"agent": "actor.pt", "critic": "critic.pt"}
_HEADS = {"agent": "act.action_out.linear.", "critic": "v_out."}
_PREFIXES = {
    "fc1.input_scale": "base.feature_norm.weight",
    "fc1.input_shift": "base.feature_norm.bias",
    "fc1.": "base.mlp.fc1.0.",
    "norm1.": "base.mlp.fc1.2.",
    "fc2.": "base.mlp.fc2.0.0.",
    "norm2.": "base.mlp.fc2.0.2.",
    "rnn_norm.": "rnn.norm.",
}
_TEMPLATE = "base.mlp.fc_h."  # most versions of their code keep this layer, from which they copied the second


def fits(algo: Algorithm) -> bool:
    """Whether its actor and its critic are Yu et al.'s, and serve all agents."""
    if not (isinstance(algo, PPO) and algo.network == "yu" and algo.share_weights and algo.share_critic):
        return False
    is_built_in = algo.agent is None and algo.controller is None and algo.critic is None
    return is_built_in and len(algo.layer_sizes) == 2


def find(path: Path) -> Path | None:
    """The folder that holds the files. `path` may be their run's folder."""
    return next((folder for folder in (path, path / "models") if (folder / FILES["agent"]).is_file()), None)


def read(folder: Path, like: Mapping[str, Params]) -> dict[str, dict[str, np.ndarray]]:
    """The state dicts of the networks in `like`, under our names."""
    states = {}
    for network, params in like.items():
        file, ours = folder / FILES[network], {_their_name(name, network): name for name in shapes_of(params)}
        require(file.is_file(), f"{file} is missing")
        state = read_state_dict(file, dict)
        states[network] = {ours.get(k, k): x for k, x in state.items() if not k.startswith(_TEMPLATE)}
    return states


def write(folder: Path, params: Mapping[str, Params]) -> None:
    for network, file in FILES.items():
        state = {_their_name(name, network): x for name, x in to_state_dict(params[network]).items()}
        write_state_dict(folder / file, state)


def _their_name(name: str, network: str) -> str:
    if gru := re.fullmatch(r"(ih|hh)\.(weight|bias)", name):
        return f"rnn.rnn.{gru[2]}_{gru[1]}_l0"
    prefixes = _PREFIXES | {"out.": _HEADS[network]}
    return next((new + name.removeprefix(old) for old, new in prefixes.items() if name.startswith(old)), name)
