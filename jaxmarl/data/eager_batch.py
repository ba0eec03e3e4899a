"""A batch whose passes are Python loops, so that the functions that it calls get numbers and not tracers.

It must be used under `jax.disable_jit`, and holds one episode in one lane, with one row to a block.
The gradients that it gives are zero.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.data.batch import Batch
from jaxmarl.data.blocks import Blocks, Body
from jaxmarl.data.padded import PaddedBatch
from jaxmarl.data.passes import ForwardPass, Loss, Recurrent, step_means
from jaxmarl.data.trees import PyTree, Stats, entry


class _EagerBlocks(Blocks):
    def each(self, function: Callable[..., PyTree]) -> Callable[..., PyTree]:
        def of_block(*blocks: PyTree) -> PyTree:
            return jax.tree.map(lambda x: jnp.asarray(x)[None, None], function(*entry(blocks, (0, 0))))

        return of_block

    def scan(
        self, body: Body, carry: PyTree, reverse: bool = False, unread: PyTree = False
    ) -> tuple[PyTree, PyTree]:
        order, outputs = slice(None, None, -1 if reverse else 1), []
        for b in range(int(self.count))[order]:
            carry, output = body(carry, jnp.int32(b))
            outputs.append(output)
        return carry, _joined(outputs[order], self.room)


class _EagerPass(ForwardPass):
    def gradient(self, loss: Loss, constants: PyTree = ()) -> tuple[PyTree, Stats]:
        """Calls the loss at each step that was played, in order."""
        blocks, params, stats = self._blocks, self._params, []
        for s in map(jnp.int32, range(int((self._weights > 0).sum()))):
            timesteps = blocks.timesteps(s)
            outputs = self._passes.forward(params, blocks.cut(self._kept[0], s), timesteps)[1]
            own = blocks.each(partial(loss, params))(timesteps, outputs, blocks.cut(constants, s))[1]
            stats.append(step_means(own))
        return jax.tree.map(jnp.zeros_like, params), _joined(stats, blocks.room)


class EagerBatch(Batch):
    _blocks_class, _pass_class = _EagerBlocks, _EagerPass

    def padded_gradient(
        self,
        loss: Callable[[PyTree, PaddedBatch, PyTree], tuple[Array, Stats]],
        network: Recurrent,
        params: PyTree,
    ) -> tuple[PyTree, Stats]:
        padded = self.padded()
        return jax.tree.map(jnp.zeros_like, params), loss(params, padded, padded.run(network, params))[1]


def _joined(rows: list[PyTree], room: int) -> PyTree:
    """[room, ...], from the first rows. The others are zero."""
    rows = rows + [jax.tree.map(jnp.zeros_like, rows[0])] * (room - len(rows))
    return jax.tree.map(lambda *parts: jnp.concatenate(parts), *rows)
