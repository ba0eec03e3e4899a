"""From what a user gives as `algo` and `algo.*` to an algorithm, and the sweep over its settings."""

import collections.abc
import dataclasses
import re
import types
import typing
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import numpy as np

from jaxmarl.algorithms import ALGORITHMS, Algorithm
from jaxmarl.algorithms.common_settings import LEARNING_RATES
from jaxmarl.algorithms.optimisers import OTHER_NETWORKS, OneOptimizer, is_transformation, unwrapped
from jaxmarl.algorithms.own_classes import built_in_parent, check_class, own_fields
from jaxmarl.algorithms.registry import PARENTS
from jaxmarl.algorithms.settings import limits_of, setting_fields
from jaxmarl.networks.updet import BUILT_IN_AGENTS
from jaxmarl_common.conversion import typed
from jaxmarl_common.errors import InputError, imported, require, unknown_name

MODULE_KEYS = ("agent", "controller", "mixer", "critic")
_IMPORT_PATH = re.compile(r"[^\W\d]\w*([.:][^\W\d]\w*)+")
_BUILT_IN_NAMES = {cls: name for name, cls in PARENTS.items()}


class Choice(NamedTuple):
    """What `algo=` names."""

    cls: type[Algorithm]
    settings: dict[str, Any]  # those that an instance was made with

    @property
    def name(self) -> str:
        """A built-in algorithm's name, or else the import path of the class."""
        return _BUILT_IN_NAMES.get(self.cls) or f"{self.cls.__module__}.{self.cls.__qualname__}"


def choose(algo: object) -> Choice:
    """From a name, a class, an instance, or the import path of either."""
    if isinstance(algo, str):
        if algo not in PARENTS and not _IMPORT_PATH.fullmatch(algo):
            raise unknown_name("algo", algo, ALGORITHMS)
        algo = PARENTS.get(algo) or imported("algo", algo)
    cls = algo if isinstance(algo, type) else type(algo)
    require(
        issubclass(cls, Algorithm),
        f"algo must be a name, or a subclass of an algorithm such as jaxmarl.algorithms.QMIX, not {algo!r}",
    )
    check_class(cls)
    return Choice(cls, algo.given_settings() if isinstance(algo, Algorithm) else {})


def parent_name(cls: type[Algorithm]) -> str:
    """The name of the built-in algorithm that a class is, or extends."""
    return _BUILT_IN_NAMES[built_in_parent(cls)]


def is_code(value: object) -> bool:
    """Whether a setting is something that a run folder can describe but not store, such as a module."""
    if is_transformation(value):
        return True
    if type(value) in (tuple, list):
        return any(map(is_code, value))  # type: ignore[call-overload]
    if type(value) is dict:
        return not all(isinstance(key, str) and not is_code(item) for key, item in value.items())
    return not (value is None or type(value) in (bool, int, float, str) or isinstance(value, np.generic))


def settings_of(algo: Algorithm) -> dict[str, object]:
    return {field.name: getattr(algo, field.name) for field in setting_fields(type(algo))}


def code_settings(algo: Algorithm) -> dict[str, object]:
    """Those that are code of the user's."""
    return {name: x for name, x in settings_of(algo).items() if is_code(x) and not built_in_name(x)}


def built_in_name(module: object) -> str | None:
    """Of an agent that `agent=` can name."""
    return next((name for name, cls in BUILT_IN_AGENTS.items() if type(module) is cls), None)


def build_algorithm(
    cls: type[Algorithm], preset: Mapping[str, object], given: Mapping[str, object]
) -> Algorithm:
    """What is `given` comes first, then the defaults of a user's own class, then the preset.

    A name such as `mixer.reg` sets a field of a module.
    """
    hints, own = _hints(cls), own_fields(cls)
    values = {name: value for name, value in preset.items() if name not in own}
    optimizer = _optimizer(given, values.get("optimizer", _default_optimizer(cls)), cls)
    given = {name: value for name, value in given.items() if name.partition(".")[0] != "optimizer"}
    values |= {name: _value(f"algo.{name}", x, hints[name]) for name, x in given.items() if "." not in name}
    values["optimizer"] = optimizer
    if is_transformation(optimizer):  # it has its own learning rate
        values = {name: x for name, x in values.items() if name in given or name not in LEARNING_RATES}
    if not isinstance(optimizer, str | Mapping) and "optim_eps" not in given:
        values.pop("optim_eps", None)
    for field in dataclasses.fields(cls):
        has_default = (
            field.default is not dataclasses.MISSING or field.default_factory is not dataclasses.MISSING
        )
        require(has_default or field.name in values or not field.init, f"algo.{field.name} must be given")
    algo = cls(**values)  # type: ignore[arg-type]
    of_modules = {name: value for name, value in given.items() if "." in name}
    if not of_modules:
        return algo
    return algo.with_settings({n: typed(n, x, _module_field_type(algo, n)) for n, x in of_modules.items()})


def build_sweep(algo: Algorithm, given: Mapping[str, Any]) -> tuple[Algorithm, dict[str, list[float]]]:
    """The checked values, under keys such as `algo.lr`. Sweeping a setting that is off turns it on."""
    sweep, hints = {}, _hints(type(algo))
    sweepable = [name for name, limits in limits_of(type(algo)).items() if limits.sweep and algo.learns]
    sweepable = [name for name in sweepable if name in algo.traced_settings() or getattr(algo, name) is None]
    for key, values in given.items():
        name = str(key).removeprefix("algo.")
        kind = _module_field_type(algo, name) if "." in name else hints.get(name)
        require(
            kind is float if "." in name else name in sweepable,
            f"sweep.{key} cannot vary inside one program; use --multirun. These can: "
            f"{', '.join(sweepable)}, and a module's float fields",
        )
        is_sequence = isinstance(values, Sequence) and not isinstance(values, str)
        is_list = is_sequence or getattr(values, "ndim", 0) == 1
        require(is_list and len(values), f"sweep.{key} must be a list, such as [0.1,0.2]")
        require(f"algo.{name}" not in sweep, f"sweep.{name} is given twice")
        kind = int if kind in (int, int | None) else float
        checked = sweep[f"algo.{name}"] = [typed(f"sweep.{key}", value, kind) for value in values]
        require(len(set(checked)) == len(checked), f"sweep.{key} has a value twice")
        for value in checked:
            algo.with_settings({name: value}).check()
        if algo.value_of(name) is None:
            algo = algo.with_settings({name: checked[0]})
    return algo, sweep


def _default_optimizer(cls: type[Algorithm]) -> object:
    field = cls.__dataclass_fields__["optimizer"]
    return field.default if field.default_factory is dataclasses.MISSING else field.default_factory()


def _optimizer(given: Mapping[str, object], usual: object, cls: type[Algorithm]) -> object:
    """One optimiser, or a mapping by network whose entry for the other networks is filled in.

    A network's may be given in a mapping or as `optimizer.<network>`. `usual` is the preset's or the class's.
    """
    whole = given.get("optimizer", usual)
    by_network = {key.partition(".")[2]: x for key, x in given.items() if key.startswith("optimizer.")}
    if not (isinstance(whole, Mapping) or by_network):
        return _value("algo.optimizer", whole, OneOptimizer)
    chosen = {OTHER_NETWORKS: built_in_parent(cls).optimizer}
    for each in (usual, whole, by_network):
        chosen |= each if isinstance(each, Mapping) else {OTHER_NETWORKS: each}  # type: ignore[dict-item]
    return {
        name: _value(f"algo.optimizer.{name}", chosen[name], OneOptimizer) for name in sorted(chosen, key=str)
    }


def _hints(cls: type) -> dict[str, Any]:
    try:
        return typing.get_type_hints(cls)
    except NameError as error:
        raise InputError(f"the type of a field of {cls.__name__} cannot be read: {error}") from None


def _module_field_type(algo: Algorithm, name: str) -> object:
    owner, _, name = name.partition(".")
    module = getattr(algo, owner, None)
    require(isinstance(module, nn.Module), f"{owner}.{name} needs a module of your own, given as {owner}=")
    assert module is not None
    kinds = {f.name: f.type for f in dataclasses.fields(module) if f.name not in ("parent", "name")}
    if name not in kinds:
        raise unknown_name(f"field of {type(module).__name__}", name, kinds)
    kind = {"float": float, "int": int, "bool": bool, "str": str}.get(str(kinds[name]), kinds[name])
    return float if isinstance(getattr(module, name), float) else kind


def _value(key: str, value: object, kind: Any) -> object:
    """A setting as its annotated type. One that holds code may be given by its import path."""
    options = typing.get_args(kind) if typing.get_origin(kind) in (typing.Union, types.UnionType) else (kind,)
    if value is None and type(None) in options:
        return None
    if any(isinstance(option, type) and issubclass(option, nn.Module) for option in options):
        return _module(key, value)
    if any((typing.get_origin(option) or option) is collections.abc.Callable for option in options):
        if isinstance(value, str) and str not in options and _IMPORT_PATH.fullmatch(value):
            value = imported(key, value)
        value = unwrapped(value)
        if callable(value) or (key.startswith("algo.optimizer") and is_transformation(value)):
            return value
        require(len(options) > 1, f"{key} must be a function or its import path, not {value!r}")
    return typed(key, value, kind)


def _module(key: str, value: object) -> object:
    """A Flax module from itself, its class, or the import path of either."""
    if key == "algo.agent" and isinstance(value, str):
        value = BUILT_IN_AGENTS.get(value, value)
    module = imported(key, value) if isinstance(value, str) else value
    if isinstance(module, type) and issubclass(module, nn.Module):
        try:
            module = module()
        except TypeError as error:
            raise InputError(f"{key}={value} cannot be loaded: {error}") from error
    require(isinstance(module, nn.Module), f"{key} must be a Flax module or its import path, not {value!r}")
    return module
