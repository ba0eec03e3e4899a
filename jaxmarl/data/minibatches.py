"""PPO's minibatches: a batch cut into chunks of episodes, which are shuffled and dealt into equal parts.

A chunk begins at a multiple of the chunk length within its episode, and the last of an episode may be short.
Without a chunk length, each episode is one chunk. Shapes: a batch of S rows in R lanes; P = S · R places.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.data.activations import Network
from jaxmarl.data.batch import Batch, Loss
from jaxmarl.data.episodes import SHUFFLE_DRAWS, each_timestep
from jaxmarl.data.seeds import most_of_any_seed, nth_key
from jaxmarl.data.trees import PyTree, Stats, entry


class Minibatch(NamedTuple):
    mask: Array  # bool[S, R]: its steps
    starts: Array  # int[P]: the first place of each of its chunks, as row · R + lane, and then others
    size: Array  # int[]: the number of its chunks


class Minibatches:
    def __init__(self, batch: Batch, chunk_length: int | None, parts: int) -> None:
        self._batch, self._length, self._parts = batch, chunk_length, parts
        self._offset = batch.t % chunk_length if chunk_length else batch.t  # [S, R], within the chunk
        self._is_start = (batch.mask & (self._offset == 0)).ravel()
        if parts == 1:
            starts = jnp.flatnonzero(self._is_start, size=self._is_start.size)
            self._whole = Minibatch(batch.mask, starts, self._is_start.sum())

    def part(self, epoch: Array, index: Array) -> Minibatch:
        """Each epoch shuffles the chunks anew, and leaves out those that do not divide evenly."""
        if self._parts == 1:
            return self._whole
        batch, size = self._batch, self._is_start.sum() // self._parts
        draws = jax.random.uniform(nth_key(batch.key, SHUFFLE_DRAWS + epoch), self._is_start.shape)
        order = jnp.roll(jnp.argsort(jnp.where(self._is_start, draws, 2)), -index * size)
        is_chosen = jnp.zeros_like(self._is_start).at[order].set(jnp.arange(len(order)) < size)
        rows, lanes = jnp.indices(batch.mask.shape)
        return Minibatch(batch.mask & is_chosen.reshape(rows.shape)[rows - self._offset, lanes], order, size)

    def gradient(
        self, part: Minibatch, network: Network, loss: Loss, params: PyTree, hidden: PyTree, constants: PyTree
    ) -> tuple[PyTree, Stats]:
        """The gradient of the mean loss over a minibatch's steps, and the means of the loss's statistics.

        Args:
            part: the minibatch.
            network: as for `Batch.forward`.
            loss: of one timestep.
            params: the weights.
            hidden: without a chunk length, one lane's first recurrent state. With one, the state that
                followed each timestep, [S, R, ...]. A chunk starts from there, and no gradient flows into it.
            constants: [S, R, ...], such as targets.
        """
        if self._length is None:
            batch = self._batch.with_mask(part.mask)
            tape = batch.forward(network, params, hidden, lambda *_: ((), ()))[0]
            grads, stats = batch.gradient(loss, tape, constants)
            return grads, batch.means(stats)

        layout, steps = self._batch.layout, jnp.maximum(part.mask.sum(), 1)
        width = max(min(layout.chunk_steps // self._length, len(part.starts)), 1)  # chunks at a time

        def of_block(params: PyTree, block: Array) -> tuple[Array, Stats]:
            rows, lanes, is_played = self._places(part, block * width + jnp.arange(width))
            timesteps, weights = self._batch.at(rows, lanes), is_played / steps
            outputs = network(params, entry(hidden, (jnp.maximum(rows[0] - 1, 0), lanes[0])), timesteps)[1]
            losses, stats = each_timestep(partial(loss, params))(
                timesteps, outputs, entry(constants, (rows, lanes))
            )
            means = jnp.stack([values.reshape(*weights.shape, -1).mean(-1) for values in stats.values()])
            sums = jnp.where(is_played, means * weights, 0).sum((1, 2))
            return (losses * weights).sum(), dict(zip(stats, sums, strict=True))

        one_block = jax.jit(jax.grad(of_block, has_aux=True), inline=True)  # so that it is traced once
        zeros = jax.tree.map(jnp.zeros_like, one_block.eval_shape(params, jnp.int32(0)))
        blocks = -(-part.size // width)
        blocks = most_of_any_seed(blocks) if layout.all_seeds_at_once else blocks

        def add_block(block: Array, total: PyTree) -> PyTree:
            return jax.tree.map(jnp.add, total, one_block(params, block))

        with jax.named_scope("chunks"):  # by which the benchmarks know this loop
            return jax.lax.fori_loop(jnp.int32(0), blocks, add_block, zeros)

    def _places(self, part: Minibatch, chunks: Array) -> tuple[Array, Array, Array]:
        """The rows and lanes of some chunks' steps, and whether each was played. All are [length, chunks].

        A place that was not played repeats its chunk's first, so that what is computed from it is finite.
        """
        assert self._length
        batch, is_real = self._batch, chunks < part.size
        first, lanes = jnp.divmod(part.starts[jnp.where(is_real, chunks, 0)], batch.mask.shape[1])
        left = batch.episodes.length[batch.episode[first, lanes]] - batch.t[first, lanes]
        steps = jnp.arange(self._length)[:, None]
        is_played = is_real & (steps < left)
        return first + steps * is_played, jnp.broadcast_to(lanes, is_played.shape), is_played
