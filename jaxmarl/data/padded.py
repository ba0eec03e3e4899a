"""A batch as plain arrays, as PyMARL holds one. Shapes: B episodes, T + 1 timesteps, N agents, A actions."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.data.episodes import Timestep
from jaxmarl.data.packing import PLAIN
from jaxmarl.data.passes import Recurrent
from jaxmarl.data.trees import PyTree, entry, repeated
from jaxmarl_envs.contract import View


class PaddedBatch(NamedTuple):
    """Whole episodes, padded to the time limit.

    An episode of L steps fills timesteps 0 to L, of which the last holds its final view. Beyond that, the
    arrays hold zeros, and only action 0 is available.
    """

    obs: Array  # [B, T + 1, N, obs_size]
    state: Array  # [B, T + 1, state_size]
    avail_actions: Array  # bool[B, T + 1, N, A]
    alive: Array  # bool[B, T + 1, N]
    is_first: Array  # bool[B, T + 1, N]: the agent's memory starts afresh here
    actions: Array  # int[B, T + 1, N]; those at timestep L were chosen and not played
    reward: Array  # [B, T + 1]: the reward to learn from
    mask: Array  # bool[B, T + 1]: the steps that count in the loss, which end before timestep L
    filled: Array  # bool[B, T + 1]: timesteps 0 to L
    terminated: Array  # bool[B, T + 1]: true at step L - 1, unless the episode was only cut short
    importance: Array  # [B]: each episode's weight in a prioritised replay, and otherwise 1
    key: Array  # uint32[2]: a random key for this update
    step_keys: Array  # uint32[B, T + 1, 2]: the keys from which the networks draw
    # Only `batch_loss` is given these. Gradients flow through them.
    hidden: PyTree = None  # [B, T + 1, N, ...]: the online agents' recurrent state after each step
    all_q: Array | None = None  # [B, T + 1, N, A]: their values or logits, unavailable actions included

    @property
    def timesteps(self) -> Timestep:
        """The same arrays as a critic reads them, [B, T + 1, ...]."""
        view = View(self.obs, self.state, self.avail_actions, self.alive, self.is_first)
        last_actions = jnp.roll(self.actions, 1, axis=1).at[:, 0].set(-1)
        return Timestep(view, last_actions, self.actions, self.step_keys)

    def run(self, network: Recurrent, params: PyTree) -> PyTree:
        """Runs the networks along the episodes, step by step in plain JAX, so that any derivative works.

        Args:
            network: `self.teams(spec)` in a Q-learner, or `self.actors(spec)` in any learner.
            params: the weights of all networks, such as `learner.params` or `learner.target`.

        Returns:
            The networks' outputs, [B, T + 1, ...].
        """

        def step(hidden: PyTree, row: Timestep) -> tuple[PyTree, PyTree]:
            hidden, outputs = network.unroll(params, hidden, entry(row, None), PLAIN)
            return hidden, entry(outputs, 0)

        start = repeated(network.start, len(self.mask))
        return time_and_episodes_swapped(
            jax.lax.scan(step, start, time_and_episodes_swapped(self.timesteps))[1]
        )


def time_and_episodes_swapped(tree: PyTree) -> PyTree:
    return jax.tree.map(lambda x: jnp.swapaxes(x, 0, 1), tree)
