"""Chooses the kernel's instruction set when the program runs, and tests the library before it is trusted."""

import functools
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from jaxmarl.kernels import libraries
from jaxmarl.kernels.recurrent import Dense, Norms, Sequences, Stack, unroll

_STEPS, _SEQUENCES, _INPUTS, _WIDTH, _OUTPUTS = 3, 7, 5, 20, 3  # of the self-test


class Choice(NamedTuple):
    instruction_set: str | None
    reason: str = ""  # why there is none

    def __str__(self) -> str:
        return f"CPU kernel {self.instruction_set}" if self.instruction_set else f"plain JAX ({self.reason})"


@functools.cache
def for_this_processor() -> Choice:
    try:
        runnable = libraries.instruction_sets()
        if not runnable:
            return Choice(None, "the CPU kernel needs AVX2, AVX-512 or NEON")
        if not passes_self_test(runnable[0]):
            return Choice(None, "the CPU kernel failed its self-test")
    except (OSError, jax.errors.JaxRuntimeError) as error:
        return Choice(None, f"the CPU kernel cannot be loaded: {str(error).splitlines()[0]}")
    return Choice(runnable[0])


def passes_self_test(instruction_set: str) -> bool:
    """Holds a small network's result, and its slope in one direction, against NumPy's."""
    random = np.random.default_rng(0)
    shapes = [(_INPUTS, _WIDTH), (_WIDTH, 3 * _WIDTH), (_WIDTH, 3 * _WIDTH), (_WIDTH, _OUTPUTS)]
    layers, direction = (
        [Dense(*(random.uniform(-0.5, 0.5, size) for size in (shape, shape[1:]))) for shape in shapes]  # type: ignore[arg-type]
        for _ in range(2)
    )
    obs = random.normal(size=(_STEPS, _SEQUENCES, _INPUTS))

    def natively(layers: list[Dense]) -> Array:
        no_one_hots, is_first = np.zeros((_STEPS, _SEQUENCES, 0), np.int32), np.zeros(obs.shape[:2], bool)
        sequences = Sequences(is_first, np.float32(obs), no_one_hots)  # type: ignore[arg-type]
        start = jax.numpy.zeros((_SEQUENCES, _WIDTH))
        return unroll(instruction_set, Stack(layers, Norms()), start, sequences)[1].sum()

    def expected(distance: float) -> float:
        return _in_numpy(jax.tree.map(lambda x, step: x + distance * step, layers, direction), obs)

    weights = jax.tree.map(np.float32, layers)
    # Compiled ahead of time, since this may be called while another program is being traced.
    total, grads = jax.device_get(jax.jit(jax.value_and_grad(natively)).lower(weights).compile()(weights))
    slope = sum(jax.tree.leaves(jax.tree.map(np.vdot, grads, direction)))
    return np.allclose([total, slope], [expected(0), (expected(1e-7) - expected(-1e-7)) / 2e-7], 1e-4, 1e-4)


def _in_numpy(layers: list[Dense], obs: np.ndarray) -> float:
    first, gru_input, gru_state, head = layers
    state, total = np.zeros((_SEQUENCES, _WIDTH)), 0.0
    for inputs in obs:
        encoded = np.maximum(inputs @ first.kernel + first.bias, 0)
        x_r, x_z, x_n = np.split(encoded @ gru_input.kernel + gru_input.bias, 3, axis=1)
        h_r, h_z, h_n = np.split(state @ gru_state.kernel + gru_state.bias, 3, axis=1)
        reset, update = 1 / (1 + np.exp(-x_r - h_r)), 1 / (1 + np.exp(-x_z - h_z))
        state = (1 - update) * np.tanh(x_n + reset * h_n) + update * state
        total += (state @ head.kernel + head.bias).sum()
    return total
