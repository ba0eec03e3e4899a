"""Files that are either whole or absent, and arrays whose damage shows when they are read."""

import contextlib
import errno
import json
import os
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from jaxmarl_common.errors import InputError


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "what was saved before is kept, and resume= continues from it"
        raise OSError(error.errno, f"cannot write {path}: {error.strerror}; {advice}") from None


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """What is written takes the place of `path` only once all of it is on the disk."""
    draft = path.with_name(".draft")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(draft, "wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_arrays(path: Path, notes: dict[str, Any], arrays: Iterable[tuple[str, np.ndarray]]) -> None:
    """An `.npz` file. Unlike `np.savez`, this takes the arrays one at a time."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("notes.json", json.dumps(notes))
        for name, array in arrays:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.save(entry, array)


@contextlib.contextmanager
def reading_arrays(path: Path) -> Iterator[tuple[dict[str, Any], Any]]:
    """The notes, and a mapping that reads each array when asked, and checks its CRC."""
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            yield json.loads(bytes(arrays["notes.json"])), arrays
    except (zipfile.BadZipFile, EOFError, LookupError, NotImplementedError, OSError, ValueError) as error:
        # zipfile passes a failed read off as a bad file. Only an impossible seek is the file's fault.
        for cause in (error, error.__context__):
            if isinstance(cause, OSError) and cause.errno not in (None, errno.EINVAL):
                raise OSError(
                    cause.errno, f"cannot read {path}: {cause.strerror}; nothing was changed"
                ) from None
        raise InputError(f"{path} is damaged: {error}") from None
