"""A batch whose passes are Python loops, so that the functions that it calls get numbers and not tracers."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp

from jaxmarl.data.batch import Batch, Body, Loss, Tape
from jaxmarl.data.trees import PyTree, entry


class EagerBatch(Batch):
    """It must be used under `jax.disable_jit`, and holds one episode in one lane, with one row to a block.

    Shapes: S rows.
    """

    def each(self, function: Callable[..., PyTree]) -> Callable[..., PyTree]:
        def of_block(*blocks: PyTree) -> PyTree:
            return jax.tree.map(lambda x: jnp.asarray(x)[None, None], function(*entry(blocks, (0, 0))))

        return of_block

    def gradient(self, loss: Loss, tape: Tape, constants: PyTree) -> tuple[PyTree, PyTree]:
        """Calls the loss at each step that was played, in order. The gradient that it gives is zero."""
        stats = []
        for s in map(jnp.int32, range(int(self.mask.sum()))):
            timesteps = self._timesteps(s)
            outputs = tape.passes.forward(tape.params, self._cut(tape.hidden, s), timesteps)[1]
            own = self.each(partial(loss, tape.params))(timesteps, outputs, self._cut(constants, s))[1]
            stats.append(jax.tree.map(lambda x: x.reshape(1, 1, -1).mean(-1), own))
        return jax.tree.map(jnp.zeros_like, tape.params), self._joined(stats)

    def _over_blocks(
        self, body: Body, carry: PyTree, reverse: bool = False, unread: PyTree = False
    ) -> tuple[PyTree, PyTree]:
        order, outputs = slice(None, None, -1 if reverse else 1), []
        for b in range(int(self._n_rows))[order]:
            carry, output = body(carry, jnp.int32(b))
            outputs.append(output)
        return carry, self._joined(outputs[order])

    def _joined(self, rows: list[PyTree]) -> PyTree:
        """[S, ...], from the first rows. The others are zero."""
        rows = rows + [jax.tree.map(jnp.zeros_like, rows[0])] * (len(self.mask) - len(rows))
        return jax.tree.map(lambda *parts: jnp.concatenate(parts), *rows)
