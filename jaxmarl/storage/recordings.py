"""The formats of recorded episodes: PyMARL's arrays, in memory or in HDF5, and OG-MARL's vaults.

Shapes: E episodes, T + 1 timesteps to an episode, M timesteps in all, N agents, A actions.
"""

import contextlib
import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from jaxmarl.training.memory import require_host_memory
from jaxmarl_common.errors import InputError, require, require_extra

_PYMARLS = ("obs", "state", "avail_actions", "actions", "reward", "terminated", "filled")
_OURS = ("alive", "is_first")  # `Policy.collect` gives them where SMAC's rules would not
_IN_A_VAULT = {  # TensorStore's paths end in a dot
    "obs": "observations.",
    "state": "infos.state.",
    "avail_actions": "infos.legals.",
    "actions": "actions.",
    "reward": "rewards.",
    "terminals": "terminals.",
    "truncations": "truncations.",
}
_BLOCK = 4_000_000  # numbers to read at a time


class Recording(Protocol):
    """Some episodes. Until `timesteps` is called, only their ends have been read."""

    name: str
    shapes: dict[str, tuple[int, ...]]  # of one timestep, by PyMARL's name for the field
    length: np.ndarray  # int[E]: the steps that were played
    has_last_view: np.ndarray  # bool[E]: one more timestep follows those
    terminated: np.ndarray  # bool[E]

    def timesteps(self, field: str) -> Iterator[np.ndarray]:
        """Blocks of them, one episode after another, without padding."""


class PaddedArrays:
    """PyMARL's layout, [E, T + 1, ...]. An episode whose last timestep is terminal has no last view."""

    def __init__(self, name: str, arrays: Mapping[str, Any]) -> None:
        missing = [field for field in _PYMARLS if not hasattr(arrays.get(field), "shape")]
        require(not missing, f"{name} is not in PyMARL's layout: it has no array {', '.join(missing)}")
        self.name, self._arrays = name, {x: arrays[x] for x in (*_PYMARLS, *_OURS) if x in arrays}
        self.shapes = {field: array.shape[2:] for field, array in self._arrays.items()}
        axes = arrays["filled"].shape[:2]
        for field, array in self._arrays.items():
            is_flag = field in ("filled", "terminated")
            require(
                len(axes) == 2
                and array.shape[:2] == axes
                and not (is_flag and math.prod(array.shape[2:]) != 1),
                f"in {name}, {field} has the shape {array.shape}, and filled has {arrays['filled'].shape}",
            )
        require_host_memory(name, 24 * math.prod(axes))
        with _reading(name):
            self._filled, ends = (np.reshape(arrays[x][...], axes) != 0 for x in ("filled", "terminated"))
        filled, ends = self._filled.sum(1), ends & self._filled
        length = np.where(ends.any(1), ends.argmax(1) + 1, filled - 1) if axes[1] else filled
        has_gap = (self._filled != (np.arange(axes[1]) < filled[:, None])).any(1)
        for index in np.flatnonzero(has_gap | (length == 0) & (filled > 0) | (filled > length + 1))[:1]:
            raise InputError(
                f"{name} is damaged: filled and terminated contradict each other in episode {index}"
            )
        is_used = filled > 0
        self.length, self.has_last_view, self.terminated = (
            x[is_used] for x in (length, filled > length, ends.any(1))
        )

    def timesteps(self, field: str) -> Iterator[np.ndarray]:
        array = self._arrays[field]
        together = (getattr(array, "chunks", None) or (1,))[0]  # episodes that a file compresses as one
        count = together * max(_BLOCK // max(together * math.prod(array.shape[1:]), 1), 1)
        for first in range(0, len(array), count):
            with _reading(self.name):
                block = np.asarray(array[first : first + count])
            yield block[self._filled[first : first + count]]


class Vault:
    """Flashbax's layout: one stream [1, M, ...], which holds no view after an episode's last step.

    Nothing can be bootstrapped there, so every episode counts as terminated, and keeps all of its rewards.
    """

    def __init__(self, folder: Path) -> None:
        require_extra("offline", "tensorstore")
        import tensorstore

        def opened(path: str) -> Any:
            store = {
                "driver": "ocdbt",
                "base": {"driver": "file", "path": f"{folder.absolute()}/"},
                "path": path,
            }
            return tensorstore.open({"driver": "zarr", "kvstore": store}, read=True).result()

        self.name = str(folder)
        with _reading(self.name):
            self._count = int(opened("vault_index").read().result().item())
            self._arrays = {field: opened(path) for field, path in _IN_A_VAULT.items()}
        self.shapes = {field: array.shape[2:] for field, array in self._arrays.items()}
        require(
            self._arrays["obs"].shape[0] == 1, f"{folder} holds several streams, where OG-MARL's have one"
        )
        require_host_memory(self.name, self._count * 4 * math.prod(self.shapes["obs"]))
        blocks = zip(self.timesteps("terminals"), self.timesteps("truncations"), strict=True)
        is_last = [((a != 0) | (b != 0)).reshape(len(a), -1).all(1) for a, b in blocks]
        ends = np.union1d(np.flatnonzero(np.concatenate([[False], *is_last])), [0, self._count])
        self.length = np.diff(ends)
        self.has_last_view, self.terminated = np.zeros(len(ends) - 1, bool), np.ones(len(ends) - 1, bool)

    def timesteps(self, field: str) -> Iterator[np.ndarray]:
        count = max(_BLOCK // max(math.prod(self.shapes[field]), 1), 1)
        for first in range(0, self._count, count):
            with _reading(self.name):
                block = self._arrays[field][0, first : min(first + count, self._count)].read().result()
            yield block


class WithoutIndices:
    """Yu et al.'s features, as OMIGA's datasets have them: an agent's observation and state end in its index.

    Here the learner appends that, so it is taken off.
    """

    def __init__(self, whole: Recording) -> None:
        self._whole, self.name, (n, size) = whole, whole.name, whole.shapes["obs"]
        self.length, self.has_last_view, self.terminated = whole.length, whole.has_last_view, whole.terminated
        self.shapes = whole.shapes | {"obs": (n, size - n), "state": (whole.shapes["state"][0] - n * n,)}

    def timesteps(self, field: str) -> Iterator[np.ndarray]:
        n = self.shapes["obs"][0]
        for block in self._whole.timesteps(field):
            if field in ("obs", "state") and len(block):
                block, indices = np.split(block.reshape(len(block), n, -1), [-n], axis=-1)
                require((indices == np.eye(n)).all(), f"in {self.name}, {field} lacks the agents' indices")
            yield block


def open_recordings(source: str | Mapping[str, Any], stack: contextlib.ExitStack) -> list[Recording]:
    """From arrays, a file, a vault, or a folder with files at any depth. `stack` closes them."""
    if isinstance(source, Mapping):
        return [PaddedArrays("the dataset", source)]
    path = Path(source)
    require(path.exists(), f"the dataset {path} does not exist")
    if (path / "manifest.ocdbt").exists():
        return [Vault(path)]
    vaults = sorted(str(found.parent) for found in path.glob("*/manifest.ocdbt"))
    require(not vaults, f"{path} holds a vault for each quality; choose from: {', '.join(vaults)}")
    parts = sorted(x for x in path.rglob("[!.]*") if x.suffix.lower() in (".h5", ".hdf5"))
    require(path.is_file() or parts, f"{path} is no vault, and holds no .h5 file")
    require_extra("offline", "h5py")
    import h5py

    recordings = list[Recording]()
    for part in parts or [path]:
        with _reading(str(part)):
            arrays = dict(stack.enter_context(h5py.File(part, "r", locking=False)))
        recordings.append(PaddedArrays(str(part), arrays))
    return recordings


def save_dataset(episodes: Mapping[str, np.ndarray], path: str | os.PathLike[str]) -> Path:
    """Writes episodes as HDF5, in the layout that ODIS, OffPyMARL and CFCQL read, and `dataset=` too.

    Args:
        episodes: what `Policy.collect` returns. Its values and hidden states are left out.
        path: of a new file.

    Returns:
        The file's path.
    """
    require_extra("offline", "h5py")
    import h5py

    require(isinstance(episodes, Mapping), "save_dataset takes what Policy.collect returns, and then a path")
    shapes, path = PaddedArrays("the dataset", episodes).shapes, Path(path).expanduser()
    require(not path.exists(), f"{path} exists already, and no dataset overwrites another file")
    arrays = {field: np.asarray(episodes[field]) for field in shapes}
    is_taken = arrays["actions"] == np.arange(shapes["avail_actions"][-1])
    arrays["actions_onehot"] = (is_taken & (arrays["filled"][..., None] != 0)).astype(np.float32)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.draft")
    try:
        with h5py.File(draft, "w") as file:
            for field, array in arrays.items():
                file.create_dataset(field, data=array, compression="gzip")
        return draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, OSError, RuntimeError, TypeError, ValueError) as error:
        cause = str(error).partition(" [")[0]  # TensorStore goes on with its whole specification
        raise InputError(f"{name} is damaged or cut short, or is neither HDF5 nor a vault: {cause}") from None
