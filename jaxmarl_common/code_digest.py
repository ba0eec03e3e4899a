"""A digest of a user's object that changes when its code or its values do.

It follows the object's class into the functions, classes and global variables that it names, as far as these
are the user's own. An installed library's functions and classes count by their names, and by the values that
they were made with, so an upgrade changes nothing. Neither do comments, docstrings, layout or a file's name.
"""

import contextlib
import copyreg
import dataclasses
import enum
import functools
import hashlib
import importlib
import importlib.metadata
import importlib.util
import inspect
import numbers
import os
import sys
import sysconfig
import types
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from jaxmarl_common.function_code import body_of, operands

_OURS = ("jaxmarl", "jaxmarl_envs")
_JAX = ("jax", "jaxlib", "flax")
_SET_BY_FLAX = ("parent", "name", "scope")
_PLAIN = str | bytes | numbers.Number | range | slice | Path | np.dtype

DIGEST_VERSION = 2
# Run folders hold digests of either version. Version 1 read the code of an installed object's whole package,
# and little of other libraries' objects. It gave Optax's cosine schedule another digest once that had run.
Rule = Literal["1", "1, after use", "2"]
RULES: dict[int, tuple[Rule, ...]] = {1: ("1", "1, after use"), 2: ("2",)}


def digest(text: object) -> str:
    return hashlib.sha256(repr(text).encode()).hexdigest()[:16]


def code_digest(value: object, rule: Rule = "2") -> str:
    """Of an instance, a class or a function."""
    package = _package(getattr(value, "__module__", None))
    is_own = rule != "2" or package in _installed_from_source()
    return digest(_Describer(package if is_own else "", rule).describe(value))


def code_digests(value: object) -> dict[Rule, str]:
    """Under every rule, for a worker, which does not know which of them its parent needs."""
    return {rule: code_digest(value, rule) for rules in RULES.values() for rule in rules}


def _installed_from_source() -> set[str]:
    """The packages that pip took from a folder or a repository, and not an index. They are the user's."""
    packages = set[str]()
    for each in importlib.metadata.distributions():
        source, installer = each.read_text("direct_url.json"), each.read_text("INSTALLER") or ""
        if source and "archive_info" not in source and "conda" not in installer:
            packages |= {file.parts[0].removesuffix(".py") for file in each.files or ()}
    return packages - {*_JAX, "optax"}


class _Describer:
    def __init__(self, own_package: str, rule: Rule) -> None:
        self._own_package, self._rule, self._seen = own_package, rule, dict[int, tuple[int, object]]()

    def describe(self, value: Any) -> object:
        """Nested lists of plain values, whose `repr` is the same in any process."""
        if value is None or (isinstance(value, _PLAIN) and not isinstance(value, enum.Enum)):
            return str(value), isinstance(value, str)
        if type(value) is tuple:
            return [self.describe(item) for item in value if not _is_tracer(item)]
        if isinstance(value, types.ModuleType):
            return _package(value.__name__) if self._is_library(value.__name__) else "module"
        if id(value) in self._seen:
            return "seen", self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value  # holding the value keeps its id from being reused
        try:
            return self._describe_object(value)
        except Exception as error:
            self._warn(f"a {type(value).__name__}", error)
            return type(value).__name__

    def _warn(self, what: str, error: Exception) -> None:
        if self._rule == "2":
            problem = f"your code refers to {what} that cannot be read ({error})"
            warnings.warn(f"{problem}, so runs that differ only in it count as the same run", stacklevel=1)

    def _describe_object(self, value: Any) -> object:
        if inspect.isclass(value):
            return self._class(value)
        if isinstance(value, enum.Enum):
            return self.describe((type(value), value.name, value.value))
        if isinstance(value, Mapping):
            keys = [] if value is os.environ else list(value)
            return [(self.describe(key), self._entry(value, key)) for key in keys]
        if isinstance(value, Sequence):
            return self.describe((type(value), *value))
        if isinstance(value, set | frozenset):
            return [self.describe(item) for item in sorted(value, key=repr)]
        if _is_array(value):
            array = np.asarray(value._base_array if "key" in str(value.dtype) else value)  # noqa: SLF001
            content = self.describe(array.tolist()) if array.dtype == object else digest(array.tobytes())
            return str(array.dtype), array.shape, content
        if isinstance(value, functools.partial | functools.partialmethod):
            return self.describe((value.func, value.args, value.keywords))
        if isinstance(value, types.MethodType):
            return self.describe((value.__func__, value.__self__))
        if not callable(value) and (getter := self._own_code(value)):  # a property
            return self.describe(getter)
        if self._is_own_function(value):
            return self._function(value)
        if callable(value) and (hasattr(value, "__name__") or hasattr(value, "__wrapped__")):
            return self._library_function(value)
        return self.describe(type(value)), self.describe(dict(sorted(self._attributes(value).items())))

    def _entry(self, mapping: Mapping[Any, Any], key: Any) -> object:
        try:
            return self.describe(mapping[key])
        except Exception as error:  # a configuration may refuse to give a value that was left open
            self._warn(f"an entry {key!r}", error)
            return None

    def _attributes(self, value: Any) -> dict[str, Any]:
        cls, own = type(value), dict(getattr(value, "__dict__", {}))
        own = {
            k: v for k, v in own.items() if not isinstance(getattr(cls, k, None), functools.cached_property)
        }
        if _package(cls.__module__) in _OURS and hasattr(value, "content"):  # an environment inside a wrapper
            return value.content
        if any(base.__module__ == "jaxmarl_envs.sim.env" for base in cls.__mro__):
            own.pop("code", None)  # it lists this release's functions
        if dataclasses.is_dataclass(value):
            fields = {field: getattr(value, field.name, None) for field in dataclasses.fields(value)}
            # An upgrade may add fields to a library's class.
            given = {
                f.name: x
                for f, x in fields.items()
                if not (self._is_library(cls.__module__) and x is f.default)
            }
            return {k: v for k, v in given.items() if k not in _SET_BY_FLAX} if _is_flax(cls) else own | given
        if not self._is_library(cls.__module__) or cls.__name__ in ("Namespace", "SimpleNamespace"):
            slots = (name for name, x in inspect.getmembers(cls) if isinstance(x, types.MemberDescriptorType))
            return own | {name: getattr(value, name, None) for name in slots if not name.startswith("__")}
        if _package(cls.__module__) in (*_JAX, *sys.stdlib_module_names):
            own = {}
        if self._rule != "2":
            return {k: v for k, v in own.items() if k[0] != "_" and (isinstance(v, _PLAIN) or _is_array(v))}
        # Of its private attributes, only those that its constructor was given are sure not to be caches.
        arguments = getattr(getattr(cls.__init__, "__code__", None), "co_varnames", ())
        return {k: v for k, v in own.items() if k[0] != "_" or k[1:] in arguments} or _pickled(value)

    def _class(self, cls: type) -> object:
        if self._is_library(
            cls.__module__
        ):  # it may be a user's class that `nn.scan` or `nn.remat` has wrapped
            own = tuple(base for base in cls.__mro__ if not self._is_library(base.__module__))
            return _package(cls.__module__), cls.__name__, self.describe(own[:1])
        used = {name for base in cls.__mro__ for x in _members(base).values() for name in self._names(x)}
        values = {
            name: value
            for name, value in _members(cls).items()
            if self._own_code(value)
            or isinstance(value, functools.partialmethod)
            or (name in used and not name.startswith("__"))
            or (not name.startswith("_") and not hasattr(type(value), "__get__"))
        }
        values |= getattr(cls, "_field_defaults", {}) | dict(getattr(cls, "__members__", {}))
        for field in dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ():
            if field.name in inspect.get_annotations(cls):  # an upgrade may add to the inherited ones
                has_factory = field.default_factory is not dataclasses.MISSING
                values[field.name] = field.default_factory if has_factory else field.default
        values = {
            name: value for name, value in values.items() if not (_is_flax(cls) and name in _SET_BY_FLAX)
        }
        return cls.__name__, self.describe(cls.__bases__), self.describe(dict(sorted(values.items())))

    def _function(self, function: types.FunctionType) -> object:
        code, scope = function.__code__, function.__globals__
        named = {name: scope[name] for name in operands(code, "LOAD_GLOBAL", "LOAD_NAME") & scope.keys()}
        named |= self._closure(function)
        imported = {
            name: self._own_module(name, scope.get("__package__")) for name in operands(code, "IMPORT_NAME")
        }
        attributes, modules = operands(code, "LOAD_ATTR", "IMPORT_FROM"), sorted((imported | named).items())
        for name, module in modules:  # what it reads from the user's other files
            if isinstance(module, types.ModuleType) and not self._is_library(module.__name__):
                read = {
                    f"{name}.{key}": vars(module)[key] for key in sorted(attributes & vars(module).keys())
                }
                modules += [item for item in read.items() if all(item[1] is not seen for _, seen in modules)]
                named |= read
        values = dict(sorted(named.items())), function.__defaults__, function.__kwdefaults__
        return body_of(function), self.describe(values)

    def _own_module(self, name: str, package: str | None) -> types.ModuleType | None:
        """A file of the user's that a function imports when it runs, which may not have happened yet."""
        for path in (name, f"{package}.{name}".rstrip(".")) if package else (name,):
            with contextlib.suppress(ImportError, ValueError):
                spec = importlib.util.find_spec(_package(path))
                if spec and not self._is_library(spec.name, spec.origin):
                    return importlib.import_module(path)
        return None

    def _library_function(self, value: Any) -> object:
        """Its name, unless it only wraps code of the user's, as `jax.jit` and Flax's decorators do."""
        if self._rule == "2" and (axes := _mapped_axes(value)):
            return self.describe((axes, inspect.unwrap(value)))
        inner = self._own_code(value) or inspect.unwrap(value)
        if self._is_own_function(inner) or isinstance(inner, functools.partial):
            return self.describe(
                (inner, *(self._own_code(getattr(value, x, None)) for x in ("jvp", "fwd", "bwd")))
            )
        is_made = "<locals>" in getattr(inner, "__qualname__", "")  # as by `initializers.normal(0.1)`
        maker = _package(getattr(inner, "__module__", None))
        if is_made and (maker == "optax" or (self._rule == "2" and maker not in _JAX)):
            return inner.__qualname__.partition(".")[0], self.describe(self._closure(inner))
        # The other variables of JAX's own closures differ from one version to the next.
        given = [x for x in _closure(inner).values() if is_made and _holds_numbers(x, self._rule)]
        made_with = [str(self.describe(x)) for x in given]
        name = _package(getattr(value, "__module__", None)), value.__name__
        return *name, made_with if self._rule == "2" else sorted(made_with)

    def _closure(self, function: types.FunctionType) -> dict[str, Any]:
        """A library's function may turn a whole number that it holds into a float when it first runs."""
        values = _closure(function)
        if _package(function.__module__) == "optax" or self._is_library(function.__module__):
            for name in operands(function.__code__, "STORE_DEREF") & values.keys():
                if type(values[name]) in (int, float) and values[name] % 1 == 0:
                    values[name] = (float if self._rule == "1, after use" else int)(values[name])
        return values

    def _own_code(self, value: Any) -> types.FunctionType | None:
        if isinstance(value, property | functools.cached_property):
            value = value.fget if isinstance(value, property) else value.func
        elif type(value).__name__ == "_DescriptorWrapper":  # a property of a Flax module
            return self._own_code(value.wrapped)
        if not (callable(value) or isinstance(value, classmethod)) or inspect.isclass(value):
            return None
        value = inspect.unwrap(value, stop=self._is_own_function)
        return value if self._is_own_function(value) else None

    def _names(self, value: Any) -> set[str]:
        function = self._own_code(value)
        return operands(function.__code__, "LOAD_ATTR") if function else set()

    def _is_own_function(self, value: Any) -> bool:
        if not isinstance(value, types.FunctionType):
            return False
        is_generated = value.__code__.co_qualname.startswith("__create_fn__")  # by `dataclass`
        return not is_generated and not self._is_library(value.__globals__.get("__name__"))

    def _is_library(self, module: str | None, file: str | None = None) -> bool:
        package = _package(module)
        if package in (*_OURS, "flax", *sys.stdlib_module_names) or package.startswith("namedtuple_"):
            return True
        if package == "__main__" and self._rule == "2":  # under a profiler, its file is the profiler's
            return False
        path = Path(file or getattr(sys.modules.get(module or ""), "__file__", None) or "")
        is_installed = path.is_relative_to(sysconfig.get_path("purelib")) or "site-packages" in path.parts
        return package != self._own_package and is_installed


def _members(cls: type) -> dict[str, Any]:
    """From Python 3.14 on, a class also holds a function that computes its annotations."""
    return {name: value for name, value in vars(cls).items() if not name.startswith("__annotate")}


def _pickled(value: Any) -> dict[str, Any]:
    """What `pickle` would save of an object, such as a data frame or a random generator."""
    reduced = copyreg.dispatch_table.get(type(value), lambda x: x.__reduce_ex__(4))(value)
    if isinstance(reduced, str):
        return {"name": reduced}
    arguments, state = tuple(x for x in reduced[1] if x is not type(value)), reduced[2:3]
    return {"pickled": (arguments, state)} if arguments or any(x is not None for x in state) else {}


def _mapped_axes(function: Any) -> tuple[Any, ...]:
    """The arguments of each `jax.vmap` or `jax.grad` that it is wrapped in."""
    if not hasattr(function, "__wrapped__"):
        return ()
    held = _closure(function)
    for _ in range(3):  # JAX adds a filter for tracebacks, and `grad` calls `value_and_grad`
        held |= _closure(held.pop("value_and_grad_f", None) or held.pop("fun", None))
    names = "in_axes", "out_axes", "axis_name", "argnums"
    own = tuple((name, held[name]) for name in names if isinstance(held.get(name), int | str | tuple | list))
    return own + _mapped_axes(function.__wrapped__)


def _holds_numbers(value: Any, rule: Rule) -> bool:
    if rule == "2" and isinstance(value, list | tuple):
        return any(_holds_numbers(item, rule) for item in value)
    return isinstance(value, numbers.Real | str) or _is_array(value)


def _is_array(value: Any) -> bool:
    return hasattr(type(value), "__array__") and hasattr(value, "dtype")


def _is_tracer(value: Any) -> bool:
    """Tracing may have left one in a list that is kept for debugging."""
    return type(value).__name__.endswith("Tracer")


def _package(module: str | None) -> str:
    """Stored digests have the errors in `jaxmarl_envs`, which exports them."""
    return (module or "").partition(".")[0].replace("jaxmarl_common", "jaxmarl_envs")


def _is_flax(cls: type) -> bool:
    return any(_package(base.__module__) == "flax" for base in cls.__mro__)


def _closure(function: Any) -> dict[str, Any]:
    if not isinstance(function, types.FunctionType):
        return {}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells if cell != types.CellType()}
