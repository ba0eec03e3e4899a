"""The network of Yu et al. (2022), which their actor and their critic each have one of."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.networks.agents import StagedAgent
from jaxmarl.networks.gru import gru_cell
from jaxmarl.networks.layers import LayerNorm, normalised

_RELU_GAIN = 2**0.5


class Memory(NamedTuple):
    state: Array  # [H]: the GRU's, or without one the last layer's output
    frames: Array  # [frames - 1, inputs]: the earlier inputs, the latest first


class YuNetwork(StagedAgent):
    """Two dense layers and a GRU, with layer normalisation on the input and after each of them."""

    input_size: int
    hidden_dim: int = 64
    use_rnn: bool = True
    gain: float = 0.01  # of the output layer's first weights
    frames: int = 1  # how many of the latest inputs it reads
    use_feature_normalization: bool = True
    use_orthogonal: bool = True

    def initial_hidden(self) -> Memory:
        return Memory(jnp.zeros(self.hidden_dim), jnp.zeros((self.frames - 1, self.input_size)))

    @nn.compact
    def encode(self, inputs: Array) -> Array:
        return self._features(inputs) if self.frames == 1 else inputs

    @nn.compact
    def recur(self, hidden: Memory, encoded: Array) -> Memory:
        state, frames = hidden
        if self.frames > 1:
            window = jnp.concatenate([frames, encoded[None]])
            frames, encoded = jnp.roll(window, 1, axis=0)[:-1], self._features(window.ravel())
        if not self.use_rnn:
            return Memory(encoded, frames)
        return Memory(gru_cell(state, encoded, self._dense(3 * self.hidden_dim, 1, "hh")(state)), frames)

    @nn.compact
    def decode(self, hidden: Memory, n_actions: int) -> Array:
        if not self.use_rnn:
            return self._dense(n_actions, self.gain, "out")(hidden.state)
        return self._normed_dense(hidden.state, "rnn_norm", n_actions, self.gain, "out")

    def unroll(
        self, hidden: Memory, inputs: Array, is_first: Array, n_actions: int
    ) -> tuple[Memory, Memory, Array]:
        """As `RNNAgent.unroll`, for a network with a GRU that reads one frame."""
        hh, steps, rows = self.variables["params"]["hh"], len(inputs), is_first.size

        def step(state: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
            state = jnp.where(now[1], 0, state)
            state = gru_cell(state, now[0], state @ hh["kernel"] + hh["bias"])
            return state, state

        encoded = self.encode(inputs.reshape(rows, -1)).reshape(steps, -1, 3 * self.hidden_dim)
        start = hidden.state.reshape(-1, self.hidden_dim)
        last, states = jax.lax.scan(step, start, (encoded, is_first.reshape(steps, -1, 1)))
        outputs = self.decode(hidden._replace(state=states.reshape(rows, -1)), n_actions)
        memories = Memory(states.reshape(*is_first.shape, -1), jnp.zeros((steps, *hidden.frames.shape)))
        last_memory = hidden._replace(state=last.reshape(hidden.state.shape))
        return last_memory, memories, outputs.reshape(*is_first.shape, -1)

    @nn.nowrap
    def _features(self, x: Array) -> Array:
        """With a GRU, they are the input's share of its gates."""
        first = _InputLayer(
            self.hidden_dim, self._initialiser(_RELU_GAIN), self.use_feature_normalization, name="fc1"
        )
        x = nn.relu(self._normed_dense(nn.relu(first(x)), "norm1", self.hidden_dim, _RELU_GAIN, "fc2"))
        if not self.use_rnn:
            return LayerNorm(name="norm2")(x)
        return self._normed_dense(x, "norm2", 3 * self.hidden_dim, 1, "ih")

    @nn.nowrap
    def _normed_dense(self, x: Array, norm_name: str, features: int, gain: float, name: str) -> Array:
        """A layer norm and a dense layer, each with its own name among the weights."""
        norm, layer = LayerNorm(name=norm_name), self._dense(features, gain, name)
        if self.is_initializing():
            return layer(norm(x))
        affine, weights = (self.variables["params"][each] for each in (norm_name, name))
        return _folded(x, affine["weight"], affine["bias"], weights["kernel"], weights["bias"])

    @nn.nowrap
    def _dense(self, features: int, gain: float, name: str) -> nn.Dense:
        return nn.Dense(features, kernel_init=self._initialiser(gain), name=name)

    @nn.nowrap
    def _initialiser(self, gain: float) -> nn.initializers.Initializer:
        if self.use_orthogonal:
            return nn.initializers.orthogonal(gain)
        return nn.initializers.variance_scaling(gain**2, "fan_avg", "uniform")


class _InputLayer(nn.Module):
    """A layer norm and a dense layer. Folding the first into the second spares the input's gradient."""

    features: int
    kernel_init: nn.initializers.Initializer
    normalises: bool

    @nn.compact
    def __call__(self, x: Array) -> Array:
        kernel = self.param("kernel", self.kernel_init, (x.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        if not self.normalises:
            return x @ kernel + bias
        scale = self.param("input_scale", nn.initializers.ones, x.shape[-1:])
        shift = self.param("input_shift", nn.initializers.zeros, x.shape[-1:])
        return _folded(x, scale, shift, kernel, bias)


def _folded(x: Array, scale: Array, shift: Array, kernel: Array, bias: Array) -> Array:
    """A layer norm and a dense layer, from [..., I] to [..., O]. It scales the kernel, and not each row."""
    return normalised(x) @ (scale[:, None] * kernel) + (shift @ kernel + bias)
