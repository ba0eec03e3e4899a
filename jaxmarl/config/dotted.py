"""Nested settings as flat ones."""

from collections.abc import Mapping
from typing import Any


def dotted(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The settings under keys such as `algo.lr`. Within a group, an empty mapping is a value."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        is_group = isinstance(value, Mapping) and (value or not prefix)
        flat |= dotted(value, f"{prefix}{key}.") if is_group else {f"{prefix}{key}": value}
    return flat
