"""The JSON layout of marl-eval (Gorsane et al., 2022)."""

from typing import Any

from jaxmarl.reporting.sources import Curve
from jaxmarl.reporting.study import Cell, Study, grid, nearest

_NAMES = {"test_battle_won_mean": "win_rate", "test_return_mean": "return"}


def export(study: Study) -> dict[str, Any]:
    """environment → task → algorithm → run → `step_k`, and `absolute_metrics`."""
    layout: dict[str, Any] = {}
    for cell in study.cells.values():
        task = layout.setdefault(_environment(cell), {}).setdefault(cell.map, {})
        task[cell.method.name] = {f"seed_{curve.seed}": _run(cell, curve) for curve in cell.complete}
    return layout


def _environment(cell: Cell) -> str:
    if cell.map.startswith("microrts/"):
        return "MicroRTS"
    return "SMAC" if cell.method.engine.startswith(("simulator", "StarCraft", "PyMARL on sc2")) else "other"


def _run(cell: Cell, curve: Curve) -> dict[str, Any]:
    """Each list holds one test's mean. The absolute metrics are those of the last test."""
    steps = grid(cell.end, cell.interval)
    values = {
        name: nearest(curve, key, steps).tolist() for key, name in _NAMES.items() if key in curve.values
    }
    tests = [{name: [each[k]] for name, each in values.items()} for k in range(len(steps))]
    run = {f"step_{k + 1}": {"step_count": int(steps[k]), **test} for k, test in enumerate(tests)}
    return run | {"absolute_metrics": tests[-1]}
