"""PyMARL's checkpoints: a folder for each step, holding `agent.th`, `mixer.th` and the like."""

import pickle
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxmarl.algorithms.base import Algorithm
from jaxmarl.algorithms.optimisers import DEFAULT_EPS
from jaxmarl.data.trees import Params
from jaxmarl.networks.mixers import Independent
from jaxmarl.networks.torch_layout import from_forks, shapes_of, to_state_dict
from jaxmarl_common.errors import InputError, require


def import_torch() -> Any:
    try:
        import torch
    except ImportError:
        raise InputError(
            'PyMARL\'s checkpoints need PyTorch: pip install ".[torch]" (the CPU build will do)'
        ) from None
    return torch


def find_step(path: Path, load_step: int) -> tuple[Path, int]:
    """The folder of the last step, or of the one nearest to `load_step`. `path` may be that folder itself."""
    require(path.is_dir(), f"checkpoint_path {path} is not a folder")
    if (path / "agent.th").is_file():
        return path, int(path.name) if path.name.isdecimal() else 0
    steps = {
        int(file.parent.name): file.parent for file in path.glob("*/agent.th") if file.parent.name.isdecimal()
    }
    require(steps, f"checkpoint_path {path} holds neither run.json, agent.th nor <step>/agent.th")
    step = min(sorted(steps), key=lambda step: abs(step - load_step)) if load_step else max(steps)
    return steps[step], step


def read(folder: Path, like: dict[str, Params]) -> dict[str, dict[str, np.ndarray]]:
    """The state dicts of the networks in `like` that have weights, through PyTorch's weights-only loader."""
    torch, states = import_torch(), {}
    for name, network in like.items():
        file = folder / f"{name}.th"
        if not jax.tree.leaves(network):
            continue
        require(file.is_file(), f"{file} is missing; to test the agents alone, use algo=iql")
        try:
            arrays = jax.tree.map(lambda tensor: tensor.numpy(), torch.load(file, "cpu", weights_only=True))
            states[name] = from_forks(arrays, shapes_of(network))
        except (
            pickle.UnpicklingError,
            RuntimeError,
            EOFError,
            OSError,
            AttributeError,
            LookupError,
            TypeError,
            ValueError,
        ) as error:
            raise InputError(
                f"{file} is damaged, or holds more than weights ({type(error).__name__})"
            ) from error
    return states


def write(folder: Path, algo: Algorithm, params: dict[str, Params]) -> None:
    """PyMARL cannot load a folder without its optimisers' files, so fresh ones are written too."""
    torch = import_torch()
    require(algo.share_weights, "PyMARL's agents share their weights, and these do not")
    require(not folder.exists(), f"{folder} already exists")
    folder.mkdir(parents=True)
    states = {
        name: {key: torch.tensor(array).contiguous() for key, array in to_state_dict(network).items()}
        for name, network in params.items()
        if name in algo.built_in_networks
        if network or not isinstance(getattr(algo, "mixer_module", None), Independent)
    }
    for name, state in states.items():
        torch.save(state, folder / f"{name}.th")
    groups = {f"{name}_opt": [name] for name in states} if algo.on_policy else {"opt": list(states)}
    for file, names in groups.items():
        tensors = [tensor for name in names for tensor in states[name].values()]
        lr = algo.learning_rate(names[0])
        lr = float(lr(jax.numpy.int32(0)) if callable(lr) else lr)
        if algo.optimizer == "adam":
            optimiser = torch.optim.Adam(tensors, lr, eps=algo.optim_eps or DEFAULT_EPS["adam"])
        else:
            eps = algo.optim_eps or DEFAULT_EPS["rmsprop"]
            optimiser = torch.optim.RMSprop(tensors, lr, alpha=algo.optim_alpha, eps=eps)
        torch.save(optimiser.state_dict(), folder / f"{file}.th")
