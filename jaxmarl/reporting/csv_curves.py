"""Reads curves from a CSV file with a row for each test of each seed."""

import collections
import csv
import math
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jaxmarl.reporting.curves import Curve
from jaxmarl.storage.metrics import RETURN, WIN_RATE
from jaxmarl_common.errors import InputError, require

# Our name for each column, and the others that it may have.
_NAMES = {
    "method": ("algo", "algorithm"),
    "seed": ("run",),
    "step": ("steps", "t_env"),
    WIN_RATE: ("win_rate", "test_win_rate"),
    RETURN: ("return", "test_return"),
}
_KEYS = ("map", "method", "seed", "engine")
_EMPTY = ("", "na", "n/a", "nan", "null", "none", "-")


def csv_curves(path: Path) -> Iterator[Curve]:
    points = collections.defaultdict[tuple[str, ...], dict[str, dict[int, float]]](dict)
    for line, row in _rows(path):
        try:
            for key in ("map", "method", "step"):
                require(row[key], f"its {key} is empty")
            step, own = _step(row["step"]), points[tuple(row.get(key, "") for key in _KEYS)]
            for metric in (WIN_RATE, RETURN):
                if row.get(metric, "").lower() not in _EMPTY:
                    value = _number(row[metric])
                    require(
                        metric == RETURN or 0 <= value <= 1,
                        f"the win rate {row[metric]} must be a fraction such as 0.75, or be written as 75%",
                    )
                    require(
                        own.setdefault(metric, {}).setdefault(step, value) == value,
                        f"step {step} has another value already; give each run its own seed",
                    )
        except InputError as error:
            raise InputError(f"line {line}: {error}") from None
    for (name, method, seed, engine), own in points.items():
        steps = {metric: np.array(sorted(by_step)) for metric, by_step in own.items()}
        values = {metric: np.array([own[metric][step] for step in steps[metric]]) for metric in own}
        if own:
            yield Curve(
                str(path),
                name,
                method,
                engine or "imported",
                seed or path.stem,
                max(steps.values(), key=len),
                values,
                counts_wins=WIN_RATE in values,
                steps_by_metric=steps,
            )


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row with its line's number. The header is the first line that names the columns."""
    try:
        lines = unicodedata.normalize("NFC", path.read_text("utf-8-sig")).splitlines(keepends=True)
    except UnicodeDecodeError:
        raise InputError("it is not in UTF-8; save it as CSV in that encoding") from None
    for start, line in enumerate(lines):
        for delimiter in ",;\t|":
            header = _header(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
            if {"map", "method", "step"} <= set(header) and {WIN_RATE, RETURN} & set(header):
                known = [name for name in header if name in (*_KEYS, *_NAMES)]
                require(len(set(known)) == len(known), f"line {start + 1} names a column twice")
                reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
                for cells in reader:
                    number, cells = start + 1 + reader.line_num, [cell.strip() for cell in cells]
                    require(not any(cells[len(header) :]), f"line {number} has more cells than the header")
                    if any(cells) and _header(cells) != header:  # files that were joined repeat it
                        yield number, dict(zip(header, cells + [""] * len(header), strict=False))
                return
    raise InputError("no line names the columns map, method, step, and win_rate or return")


def _header(cells: list[str]) -> list[str]:
    """Another name counts only where the column is not there under ours."""
    names = [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]
    ours = {other: name for name, others in _NAMES.items() for other in others if name not in names}
    return [ours.get(name, name) for name in names]


def _step(text: str) -> int:
    doubtful = re.fullmatch(r"\d{1,3}([.,\s']\d{3})+", text)
    require(not doubtful, f"the step {text} could mean two things; write it without separators")
    step = _number(text)
    require(step >= 0 and step.is_integer(), f"the step {text} is not a whole number of steps")
    return int(step)


def _number(text: str) -> float:
    """A comma is a decimal point, except where it could separate thousands."""
    digits = text.removesuffix("%").strip().replace("−", "-")
    doubtful = re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", digits)
    require(not doubtful, f"{text} could mean two things; write it with a decimal point, or without a comma")
    try:
        number = float(digits.replace(",", "."))
    except ValueError:
        raise InputError(f"{text!r} is not a number") from None
    require(math.isfinite(number), f"{text} is not finite")
    return number / 100 if text.endswith("%") else number
