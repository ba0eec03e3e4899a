"""A paper's figures and tables, from Python."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, TypeAlias

from jaxmarl.api.result import Result
from jaxmarl_common.conversion import typed
from jaxmarl_common.errors import require

Source: TypeAlias = Result | str | os.PathLike[str]


def report(
    runs: Source | Iterable[Source],
    out: str | os.PathLike[str] = "report",
    *,
    maps: Sequence[str] = (),
    until: float | None = None,
    metric: str | None = None,
    methods: Sequence[str] = (),
    rename: Mapping[str, str] | None = None,
    smooth: int = 1,
    width: float = 6.75,
    final: Literal["smac", "mean", "last"] = "smac",
    against: str | None = None,
    baselines: bool = False,
) -> Path:
    """Writes the figures and tables of `jaxmarl-report`, and prints the main table.

    Args:
        runs: results, run folders of ours or of Sacred's, folders with some below them, or `.json` files of
            published curves.
        out: the folder to write to.
        maps: which maps to show. By default all.
        until: the step at which to cut every run.
        metric: any logged statistic, such as `loss`. By default the test win rate, or the test return where
            nothing can be won.
        methods: which methods to show, by their labels, and in which order. By default all.
        rename: a new label for each old one, as in `{"Qatten, lr 3e-4": "Ours"}`.
        smooth: the number of tests that each point of a curve averages. Tables are never smoothed.
        width: of the wide figures, in inches.
        final: the final figure: SMAC's highest median of the last tests, their mean, or the last test.
        against: the label of the method that the table of significance compares with. By default the first.
        baselines: whether to add the runs that come with the package, where their task is one of yours.

    Returns:
        The path of `report.html`, a page that holds everything.
    """
    from jaxmarl.reporting.options import Options  # these import Matplotlib and SciPy
    from jaxmarl.reporting.report import make_report

    options = Options(
        maps,
        typed("until", until, int | None),
        metric,
        methods,
        rename or {},
        smooth,
        width,
        final,
        against,
        baselines,
    )
    listed = list(runs) if isinstance(runs, Iterable) and not isinstance(runs, str) else [runs]
    for run in listed:
        require(isinstance(run, Result | str | os.PathLike), f"a report takes results and paths, not {run!r}")
    require(listed, "there is nothing to report: the list of runs is empty")
    sources = [run.record if isinstance(run, Result) else Path(run).expanduser() for run in listed]
    return make_report(sources, Path(out).expanduser(), options)
