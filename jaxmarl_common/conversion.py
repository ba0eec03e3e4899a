"""Converts what a user supplied to the types that are wanted, or refuses it."""

import dataclasses
import numbers
import re
import types
import typing
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeVar

import numpy as np

from jaxmarl_common.errors import InputError, require, unknown_name

T = TypeVar("T")


class _MaybeThousands(float):
    """A number typed like 50.000, which in many countries is fifty thousand."""


def read_float(text: str) -> float:
    return (
        _MaybeThousands(text) if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text) else float(text.replace("_", ""))
    )


def typed(name: str, value: Any, kind: Any) -> Any:
    """`value` as the annotated type `kind`. A whole float such as 2e6 counts as an integer."""
    if typing.get_origin(kind) in (typing.Union, types.UnionType):
        options = typing.get_args(kind)
        if type(None) in options and (value is None or (value is False and options[0] is str)):
            return None
        if str in options and isinstance(value, str):
            return typed(name, value, str)
        return typed(name, value, options[0])
    if typing.get_origin(kind) is tuple or kind is tuple:
        require(isinstance(value, list | tuple), f"{name} must be a list, not {value!r}")
        return tuple(value)
    if typing.get_origin(kind) is Literal:
        options = typing.get_args(kind)
        if isinstance(value, bool) or not isinstance(value, str | numbers.Real) or value not in options:
            raise unknown_name(name, value, map(str, options))
        return options[options.index(value)]
    elif kind in (int, float):
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool) and value == value
        require(
            not is_number or abs(float(value) if isinstance(value, np.generic) else value) < 1e38,
            f"{name} must be a number below 1e38 in size",
        )
        require(is_number, f"{name} must be a number, not {value!r}")
        if kind is int and isinstance(value, _MaybeThousands):
            raise InputError(
                f"{name} is {value:.3f}: write {round(1000 * value)} or {int(value)}, whichever is meant"
            )
        require(kind is float or value == int(value), f"{name} must be a whole number, not {value!r}")
        return kind(value)
    elif kind is bool:
        require(np.isscalar(value) and value in (True, False), f"{name} must be true or false, not {value!r}")
        return bool(value)
    elif kind is str:
        require(isinstance(value, str), f"{name} must be text, not {value!r}")
        require("\0" not in value, f"{name} cannot hold a null character")
    return value


def check_fields(where: str, fields: Any, required: Sequence[str], optional: Sequence[str] = ()) -> None:
    """Refuses anything but a mapping with the `required` keys and perhaps the `optional` ones."""
    require(isinstance(fields, Mapping), f"{where or 'the file'} must have the fields {', '.join(required)}")
    prefix = f"{where}." if where else ""
    for key in fields:
        if key not in (*required, *optional):
            raise unknown_name("field", f"{prefix}{key}", [prefix + k for k in (*required, *optional)])
    for key in required:
        require(key in fields, f"{prefix}{key} is missing")


def from_mapping(cls: type[T], values: Mapping[str, Any], prefix: str = "") -> T:
    """Builds a dataclass, refusing unknown keys and values of the wrong type."""
    hints = typing.get_type_hints(cls)
    names = [field.name for field in dataclasses.fields(cls)]  # type: ignore[arg-type]
    for key in values:
        if key not in names:
            raise unknown_name("key", f"{prefix}{key}", [prefix + name for name in names])
    return cls(**{key: typed(prefix + key, value, hints[key]) for key, value in values.items()})
