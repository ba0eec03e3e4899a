"""ICQ's critic and mixer (Yang et al., 2021). Shapes: N agents, A actions."""

import flax.linen as nn
from jax import Array

from jaxmarl.networks.critics import CriticView
from jaxmarl.networks.layers import dense


class DuellingCritic(nn.Module):
    """Each agent's value of each of its actions, [N, A], as a value of the state plus an advantage."""

    width: int
    n_actions: int

    @nn.compact
    def __call__(self, view: CriticView) -> Array:
        x = nn.relu(dense(view.inputs, self.width, "fc1"))
        x = nn.relu(dense(x, self.width, "fc2"))
        return dense(x, self.n_actions, "fc3") + dense(x, 1, "fc_v")


class AgentShares(nn.Module):
    """Each agent's weight in the team's value, [N], from the state. They are positive, and add up to 1."""

    n_agents: int
    width: int

    @nn.compact
    def __call__(self, state: Array) -> Array:
        first = abs(dense(state, self.n_agents * self.width, "hyper_w_1")).reshape(self.n_agents, -1)
        weights = (first * abs(dense(state, self.width, "hyper_w_final"))).sum(-1)
        return weights / weights.sum()
