"""Turns runs into a paper's figures and tables, and one page that holds them all."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from jaxmarl.cli.errors import guarded
from jaxmarl.reporting.report import write_report
from jaxmarl.reporting.sources import read_curves
from jaxmarl.reporting.study import study_of
from jaxmarl.training.metrics import WIN_RATE
from jaxmarl_envs.errors import require, typed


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
    parser.add_argument("--metric", default=WIN_RATE, help="a test metric (default: %(default)s)")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_intermixed_args(arguments)
    return guarded(lambda: _report(options))


def _report(options: argparse.Namespace) -> int:
    until, notes = typed("--until", options.until, int | None), list[str]()
    require(until is None or until > 0, "--until must be positive")
    study = study_of(read_curves(options.paths, notes), options.metric, options.maps, until, notes)
    table = write_report(study, options.out)
    for note in study.notes:
        print(f"note: {note}", file=sys.stderr)
    print(f"{table.markdown()}\nreport: {options.out / 'report.html'}")
    return 0
