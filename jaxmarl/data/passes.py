"""A recurrent network's forward pass over a batch, and the gradient of a loss through it.

Shapes: S rows in R lanes, and K rows to a block.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl.data.activations import TwoPasses
from jaxmarl.data.blocks import Blocks
from jaxmarl.data.episodes import Timestep
from jaxmarl.data.packing import Layout
from jaxmarl.data.trees import PyTree, Stats

# (params, timestep, the network's outputs, constants) -> (loss, statistics), for one timestep
Loss = Callable[[PyTree, Timestep, PyTree, PyTree], tuple[Array, Stats]]


class Recurrent(NamedTuple):
    """Networks that run along episodes, as `Algorithm.actors` and `ValueBased.teams` give them."""

    start: PyTree  # one episode's first recurrent state
    # (params, states [R, ...], timesteps [K, R], layout) -> (the last states, outputs [K, R, ...])
    unroll: Callable[[PyTree, PyTree, Timestep, Layout], tuple[PyTree, PyTree]]


class ForwardPass:
    """What `Batch.run` keeps of a forward pass, so that a gradient can be taken through it."""

    def __init__(
        self, blocks: Blocks, weights: Array, passes: TwoPasses, params: PyTree, kept: tuple[PyTree, PyTree]
    ) -> None:
        """`weights` [S, R] weigh the steps' losses. Each block's first state and activations are `kept`."""
        self._blocks, self._weights, self._passes = blocks, weights, passes
        self._params, self._kept = params, kept

    def gradient(self, loss: Loss, constants: PyTree = ()) -> tuple[PyTree, Stats]:
        """The gradient of the mean loss over the batch's steps, through whole episodes.

        Args:
            loss: `(params, timestep, outputs, constants) -> (loss, statistics)`, for one step.
            constants: [S, R, ...], such as targets.

        Returns:
            The gradient with respect to the pass's weights, and each statistic's mean at each step, [S, R].
        """
        blocks, params = self._blocks, self._params

        # JAX cannot differentiate a loop of traced length, so this walks back through the blocks itself.
        def back(carry: tuple[PyTree, PyTree], b: Array) -> tuple[PyTree, Stats]:
            grads, hidden_grad = carry
            timesteps = blocks.timesteps(b)
            hidden, activations = blocks.cut(self._kept, b)
            outputs, pull_back = self._passes.resume(params, hidden, timesteps, activations)
            weights, own_constants = blocks.cut((self._weights, constants), b)

            def of_block(params: PyTree, outputs: PyTree) -> tuple[Array, Stats]:
                losses, stats = blocks.each(partial(loss, params))(timesteps, outputs, own_constants)
                return losses, step_means(stats)

            _, pull_back_loss, stats = jax.vjp(of_block, params, outputs, has_aux=True)
            direct, output_grad = pull_back_loss(weights)
            through_network, earlier = pull_back((jax.tree.map(_as_gradient, hidden_grad), output_grad))
            hidden_grad = jax.tree.map(lambda old, new: new if _is_real(old) else old, hidden_grad, earlier)
            grads = jax.tree.map(lambda *parts: sum(parts), grads, direct, through_network)
            return (grads, hidden_grad), stats

        zeros = jax.tree.map(jnp.zeros_like, (params, blocks.cut(self._kept[0], jnp.int32(0))))
        (grads, _), stats = blocks.scan(back, zeros, reverse=True)
        return grads, stats


def step_means(stats: Stats) -> Stats:
    """From [K, R, ...] to [K, R]."""
    return jax.tree.map(lambda x: x.reshape(*x.shape[:2], -1).mean(-1), stats)


def _is_real(x: Array) -> bool:
    return jnp.issubdtype(x.dtype, jnp.inexact)


def _as_gradient(x: Array) -> Array | np.ndarray:
    """A recurrent state may hold integers, whose gradient has an empty type that no loop can carry."""
    return x if _is_real(x) else np.zeros(x.shape, jax.dtypes.float0)
