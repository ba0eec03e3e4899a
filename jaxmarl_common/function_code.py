"""What a Python function says, without its comments, docstrings, layout or file."""

import ast
import dis
import functools
import linecache
import types
from collections.abc import Iterator
from typing import Any

_PADDING = ("NOP", "EXTENDED_ARG", "PUSH_NULL", "PRECALL", "RESUME")
_DEFINITIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda


def body_of(function: types.FunctionType) -> object:
    return _syntax(function) or _instructions(function.__code__)


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


def _steps(code: types.CodeType) -> list[dis.Instruction]:
    """Python has two ways to call a module's function, and chooses by where the import stands."""
    steps = (step for step in dis.get_instructions(code) if step.opname not in _PADDING)
    return [step._replace(opname=step.opname.replace("LOAD_METHOD", "LOAD_ATTR")) for step in steps]


def operands(code: types.CodeType, *operations: str) -> set[str]:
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
