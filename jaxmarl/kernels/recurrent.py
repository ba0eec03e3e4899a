"""The kernel as a JAX function, with its gradient. `native/sequences.h` draws the networks that it runs.

Shapes: K steps of M sequences, O observed and E one-hot inputs, H hidden units, A outputs.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.kernels import libraries

_LINE = 16  # the floats in a cache line, to which the kernel pads its rows


class Dense(NamedTuple):
    kernel: Array  # [inputs, outputs]
    bias: Array  # [outputs]


class Norms(NamedTuple):
    """Where a network has layer norms. Their scales and shifts must be folded into the next layers."""

    of_inputs: bool = False
    of_layers: bool = False  # after each layer before the GRU
    of_state: bool = False  # between the GRU and the output layer


class Stack(NamedTuple):
    """A network as the kernel takes it."""

    layers: Sequence[Dense]  # those before the GRU, the GRU's for its input and its state, and the output's
    norms: Norms


class Sequences(NamedTuple):
    is_first: Array  # bool[K, M]: the state before this step is zero
    obs: Array  # [K, M, O]
    one_hots: Array  # int32[K, M, E]: the indices, from O on, of the further inputs that are 1; or -1


def unroll(instruction_set: str, stack: Stack, start: Array, sequences: Sequences) -> tuple[Array, Array]:
    """The states [K, M, H] that follow `start` [M, H], and the outputs [K, M, A].

    It has a first derivative with respect to the weights and `start`, and no other.
    """
    first, *others = stack.layers
    if stack.norms.of_inputs:  # `InputTile` says why
        first = first._replace(kernel=jnp.concatenate([first.kernel, first.kernel.sum(0, keepdims=True)]))
    return _unroll(instruction_set, stack.norms, [first, *others], start, sequences)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _unroll(
    instruction_set: str, norms: Norms, layers: list[Dense], start: Array, sequences: Sequences
) -> tuple[Array, Array]:
    states, outputs, _ = _forward(instruction_set, norms, layers, start, sequences, keeps_tape=False)
    return states, outputs


def _forward(
    instruction_set: str,
    norms: Norms,
    layers: list[Dense],
    start: Array,
    sequences: Sequences,
    keeps_tape: bool,
) -> Sequence[Array]:
    steps, count = sequences.is_first.shape
    width = start.shape[-1]
    tape_columns = (len(layers) + 1) * math.ceil(width / _LINE) * _LINE + _LINE
    shapes = [
        (steps, count, width),
        (steps, count, len(layers[-1].bias)),
        (steps if keeps_tape else 0, count, tape_columns),
    ]
    results = [jax.ShapeDtypeStruct(shape, jnp.float32) for shape in shapes]
    return libraries.call(
        instruction_set, "agent_forward", results, *_arguments(norms, layers, start, sequences)
    )


def _arguments(norms: Norms, layers: list[Dense], start: Array, sequences: Sequences) -> list[Array]:
    form = jnp.array([len(layers) - 3, *norms], jnp.int32)
    return [*sequences, start, form, *jax.tree.leaves(layers)]


class _Kept(NamedTuple):
    layers: list[Dense]
    start: Array
    sequences: Sequences
    states: Array
    tape: Array


def _unroll_forward(
    instruction_set: str, norms: Norms, layers: list[Dense], start: Array, sequences: Sequences
) -> tuple[tuple[Array, Array], _Kept]:
    states, outputs, tape = _forward(instruction_set, norms, layers, start, sequences, keeps_tape=True)
    return (states, outputs), _Kept(layers, start, sequences, states, tape)


def _unroll_backward(
    instruction_set: str, norms: Norms, kept: _Kept, result_grads: tuple[Array, Array]
) -> tuple[list[Dense], Array, None]:
    leaves, structure = jax.tree.flatten((kept.start, kept.layers))
    grads = libraries.call(
        instruction_set,
        "agent_backward",
        [jax.ShapeDtypeStruct(x.shape, jnp.float32) for x in leaves],
        *_arguments(norms, kept.layers, kept.start, kept.sequences),
        kept.states,
        kept.tape,
        *result_grads,
    )
    start_grad, layer_grads = jax.tree.unflatten(structure, grads)
    return layer_grads, start_grad, None


_unroll.defvjp(_unroll_forward, _unroll_backward)
