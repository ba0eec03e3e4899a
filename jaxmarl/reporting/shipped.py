"""The runs that come with the package, as baselines for a user's own."""

import dataclasses
from pathlib import Path

from jaxmarl.reporting.curves import Curve
from jaxmarl.reporting.labels import algorithm_name
from jaxmarl.reporting.sources import read_curves

FOLDER = Path(__file__).with_name("baselines")
SHIPPED = " baseline"  # after a name that the user's runs have too, so that the two are never pooled


def shipped_beside(curves: list[Curve], notes: list[str]) -> list[Curve]:
    """The shipped curves that have the map, the flags and the engine of one of the `curves`."""

    def task(curve: Curve) -> tuple[object, ...]:
        return curve.map, curve.map_digest, curve.task, curve.engine, curve.dataset, curve.is_unseen

    shipped, tasks = read_curves([FOLDER], notes), list(map(task, curves))
    found, taken = [x for x in shipped if task(x) in tasks], {curve.label.lower() for curve in curves}
    if without := sorted({curve.map for curve in curves} - {curve.map for curve in found}):
        maps = ", ".join(sorted({curve.map for curve in shipped}))
        notes.append(
            f"no baseline is shipped for {', '.join(without)} with these flags and this engine;"
            f" there are some for {maps}, with the default flags on this release's simulator"
        )
    return [
        dataclasses.replace(x, label=algorithm_name(x.label) + SHIPPED) if x.label in taken else x
        for x in found
    ]
