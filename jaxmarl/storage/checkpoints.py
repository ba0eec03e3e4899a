"""A group's checkpoints: the last two whole states, and the latest weights by themselves."""

import contextlib
import dataclasses
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jax.tree_util import KeyPath

from jaxmarl.data.trees import Params
from jaxmarl.storage.checkpoint_layout import (
    BY_TIMESTEP,
    LAYOUT_VERSION,
    REPLAY,
    STATS,
    Arrays,
    is_played,
    migrated,
    named,
    state_of,
)
from jaxmarl.storage.files import reading_arrays, write_arrays
from jaxmarl.training.loop import TrainState
from jaxmarl.training.program import Program
from jaxmarl_common.errors import InputError, require


class Progress(NamedTuple):
    """The host's part of a group's state."""

    tested: int = -1  # the latest test point that is behind it
    rows: int = 0  # its rows of metrics so far
    wall_s: float = 0
    was_stopped: bool = False  # by the callback


class Weights(NamedTuple):
    params: dict[str, Params]  # by network, with a leading axis of members
    t_env: np.ndarray  # int32[members]


class ResumePoint(NamedTuple):
    path: Path
    progress: Progress
    damaged: dict[Path, InputError]  # the later states

    def restore(self, program: Program) -> TrainState:
        with _reading_state(self.path) as (_, arrays):
            return _state(program, arrays)

    def set_damaged_aside(self) -> None:
        for bad, reason in self.damaged.items():
            print(f"warning: {reason}. Continuing from {self.path.name}", file=sys.stderr)
            bad.rename(bad.with_suffix(".damaged"))


@dataclasses.dataclass(frozen=True)
class Checkpoints:
    folder: Path

    def save(self, program: Program, state: TrainState, progress: Progress) -> None:
        self.save_state(program, state, progress)
        params, t_env = program.mesh.gather((state.learner.params, state.t_env))
        notes = {"progress": progress._asdict(), "networks": list(params), "t_env": t_env.tolist()}
        write_arrays(self._weights, notes, flatten_dict(params, sep="/").items())

    def save_state(self, program: Program, state: TrainState, progress: Progress) -> None:
        earlier = self.states()
        for path in earlier[:-1]:
            path.unlink()
        number = int(earlier[-1].stem.removeprefix("state_")) + 1 if earlier else 0
        notes = {"layout": LAYOUT_VERSION, **progress._asdict()}
        write_arrays(self.folder / f"state_{number:06}.npz", notes, _arrays(program, state))

    def resume_point(self, shapes: TrainState, members: int) -> ResumePoint | None:
        """The latest state that is whole, or None if none was ever saved. This only reads."""
        damaged = dict[Path, InputError]()
        for path in reversed(self.states()):
            try:
                with _reading_state(path) as (progress, arrays):
                    _check(arrays, shapes, members)
                return ResumePoint(path, progress, damaged)
            except InputError as error:
                damaged[path] = error
        require(not damaged, f"no checkpoint can be resumed: {'; '.join(map(str, damaged.values()))}")
        return None

    def progress(self) -> Progress:
        """Where the weights were saved."""
        if not self._weights.exists():
            return Progress()
        with reading_arrays(self._weights) as (notes, _):
            return Progress(**notes["progress"])

    def weights(self) -> Weights | None:
        if not self._weights.exists():
            return None
        with reading_arrays(self._weights) as (notes, arrays):
            params = unflatten_dict(
                {name: _typed(arrays[name]) for name in arrays if name != "notes.json"}, sep="/"
            )
            return Weights(
                {name: params.get(name, {}) for name in notes["networks"]}, np.array(notes["t_env"], np.int32)
            )

    def states(self) -> list[Path]:
        return sorted(self.folder.glob("state_" + "[0-9]" * 6 + ".npz"))

    @property
    def _weights(self) -> Path:
        return self.folder / "weights.npz"


def _name(path: KeyPath) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")


def _is_replay(path: KeyPath) -> bool:
    return _name(path).startswith(f"{REPLAY}/")


def _arrays(program: Program, state: TrainState) -> Iterator[tuple[str, np.ndarray]]:
    """The replay goes field by field and member by member, so that saving takes little memory."""
    added, lengths = program.mesh.gather((state.replay.added, state.replay.episodes.length))
    for path, values in jax.tree.leaves_with_path(named(state)):
        if _is_replay(path):
            for member, count in enumerate(added):
                stored = program.mesh.gather_one(values, member)[:count]
                if _name(path).startswith(BY_TIMESTEP):
                    stored = stored[is_played(lengths[member, :count], stored.shape[1])]
                yield f"{_name(path)}/{member}", stored
        else:
            yield _name(path), program.mesh.gather(values)


@contextlib.contextmanager
def _reading_state(path: Path) -> Iterator[tuple[Progress, Arrays]]:
    with reading_arrays(path) as (notes, arrays):
        version = notes.pop("layout", 1)
        yield Progress(**notes), migrated(arrays, version)


def _check(arrays: Arrays, shapes: TrainState, members: int) -> None:
    """Reads every array, which checks its CRC."""
    for path, like in jax.tree.leaves_with_path(named(shapes)):
        if _is_replay(path):
            fits = all(_fits(arrays, path, member, like.shape) for member in range(members))
        elif _is_missing_statistic(path, arrays):
            continue
        else:
            fits = arrays[_name(path)]().shape == (members, *like.shape)
        require(fits, f"{_name(path)} has another shape")


def _fits(arrays: Arrays, path: KeyPath, member: int, shape: tuple[int, ...]) -> bool:
    """Whether a member's part of the replay can be put into an array of that shape."""
    stored, length = (arrays[f"{name}/{member}"]() for name in (_name(path), f"{REPLAY}/length"))
    if _name(path).startswith(BY_TIMESTEP):
        return stored.shape == (is_played(length, shape[1]).sum(), *shape[2:])
    return stored.shape[1:] == shape[1:]


def _state(program: Program, arrays: Arrays) -> TrainState:
    def read(path: KeyPath, like: jax.ShapeDtypeStruct) -> jax.Array:
        def member(index: int, out: np.ndarray) -> None:
            stored = arrays[f"{_name(path)}/{index}"]()
            if _name(path).startswith(BY_TIMESTEP):
                length = arrays[f"{REPLAY}/length/{index}"]()
                out[: len(length)][is_played(length, out.shape[1])] = stored
            else:
                out[: len(stored)] = stored

        if _is_replay(path):
            return program.mesh.assemble(like, member)
        if _is_missing_statistic(path, arrays):
            return program.mesh.spread(np.full(len(program.seeds), np.nan, like.dtype))
        return program.mesh.spread(_typed(arrays[_name(path)]()))

    parts = jax.tree.map_with_path(read, named(program.loop.shapes))
    return state_of(parts, program.mesh.spread(program.settings))


def _is_missing_statistic(path: KeyPath, arrays: Arrays) -> bool:
    return _name(path).startswith(f"{STATS}/") and _name(path) not in arrays


def _typed(array: np.ndarray) -> np.ndarray:
    """NumPy's files have no name for bfloat16, and give it back as pairs of bytes."""
    return array.view(jax.numpy.bfloat16) if array.dtype == "V2" else array
