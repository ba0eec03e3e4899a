"""The network of Yu et al. (2022), which their actor and their critic each have one of."""

from collections.abc import Mapping
from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from jaxmarl.data.trees import Params
from jaxmarl.kernels.recurrent import Dense, Norms, Stack
from jaxmarl.networks.agents import StagedAgent
from jaxmarl.networks.gru import gru_cell
from jaxmarl.networks.layers import LayerNorm, after_norm, normalised

_RELU_GAIN = 2**0.5


class Memory(NamedTuple):
    state: Array  # [H]: the GRU's, or without one the last layer's output
    frames: Array  # [frames - 1, inputs]: the earlier inputs, the latest first


class YuNetwork(StagedAgent):
    """Dense layers and a GRU, with layer normalisation on the input and after each of them."""

    input_size: int
    hidden_dim: int = 64
    use_rnn: bool = True
    gain: float = 0.01  # of the output layer's first weights
    frames: int = 1  # how many of the latest inputs it reads
    use_feature_normalization: bool = True
    use_orthogonal: bool = True
    earlier_sizes: tuple[int, ...] | None = None  # of the dense layers before the last; by default one more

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

    @property
    def fits_stack(self) -> bool:
        return self.use_rnn and self.frames == 1 and len(set(self._sizes)) == 1

    @property
    def _sizes(self) -> tuple[int, ...]:
        return (*((self.hidden_dim,) if self.earlier_sizes is None else self.earlier_sizes), self.hidden_dim)

    @nn.nowrap
    def as_stack(self, params: Params) -> Stack:
        """The same network in the form that `stacks.py` runs for many steps at once."""
        fc1 = params["fc1"]
        first = Dense(fc1["kernel"], fc1["bias"])
        if self.use_feature_normalization:
            first = after_norm(fc1["input_scale"], fc1["input_shift"], first)
        depth = len(self._sizes)
        layers = [first, *(_after(params, f"norm{k}", f"fc{k + 1}") for k in range(1, depth))]
        layers += [
            _after(params, f"norm{depth}", "ih"),
            Dense(**params["hh"]),
            _after(params, "rnn_norm", "out"),
        ]
        return Stack(layers, Norms(self.use_feature_normalization, of_layers=True, of_state=True))

    @nn.nowrap
    def _features(self, x: Array) -> Array:
        """With a GRU, they are the input's share of its gates."""
        sizes, initialiser = self._sizes, self._initialiser(_RELU_GAIN)
        x = nn.relu(_InputLayer(sizes[0], initialiser, self.use_feature_normalization, name="fc1")(x))
        for k, size in enumerate(sizes[1:], 1):
            x = nn.relu(self._normed_dense(x, f"norm{k}", size, _RELU_GAIN, f"fc{k + 1}"))
        if not self.use_rnn:
            return LayerNorm(name=f"norm{len(sizes)}")(x)
        return self._normed_dense(x, f"norm{len(sizes)}", 3 * self.hidden_dim, 1, "ih")

    @nn.nowrap
    def _normed_dense(self, x: Array, norm_name: str, features: int, gain: float, name: str) -> Array:
        """A layer norm and a dense layer, each with its own name among the weights."""
        norm, layer = LayerNorm(name=norm_name), self._dense(features, gain, name)
        if self.is_initializing():
            return layer(norm(x))
        return _normalised_into(_after(self.variables["params"], norm_name, name), x)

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
        return _normalised_into(after_norm(scale, shift, Dense(kernel, bias)), x)


def _after(params: Mapping[str, Params], norm: str, layer: str) -> Dense:
    return after_norm(params[norm]["weight"], params[norm]["bias"], Dense(**params[layer]))


def _normalised_into(layer: Dense, x: Array) -> Array:
    return normalised(x) @ layer.kernel + layer.bias
