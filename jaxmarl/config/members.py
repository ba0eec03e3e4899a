"""A run trains one member for each seed and each combination of swept values."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

Variant = tuple[tuple[str, float], ...]  # such as (("algo.lr", 0.001),), in the order of the names


class Member(NamedTuple):
    seed: int
    variant: Variant = ()

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Member":
        return cls(row["seed"], tuple(sorted(row.get("variant", {}).items())))

    @property
    def fields(self) -> dict[str, Any]:
        """What marks its rows of metrics."""
        return {"seed": self.seed} | ({"variant": dict(self.variant)} if self.variant else {})

    @property
    def settings(self) -> dict[str, float]:
        """The algorithm's fields that its variant sets."""
        return {name.removeprefix("algo."): value for name, value in self.variant}

    @property
    def variant_label(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self.settings.items())

    def __str__(self) -> str:
        return f"seed {self.seed}" + (f" ({self.variant_label})" if self.variant else "")


def file_name(label: str) -> str:
    return re.sub(r"[^\w.=-]+", "_", label).strip("_.")
