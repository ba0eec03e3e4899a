"""The fast paths of the built-in agents: many steps at once, in the native kernel or in JAX.

A network offers them by defining `as_stack`, and `fits_stack` if only some of its forms do.
Shapes: K steps of M sequences, H hidden units, A outputs.
"""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from jaxmarl.kernels import recurrent
from jaxmarl.kernels.recurrent import Sequences, Stack
from jaxmarl.networks.gru import unroll_gru
from jaxmarl.networks.layers import biased, normalised


def has_stack(network: nn.Module) -> bool:
    """A subclass may have changed any part of the network, so it does not inherit the offer."""
    return "as_stack" in vars(type(network)) and getattr(network, "fits_stack", True)


def unroll_in_jax(
    stack: Stack, start: Array, inputs: Array, is_first: Array, on_cpu: bool
) -> tuple[Array, Array, Array]:
    """From `start` [M, H], `inputs` [K, M, ...] and bool[K, M]: the last state, all states and outputs."""
    *layers, gru_input, gru_state, head = stack.layers
    x = inputs.reshape(is_first.size, -1)
    if stack.norms.of_inputs:
        x = normalised(x)
    for layer in layers:
        x = nn.relu(biased(x @ layer.kernel, layer.bias))
        if stack.norms.of_layers:
            x = normalised(x)
    last, states = unroll_gru(gru_input, gru_state, start, x, is_first.ravel(), as_loop=on_cpu)
    outputs = (normalised(states) if stack.norms.of_state else states) @ head.kernel + head.bias
    return last, states.reshape(*is_first.shape, -1), outputs.reshape(*is_first.shape, -1)


def unroll_natively(
    instruction_set: str, stack: Stack, start: Array, obs: Array, one_hots: Array, is_first: Array
) -> tuple[Array, Array, Array]:
    """The same, with the one-hot inputs given apart from `obs`, by their indices."""
    sequences = Sequences(is_first.astype(bool), obs.astype(jnp.float32), one_hots.astype(jnp.int32))
    states, outputs = recurrent.unroll(instruction_set, stack, start, sequences)
    return states[-1], states, outputs
