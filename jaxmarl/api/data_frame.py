"""Lines up the tests of a run's members, which reach each test at slightly different steps."""

import bisect
from collections.abc import Sequence

from jaxmarl.config.members import Member
from jaxmarl.storage.metrics import Row


def aligned_rows(rows: Sequence[Row], test_interval: int, t_max: int) -> list[Row]:
    """A row for each member and test, with the test's `step`, and a column for each swept setting.

    A member's row for a step is its first at or after that step. If one rollout took it past several
    steps, it has the same row for all of them. One that diverged keeps its last test, as in a report.
    """
    by_member: dict[Member, list[Row]] = {}
    for row in rows:
        by_member.setdefault(Member.of(row), []).append(row)
    tests = {member: [row for row in own if not row.get("diverged")] for member, own in by_member.items()}
    times = {member: [row["t_env"] for row in own] for member, own in tests.items()}
    steps, columns, aligned = _steps(list(times.values()), test_interval, t_max), set().union(*rows), []
    for member, own in tests.items():
        swept = {f"algo.{name}" if name in columns else name: x for name, x in member.settings.items()}
        last = by_member[member][-1]
        for step in steps:
            if (index := bisect.bisect_left(times[member], step)) < len(own):
                row = own[index] | {"diverged": False}
            elif last.get("diverged") and own:
                row = {key: value for key, value in own[-1].items() if key.startswith("test_")} | last
            else:
                break
            values = {key: value for key, value in row.items() if key not in ("variant", "not_finite")}
            aligned.append({"seed": member.seed, **swept, "step": step} | values)
    return aligned


def _steps(times: list[list[int]], interval: int, t_max: int) -> list[int]:
    """The planned tests that were reached, and those made where the run was stopped or later extended."""
    planned, others = set[int](), dict[int, int]()
    for own in times:
        points = [t_max if t >= t_max > 0 else t // interval * interval for t in own]
        planned.update(points)
        for t, point, earlier in zip(own[1:], points[1:], points, strict=False):
            if point == earlier:
                others[point] = min(t, others.get(point, t))
    return sorted(planned.union(others.values()))
