"""The errors that a user is shown in one line."""

import difflib
import importlib.util
import pkgutil
import re
from collections.abc import Iterable


class InputError(ValueError):
    """A name, setting or file is wrong. The message is one line and names the cause."""

    def __init__(self, message: str) -> None:
        line = re.sub(r"\s*[\r\n]\s*", " ", message)  # it may quote whatever was given
        super().__init__(line if len(line) <= 1000 else f"{line[:700]} ... {line[-250:]}")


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


def imported(key: str, path: str) -> object:
    """What the import path names that the user gave for the setting `key`."""
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, TypeError, ValueError, SyntaxError) as error:
        raise InputError(f"{key}={path} cannot be loaded: {error}") from error
