"""An agent's observation as entities: itself, its allies and its enemies."""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_common.errors import require
from jaxmarl_envs.contract import EnvSpec, Rows


class Entities(NamedTuple):
    """What one agent sees at one step. The row of a unit that is dead or out of sight is zero."""

    own: Array  # [own_size]: all that is not about another unit, such as its health and where it can move
    allies: Array  # [n_allies, ally_size]
    enemies: Array  # [n_enemies, enemy_size], in the order of the actions that attack them
    last_action: Array  # [n_actions], one-hot, and zero at the start
    agent_id: Array  # [n_agents], one-hot
    index: Array = 0  # type: ignore[assignment]  # int[]: its place in the team, which `allies` skips
    heals: Array | None = None  # bool[]: its targets are the agents, in their order. None if nobody's are

    @property
    def ally_visible(self) -> Array:
        """bool[n_allies]."""
        return self.allies.any(-1)

    @property
    def enemy_visible(self) -> Array:
        """bool[n_enemies]."""
        return self.enemies.any(-1)


class EntityAgent(nn.Module):
    """An agent whose `inputs` are `Entities`, in place of one flat array.

    If none of its weights has a size that depends on the number of units, they can play maps of other sizes.
    """


def entities_of(spec: EnvSpec, obs: Array, last_action: Array, agent_id: Array) -> Entities:
    """Splits the team's observations, [n_agents, obs_size]."""
    layout = spec.entities
    require(layout, "an EntityAgent needs an observation that is made of entities, and this map's is not")
    assert layout

    def columns(rows: Rows) -> slice:
        return slice(rows.start, rows.start + rows.number * rows.size)

    allies, enemies = (
        obs[..., columns(rows)].reshape(*obs.shape[:-1], rows.number, rows.size) for rows in layout
    )
    others = np.r_[columns(layout.allies), columns(layout.enemies)]
    own = jnp.take(obs, np.delete(np.arange(obs.shape[-1]), others), axis=-1)
    heals = None if spec.healer_feature is None else obs[:, spec.healer_feature] > 0
    return Entities(own, allies, enemies, last_action, agent_id, jnp.arange(len(obs)), heals)
