"""Turns runs into a paper's figures and tables, and one page that holds them all."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from jaxmarl.cli.errors import guarded
from jaxmarl.reporting.report import remove_report, write_report
from jaxmarl.reporting.sources import read_curves
from jaxmarl.reporting.study import study_of
from jaxmarl.training.metrics import RETURN, WIN_RATE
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
    parser.add_argument(
        "--metric", help="a test metric (default: the win rate, or the return where nothing is won)"
    )
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_intermixed_args(arguments)
    return guarded(lambda: _report(options))


def _report(options: argparse.Namespace) -> int:
    until, notes = typed("--until", options.until, int | None), list[str]()
    require(until is None or until > 0, "--until must be positive")
    curves = read_curves(options.paths, notes)
    chosen = [curve for curve in curves if not options.maps or curve.map in options.maps]
    winless = {curve.map for curve in chosen} - {curve.map for curve in chosen if curve.counts_wins}
    others = [curve for curve in chosen if curve.map not in winless]
    if (
        winless and others and set(options.maps) <= {curve.map for curve in chosen} and not options.metric
    ):  # one table cannot hold both kinds of number
        remark = f"{', '.join(sorted(winless))} cannot be won; the returns are in {options.out / 'return'}"
        studies = {
            options.out: study_of(others, WIN_RATE, [], until, [*notes, remark]),
            options.out / "return": study_of(curves, RETURN, sorted(winless), until, []),
        }
    else:
        metric = options.metric or (RETURN if winless else WIN_RATE)
        studies = {options.out: study_of(curves, metric, options.maps, until, notes)}
        remove_report(options.out / "return")
    for folder, study in studies.items():
        table = write_report(study, folder)
        for note in study.notes:
            print(f"note: {note}", file=sys.stderr)
        print(f"{table.markdown()}\nreport: {folder / 'report.html'}")
    return 0
