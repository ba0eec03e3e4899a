"""PyTorch's GRU, for one step or many. Flax's lacks two of its six biases, which changes the gradient's norm.

Its gradients are written by hand, since JAX's own would store or move about twice as much.
Shapes: K steps, M sequences, H hidden units. Arrays of many steps are [K · M, ...], one step after another.
"""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.kernels.recurrent import Dense
from jaxmarl.networks.layers import biased, dense


class GRU(nn.Module):
    """The GRU of the built-in agents, with PyTorch's biases and first weights. Its state gives its width."""

    @nn.compact
    def __call__(self, hidden: Array, x: Array) -> Array:
        """The next hidden state [..., H], from `hidden` [..., H] and one step's `x` [..., features]."""
        width = 3 * hidden.shape[-1]
        return gru_cell(hidden, dense(x, width, "ih"), dense(hidden, width, "hh"))

    def unroll(self, hidden: Array, xs: Array, is_first: Array | None = None) -> Array:
        """The same for many steps, faster than a loop over single steps would be.

        Args:
            hidden: [..., H], the state before the first step.
            xs: [steps, ..., features].
            is_first: bool[steps, ...], true at the steps before which the state is set to zero.

        Returns:
            The state after each step, [steps, ..., H].
        """
        if self.is_initializing():
            self(hidden, xs[0])
        ih, hh = (Dense(**self.variables["params"][name]) for name in ("ih", "hh"))
        start, rows = hidden.reshape(-1, hidden.shape[-1]), xs.reshape(-1, xs.shape[-1])
        restarts = jnp.broadcast_to(False if is_first is None else is_first, xs.shape[:-1]).ravel()
        return unroll_gru(ih, hh, start, rows, restarts, as_loop=True)[1].reshape(len(xs), *hidden.shape)


def gru_cell(hidden: Array, from_input: Array, from_hidden: Array) -> Array:
    """The next hidden state [H], from the input's and the state's shares of the three gates, each [3 H]."""
    return _cell(hidden, from_input, from_hidden)


def unroll_gru(
    ih: Dense, hh: Dense, hidden: Array, xs: Array, is_first: Array, as_loop: bool
) -> tuple[Array, Array]:
    """The last state, and all [K · M, H] that follow `hidden` [M, H]. `is_first` zeroes a state.

    Args:
        as_loop: if so, it is a loop that stores its gates, which suits a CPU. If not, each step is written
            out and the backward pass computes the gates again, which suits a few steps on an accelerator.
    """
    if not as_loop:
        return _unroll({"ih": ih._asdict(), "hh": hh._asdict()}, hidden, xs, is_first[:, None])
    count, width = hidden.shape
    from_inputs = biased(xs @ ih.kernel, ih.bias).reshape(-1, count, 3 * width)
    states = _loop(hh, hidden, from_inputs, is_first.reshape(-1, count, 1))
    return states[-1], states.reshape(-1, width)


class _Gates(NamedTuple):
    reset: Array
    update: Array
    candidate: Array
    recalled: Array  # the hidden state's share of the candidate, before the reset gate

    @classmethod
    def of(cls, reset: Array, update: Array, recalled: Array, from_input: Array) -> "_Gates":
        """From the four sums that the linear layers give, each [..., H]."""
        reset = nn.sigmoid(reset)
        return cls(reset, nn.sigmoid(update), jnp.tanh(from_input + reset * recalled), recalled)

    def next_hidden(self, hidden: Array) -> Array:
        return (1 - self.update) * self.candidate + self.update * hidden

    def gradients(self, hidden: Array, grad: Array) -> tuple[Array, Array, Array, Array]:
        """Of the four sums, from that of the next hidden state."""
        from_input = grad * (1 - self.update) * (1 - self.candidate**2)
        reset = from_input * self.recalled * self.reset * (1 - self.reset)
        update = grad * (hidden - self.candidate) * self.update * (1 - self.update)
        return reset, update, from_input * self.reset, from_input


def _gates(from_input: Array, from_hidden: Array) -> _Gates:
    (x_r, x_z, x_n), (h_r, h_z, h_n) = (jnp.split(x, 3, axis=-1) for x in (from_input, from_hidden))
    return _Gates.of(x_r + h_r, x_z + h_z, h_n, x_n)


@jax.custom_vjp
def _cell(hidden: Array, from_input: Array, from_hidden: Array) -> Array:
    return _cell_forward(hidden, from_input, from_hidden)[0]


def _cell_forward(hidden: Array, from_input: Array, from_hidden: Array) -> tuple[Array, Any]:
    gates = _gates(from_input, from_hidden)
    return gates.next_hidden(hidden), (hidden, gates)


def _cell_backward(kept: tuple[Array, _Gates], grad: Array) -> tuple[Array, ...]:
    hidden, gates = kept
    reset, update, recalled, from_input = gates.gradients(hidden, grad)
    sums = (jnp.concatenate([reset, update, last], axis=-1) for last in (from_input, recalled))
    return grad * gates.update, *sums


_cell.defvjp(_cell_forward, _cell_backward)


@jax.custom_vjp
def _loop(hh: Dense, hidden: Array, from_inputs: Array, is_first: Array) -> Array:
    """Its arrays are [K, M, ...]."""
    return _loop_forward(hh, hidden, from_inputs, is_first)[0]


def _loop_forward(hh: Dense, hidden: Array, from_inputs: Array, is_first: Array) -> tuple[Array, Any]:
    # Each step fetches the next one's inputs. XLA would not vectorise gates that index into all steps.
    def step(carry: tuple[Array, Array], following: Array) -> tuple[tuple[Array, Array], Any]:
        before, from_input = carry
        gates = _gates(from_input, before @ hh.kernel + hh.bias)
        after = gates.next_hidden(before)
        return (jnp.where(is_first[following], 0, after), from_inputs[following]), (after, gates)

    start = jnp.where(is_first[0], 0, hidden), from_inputs[0]
    states, gates = jax.lax.scan(step, start, jnp.roll(jnp.arange(len(is_first)), -1))[1]
    return states, (hh, hidden, is_first, states, gates)


def _loop_backward(kept: Any, state_grads: Array) -> tuple[Any, ...]:
    """The weights' gradient is left to one product, after the loop."""
    hh, hidden, is_first, states, gates = kept
    width, transposed = hidden.shape[-1], hh.kernel.T
    before = jnp.where(is_first, 0, jnp.concatenate([hidden[None], states[:-1]]))

    def step(carry: Array, now: tuple[_Gates, Array, Array, Array]) -> tuple[Array, Any]:
        own_gates, previous, first, grad = now
        *of_sums, of_candidate = own_gates.gradients(previous, grad + carry)
        of_hidden = jnp.concatenate(of_sums, axis=-1)
        earlier = (grad + carry) * own_gates.update + of_hidden @ transposed
        return jnp.where(first, 0, earlier), (of_hidden, of_candidate)

    hidden_grad, (of_hidden, of_candidate) = jax.lax.scan(
        step, jnp.zeros_like(hidden), (gates, before, is_first, state_grads), reverse=True
    )
    rows = of_hidden.reshape(-1, 3 * width)
    hh_grad = Dense(before.reshape(-1, width).T @ rows, jnp.ones(len(rows)) @ rows)
    return hh_grad, hidden_grad, jnp.concatenate([of_hidden[..., : 2 * width], of_candidate], axis=-1), None


_loop.defvjp(_loop_forward, _loop_backward)


@jax.custom_vjp
def _unroll(weights: Any, hidden: Array, xs: Array, is_first: Array) -> tuple[Array, Array]:
    ih, hh, steps, states = weights["ih"], weights["hh"], len(xs) // len(hidden), []
    for from_input, first in zip(
        jnp.split(xs @ ih["kernel"], steps), jnp.split(is_first, steps), strict=True
    ):
        from_hidden = jnp.where(first, 0, hidden @ hh["kernel"]) + hh["bias"]
        hidden = _gates(from_input + ih["bias"], from_hidden).next_hidden(jnp.where(first, 0, hidden))
        hidden = jax.lax.optimization_barrier(hidden)
        states.append(hidden)
    return hidden, jnp.concatenate(states)


def _unroll_forward(weights: Any, hidden: Array, xs: Array, is_first: Array) -> tuple[Any, Any]:
    last, states = _unroll(weights, hidden, xs, is_first)
    return (last, states), (weights, hidden, xs, is_first, states)


def _unroll_backward(kept: Any, result_grads: tuple[Array, Array]) -> tuple[Any, ...]:
    """One product gives the gates of all steps again, which moves less memory than storing them would."""
    weights, hidden, xs, is_first, states = kept
    (count, width), steps = hidden.shape, len(xs) // len(hidden)
    # A sum of padded arrays is computed inside the next kernel, where a concatenation would need its own.
    before = jnp.pad(hidden, ((0, len(xs) - count), (0, 0))) + jnp.pad(states[:-count], ((count, 0), (0, 0)))
    before = jnp.where(is_first, 0, before)
    inputs = jnp.concatenate([xs, before, jnp.ones((len(xs), 1))], axis=-1)
    joined, split_gradient = jax.vjp(_joined, weights)

    (carry, grads), sum_grads = result_grads, list[Array]()
    rows = (jnp.split(x, steps) for x in (inputs @ joined, inputs[:, -1 - width : -1], is_first, grads))
    for sums, previous, first, grad in reversed(list(zip(*rows, strict=True))):
        gates, grad = _Gates.of(*jnp.split(sums, 4, axis=-1)), grad + carry
        *of_sums, direct = jax.lax.optimization_barrier(
            (*gates.gradients(previous, grad), grad * gates.update)
        )
        of_hidden = jnp.concatenate(of_sums[:3], axis=-1)
        carry = jnp.where(first, 0, direct + of_hidden @ weights["hh"]["kernel"].T)
        sum_grads.insert(0, jnp.concatenate([of_hidden, of_sums[3]], axis=-1))
    every = jnp.concatenate(sum_grads)
    return *split_gradient(inputs.T @ every), carry, every @ joined[: xs.shape[-1]].T, None


def _joined(weights: Any) -> Array:
    """The matrix that turns [x, hidden, 1] into the four sums."""
    width = len(weights["hh"]["kernel"])

    def for_input(x: Array) -> Array:
        return jnp.concatenate([x[:, : 2 * width], jnp.zeros((len(x), width)), x[:, 2 * width :]], axis=-1)

    def for_hidden(x: Array) -> Array:
        return jnp.pad(x, ((0, 0), (0, width)))

    ih, hh = weights["ih"], weights["hh"]
    bias = for_input(ih["bias"][None]) + for_hidden(hh["bias"][None])
    return jnp.concatenate([for_input(ih["kernel"]), for_hidden(hh["kernel"]), bias])


_unroll.defvjp(_unroll_forward, _unroll_backward)
