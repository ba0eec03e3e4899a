"""A metric's value at a step: that of the seed's first test at or after the step.

Seeds reach a planned test at slightly different steps, and one rollout may pass several. A seed that diverged
keeps the values of its last test. The data frame, the plot, the report and the callback all follow this rule.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from jaxmarl.config.members import Member
from jaxmarl.storage.metrics import Row


def clock_of(row: Row) -> int:
    """Where a seed was tested: after so many steps or, on a dataset, where it plays none, so many updates."""
    return row["t_env"] or row.get("updates", 0)


def first_test_from(steps: ArrayLike, tested: ArrayLike) -> np.ndarray:
    """For each step, an index into the steps at which a seed was `tested`; past the end if it stopped."""
    return np.searchsorted(tested, steps)


def row_at(step: int, test: Row, divergence: Row | None = None) -> Row:
    """A seed's row for a step, from the test that counts there, and from its last row if it has diverged."""
    return test | (divergence or {}) | {"step": step}


def by_member(rows: Iterable[Row]) -> dict[Member, list[Row]]:
    members = dict[Member, list[Row]]()
    for row in rows:
        members.setdefault(Member.of(row), []).append(row)
    return members


class Timeline:
    """The steps at which a run has values: those of its planned tests, and where it began or stopped."""

    def __init__(self, members: dict[Member, list[Row]], interval: int, t_max: int) -> None:
        self._members, self._interval, self._t_max = members, interval, t_max
        self._start = min((clock_of(rows[0]) for rows in members.values()), default=0)
        steps, unplanned = set[int](), dict[int, int]()
        for rows in members.values():
            tests = [row for row in rows if not row.get("diverged")]
            passed = [self._passed(clock_of(row)) for row in tests]
            steps.update(passed, (row["step"] for row in tests if "step" in row), [self.first(rows)])
            for row, point, earlier in zip(tests[1:], passed[1:], passed, strict=False):
                if point == earlier and "step" not in row:  # formats 1 and 2 did not store it
                    unplanned[point] = min(row["t_env"], unplanned.setdefault(point, row["t_env"]))
        self.all = np.array(sorted(steps.union(unplanned.values())), int)

    def first(self, rows: Sequence[Row]) -> int:
        """A run from earlier weights has no value before it began."""
        return rows[0].get("step", max(self._start, self._passed(clock_of(rows[0]))))

    def last(self, test: Row) -> int:
        """The last step for which a test counts."""
        return int(self.all[np.searchsorted(self.all, clock_of(test), side="right") - 1])

    def rows(self) -> list[Row]:
        """A row for each member and step."""
        aligned = []
        for own in self._members.values():
            tests, steps = (
                [row for row in own if not row.get("diverged")],
                self.all[self.all >= self.first(own)],
            )
            indices = first_test_from(steps, [clock_of(row) for row in tests])
            for step, index in zip(steps.tolist(), indices.tolist(), strict=True):
                if index < len(tests):
                    aligned.append(row_at(step, tests[index]))
                elif own[-1].get("diverged"):
                    aligned.append(row_at(step, tests[-1] if tests else {}, own[-1]))
        return aligned

    def _passed(self, t_env: int) -> int:
        return self._t_max if t_env >= self._t_max > 0 else t_env // self._interval * self._interval
