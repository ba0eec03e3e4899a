"""Tells when a notebook has patched or reloaded this project's own code, so that nothing stale is reused."""

import sys
import types
from collections.abc import Hashable, Iterator


def loaded_code(*modules: str) -> Hashable:
    """The functions, methods and constants that these modules, or the modules in these packages, now have."""
    names = sorted(name for name in list(sys.modules) if name.startswith(modules))
    return tuple(part for name in names for part in _parts(sys.modules[name], name))


def _parts(owner: object, module: str) -> Iterator[Hashable]:
    for name, value in list(vars(owner).items()):
        value = value.fget if isinstance(value, property) else value
        value = getattr(value, "__wrapped__", value) if callable(value) else value
        if isinstance(value, types.FunctionType):
            yield name, value.__code__
        elif isinstance(value, type) and value.__module__ == module and isinstance(owner, types.ModuleType):
            yield from _parts(value, module)
        elif name.isupper() and isinstance(value, int | float | tuple | list | dict):
            yield name, repr(value)
