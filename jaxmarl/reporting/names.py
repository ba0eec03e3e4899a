"""Names the task and the method of each curve. Curves are pooled only if both names agree."""

import collections
import dataclasses
import json
import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from jaxmarl.reporting.curves import Curve
from jaxmarl.reporting.labels import Label, labels_of
from jaxmarl.storage.stored_settings import CENTRALISED
from jaxmarl_envs.smac.scenario_file import is_built_in
from jaxmarl_envs.smac.task import is_task_key


@dataclasses.dataclass(frozen=True)
class Method:
    name: str  # unique: the run's name, and everything that sets it apart
    label: Label  # unique too, and short
    run_name: str
    engine: str
    is_baseline: bool
    is_renamed: bool = False


def map_names(curves: Sequence[Curve]) -> list[str]:
    """A name shows SMAC's flags that were changed, and anything else in which its map's runs differ."""
    versions = collections.Counter(name for name, _ in {(curve.map, curve.map_digest) for curve in curves})
    # On SMAC's maps, only one engine has some of the arguments.
    groups = [(curve.map, curve.engine if is_built_in(curve.map) else "") for curve in curves]
    differing = _differing(groups, [_texts(c.task) for c in curves])
    names, datasets = [], _dataset_names(curves)
    for curve, own in zip(curves, differing, strict=True):
        apart = sorted(own | _texts({key: value for key, value in curve.task.items() if is_task_key(key)}))
        if versions[curve.map] > 1:
            apart.insert(0, _short(curve.map_digest) or "built in")
        apart += [f"dataset={datasets[curve.dataset[1]]}"] if curve.dataset else []
        names.append(_with(curve.map, ["unseen"] * curve.is_unseen + apart))
    return names


def _dataset_names(curves: Sequence[Curve]) -> dict[str, str]:
    """By digest, so that a copy is the same dataset. That tells two of one name apart, too."""
    names = {digest: name for name, digest in sorted(curve.dataset for curve in curves if curve.dataset)}
    uses = collections.Counter(
        (map, names[digest]) for map, digest in {(x.map, x.dataset[1]) for x in curves if x.dataset}
    )
    shared = {name for (_, name), count in uses.items() if count > 1}
    return {digest: f"{name} {_short(digest)}" if name in shared else name for digest, name in names.items()}


def methods(curves: Sequence[Curve], maps: Sequence[str]) -> list[Method]:
    """A name shows each setting in which runs of that name differ, and the engine if there are several.

    Settings that differ only from one of the curves' `maps` to another make no other method.
    """
    groups, swept = (
        [(curve.label, curve.engine) for curve in curves],
        collections.defaultdict[Hashable, set[str]](set),
    )
    for group, curve in zip(groups, curves, strict=True):
        swept[group] |= set(curve.swept)
    settings = [
        curve.settings | {key: curve.all_settings[key] for key in swept[group] & curve.all_settings.keys()}
        for group, curve in zip(groups, curves, strict=True)
    ]
    settings = _telling_apart(groups, maps, settings)
    differing = [sorted(own) for own in _differing(groups, [_texts(own) for own in settings])]
    # Runs that are alike in all of that may still differ in the user's code.
    alike = [(*group, *own) for group, own in zip(groups, differing, strict=True)]
    digests = _telling_apart(groups, maps, [{"code": _short(curve.code) or "unrecorded"} for curve in curves])
    codes = _differing(alike, [{f"code={x}" for x in own.values()} for own in digests])
    mixed = len({curve.engine for curve in curves}) > 1
    names = [
        _with(curve.label, [*own, *code, curve.engine * mixed])
        for curve, own, code in zip(curves, differing, codes, strict=True)
    ]
    entries = {
        name: (curve.label, curve.engine, own | code | {CENTRALISED: curve.settings.get(CENTRALISED)})
        for name, curve, own, code in sorted(
            zip(names, curves, settings, digests, strict=True), key=lambda x: x[0]
        )
    }
    labels = dict(zip(entries, labels_of(list(entries.values())), strict=True))
    return [
        Method(name, labels[name], curve.label, curve.engine, curve.is_baseline)
        for name, curve in zip(names, curves, strict=True)
    ]


def settings_text(curve: Curve) -> str:
    """Its run's name, and every setting of its method that was swept or is not the preset's."""
    settings = curve.settings | {
        key: curve.all_settings[key] for key in curve.swept if key in curve.all_settings
    }
    code = [f"code={_short(curve.code)}"] * bool(curve.code)
    return ", ".join([f"name={curve.label}", *sorted(_texts(settings)), *code])


def _telling_apart(
    groups: Sequence[Hashable], maps: Sequence[str], settings: Sequence[dict[str, Any]]
) -> list[dict[str, Any]]:
    """Of each curve's settings, those in which two curves of its group differ on one map."""
    keys = collections.defaultdict[Hashable, set[str]](set)
    differing = _differing(list(zip(groups, maps, strict=True)), [_texts(own) for own in settings])
    for group, own, texts in zip(groups, settings, differing, strict=True):
        keys[group] |= {key for key, value in own.items() if _texts({key: value}) <= texts}
    return [
        {k: x for k, x in own.items() if k in keys[group]}
        for group, own in zip(groups, settings, strict=True)
    ]


def _differing(groups: Sequence[Hashable], items: Sequence[set[str]]) -> list[set[str]]:
    """Of each curve's items, those that not all curves of its group have."""
    shared: dict[Hashable, set[str]] = {}
    for group, own in zip(groups, items, strict=True):
        shared[group] = shared.get(group, own) & own
    return [own - shared[group] for group, own in zip(groups, items, strict=True)]


def _texts(settings: Mapping[str, Any]) -> set[str]:
    def text(value: Any) -> str:
        is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e15
        if isinstance(value, str):  # in quotes if it could be taken for something else
            return json.dumps(value) if re.fullmatch(r"[-+\d.e]+|true|false|null|[\[({].*", value) else value
        written = json.dumps(int(value) if is_whole else value)
        return written if json.loads(written) == value else repr(value)  # JSON has no tuples

    return {f"{key.removeprefix('algo.')}={text(value)}" for key, value in settings.items()}


def _short(digest: str) -> str:
    return digest if digest == "unrecorded" else digest[:6]


def _with(name: str, details: Sequence[str]) -> str:
    return f"{name} ({', '.join(filter(None, details))})" if any(details) else name
