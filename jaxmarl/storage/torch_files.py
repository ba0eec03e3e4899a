"""PyTorch's files of weights, as NumPy arrays. They are read with its weights-only loader."""

import pickle
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxmarl_common.errors import InputError

_BAD_FILE = (pickle.UnpicklingError, RuntimeError, EOFError, OSError)
_BAD_CONTENT = (AttributeError, LookupError, TypeError, ValueError)


def import_torch() -> Any:
    try:
        import torch
    except ImportError:
        raise InputError(
            'other projects\' checkpoints need PyTorch: pip install ".[torch]" (the CPU build will do)'
        ) from None
    return torch


def read_state_dict(file: Path, arrange: Callable[[Any], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """`arrange` makes a flat dict of whatever the file holds."""
    torch = import_torch()
    try:
        return arrange(jax.tree.map(lambda x: x.numpy(), torch.load(file, "cpu", weights_only=True)))
    except (*_BAD_FILE, *_BAD_CONTENT) as error:
        raise InputError(f"{file} is damaged, or holds more than weights ({type(error).__name__})") from error


def write_state_dict(file: Path, state: Mapping[str, np.ndarray]) -> list[Any]:
    """Returns its tensors."""
    torch = import_torch()
    tensors = {name: torch.tensor(array).contiguous() for name, array in state.items()}
    torch.save(tensors, file)
    return list(tensors.values())
