"""PPO's minibatches: a batch cut into chunks of episodes, which are shuffled and dealt into equal parts.

A chunk begins at a multiple of the chunk length within its episode, and the last of an episode may be short.
Without a chunk length, each episode is one chunk. Shapes: a batch of S rows in R lanes; P = S · R places.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.data.batch import Batch
from jaxmarl.data.blocks import summed_over
from jaxmarl.data.episodes import SHUFFLE_DRAWS, each_timestep
from jaxmarl.data.passes import Loss, Recurrent, step_means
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
        self._observed = batch.map_all(lambda timestep: timestep) if batch.layout.keeps_views else None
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
        self,
        part: Minibatch,
        network: Recurrent,
        loss: Loss,
        params: PyTree,
        hidden: PyTree,
        constants: PyTree,
    ) -> tuple[PyTree, Stats]:
        """The gradient of the mean loss over a minibatch's steps, and the means of the loss's statistics.

        Args:
            part: the minibatch.
            network: as for `Batch.run`.
            loss: of one timestep.
            params: the weights.
            hidden: with a chunk length, the state that followed each timestep, [S, R, ...]. A chunk starts
                from there, and no gradient flows into it.
            constants: [S, R, ...], such as targets.
        """
        if self._length is None:

            def through_episodes(episodes: Batch, constants: PyTree) -> tuple[PyTree, Stats]:
                grads, stats = episodes.run(network, params)[0].gradient(loss, constants)
                return grads, episodes.means(stats)

            return self._batch.with_mask(part.mask).add_up(through_episodes, constants)

        layout, steps = self._batch.layout, jnp.maximum(part.mask.sum(), 1)
        width = max(min(layout.chunk_steps // self._length, len(part.starts)), 1)  # chunks at a time

        def of_block(params: PyTree, block: Array) -> tuple[Array, Stats]:
            rows, lanes, is_played = self._places(part, block * width + jnp.arange(width))
            timesteps = (
                entry(self._observed, (rows, lanes)) if self._observed else self._batch.at(rows, lanes)
            )
            weights, start = is_played / steps, entry(hidden, (jnp.maximum(rows[0] - 1, 0), lanes[0]))
            outputs = network.unroll(params, start, timesteps, layout)[1]
            losses, stats = each_timestep(partial(loss, params))(
                timesteps, outputs, entry(constants, (rows, lanes))
            )
            stats = step_means(stats)
            sums = jnp.where(is_played, jnp.stack(list(stats.values())) * weights, 0).sum((1, 2))
            return (losses * weights).sum(), dict(zip(stats, sums, strict=True))

        blocks = -(-part.size // width)
        if layout.all_seeds_at_once:
            blocks = most_of_any_seed(blocks)
        with jax.named_scope("chunks"):  # by which the benchmarks know this loop
            return summed_over(blocks, partial(jax.grad(of_block, has_aux=True), params))

    def _places(self, part: Minibatch, chunks: Array) -> tuple[Array, Array, Array]:
        """The rows and lanes of some chunks' steps, and whether each was played. All are [length, chunks].

        A place that was not played repeats its chunk's last, so that what is computed from it is finite.
        """
        assert self._length
        batch, is_real = self._batch, chunks < part.size
        first, lanes = jnp.divmod(part.starts[jnp.where(is_real, chunks, 0)], batch.mask.shape[1])
        left = batch.episodes.length[batch.episode[first, lanes]] - batch.t[first, lanes]
        steps = jnp.arange(self._length)[:, None]
        is_played = is_real & (steps < left)
        return (
            first + jnp.minimum(steps, jnp.maximum(left - 1, 0)),
            jnp.broadcast_to(lanes, is_played.shape),
            is_played,
        )
