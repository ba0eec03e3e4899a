"""A user's values in the types that YAML has, in a form from which they come back as they were.

What YAML lacks is stored as a mapping from its kind to its parts, such as `{"$tuple": [1, 2]}`.
"""

import contextlib
import dataclasses
import enum
import functools
import operator
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax.core import FrozenDict

from jaxmarl_common.errors import require

_LIBRARIES = ("jax", "flax", "optax")
_COLLECTIONS: dict[type, str] = {
    tuple: "$tuple",
    set: "$set",
    frozenset: "$frozenset",
    dict: "$dict",
    FrozenDict: "$frozen_dict",
}
_MAKERS: dict[str, Callable[..., Any]] = {
    **{tag: functools.partial(lambda kind, *items: kind(items), kind) for kind, tag in _COLLECTIONS.items()},
    "$range": range,
    "$path": Path,
    "$dtype": jnp.dtype,
    "$scalar": lambda value, dtype: np.array(value, jnp.dtype(dtype))[()],
    "$array": lambda values, dtype: np.array(values, jnp.dtype(dtype)),
    "$jax_array": jnp.array,
    "$partial": lambda function, arguments, keywords: functools.partial(function, *arguments, **keywords),
    "$member": operator.getitem,
}


class NotStored(str):
    """In place of a value that cannot come back, such as a lambda: its description."""


def encoded(value: Any) -> Any:
    kind = type(value)
    if value is None or kind in (bool, int, str):
        return value
    if isinstance(value, float) and not isinstance(value, np.generic):
        return float(value)
    if kind is list:
        return [encoded(item) for item in value]
    if kind is dict and all(type(key) is str and not key.startswith("$") for key in value):
        return {key: encoded(item) for key, item in value.items()}
    tag, *parts = _parts(value)
    return {tag: encoded(parts)}


def _parts(value: Any) -> tuple[Any, ...]:
    kind = type(value)
    if kind in _COLLECTIONS:
        items = map(list, value.items()) if isinstance(value, Mapping) else value
        return _COLLECTIONS[kind], *(sorted(items, key=repr) if isinstance(value, set | frozenset) else items)
    if kind is range:
        return "$range", value.start, value.stop, value.step
    if isinstance(value, Path | np.dtype):
        return "$path" if isinstance(value, Path) else "$dtype", str(value)
    for array, tag in ((np.generic, "$scalar"), (np.ndarray, "$array"), (jax.Array, "$jax_array")):
        if isinstance(value, array) and re.fullmatch(r"bool|u?int\d+|b?float\d+|<U\d+", str(value.dtype)):
            return tag, value.tolist(), str(value.dtype)
    if kind is functools.partial:
        return "$partial", value.func, list(value.args), value.keywords
    if isinstance(value, enum.Enum):
        return "$member", kind, value.name
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind) if field.init and field.name != "parent"]
        return "$record", kind, {name: getattr(value, name) for name in names}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return "$record", kind, value._asdict()
    if _named(*(name := _name_of(value))) is value:
        return "$name", *name
    return "$unknown", re.sub(r" at 0x\w+", "", repr(value))


def decoded(stored: Any, own_package: str = "") -> Any:
    """The value, or `NotStored`. A name is looked up only in JAX's libraries and in `own_package`."""
    try:
        return _decoded(stored, (*_LIBRARIES, own_package))
    except (LookupError, TypeError):
        return NotStored(readable(stored))


def _decoded(stored: Any, packages: tuple[str, ...]) -> Any:
    if isinstance(stored, list):
        return [_decoded(item, packages) for item in stored]
    if not isinstance(stored, dict):
        return stored
    if not (tag := _tag(stored)):
        return {key: _decoded(item, packages) for key, item in stored.items()}
    parts = _decoded(stored[tag], packages)
    if tag == "$name" and parts[0].partition(".")[0] in packages and (found := _named(*parts)):
        return found
    if tag == "$record" and (dataclasses.is_dataclass(parts[0]) or issubclass(parts[0], tuple)):
        return parts[0](**parts[1])
    return _MAKERS[tag](*parts)


def readable(stored: Any) -> Any:
    """To compare and to show: tuples are tuples, and whatever else YAML lacks is text that names no file."""
    if isinstance(stored, list):
        return [readable(item) for item in stored]
    if not isinstance(stored, dict):
        return stored
    if not (tag := _tag(stored)):
        return {key: readable(item) for key, item in stored.items()}
    parts = readable(stored[tag])
    if tag == "$unknown":
        return NotStored(parts[0])
    if tag in ("$name", "$scalar"):
        return parts[tag == "$name"]
    return tuple(parts) if tag == "$tuple" else f"{tag[1:]}({', '.join(map(str, parts))})"


def as_lists(name: str, value: Any) -> Any:
    """The value with its tuples and arrays as lists, where the difference does not matter."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {as_lists(name, key): as_lists(name, item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [as_lists(name, item) for item in value]
    kinds = [kind for kind in (bool, int, float, str) if isinstance(value, kind)]
    require(
        kinds or value is None or isinstance(value, Path),
        f"{name} cannot be stored in a run folder: {value!r}",
    )
    return None if value is None else kinds[0](value) if kinds else str(value)


def _tag(stored: dict[Any, Any]) -> str | None:
    return next((key for key in stored if len(stored) == 1 and str(key).startswith("$")), None)


def _name_of(value: Any) -> tuple[str, str]:
    return str(getattr(value, "__module__", "")), getattr(
        value, "__qualname__", getattr(value, "__name__", "")
    )


def _named(module: str, name: str) -> Any:
    """What a module that is loaded already has defined under that name, or None. Nothing is imported."""
    with contextlib.suppress(AttributeError, KeyError):
        found = operator.attrgetter(name)(sys.modules[module])
        return found if _name_of(found) == (module, name) else None
    return None
