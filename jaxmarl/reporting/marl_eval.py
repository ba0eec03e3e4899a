"""The JSON layout of marl-eval (Gorsane et al., 2022).

It needs the same methods on every map, and the same run keys, steps and metrics for each of them.
It reads names in lower case, and refuses commas in them.
"""

import itertools
from typing import Any

import numpy as np

from jaxmarl.reporting.curves import Curve
from jaxmarl.reporting.statistics import Comparison
from jaxmarl.reporting.study import Cell, Study, grid, values_at
from jaxmarl.storage.metrics import RETURN, WIN_RATE

_NAMES = {WIN_RATE: "win_rate", RETURN: "return"}


def export(study: Study) -> dict[str, Any]:
    """environment → task → algorithm → run → `step_k`. What has to be left out goes in the study's notes."""
    layout, block = dict[str, Any](), Comparison.of(next(iter(study.by_kind().values()), study))
    if block:
        for name, (task, methods) in zip(block.maps, _block(block, study.notes).items(), strict=False):
            layout.setdefault(_environment(block.cells(name)[0]), {})[task] = methods
    kept = set(itertools.product(block.maps, block.methods)) if block else set()
    if left_out := [
        f"{method.label} on {name}" for name, method in study.cells if (name, method) not in kept
    ]:
        study.notes.append(f"marl_eval.json leaves out {'; '.join(left_out)}")
    return layout


def _block(block: Comparison, notes: list[str]) -> dict[str, Any]:
    cells = block.all_cells
    runs = {id(cell): sorted(cell.complete, key=lambda c: (len(str(c.seed)), str(c.seed))) for cell in cells}
    count, curves = min(map(len, runs.values())), list(itertools.chain(*runs.values()))
    steps = grid(min(cell.end for cell in cells), max(cell.interval for cell in cells))
    steps = steps[~np.isnan([values_at(curve, block.study.metric, steps) for curve in curves]).any(0)]
    if not len(steps):
        notes.append("marl_eval.json leaves out runs that have no step in common")
        return {}
    if len(curves) > count * len(cells) or any(steps[-1] < 0.99 * cell.end for cell in cells):
        notes.append(f"marl_eval.json has {count} of each method's seeds, up to step {steps[-1]:,}")
    metrics = [
        key for key in dict.fromkeys((*_NAMES, block.study.metric)) if all(key in c.values for c in curves)
    ]
    if block.study.metric != WIN_RATE and not any(curve.counts_wins for curve in curves):
        metrics = [key for key in metrics if key != WIN_RATE]
    seeds = {tuple(curve.seed for curve in own[:count]) for own in runs.values()}
    keys = (
        [f"seed_{seed}" for seed in seeds.pop()]
        if len(seeds) == 1
        else [f"run_{i + 1}" for i in range(count)]
    )
    methods = _distinct([(str(m.label) if m.is_renamed else m.name).replace(",", ";") for m in block.methods])
    return {
        task: {
            method: {
                key: _run(curve, steps, metrics) for key, curve in zip(keys, runs[id(cell)], strict=False)
            }
            for method, cell in zip(methods, block.cells(name), strict=True)
        }
        for task, name in zip(_distinct(block.maps), block.maps, strict=True)
    }


def _distinct(names: list[str]) -> list[str]:
    lower = [name.lower() for name in names]
    return [
        name + f" {lower[: i + 1].count(lower[i])}" * (lower[i] in lower[:i]) for i, name in enumerate(names)
    ]


def _environment(cell: Cell) -> str:
    if cell.map.startswith("microrts/"):
        return "MicroRTS"
    return "SMAC" if cell.method.engine.startswith(("simulator", "StarCraft", "PyMARL on sc2")) else "other"


def _run(curve: Curve, steps: np.ndarray, metrics: list[str]) -> dict[str, Any]:
    """Each list holds one test's mean. The absolute metrics are those of the last test."""
    values = {_NAMES.get(key, key): values_at(curve, key, steps).tolist() for key in metrics}
    tests = [{name: [each[k]] for name, each in values.items()} for k in range(len(steps))]
    run = {f"step_{k + 1}": {"step_count": int(steps[k]), **test} for k, test in enumerate(tests)}
    return run | {"absolute_metrics": tests[-1]}
