"""Live curves in TensorBoard and Weights & Biases: one for each seed."""

import contextlib
import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from jaxmarl.config.members import Member, file_name
from jaxmarl.config.run_config import Config
from jaxmarl.storage.metrics import Row
from jaxmarl.storage.run_folder import RunFolder
from jaxmarl_envs.errors import InputError, require_extra

_Log = Callable[[int, Row], None]  # a step and its numbers


def require_sinks(config: Config) -> None:
    if config.tensorboard:
        require_extra("tensorboard", "tensorboardX")
    if config.wandb:
        require_extra("wandb", "wandb")


@contextlib.contextmanager
def open_sinks(config: Config, folder: RunFolder | None, members: Sequence[Member]) -> Iterator["Sinks"]:
    """Connects to Weights & Biases, which may refuse. Nothing stored is changed before `Sinks.begin`."""
    with contextlib.ExitStack() as stack:
        yield Sinks(config, folder, members, stack)


class Sinks:
    def __init__(
        self, config: Config, folder: RunFolder | None, members: Sequence[Member], stack: contextlib.ExitStack
    ) -> None:
        self._tensorboard, self._stack = folder if config.tensorboard else None, stack
        self._logs: dict[Member, list[_Log]] = {
            member: [stack.enter_context(_wandb(config, folder, member))] if folder and config.wandb else []
            for member in members
        }

    def begin(self, rows: list[Row]) -> None:
        """Writes TensorBoard's curves afresh, so that they lose the rows that a resume has taken back."""
        if self._tensorboard:
            for member, logs in self._logs.items():
                logs.append(self._stack.enter_context(_tensorboard(self._tensorboard, member)))
            for row in rows:
                self._logs[Member.of(row)][-1](row["t_env"], _numbers(row))

    def send(self, rows: list[Row]) -> None:
        for row in rows:
            for log in self._logs[Member.of(row)]:
                log(row["t_env"], _numbers(row))


def _numbers(row: Row) -> Row:
    return {key: value for key, value in row.items() if key not in ("seed", "variant", "not_finite")}


@contextlib.contextmanager
def _tensorboard(folder: RunFolder, member: Member) -> Iterator[_Log]:
    from tensorboardX import SummaryWriter

    def log(step: int, numbers: Row) -> None:
        for name, value in numbers.items():
            writer.add_scalar(name, value, step)
        writer.flush()

    place = folder.path / "tensorboard" / file_name(str(member))
    for earlier in place.glob("events.out.tfevents.*"):
        earlier.unlink()
    with SummaryWriter(str(place)) as writer:
        yield log


@contextlib.contextmanager
def _wandb(config: Config, folder: RunFolder, member: Member) -> Iterator[_Log]:
    import wandb

    origin = folder.provenance()
    settings: dict[str, Any] = folder.settings() | {"seed": member.seed, "origin": origin}
    try:
        run = wandb.init(
            project=config.wandb,
            group=f"{origin['map']} {config.label} {member.variant_label}".strip()[:128],
            name=f"{origin['map']} {config.label} {member}",
            id=hashlib.sha256(f"{origin['id']} {member}".encode()).hexdigest()[:16],
            config=settings | member.settings,
            dir=folder.path,
            resume="allow",
            reinit="create_new",
            settings=wandb.Settings(console="off", silent=True, x_disable_stats=True),
        )
    except wandb.Error as error:
        raise InputError(f"Weights & Biases: {' '.join(str(error).split())}") from None
    with run:
        yield lambda step, numbers: run.log(numbers, step=step, commit=True)
