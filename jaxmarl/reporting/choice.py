"""Chooses, orders and renames the methods of a report."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

from jaxmarl.reporting.labels import Label
from jaxmarl.reporting.names import Method
from jaxmarl_common.errors import require, unknown_name


def chosen_methods(
    methods: Sequence[Method], wanted: Sequence[str], rename: Mapping[str, str]
) -> dict[Method, Method]:
    """The methods to show, in order, each with what it becomes. `wanted` may use the old or the new names."""
    shown = {method: method for method in methods}
    for old, new in rename.items():
        require(isinstance(new, str) and new.strip(), f"the new name of {old} must be some text, not {new!r}")
        part, found = _matching(methods, old)
        for method in found:
            details, engine = method.label.details, method.label.engine
            label = Label(new, details * (part == "algorithm"), engine * (part != "label"))
            shown[method] = dataclasses.replace(method, label=label, is_renamed=True)
    olds = {new: old for old, new in rename.items()}
    order = [method for name in wanted for method in _matching(methods, olds.get(name, name))[1]]
    return {method: shown[method] for method in order or methods}


def one_method(methods: Sequence[Method], name: str) -> Method:
    found = _matching(methods, name)[1]
    require(len(found) == 1, f"{name} could be {' or '.join(str(method.label) for method in found)}")
    return found[0]


def _matching(methods: Sequence[Method], name: str) -> tuple[str, list[Method]]:
    """The methods that `name` stands for, and which part of their labels it is. The closest match counts."""
    spellings: dict[str, Callable[[Method], tuple[str, ...]]] = {
        "label": lambda method: (str(method.label), method.name),
        "label without engine": lambda method: (method.label.without_engine,),
        "algorithm": lambda method: (method.label.algorithm, method.run_name),
    }
    require(isinstance(name, str), f"a method is given by its label, not by {name!r}")
    for part, spell in spellings.items():
        if found := [m for m in methods if name.strip().lower() in map(str.lower, spell(m))]:
            return part, found
    raise unknown_name("method", name, [str(method.label) for method in methods])
