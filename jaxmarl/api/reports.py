"""A paper's figures and tables, from Python."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

from jaxmarl.api.result import Result
from jaxmarl_envs.errors import require

Source: TypeAlias = Result | str | os.PathLike[str]


def report(
    runs: Source | Iterable[Source],
    out: str | os.PathLike[str] = "report",
    *,
    maps: Sequence[str] = (),
    until: float | None = None,
    metric: str | None = None,
) -> Path:
    """Writes the figures and tables of `jaxmarl-report`, and prints the main table.

    Args:
        runs: results, run folders of ours or of Sacred's, folders with some below them, or `.json` files of
            published curves.
        out: the folder to write to.
        maps: which maps to show. By default all.
        until: the step at which to cut every run.
        metric: a test metric. By default the win rate, or the return where nothing can be won.

    Returns:
        The path of `report.html`, a page that holds everything.
    """
    from jaxmarl.reporting.report import make_report  # which imports Matplotlib and SciPy

    listed = list(runs) if isinstance(runs, Iterable) and not isinstance(runs, str) else [runs]
    for run in listed:
        require(isinstance(run, Result | str | os.PathLike), f"a report takes results and paths, not {run!r}")
    require(listed, "there is nothing to report: the list of runs is empty")
    sources = [run.record if isinstance(run, Result) else Path(run).expanduser() for run in listed]
    return make_report(
        sources, Path(out).expanduser(), [maps] if isinstance(maps, str) else maps, until, metric
    )
