"""Turns runs into a paper's figures and tables, and one page that holds them all."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jaxmarl.api.reports import report
from jaxmarl.cli.errors import guarded
from jaxmarl.reporting.layout import PAGE_WIDTH
from jaxmarl_common.errors import require


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Example: %(prog)s results/ pymarl/results/sacred --out paper/figures"
    )
    parser.add_argument(
        "paths",
        nargs="+",
        type=Path,
        metavar="DIR",
        help="a run folder of ours or Sacred's, a folder with some below it, or a .json of published curves",
    )
    parser.add_argument("--out", type=Path, default=Path("report"), help="where to write (default: report)")
    parser.add_argument("--maps", nargs="+", default=[], help="which maps (default: all)")
    parser.add_argument("--until", type=float, metavar="STEP", help="cut every run at this step")
    parser.add_argument(
        "--metric", help="a logged statistic (default: the test win rate, or the return where nothing is won)"
    )
    parser.add_argument(
        "--methods",
        nargs="+",
        action="extend",
        default=[],
        metavar="LABEL",
        help="which methods, in order (default: all)",
    )
    parser.add_argument(
        "--rename", nargs="+", action="extend", default=[], metavar="OLD=NEW", help="new labels for methods"
    )
    parser.add_argument(
        "--smooth", type=float, default=1, metavar="TESTS", help="average curves over this many tests"
    )
    parser.add_argument(
        "--width",
        type=float,
        default=PAGE_WIDTH,
        metavar="INCHES",
        help="of the wide figures (default: %(default)s)",
    )
    parser.add_argument(
        "--final",
        choices=("smac", "mean", "last"),
        default="smac",
        help="the highest median of the last tests (the default), their mean, or the last test",
    )
    parser.add_argument(
        "--against", metavar="LABEL", help="for the table of significance (default: the first)"
    )
    parser.add_argument("--baselines", action="store_true", help="add the runs that come with the package")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_intermixed_args(arguments)
    return guarded(lambda: _report(options))


def _report(options: argparse.Namespace) -> int:
    for pair in options.rename:
        require("=" in pair, f"--rename takes OLD=NEW, as in 'QMIX=Ours', not {pair!r}")
    given: dict[str, Any] = vars(options) | {"rename": dict(pair.split("=", 1) for pair in options.rename)}
    report(given.pop("paths"), **given)
    return 0
