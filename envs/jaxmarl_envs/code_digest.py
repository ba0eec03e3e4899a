"""A digest of a user's object that changes when its code or its values do.

It follows the object's class into the functions, classes and global variables that it names, as far as these
are the user's own. A library's objects count by name alone, so an upgrade changes nothing. Neither do
comments, docstrings, layout or the name of a file.
"""

import ast
import dataclasses
import dis
import enum
import functools
import hashlib
import inspect
import linecache
import numbers
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

_OURS = ("jaxmarl", "jaxmarl_envs")
_SET_BY_FLAX = ("parent", "name", "scope")
_PADDING = ("NOP", "EXTENDED_ARG", "PUSH_NULL", "PRECALL", "RESUME")
_DEFINITIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda


def digest(text: object) -> str:
    return hashlib.sha256(repr(text).encode()).hexdigest()[:16]


def code_digest(value: object) -> str:
    """Of an instance, a class or a function. Its own package counts as the user's even if it is installed."""
    return digest(_Describer(_package(getattr(value, "__module__", None))).describe(value))


class _Describer:
    def __init__(self, own_package: str) -> None:
        self._own_package, self._seen = own_package, dict[int, tuple[int, object]]()

    def describe(self, value: Any) -> object:
        """Nested lists of plain values, whose `repr` is the same in any process."""
        if isinstance(value, enum.Enum):
            return value.name, self.describe(value.value)
        if value is None or isinstance(value, str | bytes | numbers.Number | range | slice | Path | np.dtype):
            return str(value), isinstance(value, str)
        if isinstance(value, tuple):
            return [self.describe(item) for item in value]
        if isinstance(value, types.ModuleType):
            return _package(value.__name__) if self._is_library(value.__name__) else "module"
        if id(value) in self._seen:
            return "seen", self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value  # holding the value keeps its id from being reused
        return self._describe_object(value)

    def _describe_object(self, value: Any) -> object:
        if inspect.isclass(value):
            return self._class(value)
        if isinstance(value, Mapping):
            return [(self.describe(key), self.describe(value[key])) for key in list(value)]
        if isinstance(value, list):
            return self.describe(tuple(value))
        if isinstance(value, set | frozenset):
            return [self.describe(item) for item in sorted(value, key=repr)]
        if hasattr(type(value), "__array__") and hasattr(value, "dtype"):
            array = np.asarray(value._base_array if "key" in str(value.dtype) else value)
            content = self.describe(array.tolist()) if array.dtype == object else digest(array.tobytes())
            return str(array.dtype), array.shape, content
        if isinstance(value, functools.partial):
            return self.describe((value.func, value.args, value.keywords))
        if isinstance(value, types.MethodType):
            return self.describe((value.__func__, value.__self__))
        if not callable(value) and (getter := self._own_code(value)):  # a property
            return self.describe(getter)
        if isinstance(value, types.FunctionType) and self._is_own_function(value):
            return self._function(value)
        if (callable(value) and hasattr(value, "__name__")) or isinstance(value, staticmethod | classmethod):
            return self._library_function(value)
        return self.describe(type(value)), [(name, self.describe(x)) for name, x in self._attributes(value)]

    def _attributes(self, value: Any) -> list[tuple[str, Any]]:
        own = dict(getattr(value, "__dict__", {}))
        if dataclasses.is_dataclass(value):
            fields = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
            if _is_flax(type(value)) and self._is_library(type(value).__module__):  # upgrades add fields
                changed = (f.name for f in dataclasses.fields(value) if fields[f.name] is not f.default)
                fields = {name: fields[name] for name in changed}
            own = (
                {k: v for k, v in fields.items() if k not in _SET_BY_FLAX}
                if _is_flax(type(value))
                else own | fields
            )
        elif self._is_library(type(value).__module__) and type(value).__name__ not in (
            "Namespace",
            "SimpleNamespace",
        ):
            own = {}
        return sorted(own.items())

    def _class(self, cls: type) -> object:
        if self._is_library(cls.__module__):
            return _package(cls.__module__), cls.__name__
        methods = {name: value for name, value in vars(cls).items() if self._own_code(value)}
        used = {name for base in cls.__mro__ for x in vars(base).values() for name in self._names(x)}
        values = {
            name: value for name, value in vars(cls).items() if name in used and not name.startswith("__")
        }
        for field in dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ():
            values[field.name] = (
                field.default if field.default_factory is dataclasses.MISSING else field.default_factory
            )
        values = {
            name: value for name, value in values.items() if not (_is_flax(cls) and name in _SET_BY_FLAX)
        }
        return (
            cls.__name__,
            self.describe(cls.__bases__),
            self.describe(dict(sorted((values | methods).items()))),
        )

    def _function(self, function: types.FunctionType) -> object:
        code, named = function.__code__, dict[str, Any]()
        for name in _operands(code, "LOAD_GLOBAL", "LOAD_NAME") & function.__globals__.keys():
            named[name] = function.__globals__[name]
        named |= _closure(function)
        attributes, modules = _operands(code, "LOAD_ATTR", "IMPORT_FROM"), list(named.items())
        modules += [(name, sys.modules.get(name)) for name in _operands(code, "IMPORT_NAME")]
        for name, module in modules:  # what it reads from the user's other files
            if isinstance(module, types.ModuleType) and not self._is_library(module.__name__):
                read = {f"{name}.{key}": vars(module)[key] for key in attributes & vars(module).keys()}
                modules += [item for item in read.items() if all(item[1] is not seen for _, seen in modules)]
                named |= read
        values = dict(sorted(named.items())), function.__defaults__, function.__kwdefaults__
        return _syntax(function) or _instructions(code), self.describe(values)

    def _library_function(self, value: Any) -> object:
        """Its name, unless it only wraps code of the user's, as `jax.jit` and Flax's decorators do."""
        if inner := self._own_code(value):
            rules = [self._own_code(getattr(value, name, None)) for name in ("jvp", "fwd", "bwd")]
            return self.describe((inner, *rules))
        made = "<locals>" in getattr(
            inspect.unwrap(value), "__qualname__", ""
        )  # as by `initializers.normal(0.1)`
        given = (
            [x for x in _closure(inspect.unwrap(value)).values() if isinstance(x, numbers.Real | str)]
            if made
            else []
        )
        return _package(getattr(value, "__module__", None)), value.__name__, sorted(map(str, given))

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
        return _operands(function.__code__, "LOAD_ATTR") if function else set()

    def _is_own_function(self, value: Any) -> bool:
        if not isinstance(value, types.FunctionType):
            return False
        is_generated = value.__code__.co_qualname.startswith("__create_fn__")  # by `dataclass`
        return not is_generated and not self._is_library(value.__globals__.get("__name__"))

    def _is_library(self, module: str | None) -> bool:
        package = _package(module)
        if package in (*_OURS, "flax", *sys.stdlib_module_names) or package.startswith("namedtuple_"):
            return True
        file = Path(getattr(sys.modules.get(module or ""), "__file__", None) or "")
        is_installed = file.is_relative_to(sysconfig.get_path("purelib")) or "site-packages" in file.parts
        return package != self._own_package and is_installed


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


def _is_flax(cls: type) -> bool:
    return any(_package(base.__module__) == "flax" for base in cls.__mro__)


def _closure(function: Any) -> dict[str, Any]:
    if not isinstance(function, types.FunctionType):
        return {}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells if cell != types.CellType()}


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


def _steps(code: types.CodeType) -> list[dis.Instruction]:
    """Python has two ways to call a module's function, and chooses by where the import stands."""
    steps = (step for step in dis.get_instructions(code) if step.opname not in _PADDING)
    return [step._replace(opname=step.opname.replace("LOAD_METHOD", "LOAD_ATTR")) for step in steps]


def _operands(code: types.CodeType, *operations: str) -> set[str]:
    return {step.argval for part in _nested(code) for step in _steps(part) if step.opname in operations}


def _instructions(code: types.CodeType) -> object:
    """For a function without a source. Unlike its syntax, this changes with the version of Python."""
    steps = _steps(code)

    def operand(step: dis.Instruction) -> object:
        if step.opcode in dis.hasjrel:
            return sum(other.offset < step.argval for other in steps)
        if isinstance(step.argval, types.CodeType):
            return _instructions(step.argval)
        return sorted(map(repr, step.argval)) if isinstance(step.argval, frozenset) else repr(step.argval)

    return code.co_varnames[: code.co_argcount], [(step.opname, operand(step)) for step in steps]


def _syntax(function: types.FunctionType) -> object:
    """The function's syntax tree, if its source is at hand and has not been edited since it was run."""
    code = function.__code__
    linecache.checkcache(code.co_filename)
    tree, compiled = _parsed("".join(linecache.getlines(code.co_filename, function.__globals__)))
    running = _instructions(code)
    twins = [each for each in compiled if each.co_name == code.co_name and _instructions(each) == running]
    if not twins:
        return None
    line = min((each.co_firstlineno for each in twins), key=lambda line: abs(line - code.co_firstlineno))
    return [
        _plain(node)
        for node in ast.walk(tree)
        if isinstance(node, _DEFINITIONS)
        and min(x.lineno for x in (node, *getattr(node, "decorator_list", ()))) == line
    ]


@functools.lru_cache(16)
def _parsed(source: str) -> tuple[ast.AST, list[types.CodeType]]:
    try:
        tree = ast.parse(source)
        return tree, list(_nested(compile(tree, "", "exec", dont_inherit=True)))
    except SyntaxError:
        return ast.Module([], []), []


def _plain(node: Any) -> object:
    """Without docstrings and annotations, and without the empty fields that each version of Python adds."""
    if isinstance(node, list):
        return [
            _plain(x) for x in node if not (isinstance(x, ast.Expr) and isinstance(x.value, ast.Constant))
        ]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = [(name, x) for name, x in ast.iter_fields(node) if name not in ("annotation", "returns")]
    return type(node).__name__, [(name, _plain(x)) for name, x in fields if x is not None and x != []]
