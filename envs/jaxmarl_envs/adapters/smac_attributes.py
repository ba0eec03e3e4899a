"""Attributes of `StarCraft2Env` that cannot be plain ones: assigning them must take effect, or be refused."""

import dataclasses
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np

from jaxmarl_common.conversion import typed
from jaxmarl_common.errors import require

T = TypeVar("T")


class _Named:
    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name


class Described(_Named, Generic[T]):
    """Like a property. It describes the battle, so no other value can be assigned to it."""

    def __init__(self, read: Callable[[Any], T]) -> None:
        self._read, self.__doc__ = read, read.__doc__

    def __get__(self, env: Any, owner: type | None = None) -> T:
        return self if env is None else self._read(env)  # type: ignore[return-value]

    def __set__(self, env: Any, value: T) -> None:
        if hasattr(env, "_engine"):  # SMAC's constructor would overwrite what a subclass assigned before it
            require(
                np.array_equal(value, self._read(env)),  # type: ignore[arg-type]
                f"{self.name} cannot be assigned: the constructor's arguments or the battle decide it",
            )


class Flag(_Named):
    """One of SMAC's flags that is compiled into the engine. Assigning it compiles the engine again."""

    def __get__(self, env: Any, owner: type | None = None) -> Any:
        return self if env is None else getattr(env._engine.flags, self.name.removeprefix("_"))

    def __set__(self, env: Any, value: Any) -> None:
        if hasattr(env, "_engine"):
            flags, name = env._engine.flags, self.name.removeprefix("_")
            value = typed(self.name, value, flags.__dataclass_fields__[name].type)
            if value != getattr(flags, name):
                env._engine.set_flags(dataclasses.replace(flags, **{name: value}))


def read_only(array: np.ndarray) -> np.ndarray:
    """Writing into it would change nothing in the battle, so NumPy refuses that."""
    view = array.view()
    view.flags.writeable = False
    return view
