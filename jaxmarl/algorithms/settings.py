"""An algorithm's settings are its dataclass fields. Each may carry a range, and say that it can be swept."""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

from jaxmarl_common.errors import require

T = TypeVar("T")
_METADATA_KEY = "jaxmarl"


class Limits(NamedTuple):
    sweep: bool = False
    low: float | None = None
    high: float | None = None
    above: float | None = None

    def check(self, name: str, value: float) -> None:
        """Refuses a value that is out of range. Whole numbers become 32-bit ones on the device."""
        low, high, above = self.low, self.high, self.above
        if low is not None and high is not None:
            require(low <= value <= high, f"{name} must be from {low} to {high}, not {value}")
        elif low is not None:
            demand = "must not be negative" if low == 0 else f"must be at least {low}"
            require(value >= low, f"{name} {demand}, not {value}")
        elif high is not None:
            require(value <= high, f"{name} must be at most {high}, not {value}")
        if above is not None:
            demand = "positive" if above == 0 else f"above {above}"
            require(value > above, f"{name} must be {demand}, not {value}")
        require(not isinstance(value, int) or abs(value) < 2**31, f"{name} must be below 2^31, not {value}")


def setting(
    default: T,
    *,
    sweep: bool | None = None,
    low: float | None = None,
    high: float | None = None,
    above: float | None = None,
) -> T:
    """Declares a numeric field of a learner, with its range.

    A field that a subclass declares again keeps whatever its parent said and the subclass does not.

    Args:
        default: its value unless one is given.
        sweep: whether `sweep=` may vary it within one compiled program. The learner's methods then see it as
            a traced scalar, so it cannot fix a shape or decide a Python `if`.
        low: the lowest value allowed.
        high: the highest value allowed.
        above: a value that it must exceed.

    Returns:
        A dataclass field.
    """
    limits = {"sweep": sweep, "low": low, "high": high, "above": above}
    given = {name: value for name, value in limits.items() if value is not None}
    return dataclasses.field(default=default, metadata={_METADATA_KEY: given})


def fraction(default: float) -> float:
    """A setting from 0 to 1 that can be swept."""
    return setting(default, sweep=True, low=0, high=1)


def coefficient(default: float) -> float:
    """A setting that is not negative, and can be swept."""
    return setting(default, sweep=True, low=0)


def size(default: int) -> int:
    """A positive whole number that fixes a shape."""
    return setting(default, above=0)


def limits_of(cls: type) -> Mapping[str, Limits]:
    """The limits of each field of a dataclass."""
    limits: dict[str, Limits] = {}
    for ancestor in reversed(cls.__mro__):
        if "__dataclass_fields__" in vars(ancestor):
            own = vars(ancestor).get("__annotations__", {})
            for field in dataclasses.fields(ancestor):
                declared = field.metadata.get(_METADATA_KEY, {}) if field.name in own else {}
                limits[field.name] = limits.get(field.name, Limits())._replace(**declared)
    return limits


def setting_fields(cls: type) -> list[dataclasses.Field]:
    """The fields of a learner's class that a user can set."""
    return [field for field in dataclasses.fields(cls) if field.init and field.name != "_given"]
