"""Decides what goes into a report, and in which order."""

import dataclasses
import json
import sys
from collections.abc import Sequence
from pathlib import Path

import matplotlib

from jaxmarl.config.members import file_name
from jaxmarl.reporting import figures, marl_eval, remarks, summaries
from jaxmarl.reporting.choice import chosen_methods, one_method
from jaxmarl.reporting.layout import COLUMN_WIDTH, PAGE_WIDTH, PAPER_STYLE
from jaxmarl.reporting.names import Method
from jaxmarl.reporting.options import Options
from jaxmarl.reporting.page import Page, files_of_the_last_report
from jaxmarl.reporting.shipped import shipped_beside
from jaxmarl.reporting.significance import significance_table
from jaxmarl.reporting.sources import read_curves
from jaxmarl.reporting.statistics import Comparison
from jaxmarl.reporting.study import Study, study_of
from jaxmarl.reporting.sweeps import sweeps_of
from jaxmarl.reporting.tables import Table
from jaxmarl.storage.metrics import RETURN, WIN_RATE
from jaxmarl.storage.run_record import RunRecord


def make_report(sources: Sequence[Path | RunRecord], out: Path, options: Options) -> Path:
    """Reads the runs, writes the report, and prints its notes and its main table. Returns the page's path."""
    studies = [study for study in _studies(sources, out, options) if study.cells]
    everyone = list(dict.fromkeys(method for study in studies for method in study.methods))
    against = None if options.against is None else one_method(everyone, options.against)
    for path in files_of_the_last_report(out / "return") if len(studies) == 1 else ():
        path.unlink(missing_ok=True)
    for folder, study in zip((out, out / "return"), studies, strict=False):
        table = write_report(study, folder, options.width, against)
        for note in study.notes:
            print(f"note: {note}", file=sys.stderr)
        print(f"{table.markdown()}\nreport: {folder / 'report.html'}")
    return out / "report.html"


def _studies(sources: Sequence[Path | RunRecord], out: Path, options: Options) -> list[Study]:
    """One table cannot hold win rates and returns, so tasks that cannot be won may get a second study."""
    notes, maps, until = list[str](), options.maps, options.until
    curves = read_curves(sources, notes)
    if options.baselines:
        curves += shipped_beside([curve for curve in curves if not maps or curve.map in maps], notes)
    chosen = [curve for curve in curves if not maps or curve.map in maps]
    winless = {curve.map for curve in chosen} - {curve.map for curve in chosen if curve.counts_wins}
    others = [curve for curve in chosen if curve.map not in winless]
    if winless and others and set(maps) <= {curve.map for curve in chosen} and not options.metric:
        studies = [
            study_of(others, WIN_RATE, [], until, notes),
            study_of(curves, RETURN, sorted(winless), until, []),
        ]
    else:
        studies = [study_of(curves, options.metric or (RETURN if winless else WIN_RATE), maps, until, notes)]
    shown = chosen_methods([m for study in studies for m in study.methods], options.methods, options.rename)
    studies = [study.showing(shown, options.smooth, options.final) for study in studies]
    if len(studies) > 1 and all(study.cells for study in studies):
        studies[0].notes.append(
            f"wins are not counted on {', '.join(sorted(winless))}; the returns are in {out / 'return'}"
        )
    return studies


@matplotlib.rc_context(PAPER_STYLE)
def write_report(
    study: Study, folder: Path, width: float = PAGE_WIDTH, against: Method | None = None
) -> Table:
    """Returns the main table. Whatever is unusual about the runs is added to the study's notes."""
    final, parts = summaries.final_table(study), study.by_kind()
    comparisons = {kind: Comparison.of(part) for kind, part in parts.items()}
    study.notes.extend(remarks.on_runs(study))
    for kind, part in parts.items():
        study.notes.extend(remarks.on_comparison(part, comparisons[kind]))
    exported, page = marl_eval.export(study), Page(folder)
    page.notes(study.notes)
    page.table(final)
    page.figure("maps", figures.maps_figure(study, study.maps, width))
    page.figure("maps_column", figures.maps_figure(study, study.maps, COLUMN_WIDTH))
    page.heading("Each map")
    for name in study.maps:
        page.figure(f"map_{file_name(name)}", figures.map_figure(study, name, width))
    if sweeps := sweeps_of(study):
        page.heading("Sweeps")
        for key, lines in sweeps.items():
            page.figure(f"sweep_{key}", figures.sweep_figure(study, key, lines, width))
    for index, (kind, comparison) in enumerate(comparisons.items()):
        if comparison:
            suffix = f"_{file_name(kind) or 'online'}" if index else ""
            page.heading(" ".join(filter(None, ["Across", kind, "maps"])))
            page.figure(f"across_maps{suffix}", figures.across_maps_figure(comparison, width))
            page.figure(f"iqm{suffix}", figures.iqm_figure(comparison, min(width, 4.5)))
            for table in summaries.aggregate_tables(comparison):
                page.table(dataclasses.replace(table, name=table.name + suffix))
    page.heading("Significance")
    page.table(significance_table(study, against or study.methods[0]))
    page.heading("Runs")
    page.table(summaries.runs_table(study))
    page.file("marl_eval.json").write_text(json.dumps(exported), "utf-8")
    page.save()
    return final
