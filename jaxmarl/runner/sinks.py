"""Live curves in TensorBoard and Weights & Biases: one for each seed."""

import collections
import contextlib
import functools
import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from jaxmarl.config.members import Member, file_name
from jaxmarl.config.run_config import Config
from jaxmarl.storage.events import append_scalars
from jaxmarl.storage.metrics import Row
from jaxmarl.storage.run_folder import SUPERSEDED, RunFolder
from jaxmarl.storage.steps import clock_of
from jaxmarl_common.errors import InputError, require_extra

_Log = Callable[[int, Row], None]  # a step and its numbers


def require_sinks(config: Config) -> None:
    if config.tensorboard:
        require_extra("tensorboard", "tensorboardX")
    if config.wandb:
        require_extra("wandb", "wandb")


@contextlib.contextmanager
def open_sinks(
    config: Config, folder: RunFolder | None, members: Sequence[Member], superseded: list[Row]
) -> Iterator["Sinks"]:
    """Connects to Weights & Biases, which may refuse. The folder is not changed before `Sinks.begin`.

    W&B cannot take rows back. If a resume supersedes a member's, its run there is set aside for a new one.
    """
    logs = {member: list[_Log]() for member in members}
    with contextlib.ExitStack() as stack:
        if folder and config.wandb:
            before, now = (
                collections.Counter(map(Member.of, x)) for x in (folder.rows(SUPERSEDED), superseded)
            )
            for member in members:
                if now[member]:
                    with _wandb(config, folder, member, before[member], is_superseded=True):
                        pass
                logs[member].append(
                    stack.enter_context(_wandb(config, folder, member, before[member] + now[member]))
                )
        yield Sinks(folder if config.tensorboard else None, logs)


class Sinks:
    def __init__(self, tensorboard: RunFolder | None, logs: dict[Member, list[_Log]]) -> None:
        self._tensorboard, self._logs = tensorboard, logs

    def begin(self, rows: list[Row]) -> None:
        """Sends the rows so far. TensorBoard's curves are written afresh, without the superseded ones."""
        if self._tensorboard:
            for member, logs in self._logs.items():
                logs.append(_tensorboard(self._tensorboard, member))
        self.send(rows)

    def send(self, rows: list[Row]) -> None:
        """The rows of one test's maps go together, with names such as `5m/test_return_mean`."""
        tests = dict[tuple[Member, int], Row]()
        for row in rows:
            key = Member.of(row), clock_of(row)
            tests[key] = tests.get(key, {}) | _numbers(row)
        for (member, step), numbers in tests.items():
            for log in self._logs[member]:
                log(step, numbers)


def _numbers(row: Row) -> Row:
    prefix = f"{row['map']}/" if "map" in row else ""
    return {prefix + key: x for key, x in row.items() if key not in ("seed", "variant", "map", "not_finite")}


def _tensorboard(folder: RunFolder, member: Member) -> _Log:
    place = folder.path / "tensorboard" / file_name(str(member))
    place.mkdir(parents=True, exist_ok=True)
    for earlier in place.glob("events.out.tfevents.*"):
        earlier.unlink()
    return functools.partial(append_scalars, place / f"events.out.tfevents.{time.time_ns()}")


@contextlib.contextmanager
def _wandb(
    config: Config, folder: RunFolder, member: Member, superseded_rows: int, is_superseded: bool = False
) -> Iterator[_Log]:
    """A member has one run there for each number of its rows that were superseded before that run began."""
    import wandb

    def log(step: int, numbers: Row) -> None:
        if step >= first_step:
            run.log(numbers, step=step, commit=True)

    origin, mark = folder.provenance(), "superseded " * is_superseded
    settings: dict[str, Any] = folder.settings() | {"seed": member.seed, "origin": origin}
    identity = f"{origin['id']} {member}" + (f" {superseded_rows}" if superseded_rows else "")
    try:
        run = wandb.init(
            project=config.wandb,
            group=f"{mark}{origin['map']} {config.label} {member.variant_label}".strip()[:128],
            name=f"{mark}{origin['map']} {config.label} {member}",
            tags=mark.split() or None,
            id=hashlib.sha256(identity.encode()).hexdigest()[:16],
            config=settings | member.settings,
            dir=folder.path,
            resume="allow",
            reinit="create_new",
            settings=wandb.Settings(console="off", silent=True, x_disable_stats=True),
        )
    except wandb.Error as error:
        raise InputError(f"Weights & Biases: {' '.join(str(error).split())}") from None
    with run:
        first_step = run.step  # of those that it does not have yet
        yield log
