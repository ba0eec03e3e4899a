"""Dense layers that start as PyTorch's do, since published results depend on it."""

from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.kernels.recurrent import Dense


def dense(x: Array, features: int, name: str) -> Array:
    """A layer whose weights and biases are drawn from U(±1/√fan_in). For use in a compact module."""
    bound = x.shape[-1] ** -0.5

    def uniform(key: Array, shape: Sequence[int], dtype: Any = jnp.float32, **_: Any) -> Array:
        return jax.random.uniform(key, shape, dtype, -bound, bound)

    return nn.Dense(features, kernel_init=uniform, bias_init=uniform, name=name)(x)


@jax.custom_vjp
def biased(x: Array, bias: Array) -> Array:
    """`x + bias` for many rows. A CPU sums the bias's gradient faster as a product than as a reduction."""
    return x + bias


biased.defvjp(lambda x, bias: (x + bias, None), lambda _, grad: (grad, jnp.ones(len(grad)) @ grad))


@jax.custom_vjp
def scaled(x: Array, scale: Array) -> Array:
    """`x * scale` for many rows, with the same kind of gradient."""
    return x * scale


scaled.defvjp(
    lambda x, scale: (x * scale, (x, scale)),
    lambda kept, grad: (grad * kept[1], jnp.ones(len(grad)) @ (grad * kept[0])),
)


@jax.custom_vjp
def normalised(x: Array) -> Array:
    """To a mean of 0 and a variance of 1 along the last axis. Its gradient reads only its result."""
    return _normalised_forward(x)[0]


def _normalised_forward(x: Array) -> tuple[Array, tuple[Array, Array]]:
    centred = x - x.mean(-1, keepdims=True)
    scale = jax.lax.rsqrt((centred**2).mean(-1, keepdims=True) + 1e-5)
    return centred * scale, (centred * scale, scale)


def _normalised_backward(kept: tuple[Array, Array], grad: Array) -> tuple[Array]:
    result, scale = kept
    return (scale * (grad - grad.mean(-1, keepdims=True) - result * (grad * result).mean(-1, keepdims=True)),)


normalised.defvjp(_normalised_forward, _normalised_backward)


def after_norm(scale: Array, shift: Array, layer: Dense) -> Dense:
    """Folds a layer norm's scale and shift into the next layer. That scales a kernel, and not each row."""
    return Dense(scale[:, None] * layer.kernel, shift @ layer.kernel + layer.bias)


class LayerNorm(nn.Module):
    """With PyTorch's ε and names."""

    @nn.compact
    def __call__(self, x: Array) -> Array:
        weight = self.param("weight", nn.initializers.ones, x.shape[-1:])
        bias = self.param("bias", nn.initializers.zeros, x.shape[-1:])
        return normalised(x) * weight + bias


class MLP(nn.Module):
    """ReLU between the layers, which are numbered 0, 2, 4 as in a `torch.nn.Sequential`."""

    sizes: Sequence[int]

    @nn.compact
    def __call__(self, x: Array) -> Array:
        for index, size in enumerate(self.sizes):
            x = dense(nn.relu(x) if index else x, size, str(2 * index))
        return x
