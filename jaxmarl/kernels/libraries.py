"""Finds the libraries that `setup.py` built, and registers one with JAX."""

import ctypes
import functools
import importlib.util
from collections.abc import Sequence

import jax
from jax import Array

_HANDLERS = ("agent_forward", "agent_backward")


def instruction_sets() -> list[str]:
    """Those that this processor can run, the fastest first. Raises `OSError` if nothing was built."""
    function = _library("processor").instruction_sets
    function.restype = ctypes.c_char_p
    return function().decode().split()


def call(
    instruction_set: str, handler: str, results: Sequence[jax.ShapeDtypeStruct], *arguments: Array
) -> Sequence[Array]:
    """Calls a handler of `native/handlers.cc`. Under `vmap`, the calls are made one after another."""
    _register(instruction_set)
    return jax.ffi.ffi_call(_target(instruction_set, handler), results, vmap_method="sequential")(*arguments)


def _target(instruction_set: str, handler: str) -> str:
    """The name is part of a compiled program, so no cache confuses the programs of two processors."""
    return f"jaxmarl_{handler}_{instruction_set}"


@functools.cache
def _register(instruction_set: str) -> None:
    for handler in _HANDLERS:
        capsule = jax.ffi.pycapsule(getattr(_library(instruction_set), handler))
        jax.ffi.register_ffi_target(_target(instruction_set, handler), capsule, platform="cpu")


@functools.cache
def _library(name: str) -> ctypes.CDLL:
    spec = importlib.util.find_spec(f"{__package__}._{name}")
    if spec is None:
        raise OSError("it was not built; install the package again where there is a C++ compiler")
    return ctypes.CDLL(spec.origin)
