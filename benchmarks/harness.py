"""What the benchmarks share: peers in environments of their own, timing by turns, and the JSON record."""

import argparse
import contextlib
import json
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
Work = Callable[[], object]


def parser(description: str | None, peer: str | None = None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, help="a file for the JSON, which is printed too")
    if peer:
        parser.add_argument("--rounds", type=int, default=9, help="turns for each side")
        parser.add_argument(
            "--peer-env", type=Path, default=HERE.parent / f".venv-{peer}", help="made if missing"
        )
    return parser


def peer_python(folder: Path, *installs: Sequence[str]) -> Path:
    """Each of `installs` holds the arguments of one `pip install`."""
    python, ready = folder / "bin" / "python", folder / "ready"
    if not ready.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        for arguments in installs:
            subprocess.run([python, "-m", "pip", "install", "--quiet", *arguments], check=True)
        ready.touch()
    return python


@contextlib.contextmanager
def peers(python: Path, script: str, setup: dict[str, Any], count: int = 1) -> Iterator[Work]:
    """Starts processes of a script in `peers/`. Gives a function that has them all take one turn."""
    command = [str(python), "-E", str(HERE / "peers" / script), json.dumps(setup)]

    def wait() -> None:
        for process in processes:
            if "done\n" not in (process.stdout or ()):
                raise RuntimeError("the peer stopped; its error is above")

    def turn() -> None:
        for process in processes:
            print(file=process.stdin, flush=True)
        wait()

    with contextlib.ExitStack() as stack:
        processes = [
            stack.enter_context(subprocess.Popen(command, stdin=-1, stdout=-1, text=True))
            for _ in range(count)
        ]
        wait()  # for the warm-up
        yield turn


def seconds(work: Work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def by_turns(rounds: int, *sides: tuple[Work, float]) -> list[list[float]]:
    """Each side's rate in each round. A side is a turn of work, and how much work that is."""
    rates = [[amount / seconds(work) for work, amount in sides] for _ in range(rounds)]
    return [list(side) for side in zip(*rates, strict=True)]


def compare(unit: str, rounds: int, ours: tuple[Work, float], peer: tuple[Work, float]) -> dict[str, Any]:
    mine, theirs = by_turns(rounds, ours, peer)
    ratios = [a / b for a, b in zip(mine, theirs, strict=True)]
    return {
        unit: figure(statistics.median(mine)),
        f"peer_{unit}": figure(statistics.median(theirs)),
        "speed_up": figure(statistics.median(ratios)),
        "speed_up_range": [figure(min(ratios)), figure(max(ratios))],
    }


def figure(value: float) -> float:
    return float(f"{value:.3g}")


def record(rows: Any, out: Path | None) -> None:
    from jaxmarl.devices import core_count
    from jaxmarl.storage.provenance import machine

    text = json.dumps(
        {"machine": machine() | {"cpu": platform.machine(), "cores": core_count()}, "results": rows}, indent=1
    )
    print(text)
    if out:
        out.write_text(text + "\n")
