"""Short labels for legends and tables, such as `QMIX` and `Qatten, lr 3e-4`."""

import collections
import dataclasses
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from jaxmarl.algorithms import ALGORITHMS
from jaxmarl.storage.stored_settings import CENTRALISED

_LONGEST_NAME, _LONGEST_VALUE, _LONGEST_DETAILS = 32, 20, 40  # in characters


@dataclasses.dataclass(frozen=True)
class Label:
    algorithm: str
    details: str = ""  # the settings that tell it from others of its algorithm
    engine: str = ""  # where a report has several

    @property
    def without_engine(self) -> str:
        return f"{self.algorithm}, {self.details}" if self.details else self.algorithm

    def __str__(self) -> str:
        return f"{self.without_engine} ({self.engine})" if self.engine else self.without_engine


def labels_of(entries: Sequence[tuple[str, str, Mapping[str, Any]]]) -> list[Label]:
    """A different label for each entry, which is a run's name, its engine and its settings."""
    engines, groups = short_engines([engine for _, engine, _ in entries]), collections.defaultdict(list)
    for i, (name, engine, _) in enumerate(entries):
        groups[algorithm_name(name), engine].append(i)
    labels = {}
    for (algorithm, engine), own in groups.items():
        for i, details in zip(own, _details([short_keys(entries[i][2]) for i in own]), strict=True):
            if entries[i][2].get(CENTRALISED):
                details = ", ".join(filter(None, [CENTRALISED, details]))
            labels[i] = Label(algorithm, details, engines[engine] * (len(engines) > 1))
    return [labels[i] for i in range(len(entries))]


def algorithm_name(name: str) -> str:
    """A built-in learner's name as papers spell it. Any other name stays as it is, unless it is very long."""
    known = ALGORITHMS.get(name.removesuffix("_ns"))
    return (
        name.upper().replace("_", "-").replace("-DEC", "-Dec")
        if known and known.learns
        else _cut(name, _LONGEST_NAME)
    )


def short_engines(engines: Sequence[str]) -> dict[str, str]:
    """Each engine without its version, unless the version tells it from another."""
    short = {engine: re.sub(r",? v\d+\b| \d+(\.\d+)+", "", engine) for engine in engines}
    counts = collections.Counter(short.values())
    return {engine: each if counts[each] == 1 else engine for engine, each in short.items()}


def short_keys(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key.removeprefix("algo."): value for key, value in settings.items() if key != CENTRALISED}


def value_text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return _cut(value if isinstance(value, str) else json.dumps(value), _LONGEST_VALUE)
    mantissa, _, exponent = f"{value:.10e}".partition("e")
    if exponent and value and not 0.01 <= abs(value) < 1e5:
        return f"{mantissa.rstrip('0').rstrip('.')}e{int(exponent)}"
    return f"{value:.10g}"


def _details(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """All settings that differ, if they are few. Otherwise some that tell all apart, or else numbers."""
    values = [{key: value_text(value) for key, value in own.items()} for own in settings]
    keys = sorted({key for own in values for key in own if len({each.get(key) for each in values}) > 1})
    ends = collections.Counter(key.rpartition(".")[2] for key in keys)
    words = {key: end if ends[end := key.rpartition(".")[2]] == 1 else key for key in keys}

    def texts(shown: Sequence[str]) -> list[str]:
        return [", ".join(f"{words[key]} {own[key]}" for key in shown if key in own) for own in values]

    def fits(found: Sequence[str]) -> bool:
        return len(set(found)) == len(found) and max(map(len, found)) <= _LONGEST_DETAILS

    # The digest of the code changes with a module's fields, so it is shown only where nothing else differs.
    for shown in ([key for key in keys if key != "code"], keys):
        if fits(texts(shown)):
            return texts(shown)
    chosen: list[str] = []
    while len(chosen) < min(len(keys), 3) and len(set(texts(chosen))) < len(values):
        rest = [key for key in keys if key not in chosen]
        chosen.append(min(rest, key=lambda key: (-len(set(texts([*chosen, key]))), len(words[key]))))
    if fits(texts(chosen)):
        more = [bool(own.keys() & set(keys) - set(chosen)) for own in values]
        return [", ".join(filter(None, (text, "…" * x))) for text, x in zip(texts(chosen), more, strict=True)]
    return [f"variant {i + 1}" for i in range(len(values))]


def _cut(text: str, length: int) -> str:
    """Long names often share their beginning, so the end is kept too."""
    return text if len(text) <= length else f"{text[: length // 2]}…{text[1 - length // 2 :]}"
