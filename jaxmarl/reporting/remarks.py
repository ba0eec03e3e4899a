"""A report's notes on runs that are unusual, or that a comparison leaves out."""

from collections.abc import Iterator

from jaxmarl.reporting.names import settings_text
from jaxmarl.reporting.statistics import Comparison, short_cells
from jaxmarl.reporting.study import NEARLY, Study


def on_runs(study: Study) -> Iterator[str]:
    for cell in study.cells.values():
        for curve in cell.curves:
            which = f"seed {curve.seed} of {cell.method.label} on {cell.map}"
            if curve.diverged:
                yield f"{which} diverged, and keeps the value of its last test"
            elif curve.steps[-1] < NEARLY * cell.end:
                yield f"{which} stops at step {curve.steps[-1]:,}: it is in its map's curve, and no table"
            if curve.start:
                yield f"{which} begins at step {curve.start:,}, from earlier weights"
            if steps := curve.settings.get("new_code_after_step"):
                yield f"{which} went on with other code after step {' and '.join(f'{x:,}' for x in steps)}"
    for method in study.methods:
        own = {(x.kind, settings_text(x.curves[0])) for x in study.cells.values() if x.method == method}
        if len(own) > len(dict(own)):
            yield f"the settings or the code of {method.label} differ by map; the table of runs lists them"
    if len(study.engines) > 1:
        yield f"the runs come from several engines, which are kept apart: {'; '.join(study.engines)}"


def on_comparison(study: Study, comparison: Comparison | None) -> Iterator[str]:
    short = short_cells(study)
    for cell in short:
        yield (
            f"{cell.method.label} on {cell.map} covers steps {min(curve.start for curve in cell.curves):,} to"
            f" {cell.end:,} only, so it is not compared with the others;"
            " --until compares all at an earlier step"
        )
    if comparison is None:
        return
    for name in comparison.maps:
        for cell in comparison.cells(name):
            if (end := comparison.end(name)) < NEARLY * cell.end:
                which = f"{cell.method.label} on {name}"
                yield f"{which} goes on to step {cell.end:,}, and is compared at {end:,}"
    explained = {cell.method for cell in short} | set(comparison.methods)
    left_out = [str(m.label) for m in study.methods if not m.is_baseline and m not in explained]
    if left_out := left_out + [name for name in study.maps if name not in comparison.maps]:
        yield f"not compared across maps, for lack of runs: {'; '.join(left_out)}"
