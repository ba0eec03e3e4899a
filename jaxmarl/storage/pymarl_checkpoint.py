"""PyMARL's checkpoints: a folder for each step, holding `agent.th`, `mixer.th` and the like."""

import functools
from pathlib import Path

import jax
import numpy as np

from jaxmarl.algorithms.base import Algorithm
from jaxmarl.algorithms.optimisers import DEFAULT_EPS
from jaxmarl.data.trees import Params
from jaxmarl.networks.mixers import Independent
from jaxmarl.networks.torch_layout import from_forks, shapes_of, to_state_dict
from jaxmarl.storage.torch_files import import_torch, read_state_dict, write_state_dict
from jaxmarl_common.errors import require


def find_step(path: Path, load_step: int) -> tuple[Path, int]:
    """The folder of the last step, or of the one nearest to `load_step`. `path` may be that folder itself."""
    require(path.is_dir(), f"checkpoint_path {path} is not a folder")
    if (path / "agent.th").is_file():
        return path, int(path.name) if path.name.isdecimal() else 0
    steps = {
        int(file.parent.name): file.parent for file in path.glob("*/agent.th") if file.parent.name.isdecimal()
    }
    require(steps, f"checkpoint_path {path} holds neither run.json, actor.pt, agent.th nor <step>/agent.th")
    step = min(sorted(steps), key=lambda step: abs(step - load_step)) if load_step else max(steps)
    return steps[step], step


def read(folder: Path, like: dict[str, Params]) -> dict[str, dict[str, np.ndarray]]:
    """The state dicts of the networks in `like` that have weights."""
    states = {}
    for name, network in like.items():
        if jax.tree.leaves(network):
            file = folder / f"{name}.th"
            require(file.is_file(), f"{file} is missing; to test the agents alone, use algo=iql")
            states[name] = read_state_dict(file, functools.partial(from_forks, wanted=shapes_of(network)))
    return states


def write(folder: Path, algo: Algorithm, params: dict[str, Params]) -> None:
    """PyMARL cannot load a folder without its optimisers' files, so fresh ones are written too."""
    torch = import_torch()
    require(algo.share_weights, "PyMARL's agents share their weights, and these do not")
    require(not folder.exists(), f"{folder} already exists")
    folder.mkdir(parents=True)
    states = {
        name: write_state_dict(folder / f"{name}.th", to_state_dict(network))
        for name, network in params.items()
        if name in algo.built_in_networks
        if network or not isinstance(getattr(algo, "mixer_module", None), Independent)
    }
    groups = {f"{name}_opt": [name] for name in states} if not algo.one_optimiser else {"opt": list(states)}
    for file, names in groups.items():
        tensors = [tensor for name in names for tensor in states[name]]
        lr = algo.learning_rate(names[0])
        lr = float(lr(jax.numpy.int32(0)) if callable(lr) else lr)
        if algo.optimizer == "adam":
            optimiser = torch.optim.Adam(tensors, lr, eps=algo.optim_eps or DEFAULT_EPS["adam"])
        else:
            eps = algo.optim_eps or DEFAULT_EPS["rmsprop"]
            optimiser = torch.optim.RMSprop(tensors, lr, alpha=algo.optim_alpha, eps=eps)
        torch.save(optimiser.state_dict(), folder / f"{file}.th")
