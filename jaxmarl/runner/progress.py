"""What a user sees during a run: a bar in a terminal or a notebook, and plain lines anywhere else."""

import contextlib
import datetime
import html
import time
from collections.abc import Callable, Iterator

import rich.console
import rich.progress

from jaxmarl.storage.metrics import is_rate

Show = Callable[[float, str, bool], None]  # the fraction done, a status, and whether a test has just ended


class Meter:
    """Turns counts into a status line. The rate leaves out the first stretch, which is mostly compilation."""

    def __init__(self, show: Show, t_max: int, clock: str) -> None:
        self._show, self._t_max, self._unit = show, t_max, clock.removesuffix("s")
        self._origin: tuple[float, float] | None = None
        self._score = ""

    def set_score(self, metric: str, median: float) -> None:
        self._score = (
            f"  median test win {median:.0%}" if is_rate(metric) else f"  median test return {median:.2f}"
        )

    def update(self, t_env: list[int], tested: bool) -> None:
        steps, now = sum(t_env) / len(t_env), time.perf_counter()
        status = f"{self._unit} {steps:,.0f}/{self._t_max:,}"
        if self._origin is None:
            self._origin = None if tested else (steps, now)
        elif steps > self._origin[0]:
            rate = (steps - self._origin[0]) / (now - self._origin[1])
            left = datetime.timedelta(seconds=round(max(self._t_max - steps, 0) / rate))
            status += f"  {rate * len(t_env):,.0f} {self._unit}s/s  {left} left"
        self._show(min(steps / max(self._t_max, 1), 1), status + self._score, tested)


@contextlib.contextmanager
def progress_display(enabled: bool) -> Iterator[Show]:
    console = rich.console.Console()
    if not enabled:
        yield lambda *_: None
    elif console.is_jupyter:
        yield _notebook_bar()
    elif console.is_terminal:
        columns = rich.progress.BarColumn(12), rich.progress.TextColumn("{task.description}")
        with rich.progress.Progress(*columns, console=console) as bar:
            task = bar.add_task("compiling", total=1)
            yield lambda done, status, _: bar.update(task, completed=done, description=status)
    else:
        yield lambda _, status, tested: print(status, flush=True) if tested else None


def _notebook_bar() -> Show:
    """Plain HTML, since Rich's bar would need ipywidgets."""
    from IPython.display import HTML, display

    handle = display(HTML("compiling"), display_id=True)
    return lambda done, status, _: handle.update(
        HTML(f"<progress value={done}></progress> {html.escape(status)}")
    )
