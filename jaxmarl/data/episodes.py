"""Whole episodes, their single timesteps, and their outcomes.

Shapes: B episodes, T + 1 timesteps to an episode, N agents.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.data.trees import PyTree
from jaxmarl_envs.contract import Step, View

Outcomes = dict[str, Array]  # each [B]: return, ep_length, battle_won, INVALID, and the environment's info
INVALID = "invalid_probabilities"  # 1 if `explore` or `exploit` gave NaN, or an infinite or negative value
Sums = dict[str, PyTree]  # of outcomes, as `summed` gives them

# What is added to a timestep's key for each other use. The keys of a batch are consecutive (`nth_key`).
TARGET_DRAWS, SECOND_TEAM_DRAWS, MIXER_DRAWS, REWARD_DRAWS, DECISION_DRAWS = (2**bit for bit in range(26, 31))
CRITIC_DRAWS, SHUFFLE_DRAWS, BATCH_DRAWS = 2**25, 2**31 - 2**24, 2**31 - 1


class Episodes(NamedTuple):
    """An episode of L steps fills timesteps 0 to L. What lies beyond them is never read."""

    snapshot: PyTree  # [B, T + 1, ...]
    actions: Array  # int16[B, T + 1, N]; those at timestep L were chosen and not played
    reward: Array  # [B, T + 1]; there is none at timestep L
    length: Array  # int[B]: L
    terminated: Array  # bool[B]: false for an episode that was only cut short
    key: Array | None = None  # uint32[B, 2]: at timestep t, the agents drew from its `nth_key` t


class Timestep(NamedTuple):
    """One moment of one episode, as a learner reads it."""

    view: View
    last_actions: Array  # int[N], -1 at the start
    actions: Array  # int[N]
    key: Array  # uint32[2]: a random key of its own, the same throughout an update

    def with_other_key(self, use: int) -> "Timestep":
        """The same timestep, for draws that must be independent of the online agents'."""
        return self._replace(key=self.key + jnp.uint32(use))

    def of_agent(self, agent: Array | int) -> "Timestep":
        """The same timestep, for a team of that one agent."""
        view, own = self.view, jnp.reshape(agent, 1)
        view = View(view.obs[own], view.state, view.avail_actions[own], view.alive[own], view.is_first[own])
        return Timestep(view, self.last_actions[own], self.actions[own], self.key)


class Transition(NamedTuple):
    """One step of one episode: what was seen, what was done, and what followed."""

    view: View
    actions: Array  # int[N]
    reward: Array  # []: the environment's
    next_view: View
    key: Array  # uint32[2]: a random key of its own


def each_timestep(function: Callable[..., PyTree]) -> Callable[..., PyTree]:
    """Makes a function of one timestep take and give arrays with two leading axes, of rows and lanes."""

    def of_block(*blocks: PyTree) -> PyTree:
        shape = jax.tree.leaves(blocks)[0].shape[:2]
        flat = jax.tree.map(lambda x: x.reshape(math.prod(shape), *x.shape[2:]), blocks)
        return jax.tree.map(lambda x: x.reshape(*shape, *x.shape[1:]), jax.vmap(function)(*flat))

    return of_block


def outcomes_of(last: Step, total: Array, length: Array, is_invalid: Array) -> Outcomes:
    """From an episode's last step, its return and its length."""
    outcomes = {
        "return": total,
        "ep_length": length,
        "battle_won": last.won,
        INVALID: is_invalid,
        **last.info,
    }
    return {name: value.astype(jnp.float32) for name, value in outcomes.items()}


def summed(outcomes: Outcomes, counts: Array | None = None, earlier: Sums | None = None) -> Sums:
    """The sums from which the episodes' means, and the spread of their returns, can be worked out.

    Returns are also summed as offsets from the first one. Their own squares would round the spread away.

    Args:
        outcomes: each [B].
        counts: bool[B], if only some of the episodes count.
        earlier: sums to add to.
    """
    origin = outcomes["return"].ravel()[0]
    if earlier:
        origin = jnp.where(earlier["count"] > 0, earlier["return_origin"], origin)
    offsets = outcomes["return"] - origin
    terms = outcomes | {
        "count": jnp.ones_like(offsets),
        "return_offset": offsets,
        "return_squared": offsets**2,
    }
    sums = {name: values.sum(where=True if counts is None else counts) for name, values in terms.items()}
    if earlier:
        sums = {name: earlier[name] + total for name, total in sums.items()}
    return sums | {"return_origin": origin}


def only(episodes: Episodes, kept: Array) -> Episodes:
    """Makes the episodes that are not `kept` (bool[B]) empty, so that a batch gives them no place."""
    return episodes._replace(length=episodes.length * kept, terminated=episodes.terminated | ~kept)
