"""Counts the kernels in a compiled program, loop by loop. On a GPU each is a launch."""

import re
from typing import Any

_FREE = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "after-all", "partition-id"}


def loops(hlo: str) -> dict[str, Any]:
    """The kernels of the entry and of each loop's body, nested as they run.

    A loop with no fixed number of `trips` costs a GPU a round trip to the host in each of them.
    """
    computations = dict(re.findall(r"^(?:ENTRY )?%(\S+) [^\n]*\{\n(.*?)^\}", hlo, re.MULTILINE | re.DOTALL))

    def count(name: str) -> dict[str, Any]:
        found: dict[str, Any] = {"kernels": 0, "loops": []}
        for line in computations[name].splitlines():
            operation = re.findall(r" ([a-z][a-z-]*)\(", line)[0]
            if operation == "while":
                trips = re.findall(r'"known_trip_count":\{"n":"(\d+)"', line)
                body = count(re.findall(r"body=%([^\s,]+)", line)[0])
                found["loops"].append({"trips": int(trips[0]) if trips else None} | body)
            elif operation == "call":
                called = count(re.findall(r"to_apply=%([^\s,]+)", line)[0])
                found = {key: found[key] + called[key] for key in found}
            else:
                found["kernels"] += operation not in _FREE
        return found

    return count(re.findall(r"^ENTRY %(\S+)", hlo, re.MULTILINE)[0])


def launches(loop: dict[str, Any], trips: float) -> tuple[float, float]:
    """The kernels and the round trips in one pass, if each open-ended loop makes that many `trips`."""
    kernels, round_trips = loop["kernels"], 0.0
    for inner in loop["loops"]:
        own = launches(inner, trips)
        kernels += (inner["trips"] or trips) * own[0]
        round_trips += (inner["trips"] or trips) * (own[1] + (inner["trips"] is None))
    return kernels, round_trips
