"""What a mixer is given, and how it is called. Shapes: N agents, A actions.

A mixer is any Flax module with `__call__(q, team)`, written for one step of one episode. `q` [N] holds the
values of `team.actions`, and the result is a scalar.
"""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.data.trees import Params, PyTree
from jaxmarl.networks.calling import NOTHING_SOWN, Sown, call, initialise
from jaxmarl_common.errors import require
from jaxmarl_envs.contract import EnvSpec


class Team(NamedTuple):
    """The agents at one step of one episode, as a mixer and a Q-learner see them."""

    state: Array  # [state_size]
    obs: Array  # [N, obs_size]
    hidden: PyTree  # [N, ...]: the agents' recurrent state after this step; gradients flow through it
    actions: Array  # int[N]
    all_q: Array  # [N, A], unavailable actions included
    avail_actions: Array  # bool[N, A]
    alive: Array  # bool[N]
    key: Array | None = None  # uint32[2]: a random key for this step in training, and None in a test
    sown: Sown = NOTHING_SOWN  # by the agents. The learner adds it to the loss and logs it.
    extra: PyTree = None  # a controller's third result, or whatever else the algorithm's `teams` computes

    @property
    def q(self) -> Array:
        """[N]: the values of `actions`."""
        return chosen(self.all_q, self.actions)

    def with_actions(self, actions: Array) -> "Team":
        """The same step, had the agents taken other `actions` (int[N])."""
        return self._replace(actions=actions)


def chosen(values: Array, actions: Array) -> Array:
    """Each agent's entry for its action.

    Args:
        values: [..., N, A].
        actions: int[..., N].

    Returns:
        [..., N].
    """
    return jnp.where(actions[..., None] == jnp.arange(values.shape[-1]), values, 0).sum(-1)


def blank_team(spec: EnvSpec, hidden: PyTree) -> Team:
    """Inputs of the right shapes, to initialise a mixer with."""
    n, per_action = spec.n_agents, jnp.zeros((spec.n_agents, spec.n_actions))
    state, obs = jnp.zeros(spec.state_size), jnp.zeros((n, spec.obs_size))
    return Team(state, obs, hidden, jnp.zeros(n, int), per_action, per_action == 0, jnp.ones(n, bool))


def init_mixer(mixer: nn.Module, key: Array, team: Team, is_scalar: bool = True) -> Params:
    result, params = initialise(mixer, "mixer", key, team.q, team)
    name, shape = type(mixer).__name__, jax.tree.map(jnp.shape, result)
    require(shape == () or not is_scalar, f"mixer {name} must return a scalar, not shape {shape}")
    return params


def mix(mixer: nn.Module, params: Params, team: Team) -> tuple[Array, Sown]:
    """The team's value, and what the mixer sowed."""
    key = jnp.zeros(2, jnp.uint32) if team.key is None else team.key
    return call(mixer, params, key, team.key is not None, team.q, team)
