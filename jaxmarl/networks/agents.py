"""The agent network, and its use for a whole team. Shapes: N agents, A actions, H hidden units."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.batch import Slot
from jaxmarl.networks.layers import dense
from jaxmarl_envs import EnvSpec, View
from jaxmarl_envs.errors import require

Params = Any


class GRU(nn.Module):
    """PyTorch's cell. Flax's lacks two of its six biases, which changes the gradient's norm."""

    @nn.compact
    def __call__(self, hidden: Array, x: Array) -> Array:
        x_r, x_z, x_n = jnp.split(dense(x, 3 * hidden.shape[-1], "ih"), 3, axis=-1)
        h_r, h_z, h_n = jnp.split(dense(hidden, 3 * hidden.shape[-1], "hh"), 3, axis=-1)
        reset, update = nn.sigmoid(x_r + h_r), nn.sigmoid(x_z + h_z)
        return (1 - update) * jnp.tanh(x_n + reset * h_n) + update * hidden


class RNNAgent(nn.Module):
    """PyMARL's agent. Any module with a `hidden_dim` and this signature can take its place."""

    hidden_dim: int = 64

    @nn.compact
    def __call__(self, hidden: Array, inputs: Array, n_actions: int) -> tuple[Array, Array]:
        """One step of one agent: returns the new hidden state [H], and values or logits [A]."""
        hidden = GRU(name="rnn")(hidden, nn.relu(dense(inputs, self.hidden_dim, "fc1")))
        return hidden, dense(hidden, n_actions, "fc2")


@dataclasses.dataclass(frozen=True)
class Agents:
    """Runs an agent network for each member of a team. Acting and learning both go through it."""

    network: Any
    spec: EnvSpec
    obs_last_action: bool
    obs_agent_id: bool
    share_weights: bool

    def initial_hidden(self) -> Array:
        return jnp.zeros((self.spec.n_agents, self.network.hidden_dim))

    def init(self, key: Array) -> Params:
        """Separate weights have a leading axis of agents."""
        n, hidden = self.spec.n_agents, self.initial_hidden()[0]
        inputs = self._inputs(jnp.zeros((n, self.spec.obs_size)), jnp.zeros(n, int))[0]

        def one(key: Array) -> Params:
            result, variables = self.network.init_with_output(key, hidden, inputs, self.spec.n_actions)
            shapes, wanted = jax.tree.map(jnp.shape, result), (hidden.shape, (self.spec.n_actions,))
            require(
                shapes == wanted, f"the agent must return (hidden, values) of shapes {wanted}, not {shapes}"
            )
            return variables["params"]

        return one(key) if self.share_weights else jax.vmap(one)(jax.random.split(key, n))

    def __call__(self, params: Params, hidden: Array, view: View, last_actions: Array) -> tuple[Array, Array]:
        """One step: returns the hidden states [N, H] and the outputs [N, A]."""
        hidden = jnp.where(view.is_first[:, None], 0, hidden)
        inputs = self._inputs(view.obs, jnp.where(view.is_first, -1, last_actions))

        def apply(params: Params, hidden: Array, inputs: Array) -> Any:
            return self.network.apply({"params": params}, hidden, inputs, self.spec.n_actions)

        return jax.vmap(apply, (None if self.share_weights else 0, 0, 0))(params, hidden, inputs)

    def unroll(self, params: Params, hidden: Array, slots: Slot) -> tuple[Array, Array]:
        """K steps in R lanes, from `hidden` [R, N, H]: the states [K, R, N, H] and outputs [K, R, N, A]."""

        def step(hidden: Array, row: Slot) -> tuple[Array, tuple[Array, Array]]:
            result = jax.vmap(self, (None, 0, 0, 0))(params, hidden, row.view, row.last_actions)
            return result[0], result

        return jax.lax.scan(step, hidden, slots)[1]

    def _inputs(self, obs: Array, last_actions: Array) -> Array:
        parts = [obs]
        if self.obs_last_action:
            parts.append(jax.nn.one_hot(last_actions, self.spec.n_actions))
        if self.obs_agent_id:
            parts.append(jnp.eye(self.spec.n_agents))
        return jnp.concatenate(parts, axis=-1)
