"""Turns runs into a paper's figures and tables, and one page that holds them all."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from jaxmarl.cli.errors import guarded
from jaxmarl.reporting.report import make_report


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
        "--metric", help="a test metric (default: the win rate, or the return where nothing is won)"
    )
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_intermixed_args(arguments)
    return guarded(lambda: _report(options))


def _report(options: argparse.Namespace) -> int:
    make_report(options.paths, options.out, options.maps, options.until, options.metric)
    return 0
