"""Keeps batches of decompositions, such as QR or SVD under `vmap`, from hanging a CPU.

jaxlib hands a batch of matrices to its pool of threads, and waits for them in one of those threads. Once all
of them wait, the run hangs for good. A single matrix is decomposed on the spot, so a traced program is
rewritten to go through each batch in a loop.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
from jax import Array
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Primitive, jaxpr_as_fun

from jaxmarl.data.trees import PyTree

_DECOMPOSITIONS = {each for each in vars(jax.lax.linalg).values() if isinstance(each, Primitive)}


def without_batched_linalg(function: Callable[..., PyTree], platform: str = "cpu") -> Callable[..., PyTree]:
    """The same function, to be compiled. It must already hold every `vmap` and gradient."""

    @functools.wraps(function)
    def rewritten(*arguments: PyTree) -> PyTree:
        program, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
        results = jaxpr_as_fun(_rewritten(program))(*jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    return rewritten if platform == "cpu" else function


def _rewritten(part: Any) -> Any:
    """A program, or a parameter that may hold programs. What needs no change stays the same object."""
    if isinstance(part, Jaxpr):
        equations = [_equation(each) for each in part.eqns]
        return part if _are_same(equations, part.eqns) else part.replace(eqns=equations)
    if isinstance(part, ClosedJaxpr):
        inner = _rewritten(part.jaxpr)
        return part if inner is part.jaxpr else part.replace(jaxpr=inner)
    if isinstance(part, tuple):
        items = [_rewritten(each) for each in part]
        return part if _are_same(items, part) else getattr(part, "_make", tuple)(items)
    return part


def _equation(equation: JaxprEqn) -> JaxprEqn:
    if equation.primitive in _DECOMPOSITIONS:
        operands = [jax.ShapeDtypeStruct(x.aval.shape, x.aval.dtype) for x in equation.invars]  # type: ignore[attr-defined]
        if max(x.ndim for x in operands) > 2:
            (call,) = jax.make_jaxpr(jax.jit(functools.partial(_one_by_one, equation)))(*operands).eqns
            return call.replace(invars=equation.invars, outvars=equation.outvars)
    params = {name: _rewritten(value) for name, value in equation.params.items()}
    return (
        equation if _are_same(params.values(), equation.params.values()) else equation.replace(params=params)
    )


def _one_by_one(equation: JaxprEqn, *operands: Array) -> PyTree:
    if max(x.ndim for x in operands) == 2:
        return equation.primitive.bind(*operands, **equation.params)
    return jax.lax.map(lambda each: _one_by_one(equation, *each), operands)


def _are_same(first: Any, second: Any) -> bool:
    return all(a is b for a, b in zip(first, second, strict=True))
