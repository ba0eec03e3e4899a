"""Minibatches: a batch cut into chunks of episodes, or into whole ones, which are dealt into equal parts.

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

_MOST_EPOCHS = 4096  # before two shuffles share a key


class Minibatch(NamedTuple):
    batch: Batch  # the whole batch, whose mask marks this minibatch's steps
    starts: Array  # int[P]: the first place of each of its chunks, as row · R + lane, and then others
    size: Array  # int[]: the number of its chunks


class Minibatches:
    """Deals a batch's chunks of `chunk_length` steps, as PPO does, and takes gradients through them."""

    def __init__(self, batch: Batch, chunk_length: int | None) -> None:
        self._batch, self._length = batch, chunk_length
        self._offset = batch.t % chunk_length if chunk_length else batch.t  # [S, R], within the chunk
        self._is_start = (batch.mask & (self._offset == 0)).ravel()
        self._observed = batch.map_all(lambda timestep: timestep) if batch.layout.keeps_views else None
        self._whole = self.of(batch.mask)

    def of(self, mask: Array) -> Minibatch:
        """The minibatch of some whole chunks, whose steps are marked by bool[S, R]."""
        is_start = self._is_start & mask.ravel()
        return Minibatch(
            self._batch.with_mask(mask), jnp.flatnonzero(is_start, size=mask.size), is_start.sum()
        )

    def part(self, parts: int, count: Array, shuffle: Array | int = 0) -> Minibatch:
        """The minibatch of an optimiser step. Each epoch shuffles anew, and leaves out any remainder.

        Args:
            parts: the minibatches to an epoch.
            count: the optimiser steps before this one, in this update.
            shuffle: each number gives other shuffles.
        """
        if parts == 1:
            return self._whole
        batch, size = self._batch, self._is_start.sum() // parts
        epoch, index = jnp.divmod(count, parts)
        key = nth_key(batch.key, SHUFFLE_DRAWS + _MOST_EPOCHS * shuffle + epoch)
        draws = jax.random.uniform(key, self._is_start.shape)
        order = jnp.roll(jnp.argsort(jnp.where(self._is_start, draws, 2)), -index * size)
        is_chosen = jnp.zeros_like(self._is_start).at[order].set(jnp.arange(len(order)) < size)
        rows, lanes = jnp.indices(batch.mask.shape)
        mask = batch.mask & is_chosen.reshape(rows.shape)[rows - self._offset, lanes]
        return Minibatch(batch.with_mask(mask), order, size)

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

            return part.batch.add_up(through_episodes, constants)

        layout, steps = self._batch.layout, jnp.maximum(part.batch.mask.sum(), 1)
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


class EpisodeMinibatches:
    """Deals whole episodes, and packs each minibatch by itself.

    The episodes go round from the longest to the shortest, in a random order within each round. So the
    minibatches' steps differ by at most one episode's, and each fits an array of a fixed size.
    """

    def __init__(self, batch: Batch, parts: int) -> None:
        self._batch, self._rewards = batch, batch.by_episode(batch.reward)
        self.parts = min(parts, len(self._rewards))

    def part(self, count: Array) -> Batch:
        """The minibatch of the optimiser step that follows `count` others in this update."""
        batch, (episodes, timesteps) = self._batch, self._rewards.shape
        epoch, own = jnp.divmod(count, self.parts)
        tie_key, round_key, batch_key = jax.random.split(nth_key(batch.key, SHUFFLE_DRAWS + epoch), 3)
        order = jnp.argsort(jax.random.uniform(tie_key, (episodes,)) - batch.episodes.length)
        rounds = jnp.arange(-(-episodes // self.parts))
        turns = jnp.argsort(jax.random.uniform(round_key, (len(rounds), self.parts)))[:, own]
        ranks = rounds * self.parts + turns
        index = order[jnp.minimum(ranks, episodes - 1)]
        most_steps = batch.layout.most_steps and batch.layout.most_steps // self.parts + timesteps
        part = batch.of_episodes(index, ranks < episodes, most_steps, jax.random.fold_in(batch_key, own))
        return part.with_reward(jnp.where(part.mask, self._rewards[index[part.episode], part.t], 0))
