"""CommNet (Sukhbaatar et al., 2016, arXiv:1605.07736): agents that exchange messages within a step.

    c_i = mean over j ≠ i of h_j,    h_i ← tanh(H h_i + C c_i),    for a few rounds

The messages are differentiable, so an agent learns what to say from its listeners' losses. In the game of
`goal_game.py`, only one agent sees the goal: these agents win it, and the built-in ones cannot.

    jaxmarl.train(GoalGame(), "vdn", agent=CommNet(), t_max=10_000, epsilon_anneal_time=2000)
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array


class CommNet(nn.Module):
    hidden_dim: int = 64
    rounds: int = 2

    @nn.compact
    def __call__(self, hidden: Array, inputs: Array, n_actions: int) -> tuple[Array, Array]:
        hidden, h = nn.GRUCell(self.hidden_dim)(hidden, nn.relu(nn.Dense(self.hidden_dim)(inputs)))
        others = max(jax.lax.axis_size("agents") - 1, 1)
        for _ in range(self.rounds):
            heard = (jax.lax.psum(h, "agents") - h) / others
            h = jnp.tanh(nn.Dense(self.hidden_dim)(h) + nn.Dense(self.hidden_dim, use_bias=False)(heard))
        return hidden, nn.Dense(n_actions)(h)
