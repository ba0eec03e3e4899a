"""The tests of one seed, and what lets those of an earlier release be pooled with later ones."""

import collections
import dataclasses
from typing import Any

import numpy as np

from jaxmarl.config.algorithm_settings import MODULE_KEYS
from jaxmarl.storage.values import NotStored


@dataclasses.dataclass(frozen=True)
class Curve:
    """The tests of one seed, and its other logged statistics."""

    source: str  # a folder, a file, or a description of a result
    map: str
    label: str
    engine: str
    seed: int | str
    steps: np.ndarray  # [tests]
    values: dict[str, np.ndarray]  # by metric, each [tests]
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)  # what sets its method apart
    interval: int | None = None  # between tests, where it is known
    map_digest: str = ""  # of a user's map file or environment
    is_baseline: bool = False
    diverged: bool = False
    task: dict[str, Any] = dataclasses.field(default_factory=dict)  # the environment's arguments
    code: str = ""  # a digest of the user's learner, agent, mixer and optimiser
    swept: tuple[str, ...] = ()  # the keys of its run's sweep
    all_settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    start: int = 0  # the step at which it began, from earlier weights
    t_max: int = 0  # the step that it was meant to reach, where that is known
    counts_wins: bool = True
    steps_by_metric: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)  # where they differ
    last_step: int | None = None  # that its tests count for. None if they were not planned, as PyMARL's drift
    later_digests: dict[str, str] = dataclasses.field(default_factory=dict)  # its own, by those of version 1
    dataset: tuple[str, str] | None = None  # its name and its digest. The steps are then updates
    is_unseen: bool = False  # the agents were only tested on this map

    def steps_of(self, metric: str) -> np.ndarray:
        return self.steps_by_metric.get(metric, self.steps)


def across_releases(curves: list[Curve]) -> list[Curve]:
    """Gives runs of the same code the same digests and fields, whichever release stored them."""
    return _with_readable_fields(_with_one_version_of_digests(curves))


def _with_one_version_of_digests(curves: list[Curve]) -> list[Curve]:
    """A run with digests of version 1 takes those of a later run with the same code, if there is just one."""
    pairs = {pair for curve in curves for pair in curve.later_digests.items()}
    counts = collections.Counter(old for old, _ in pairs)
    later = {old: new for old, new in pairs if counts[old] == 1}
    return [
        dataclasses.replace(
            x, code=later.get(x.code, x.code), map_digest=later.get(x.map_digest, x.map_digest)
        )
        for x in curves
    ]


def _with_readable_fields(curves: list[Curve]) -> list[Curve]:
    """Format 2 kept some of a module's fields only as text. A later run of the same code has the values."""

    def fields(curve: Curve) -> dict[str, Any]:
        of_modules = tuple(f"algo.{key}." for key in MODULE_KEYS)
        return {
            key: x
            for key, x in curve.all_settings.items()
            if key.startswith(of_modules) and key not in curve.swept
        }

    def unread(curve: Curve) -> int:
        return sum(isinstance(value, NotStored) for value in fields(curve).values())

    def mended(curve: Curve) -> Curve:
        old, new = fields(curve), fields(best[curve.code, curve.swept])
        settings, every = (
            {k: x for k, x in each.items() if k not in old} | new
            for each in (curve.settings, curve.all_settings)
        )
        return dataclasses.replace(curve, settings=settings, all_settings=every)

    best = {(curve.code, curve.swept): curve for curve in sorted(curves, key=unread, reverse=True)}
    return [mended(curve) if curve.code and unread(curve) else curve for curve in curves]
