"""Sampled episodes, and what a learner can compute over them.

`packing.py` draws how the episodes are laid out. Shapes: B episodes, S rows in R lanes, N agents.
"""

import copy
from collections.abc import Callable
from typing import Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.data.activations import TwoPasses
from jaxmarl.data.blocks import Blocks, Body, OneBlock, summed_over
from jaxmarl.data.episodes import (
    BATCH_DRAWS,
    REWARD_DRAWS,
    TARGET_DRAWS,
    Episodes,
    Timestep,
    Transition,
    each_timestep,
    only,
)
from jaxmarl.data.packing import Layout, pack
from jaxmarl.data.padded import PaddedBatch, time_and_episodes_swapped
from jaxmarl.data.passes import ForwardPass, Recurrent
from jaxmarl.data.seeds import most_of_any_seed, nth_key
from jaxmarl.data.trees import PyTree, Stats, entry, repeated, zero_unless
from jaxmarl_envs.contract import View


class Batch:
    """The episodes of one update, laid end to end in R lanes of S rows, so that no padding is computed.

    Within a lane, the row after a step holds the same episode's next timestep, unless it has terminated.

    Attributes:
        mask: bool[S, R], true where a step was played.
        reward: [S, R], zero elsewhere.
        discount: bool[S, R], false after a last step too.
        episode: int[S, R], the index of the episode that each place holds.
        t: int[S, R], the time in that episode.
        key: uint32[2], a random key for this update.
    """

    _blocks_class, _pass_class = Blocks, ForwardPass

    def __init__(
        self,
        episodes: Episodes,
        observe: Callable[[PyTree], View],
        layout: Layout,
        key: Array,
        importance: Array | None = None,
    ) -> None:
        """`importance` [B] weighs each episode's loss."""
        self.episodes, self.layout, self.key = episodes, layout, key
        self._observe, self._importance = observe, importance
        self.episode, self.t, filled = pack(episodes, layout)
        self._filled = filled
        length = episodes.length[self.episode]
        self.mask = filled & (self.t < length)
        self.reward = jnp.where(self.mask, episodes.reward[self.episode, self.t], 0)
        self.discount = self.mask & ~(episodes.terminated[self.episode] & (self.t == length - 1))
        self._steps = jnp.maximum(self.mask.sum(), 1)

        def observed(b: Array) -> Timestep:
            return each_timestep(self._timestep)(*blocks.cut((self.episode, self.t), b))

        count = filled[:: layout.block].sum(0).max()
        if layout.all_seeds_at_once:
            count = most_of_any_seed(count)
        # Every pass observes, and `jit` lets that be traced once.
        blocks = self._blocks_class(len(filled) // layout.block, count, jax.jit(observed, inline=True))
        self._blocks = blocks

    # Means, and copies with other values.

    def mean(self, values: PyTree) -> PyTree:
        """The mean over the steps played: from [S, R, ...] to [...], for each array of a pytree."""
        return jax.tree.map(lambda x: x.sum((0, 1)) / self._steps, zero_unless(self.mask, values))

    def means(self, stats: Stats) -> Stats:
        """The `mean` of each of several arrays [S, R], in one kernel."""
        sums = jnp.where(self.mask, jnp.stack(list(stats.values())), 0).sum((1, 2))
        return dict(zip(stats, sums / self._steps, strict=True))

    def episode_means(self, values: Array) -> Array:
        """The mean of [S, R] over each episode's steps: [B]."""
        return self.by_episode(values).sum(1) / jnp.maximum(self.episodes.length, 1)

    def weights(self, counts: Array) -> Array:
        """[S, R, N], which turn a mean over all agents into one over those that count, bool[S, R, N]."""
        return counts / jnp.maximum(self.mean(counts.mean(-1)), 1e-6)

    def by_episode(self, values: Array) -> Array:
        """From [S, R] to [B, T + 1], which is zero where no step was played."""
        shape = self.episodes.reward.shape
        place = jnp.where(self.mask, self.episode, shape[0]), self.t
        return jnp.zeros(shape, values.dtype).at[place].set(values, mode="drop")

    def of_episodes(self, index: Array, counts: Array, most_steps: int | None, key: Array) -> Self:
        """The episodes at `index` that count (bool), packed anew. They have the environment's rewards."""
        episodes = only(entry(self.episodes, index), counts)
        layout = self.layout._replace(most_steps=most_steps, lanes=min(self.layout.lanes, len(index)))
        return type(self)(episodes, self._observe, layout, key)

    def with_reward(self, reward: Array) -> Self:
        """The same batch with other rewards, [S, R]."""
        other = copy.copy(self)
        other.reward = reward
        return other

    def with_mask(self, mask: Array) -> Self:
        """The same batch, of whose steps only some (bool[S, R]) count in means and gradients."""
        other = copy.copy(self)
        other.mask, other._steps = mask, jnp.maximum(mask.sum(), 1)
        return other

    # Passes of recurrent networks.

    def add_up(self, function: Callable[..., PyTree], *arrays: PyTree) -> PyTree:
        """Calls a function on parts of the batch, each of whole episodes, and adds up its results.

        On a CPU a part is a few episodes, which stay in the cache. On an accelerator it is the whole batch.
        A part's means and gradients are its shares of the batch's, so their sums are the same either way.

        Args:
            function: it gets a part, and that part's rows of each of the `arrays`.
            arrays: [S, R, ...].
        """
        if not self.layout.whole_episodes or isinstance(self._blocks, OneBlock):
            return function(self, *arrays)

        def of_part(b: Array) -> PyTree:
            part = copy.copy(self)
            places = self.episode, self.t, self.mask, self.reward, self.discount
            part.episode, part.t, part.mask, part.reward, part.discount = self._blocks.cut(places, b)
            part._blocks = OneBlock(self._blocks.timesteps(b))
            return function(part, *self._blocks.cut(arrays, b))

        return summed_over(self._blocks.count, of_part)

    def run(
        self,
        network: Recurrent,
        params: PyTree,
        target: PyTree = None,
        each_step: Callable[..., PyTree] = lambda *_: (),
    ) -> tuple[ForwardPass, PyTree]:
        """Runs recurrent networks along the episodes, and keeps what a gradient will need.

        Args:
            network: `self.teams(spec)` in a Q-learner, or `self.actors(spec)` in any learner.
            params: the weights that the gradient will be taken with respect to.
            target: other weights to run alongside, with random draws of their own.
            each_step: a function of one timestep, of its outputs, and of its outputs under any `target`.

        Returns:
            The pass, and the results of `each_step`, [S, R, ...], which have no gradient.
        """
        blocks, layout = self._blocks, self.layout
        passes = TwoPasses(
            lambda weights, state, block: network.unroll(weights, state, block, layout),
            layout.keeps_activations,
        )

        def body(carry: tuple[PyTree, PyTree], b: Array) -> tuple[PyTree, PyTree]:
            entering, target_hidden = carry
            timesteps = blocks.timesteps(b)
            leaving, online, activations = passes.forward(params, entering, timesteps)
            outputs = [online]
            if target is not None:
                own_draws = timesteps.with_other_key(TARGET_DRAWS)
                target_hidden, of_target = network.unroll(target, target_hidden, own_draws, layout)
                outputs.append(of_target)
            results = blocks.each(each_step)(timesteps, *outputs)
            return (leaving, target_hidden), ((entering, activations), results)

        start = repeated(network.start, self.mask.shape[1])
        kept, results = blocks.scan(body, (start, () if target is None else start), unread=(True, False))[1]
        weights = self.mask / self._steps
        if self._importance is not None:
            weights *= self._importance[self.episode]
        return self._pass_class(blocks, weights, passes, params, kept), results

    def unroll(self, network: Recurrent, params: PyTree, each_step: Callable[..., PyTree]) -> PyTree:
        """Like `run`, where no gradient is wanted: the results of `each_step(timestep, outputs)` alone."""

        def body(hidden: PyTree, b: Array) -> tuple[PyTree, PyTree]:
            timesteps = self._blocks.timesteps(b)
            hidden, outputs = network.unroll(params, hidden, timesteps, self.layout)
            return hidden, self._blocks.each(each_step)(timesteps, outputs)

        return self._blocks.scan(body, repeated(network.start, self.mask.shape[1]))[1]

    # Plain arrays.

    def padded(self) -> PaddedBatch:
        """The same episodes as arrays [B, T + 1, ...], for `jax.grad`. Computing their padding is slower."""
        episodes = self.episodes
        episode, t = jnp.indices(episodes.reward.shape)
        length = episodes.length[:, None]
        filled = (t <= length) & (length > 0)
        timesteps = each_timestep(self._timestep)(episode, jnp.minimum(t, length))
        view, actions = zero_unless(filled, (timesteps.view, timesteps.actions))

        return PaddedBatch(
            obs=view.obs,
            state=view.state,
            avail_actions=view.avail_actions.at[..., 0].max(~filled[..., None]),
            alive=view.alive,
            is_first=view.is_first,
            actions=actions,
            reward=self.by_episode(self.reward),
            mask=self.by_episode(self.mask),
            filled=filled,
            terminated=(t == length - 1) & episodes.terminated[:, None],
            importance=jnp.ones(len(t)) if self._importance is None else self._importance,
            key=nth_key(self.key, BATCH_DRAWS),
            step_keys=timesteps.key,
        )

    def padded_gradient(
        self,
        loss: Callable[[PyTree, PaddedBatch, PyTree], tuple[Array, Stats]],
        network: Recurrent,
        params: PyTree,
    ) -> tuple[PyTree, Stats]:
        """The gradient of `loss(params, padded batch, the network's outputs)`, and its statistics."""
        padded = self.padded()

        def of_params(params: PyTree) -> tuple[Array, Stats]:
            if not self.layout.kernel:
                return loss(params, padded, padded.run(network, params))
            start, timesteps = repeated(network.start, len(padded.mask)), padded.timesteps
            outputs = network.unroll(params, start, time_and_episodes_swapped(timesteps), self.layout)[1]
            return loss(params, padded, time_and_episodes_swapped(outputs))

        return jax.grad(of_params, has_aux=True)(params)

    # Single timesteps.

    def map_transitions(self, function: Callable[[Transition], PyTree]) -> PyTree:
        """Applies a function to each transition. Its results, [S, R, ...], are zero where `mask` is false."""

        def transition(episode: Array, t: Array) -> Transition:
            last = jnp.maximum(self.episodes.length[episode] - 1, 0)
            t = jnp.minimum(t, last)
            now, after = self._timestep(episode, t), self._timestep(episode, t + 1)
            key = now.with_other_key(REWARD_DRAWS).key
            return Transition(now.view, now.actions, self.episodes.reward[episode, t], after.view, key)

        def of_block(_: PyTree, b: Array) -> tuple[PyTree, PyTree]:
            transitions = each_timestep(transition)(*self._blocks.cut((self.episode, self.t), b))
            return (), self._blocks.each(function)(transitions)

        return zero_unless(self.mask, self._blocks.scan(of_block, ())[1])

    def map_all(self, function: Callable[[Timestep], PyTree]) -> PyTree:
        """Applies a function to each timestep, with those in which episodes were cut short: [S, R, ...]."""
        blocks = self._blocks
        return blocks.scan(lambda _, b: ((), blocks.each(function)(blocks.timesteps(b))), ())[1]

    def row(self, s: Array) -> Timestep:
        """The timesteps of one row: [R, ...]."""
        return jax.vmap(self._timestep)(self.episode[s], self.t[s])

    def at(self, rows: Array, lanes: Array) -> Timestep:
        """The timesteps at some places, given as two arrays of [K, R']."""
        return each_timestep(self._timestep)(self.episode[rows, lanes], self.t[rows, lanes])

    def all_timesteps(self) -> tuple[Timestep, Array]:
        """The timesteps in one flat array [P, ...], and which of its places hold one, bool[P]."""
        room = self.episodes.reward.size
        if self.layout.most_steps:
            room = min(room, self.layout.most_steps + len(self.episodes.length))
        places = jnp.nonzero(self._filled, size=room)
        timesteps = jax.vmap(self._timestep)(self.episode[places], self.t[places])
        return timesteps, jnp.arange(room) < self._filled.sum()

    def endings(self) -> Timestep:
        """The timestep that followed each episode's last step: [B, ...]."""
        return jax.vmap(self._timestep)(jnp.arange(len(self.episodes.length)), self.episodes.length)

    def scan_rows(self, body: Body, carry: PyTree, reverse: bool = False) -> tuple[PyTree, PyTree]:
        """`lax.scan` of `body(carry, s)` over the rows of the blocks in use. Outputs are [S, ...]."""
        size = self.layout.block

        def rows(carry: PyTree, b: Array) -> tuple[PyTree, PyTree]:
            return jax.lax.scan(body, carry, b * size + jnp.arange(size), reverse=reverse)

        return self._blocks.scan(rows, carry, reverse)

    def _timestep(self, episode: Array, t: Array) -> Timestep:
        view = self._observe(entry(self.episodes.snapshot, (episode, t)))
        view = view._replace(is_first=view.is_first | (t == 0))  # whatever the environment says
        actions, previous = (self.episodes.actions[episode, u].astype(jnp.int32) for u in (t, t - 1))
        if self.episodes.key is None:
            key = nth_key(self.key, episode * self.episodes.reward.shape[1] + t)
        else:  # the draws with which the step was played
            key = nth_key(self.episodes.key[episode], t)
        return Timestep(view, jnp.where(t > 0, previous, -1), actions, key)
