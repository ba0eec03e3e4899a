"""The errors that a user is shown in one line, and the checks of what a user supplied."""

import dataclasses
import difflib
import importlib.util
import math
import numbers
import types
import typing
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeVar

T = TypeVar("T")


class InputError(ValueError):
    """A name, setting or file is wrong. The message is one line and names the cause."""


class PoolError(RuntimeError):
    """Games on the host keep failing. The message is one line and names the last cause."""


def unknown_name(what: str, name: object, valid: Iterable[str]) -> InputError:
    """The error for a misspelt name, listing the nearest valid ones."""
    by_lower = {option.lower(): option for option in valid}
    near = difflib.get_close_matches(str(name).lower(), by_lower, n=3, cutoff=0.5)
    if near:
        return InputError(f"unknown {what} {name!r}; nearest: {', '.join(by_lower[n] for n in near)}")
    return InputError(f"unknown {what} {name!r}; choose from: {', '.join(by_lower.values()) or '(none)'}")


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def require_extra(extra: str, *modules: str) -> None:
    for module in modules:
        advice = f'run pip install ".[{extra}]" in this project\'s folder'
        require(importlib.util.find_spec(module), f"the module {module} is not installed: {advice}")


def typed(name: str, value: Any, kind: Any) -> Any:
    """`value` as the annotated type `kind`. A whole float such as 2e6 counts as an integer."""
    if typing.get_origin(kind) in (typing.Union, types.UnionType):  # X | None
        return None if value is None else typed(name, value, typing.get_args(kind)[0])
    if typing.get_origin(kind) is Literal:
        if value not in typing.get_args(kind):
            raise unknown_name(name, value, map(str, typing.get_args(kind)))
    elif kind in (int, float):
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)
        require(is_number, f"{name} must be a number, not {value!r}")
        require(kind is float or value == int(value), f"{name} must be a whole number, not {value!r}")
        return kind(value)
    elif kind is bool:
        require(value in (True, False), f"{name} must be true or false, not {value!r}")
        return bool(value)
    elif kind is str:
        require(isinstance(value, str), f"{name} must be text, not {value!r}")
    return value


def from_mapping(cls: type[T], values: Mapping[str, Any], prefix: str = "") -> T:
    """Builds a dataclass, refusing unknown keys and values of the wrong type."""
    hints = typing.get_type_hints(cls)
    names = [field.name for field in dataclasses.fields(cls)]  # type: ignore[arg-type]
    for key in values:
        if key not in names:
            raise unknown_name("key", f"{prefix}{key}", [prefix + name for name in names])
    return cls(**{key: typed(prefix + key, value, hints[key]) for key, value in values.items()})
