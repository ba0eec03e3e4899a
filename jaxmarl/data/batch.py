"""Sampled episodes, and the passes that a learner makes over them.

`packing.py` draws how the episodes are laid out. A pass stops after the last block that is in use, and only
one block's observations exist at a time.

Shapes: B episodes, R lanes, S rows, K rows to a block, N agents.
"""

import copy
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl.data.activations import Network, TwoPasses
from jaxmarl.data.episodes import REWARD_DRAWS, Episodes, Timestep, Transition, each_timestep
from jaxmarl.data.in_place import write_slice
from jaxmarl.data.packing import Layout, pack
from jaxmarl.data.seeds import most_of_any_seed, nth_key
from jaxmarl.data.trees import PyTree, Stats, entry, repeated
from jaxmarl_envs.contract import View

# (params, timestep, the network's outputs, constants) -> (loss, statistics), for one timestep
Loss = Callable[[PyTree, Timestep, PyTree, PyTree], tuple[Array, PyTree]]
Body = Callable[[PyTree, Array], tuple[PyTree, PyTree]]  # as for `lax.scan`, with an index as its input


class Tape(NamedTuple):
    """What a forward pass keeps for `Batch.gradient`."""

    passes: TwoPasses
    params: PyTree
    hidden: PyTree  # the state that entered each block
    activations: PyTree  # of each block


class Batch:
    """The episodes of one update.

    Attributes:
        mask: bool[S, R], true where a step was played.
        reward: [S, R], zero elsewhere.
        discount: bool[S, R], false after a last step too.
        episode: int[S, R], the index of the episode that each place holds.
        t: int[S, R], the time in that episode.
        key: uint32[2], a random key for this update.
    """

    def __init__(
        self,
        episodes: Episodes,
        observe: Callable[[PyTree], View],
        layout: Layout,
        key: Array,
        importance: Array | None = None,
    ) -> None:
        """`importance` [B] weighs each episode's loss."""
        self.episodes, self._observe, self._block = episodes, observe, layout.block
        self._keeps_activations, self.key, self._importance = layout.keeps_activations, key, importance
        self.layout = layout
        self.episode, self.t, filled = pack(episodes, layout)
        self._most_blocks = len(filled) // layout.block
        length = episodes.length[self.episode]
        self.mask = filled & (self.t < length)
        self.reward = jnp.where(self.mask, episodes.reward[self.episode, self.t], 0)
        self.discount = self.mask & ~(episodes.terminated[self.episode] & (self.t == length - 1))
        rows = filled.sum(0).max()
        self._n_rows = most_of_any_seed(rows) if layout.all_seeds_at_once else rows
        # Every pass uses this, and `jit` lets it be traced once.
        self._timesteps = jax.jit(self._timesteps_of_block, inline=True)

    def map_transitions(self, function: Callable[[Transition], PyTree]) -> PyTree:
        """Applies a function to each transition. Its results, [S, R, ...], are zero where `mask` is false."""

        def transition(episode: Array, t: Array) -> Transition:
            last = jnp.maximum(self.episodes.length[episode] - 1, 0)
            t = jnp.minimum(t, last)
            now, after = self._timestep(episode, t), self._timestep(episode, t + 1)
            key = now.with_other_key(REWARD_DRAWS).key
            return Transition(now.view, now.actions, self.episodes.reward[episode, t], after.view, key)

        def of_block(_: PyTree, b: Array) -> tuple[PyTree, PyTree]:
            return (), self.each(function)(each_timestep(transition)(*self._cut((self.episode, self.t), b)))

        return self._where_played(self._over_blocks(of_block, ())[1])

    def mean(self, values: Array) -> Array:
        """The mean of [S, R, ...] over the steps played."""
        values = values.reshape(*self.mask.shape, -1).mean(-1)
        return jnp.where(self.mask, values, 0).sum() / self._steps

    def means(self, stats: Stats) -> Stats:
        """The `mean` of each of several arrays [S, R], in one kernel."""
        sums = jnp.where(self.mask, jnp.stack(list(stats.values())), 0).sum((1, 2))
        return dict(zip(stats, sums / self._steps, strict=True))

    def episode_means(self, values: Array) -> Array:
        """The mean of [S, R] over each episode's steps: [B]."""
        sums = jnp.zeros(len(self.episodes.length)).at[self.episode].add(jnp.where(self.mask, values, 0))
        return sums / jnp.maximum(self.episodes.length, 1)

    def with_reward(self, reward: Array) -> Self:
        """The same batch with other rewards, [S, R]."""
        other = copy.copy(self)
        other.reward = reward
        return other

    def with_mask(self, mask: Array) -> Self:
        """The same batch, of whose steps only some (bool[S, R]) count in means and gradients."""
        other = copy.copy(self)
        other.mask = mask
        return other

    def map_all(self, function: Callable[[Timestep], PyTree]) -> PyTree:
        """Applies a function to each timestep, with those in which episodes were cut short: [S, R, ...]."""
        return self._over_blocks(lambda _, b: ((), self.each(function)(self._timesteps(b))), ())[1]

    def each(self, function: Callable[..., PyTree]) -> Callable[..., PyTree]:
        """Makes a function of one timestep take and give blocks, [K, R, ...]."""
        return each_timestep(function)

    def row(self, s: Array) -> Timestep:
        """The timesteps of one row: [R, ...]."""
        return jax.vmap(self._timestep)(self.episode[s], self.t[s])

    def at(self, rows: Array, lanes: Array) -> Timestep:
        """The timesteps at some places, given as two arrays of [K, R']."""
        return each_timestep(self._timestep)(self.episode[rows, lanes], self.t[rows, lanes])

    def endings(self) -> Timestep:
        """The timestep that followed each episode's last step: [B, ...]."""
        return jax.vmap(self._timestep)(jnp.arange(len(self.episodes.length)), self.episodes.length)

    def scan_rows(self, body: Body, carry: PyTree, reverse: bool = False) -> tuple[PyTree, PyTree]:
        """`lax.scan` of `body(carry, s)` over the rows of the blocks in use. Outputs are [S, ...]."""

        def rows(carry: PyTree, b: Array) -> tuple[PyTree, PyTree]:
            return jax.lax.scan(body, carry, b * self._block + jnp.arange(self._block), reverse=reverse)

        return self._over_blocks(rows, carry, reverse)

    def unroll(self, network: Callable[[PyTree, Timestep], tuple[PyTree, PyTree]], hidden: PyTree) -> PyTree:
        """The outputs [S, R, ...] of a recurrent network of blocks, from one lane's first `hidden` state."""
        start = repeated(hidden, self.mask.shape[1])
        return self._over_blocks(lambda hidden, b: network(hidden, self._timesteps(b)), start)[1]

    def forward(
        self,
        network: Network,
        params: PyTree,
        hidden: PyTree,
        alongside: Network | None = None,
        state: PyTree = (),
    ) -> tuple[Tape, PyTree]:
        """Runs a recurrent network along the lanes, and keeps what its gradient will need.

        Args:
            network: `(params, hidden, timesteps) -> (hidden, outputs)`, for one block.
            params: the weights that the gradient will be taken with respect to.
            hidden: one lane's first hidden state.
            alongside: `(outputs, state, timesteps) -> (state, results)`, for work on each block that has no
                gradient, such as a target network's. By default the results are the outputs.
            state: one lane's first state for `alongside`.

        Returns:
            The tape, and the results, [S, R, ...].
        """
        passes = TwoPasses(network, self._keeps_activations)

        def body(carry: tuple[PyTree, PyTree], b: Array) -> tuple[PyTree, PyTree]:
            (entering, state), timesteps = carry, self._timesteps(b)
            leaving, outputs, activations = passes.forward(params, entering, timesteps)
            state, results = alongside(outputs, state, timesteps) if alongside else (state, outputs)
            return (leaving, state), ((entering, activations), results)

        start = repeated((hidden, state), self.mask.shape[1])
        kept, results = self._over_blocks(body, start, unread=(True, False))[1]
        return Tape(passes, params, *kept), results

    def gradient(self, loss: Loss, tape: Tape, constants: PyTree) -> tuple[PyTree, PyTree]:
        """The gradient of the mean loss over all steps, through whole episodes.

        JAX cannot differentiate a loop of traced length, so this walks back through the blocks itself.

        Args:
            loss: of one timestep.
            tape: from `forward`. The gradient is with respect to its `params`.
            constants: [S, R, ...], such as targets.

        Returns:
            The gradient, and the mean of each of the loss's statistics at each timestep, [S, R].
        """
        weights = self.mask / self._steps
        if self._importance is not None:
            weights *= self._importance[self.episode]

        def back(carry: tuple[PyTree, PyTree], b: Array) -> tuple[PyTree, PyTree]:
            (grads, hidden_grad), timesteps = carry, self._timesteps(b)
            hidden, activations = self._cut((tape.hidden, tape.activations), b)
            outputs, pull_back = tape.passes.resume(tape.params, hidden, timesteps, activations)
            weight, own_constants = self._cut((weights, constants), b)

            def of_block(params: PyTree, outputs: PyTree) -> tuple[Array, Stats]:
                losses, stats = each_timestep(partial(loss, params))(timesteps, outputs, own_constants)
                return losses, jax.tree.map(lambda x: x.reshape(*weight.shape, -1).mean(-1), stats)

            _, pull_back_loss, stats = jax.vjp(of_block, tape.params, outputs, has_aux=True)
            direct, output_grad = pull_back_loss(weight)
            through_network, earlier = pull_back((jax.tree.map(_as_gradient, hidden_grad), output_grad))
            hidden_grad = jax.tree.map(lambda old, new: new if _is_real(old) else old, hidden_grad, earlier)
            grads = jax.tree.map(lambda *parts: sum(parts), grads, direct, through_network)
            return (grads, hidden_grad), stats

        zeros = jax.tree.map(jnp.zeros_like, (tape.params, self._cut(tape.hidden, jnp.int32(0))))
        (grads, _), stats = self._over_blocks(back, zeros, reverse=True)
        return grads, stats

    @property
    def _steps(self) -> Array:
        return jnp.maximum(self.mask.sum(), 1)

    def _where_played(self, values: PyTree) -> PyTree:
        def masked(x: Array) -> Array:
            return jnp.where(jnp.expand_dims(self.mask, range(2, x.ndim)), x, jnp.zeros_like(x))

        return jax.tree.map(masked, values)

    def _timestep(self, episode: Array, t: Array) -> Timestep:
        view = self._observe(entry(self.episodes.snapshot, (episode, t)))
        view = view._replace(is_first=view.is_first | (t == 0))  # whatever the environment says
        actions, previous = (self.episodes.actions[episode, u].astype(jnp.int32) for u in (t, t - 1))
        key = nth_key(self.key, episode * self.episodes.reward.shape[1] + t)
        return Timestep(view, jnp.where(t > 0, previous, -1), actions, key)

    def _timesteps_of_block(self, b: Array) -> Timestep:
        return each_timestep(self._timestep)(*self._cut((self.episode, self.t), b))

    def _cut(self, stacked: PyTree, b: Array) -> PyTree:
        """One block's part of arrays that hold all blocks end to end."""

        def part(x: Array) -> Array:
            size = len(x) // self._most_blocks
            return jax.lax.dynamic_slice_in_dim(x, b * size, size, allow_negative_indices=False)

        return jax.tree.map(part, stacked)

    def _over_blocks(
        self, body: Body, carry: PyTree, reverse: bool = False, unread: PyTree = False
    ) -> tuple[PyTree, PyTree]:
        """`lax.scan` over the blocks in use, whose count is traced. Their outputs are laid end to end.

        The outputs have room for all blocks. It is zeroed, except in those that `unread` marks: of these,
        only the blocks in use are ever read.
        """
        count = -(-self._n_rows // self._block)
        traced = jax.jit(body, inline=True)  # so that it is traced once

        def room(unread: bool, shapes: PyTree) -> PyTree:
            allocate = jax.lax.empty if unread else jnp.zeros
            return jax.tree.map(
                lambda x: allocate((self._most_blocks * len(x), *x.shape[1:]), x.dtype), shapes
            )

        def advance(i: Array, state: tuple[PyTree, PyTree]) -> tuple[PyTree, PyTree]:
            b = count - 1 - i if reverse else i
            carry, output = traced(state[0], b)

            def write(stacked: Array, new: Array) -> Array:
                return write_slice(stacked, new, b * len(new), axis=0)

            return carry, jax.tree.map(write, state[1], output)

        outputs = jax.tree.map(room, unread, traced.eval_shape(carry, jnp.int32(0))[1])
        return jax.lax.fori_loop(jnp.int32(0), count, advance, (carry, outputs))


def _is_real(x: Array) -> bool:
    return jnp.issubdtype(x.dtype, jnp.inexact)


def _as_gradient(x: Array) -> Array | np.ndarray:
    """A recurrent state may hold integers, whose gradient has an empty type that no loop can carry."""
    return x if _is_real(x) else np.zeros(x.shape, jax.dtypes.float0)
