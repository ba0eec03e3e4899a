"""Writes a report's files, and one page that holds all of it."""

import base64
import html
import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from jaxmarl.config.members import file_name
from jaxmarl.reporting import figures, marl_eval, statistics, summaries
from jaxmarl.reporting.sources import read_curves
from jaxmarl.reporting.statistics import Comparison
from jaxmarl.reporting.study import NEARLY, Study, study_of
from jaxmarl.reporting.tables import Table
from jaxmarl.storage.metrics import RETURN, WIN_RATE
from jaxmarl.storage.run_record import RunRecord
from jaxmarl_envs.errors import require, typed

_HEAD = """<!doctype html>
<html lang=en><meta charset=utf-8><meta name=viewport content="width=device-width"><title>Results</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 68em; margin: 2em auto; padding: 0 1em }
img { max-width: 100% } .maps img { width: 33em } .wide { overflow-x: auto } li { overflow-wrap: anywhere }
table { border-collapse: collapse }
th, td { padding: .2em .8em; border-bottom: 1px solid #ccc; text-align: right }
th:first-child, td:first-child { text-align: left }
</style>
<h1>Results</h1>"""


def make_report(
    sources: Sequence[Path | RunRecord],
    out: Path,
    maps: Sequence[str],
    until: float | None,
    metric: str | None,
) -> Path:
    """Reads the runs, writes the report, and prints its notes and its main table. Returns the page's path."""
    end, notes = typed("until", until, int | None), list[str]()
    require(end is None or end > 0, "--until must be positive")
    curves = read_curves(sources, notes)
    chosen = [curve for curve in curves if not maps or curve.map in maps]
    winless = {curve.map for curve in chosen} - {curve.map for curve in chosen if curve.counts_wins}
    others = [curve for curve in chosen if curve.map not in winless]
    if winless and others and set(maps) <= {curve.map for curve in chosen} and not metric:
        # One table cannot hold both kinds of number.
        remark = f"{', '.join(sorted(winless))} cannot be won; the returns are in {out / 'return'}"
        studies = {
            out: study_of(others, WIN_RATE, [], end, [*notes, remark]),
            out / "return": study_of(curves, RETURN, sorted(winless), end, []),
        }
    else:
        studies = {out: study_of(curves, metric or (RETURN if winless else WIN_RATE), maps, end, notes)}
        remove_report(out / "return")
    for folder, study in studies.items():
        table = write_report(study, folder)
        for note in study.notes:
            print(f"note: {note}", file=sys.stderr)
        print(f"{table.markdown()}\nreport: {folder / 'report.html'}")
    return out / "report.html"


def write_report(study: Study, folder: Path) -> Table:
    """Returns the main table. What the comparison across maps leaves out is added to the study's notes."""
    folder.mkdir(parents=True, exist_ok=True)
    earlier, final, across = _files_of_the_last_report(folder), summaries.final_table(study), []
    short = statistics.short_cells(study)
    for cell in short:
        start = min(curve.start for curve in cell.curves)
        study.notes.append(
            f"{cell.method.name} on {cell.map} covers steps {start:,} to {cell.end:,} only,"
            " so it is not compared with the others; --until compares all at an earlier step"
        )
    exported = marl_eval.export(study)
    if comparison := Comparison.of(study):
        study.notes.extend(
            f"{cell.method.name} on {name} goes on to step {cell.end:,},"
            f" and is compared at {comparison.end(name):,}"
            for name in comparison.maps
            for cell in comparison.cells(name)
            if comparison.end(name) < NEARLY * cell.end
        )
        explained = {cell.method for cell in short} | set(comparison.methods)
        left_out = [m.name for m in study.methods if not m.is_baseline and m not in explained]
        if left_out := left_out + [name for name in study.maps if name not in comparison.maps]:
            study.notes.append(f"not compared across maps, for lack of runs: {'; '.join(left_out)}")
        across = [
            "<h2>Across maps</h2>",
            _save_figure(figures.across_maps_figure(comparison), folder, "across_maps"),
            _save_figure(figures.iqm_figure(comparison), folder, "iqm"),
            *(_save_table(table, folder) for table in summaries.aggregate_tables(comparison)),
        ]
    stems = [f"map_{file_name(name)[:100]}" for name in study.maps]
    stems = [stem + f"_{i}" * (stem in stems[:i]) for i, stem in enumerate(stems)]
    page = [
        _HEAD,
        f"<ul>{''.join(f'<li>{html.escape(note)}</li>' for note in study.notes)}</ul>",
        _save_table(final, folder),
        "<h2>Each map</h2><div class=maps>",
        *(
            _save_figure(figures.map_figure(study, n), folder, s)
            for n, s in zip(study.maps, stems, strict=True)
        ),
        "</div>",
        *across,
        "<h2>Runs</h2>",
        _save_table(summaries.runs_table(study), folder),
    ]
    (folder / "report.html").write_text("\n".join(page), encoding="utf-8")
    (folder / "marl_eval.json").write_text(json.dumps(exported))
    for path in earlier - _files_of_the_last_report(folder):
        path.unlink(missing_ok=True)
    return final


def remove_report(folder: Path) -> None:
    for path in _files_of_the_last_report(folder):
        path.unlink(missing_ok=True)


def _files_of_the_last_report(folder: Path) -> set[Path]:
    """Its page names them, so no file of the user's is taken for one."""
    page = folder / "report.html"
    if not (page.is_file() and (text := page.read_text("utf-8", "replace")).startswith(_HEAD[:130])):
        return set()
    pictures = [file_name(html.unescape(stem)) for stem in re.findall(r'<img alt="([^"]+)"', text)]
    tables = ["final", "runs"] + [
        name for name, cell in (("iqm", "IQM"), ("improvement", "P(X &gt; Y)")) if f"<th>{cell}<" in text
    ]
    names = [f"{stem}.{suffix}" for stem in pictures for suffix in ("png", "pdf")]
    names += [f"{stem}.{suffix}" for stem in tables for suffix in ("md", "tex", "csv")]
    return {folder / name for name in (*names, "report.html", "marl_eval.json")}


def _save_figure(figure: Figure, folder: Path, stem: str) -> str:
    """Both savers return their part of the page."""
    for suffix in ("png", "pdf"):
        figure.savefig(folder / f"{stem}.{suffix}", dpi=130, bbox_inches="tight")
    data = base64.b64encode((folder / f"{stem}.png").read_bytes()).decode()
    return f'<img alt="{html.escape(stem)}" src="data:image/png;base64,{data}">'


def _save_table(table: Table, folder: Path) -> str:
    for suffix, text in (("md", table.markdown()), ("tex", table.latex()), ("csv", table.csv())):
        (folder / f"{table.name}.{suffix}").write_text(text, encoding="utf-8", newline="")
    return table.html()
