"""The memory that Linux's control groups leave to this process, as a container or Slurm sets them."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

# For each version: its folder, the files of the limit and of the use, and the cache that can be given back.
_V2 = "", "memory.max", "memory.current", "inactive_file"
_V1 = "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"


def room_in_each(root: Path = Path("/")) -> Iterator[int]:
    """The bytes left under the limit of this process's group, and under that of each group around it."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text("utf-8").splitlines() if listing.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            mount, limit, use, cache = _V1 if controllers else _V2
            group = Path(path.lstrip("/"))
            for folder in (root / "sys/fs/cgroup" / mount / each for each in (group, *group.parents)):
                with contextlib.suppress(OSError, ValueError):  # it is not visible, or its limit is "max"
                    yield int((folder / limit).read_text("utf-8")) - _in_use(folder, use, cache)


def _in_use(folder: Path, use: str, cache: str) -> int:
    try:
        stats = dict(line.split() for line in (folder / "memory.stat").read_text("utf-8").splitlines())
        return int((folder / use).read_text("utf-8")) - int(stats.get(cache, 0))
    except OSError:
        return 0
