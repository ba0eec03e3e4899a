"""Live curves in TensorBoard and Weights & Biases: one for each seed."""

import contextlib
import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from jaxmarl.config import Config
from jaxmarl.members import Member, file_name
from jaxmarl.training.metrics import Row
from jaxmarl.training.run_folder import RunFolder
from jaxmarl_envs.errors import InputError, require_extra

_Log = Callable[[int, Row], None]  # a step and its numbers


def require_sinks(config: Config) -> None:
    if config.tensorboard:
        require_extra("tensorboard", "tensorboardX")
    if config.wandb:
        require_extra("wandb", "wandb")


@contextlib.contextmanager
def open_sinks(
    config: Config, folder: RunFolder | None, members: Sequence[Member]
) -> Iterator[Callable[[list[Row]], None]]:
    chosen = [sink for sink, wanted in ((_tensorboard, config.tensorboard), (_wandb, config.wandb)) if wanted]
    with contextlib.ExitStack() as stack:
        logs = {
            member: [stack.enter_context(sink(config, folder, member)) for sink in chosen if folder]
            for member in members
        }

        def send(rows: list[Row]) -> None:
            for row in rows:
                for log in logs[Member.of(row)]:
                    log(row["t_env"], {k: v for k, v in row.items() if k not in ("seed", "variant")})

        yield send


@contextlib.contextmanager
def _tensorboard(config: Config, folder: RunFolder, member: Member) -> Iterator[_Log]:
    from tensorboardX import SummaryWriter

    def log(step: int, numbers: Row) -> None:
        for name, value in numbers.items():
            writer.add_scalar(name, value, step)
        writer.flush()

    with SummaryWriter(str(folder.path / "tensorboard" / file_name(str(member)))) as writer:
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
