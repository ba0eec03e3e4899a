"""A group's checkpoints: the last two whole states, the latest weights, and any that are kept."""

import contextlib
import dataclasses
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jax.tree_util import KeyPath

from jaxmarl.config.members import file_name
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
from jaxmarl.training.rotation import Shared
from jaxmarl_common.errors import InputError, require

MapStates = Sequence[tuple[Program, TrainState]]  # one for each trained map


class Progress(NamedTuple):
    """The host's part of a group's state."""

    tested: int = -1  # the latest test point that is behind it
    rows: int = 0  # its rows of metrics so far
    wall_s: float = 0
    was_stopped: bool = False  # by the callback
    kept: int = 0  # the latest multiple of `save_model_interval` that is behind it


class Weights(NamedTuple):
    params: dict[str, Params]  # by network, with a leading axis of members
    t_env: np.ndarray  # int32[members]: the run's clock

    @classmethod
    def of(cls, maps: MapStates) -> "Weights":
        """A later map's own networks, which do not fit the first, have names such as `mixer@5m`."""
        (program, state), *others = maps
        params, shared = dict(state.learner.params), Shared.of([each.loop for each, _ in maps]).networks
        for other, own in others:
            suffix = _suffix(other.loop.env.name)
            params |= {name + suffix: x for name, x in own.learner.params.items() if name not in shared}
        return cls(*program.mesh.gather((params, state.t_env)))

    @classmethod
    def read(cls, source: "Path | Weights") -> "Weights":
        if isinstance(source, Weights):
            return source
        with reading_arrays(source) as (notes, arrays):
            flat = {name: _typed(arrays[name]) for name in arrays if name != "notes.json"}
            params = unflatten_dict(flat, sep="/")
            return cls(
                {name: params.get(name, {}) for name in notes["networks"]}, np.array(notes["t_env"], np.int32)
            )

    def on_map(self, name: str) -> "Weights":
        """With that map's own networks, and no other map's."""
        names = [network for network in self.params if "@" not in network]
        return self._replace(params={x: self.params.get(x + _suffix(name), self.params[x]) for x in names})


Kept = dict[tuple[int, int], Path | Weights]  # earlier weights, by group and step


class ResumePoint(NamedTuple):
    path: Path
    progress: Progress
    damaged: dict[Path, InputError]  # the later states

    def restore(self, program: Program, map: int = 0) -> TrainState:
        with _reading_state(self.path) as (_, arrays):
            return _state(program, _of_map(arrays, map))

    def set_damaged_aside(self) -> None:
        for bad, reason in self.damaged.items():
            print(f"warning: {reason}. Continuing from {self.path.name}", file=sys.stderr)
            bad.rename(bad.with_suffix(".damaged"))


@dataclasses.dataclass(frozen=True)
class Checkpoints:
    folder: Path

    def save(self, maps: MapStates, progress: Progress) -> None:
        self.save_state(maps, progress)
        self.save_weights(Weights.of(maps), progress)

    def save_weights(self, weights: Weights, progress: Progress) -> None:
        _write_weights(self._weights, weights, progress=progress._asdict())

    def keep(self, step: int, weights: Weights) -> Path:
        _write_weights(path := self.folder / f"weights_{step}.npz", weights)
        return path

    def kept(self) -> dict[int, Path]:
        names = {path.stem.removeprefix("weights_"): path for path in self.folder.glob("weights_*.npz")}
        return {int(name): path for name, path in names.items() if name.isdecimal()}

    def save_state(self, maps: MapStates, progress: Progress) -> None:
        earlier = self.states()
        for path in earlier[:-1]:
            path.unlink()
        number = int(earlier[-1].stem.removeprefix("state_")) + 1 if earlier else 0
        notes = {"layout": LAYOUT_VERSION, **progress._asdict()}
        arrays = ((_prefix(map) + name, x) for map, own in enumerate(maps) for name, x in _arrays(*own))
        write_arrays(self.folder / f"state_{number:06}.npz", notes, arrays)

    def resume_point(self, shapes: Sequence[TrainState], members: int) -> ResumePoint | None:
        """The latest state that is whole, or None if none was ever saved. This only reads."""
        damaged = dict[Path, InputError]()
        for path in reversed(self.states()):
            try:
                with _reading_state(path) as (progress, arrays):
                    for index, own in enumerate(shapes):
                        _check(_of_map(arrays, index), own, members)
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
        return Weights.read(self._weights) if self._weights.exists() else None

    def states(self) -> list[Path]:
        return sorted(self.folder.glob("state_" + "[0-9]" * 6 + ".npz"))

    @property
    def _weights(self) -> Path:
        return self.folder / "weights.npz"


def _write_weights(path: Path, weights: Weights, **notes: object) -> None:
    notes |= {"networks": list(weights.params), "t_env": weights.t_env.tolist()}
    write_arrays(path, notes, flatten_dict(weights.params, sep="/").items())


def _suffix(map_name: str) -> str:
    return f"@{file_name(map_name)}"


def _prefix(map: int) -> str:
    """Of the names in a state, for the trained map of that index."""
    return f"map_{map}/" if map else ""


def _of_map(arrays: Arrays, map: int) -> Arrays:
    prefix = _prefix(map)
    return {name.removeprefix(prefix): read for name, read in arrays.items() if name.startswith(prefix)}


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
