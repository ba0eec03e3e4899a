"""Finds the mistakes in a researcher's subclass that would otherwise be ignored without a word."""

import dataclasses
import difflib
import inspect
import numbers

from jaxmarl.algorithms.base import Algorithm
from jaxmarl.algorithms.registry import PARENTS
from jaxmarl.algorithms.settings import limits_of
from jaxmarl_common.errors import InputError, require
from jaxmarl_common.function_code import operands

_METHODS = (
    "bootstrap",
    "loss",
    "batch_loss",
    "learn",
    "reward",
    "explore",
    "exploit",
    "init_networks",
    "init_state",
    "update_state",
)
_DECORATOR = "@dataclasses.dataclass(frozen=True, kw_only=True)"


def built_in_parent(cls: type[Algorithm]) -> type[Algorithm]:
    """The nearest ancestor that the registry lists, or the class itself."""
    return next(each for each in cls.__mro__ if each in PARENTS.values())


def own_classes(cls: type[Algorithm]) -> list[type]:
    """The class and its ancestors, without the built-in ones."""
    built_in = {ancestor for parent in PARENTS.values() for ancestor in parent.__mro__}
    return [each for each in cls.__mro__ if each not in built_in]


def own_fields(cls: type[Algorithm]) -> list[str]:
    """The settings that those classes declare, whether anew or again."""
    declared = {name for each in own_classes(cls) for name in inspect.get_annotations(each)}
    return [field.name for field in dataclasses.fields(cls) if field.name in declared]


def names_read_by(cls: type[Algorithm]) -> set[str]:
    """The attributes that the methods of those classes read. A subclass may give any setting a use."""
    members = [getattr(x, "fget", x) for each in own_classes(cls) for x in vars(each).values()]
    return {
        name
        for x in members
        if inspect.isfunction(x)
        for name in operands(x.__code__, "LOAD_ATTR")
        if x.__name__[:2] != "__"
    }


def check_class(cls: type[Algorithm]) -> None:
    parent = built_in_parent(cls)
    for own in own_classes(cls):
        _check_fields(own, cls, parent)
        for name, method in vars(own).items():
            if inspect.isfunction(method) and not name.startswith("_"):
                _check_method(own, name, cls, parent)
    for name, limits in limits_of(cls).items():
        default = getattr(cls, name, 0.0)
        require(
            not limits.sweep or name in limits_of(parent) or _is_number(default),
            f"{cls.__name__}.{name} has sweep=True, which only a number can have",
        )


def require_a_loss(algo: Algorithm) -> None:
    """`Algorithm` and `ActorCritic` have no loss of their own, and call neither `loss` nor `bootstrap`."""
    cls = type(algo)
    if not algo.learns or cls.learn is not Algorithm.learn or cls.gradient is not Algorithm.gradient:
        return
    advice = "define batch_loss or learn, or subclass an algorithm such as QMIX or MAPPO"
    for name in ("loss", "bootstrap"):
        is_defined = hasattr(cls, name) and algo.overrides(name)
        require(not is_defined, f"{cls.__name__}.{name} would never be called: {advice}")
    require(algo.overrides("batch_loss"), f"{cls.__name__} has no loss: {advice}")


def _check_fields(own: type, cls: type[Algorithm], parent: type[Algorithm]) -> None:
    annotations = inspect.get_annotations(own)
    declared = [name for name, kind in annotations.items() if "ClassVar" not in str(kind)]
    require(
        not declared or "__dataclass_fields__" in vars(own),
        f"{own.__name__} declares {', '.join(declared)}, so it needs {_DECORATOR}",
    )
    for name, value in vars(own).items():
        is_setting = name in limits_of(cls) or isinstance(value, dataclasses.Field)
        require(
            name in annotations or not is_setting,
            f"{own.__name__}.{name} is a setting, so it needs a type, as in `lr: float = 0.001`",
        )
    for name in declared:
        require(
            name in limits_of(parent) or not hasattr(parent, name),
            f"{own.__name__}.{name} hides a part of {parent.__name__}; give the setting another name",
        )


def _check_method(own: type, name: str, cls: type[Algorithm], parent: type[Algorithm]) -> None:
    inherited = getattr(parent, name, None)
    if inherited is None:
        untouched = [each for each in _METHODS if getattr(cls, each, None) is getattr(parent, each, None)]
        if near := difflib.get_close_matches(name, untouched, n=1, cutoff=0.8):
            advice = "If it is a helper, begin its name with an underscore"
            raise InputError(f"{own.__name__}.{name} would never be called: did you mean {near[0]}? {advice}")
    elif inspect.isfunction(inherited):
        arguments = inspect.signature(inherited).parameters
        try:
            inspect.signature(vars(own)[name]).bind(*arguments)
        except TypeError:
            wanted = f"{name}({', '.join(arguments)})"
            raise InputError(
                f"{own.__name__}.{name} must have the form of {parent.__name__}.{wanted}"
            ) from None


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)
