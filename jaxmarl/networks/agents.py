"""The agent network, and its use for a whole team.

Shapes: N agents, A actions, H hidden units, K steps, R lanes.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.batch import Slot, each_slot
from jaxmarl.networks.gru import GRU, unroll_gru
from jaxmarl.networks.layers import dense, dense_relu
from jaxmarl.networks.sown import apply_with_losses
from jaxmarl_envs import EnvSpec, View
from jaxmarl_envs.errors import require

Params = Any


class Steps(NamedTuple):
    """What a team's agents give at each step."""

    hidden: Array  # [..., N, H]
    outputs: Array  # [..., N, A]: values or logits
    losses: Array  # [..., N]: the sum of what each agent sowed in "losses"


Unrolled = tuple[Array, Steps]  # with the last hidden state


class StagedAgent(nn.Module):
    """An agent in three stages, of which only `recur` depends on earlier steps.

    On an accelerator a learner runs the other two for many steps at once, which launches fewer kernels.
    A subclass has a field `hidden_dim`, and each of its methods is written for one step of one agent.
    """

    def __call__(self, hidden: Array, inputs: Array, n_actions: int) -> tuple[Array, Array]:
        """Returns the new hidden state [H], and values or logits [A]."""
        hidden = self.recur(hidden, self.encode(inputs))
        return hidden, self.decode(hidden, n_actions)

    def encode(self, inputs: Array) -> Any:
        """What `recur` needs of the observation, the last action and the agent's index."""
        raise NotImplementedError

    def recur(self, hidden: Array, encoded: Any) -> Array:
        """The new hidden state, [H]."""
        raise NotImplementedError

    def decode(self, hidden: Array, n_actions: int) -> Array:
        """The values or logits, [A], from the new hidden state."""
        raise NotImplementedError


class RNNAgent(StagedAgent):
    """PyMARL's agent: a dense layer, a GRU and a dense layer."""

    hidden_dim: int = 64

    @nn.compact
    def encode(self, inputs: Array) -> Array:
        return nn.relu(dense(inputs, self.hidden_dim, "fc1"))

    @nn.compact
    def recur(self, hidden: Array, encoded: Array) -> Array:
        return GRU(name="rnn")(hidden, encoded)

    @nn.compact
    def decode(self, hidden: Array, n_actions: int) -> Array:
        return dense(hidden, n_actions, "fc2")

    def unroll(self, hidden: Array, inputs: Array, is_first: Array, n_actions: int) -> Unrolled:
        """Many steps of many sequences. `hidden` is [..., H], and all other arrays are [K, ..., ...]."""
        params = self.variables["params"]
        rows = dense_relu(params["fc1"], inputs.reshape(is_first.size, -1))
        last, states = unroll_gru(params["rnn"], hidden.reshape(-1, self.hidden_dim), rows, is_first.ravel())
        outputs = self.decode(states, n_actions).reshape(*is_first.shape, -1)
        steps = Steps(states.reshape(*is_first.shape, -1), outputs, jnp.zeros(is_first.shape))
        return last.reshape(hidden.shape), steps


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

    def init(self, key: Array, to_train: bool = True) -> Params:
        """Separate weights have a leading axis of agents."""
        n, hidden = self.spec.n_agents, self.initial_hidden()[0]
        inputs = self._inputs(jnp.zeros((n, self.spec.obs_size)), jnp.ones(n, bool), jnp.zeros(n, int))[0]

        def one(key: Array) -> Params:
            result, variables = self.network.init_with_output(key, hidden, inputs, self.spec.n_actions)
            shapes, wanted = jax.tree.map(jnp.shape, result), (hidden.shape, (self.spec.n_actions,))
            require(
                shapes == wanted, f"the agent must return (hidden, values) of shapes {wanted}, not {shapes}"
            )
            misspelt = [name for name in variables if "loss" in name.lower() and name != "losses"]
            require(not (to_train and misspelt), f"the agent sows in {misspelt}; only 'losses' is trained")
            return variables.get("params", {})

        return one(key) if self.share_weights else jax.vmap(one)(jax.random.split(key, n))

    def __call__(self, params: Params, hidden: Array, view: View, last_actions: Array) -> tuple[Array, Array]:
        """One step: returns the hidden states [N, H] and the outputs [N, A]."""
        return self._step(params, hidden, view, last_actions)[:2]

    def unroll(self, params: Params, hidden: Array, slots: Slot) -> Unrolled:
        """K steps in R lanes, from `hidden` [R, N, H]. Gives the last hidden state, and steps [K, R]."""
        is_first, n_actions = slots.view.is_first, self.spec.n_actions
        if len(is_first) == 1 or type(self.network).__call__ is not StagedAgent.__call__:
            return self._unroll_whole_steps(params, hidden, slots)
        inputs = each_slot(self._inputs)(slots.view.obs, is_first, slots.last_actions)
        if type(self.network) is not RNNAgent:
            return self._unroll_in_stages(params, hidden, inputs, is_first)

        def unroll(params: Params, *arrays: Array) -> Unrolled:
            return self.network.apply({"params": params}, *arrays, n_actions, method="unroll")

        team = unroll if self.share_weights else jax.vmap(unroll, in_axes=(0, 1, 2, 2), out_axes=(1, 2))
        return team(params, hidden, inputs, is_first)

    def _step(self, params: Params, hidden: Array, view: View, last_actions: Array) -> Steps:
        step = self._for_each_agent("__call__", params, self.spec.n_actions)
        inputs = self._inputs(view.obs, view.is_first, last_actions)
        (hidden, outputs), losses = step(jnp.where(view.is_first[:, None], 0, hidden), inputs)
        return Steps(hidden, outputs, losses)

    def _unroll_whole_steps(self, params: Params, hidden: Array, slots: Slot) -> Unrolled:
        def step(hidden: Array, row: Slot) -> Unrolled:
            result = jax.vmap(self._step, (None, 0, 0, 0))(params, hidden, row.view, row.last_actions)
            return result.hidden, result

        if len(slots.mask) > 1:
            return jax.lax.scan(step, hidden, slots)
        hidden, result = step(hidden, jax.tree.map(lambda x: x[0], slots))
        return hidden, jax.tree.map(lambda x: x[None], result)

    def _unroll_in_stages(self, params: Params, hidden: Array, inputs: Array, is_first: Array) -> Unrolled:
        recur = jax.vmap(self._for_each_agent("recur", params))

        def step(hidden: Array, row: tuple[Array, Any]) -> tuple[Array, Any]:
            hidden, losses = recur(jnp.where(row[0][..., None], 0, hidden), row[1])
            return hidden, (hidden, losses)

        encoded, first_losses = each_slot(self._for_each_agent("encode", params))(inputs)
        last, (states, losses) = jax.lax.scan(step, hidden, (is_first, encoded))
        outputs, last_losses = each_slot(self._for_each_agent("decode", params, self.spec.n_actions))(states)
        return last, Steps(states, outputs, first_losses + losses + last_losses)

    def _for_each_agent(self, method: str, params: Params, *static: int) -> Callable[..., Any]:
        """One of the network's methods, for arrays with a leading axis of agents. It gives the losses too."""

        def apply(params: Params, arrays: Any) -> tuple[Any, Array]:
            return apply_with_losses(self.network, params, *arrays, *static, method=method)

        return lambda *arrays: jax.vmap(apply, (None if self.share_weights else 0, 0))(params, arrays)

    def _inputs(self, obs: Array, is_first: Array, last_actions: Array) -> Array:
        parts = [obs]
        if self.obs_last_action:
            parts.append(jax.nn.one_hot(jnp.where(is_first, -1, last_actions), self.spec.n_actions))
        if self.obs_agent_id:
            parts.append(jnp.eye(self.spec.n_agents))
        return jnp.concatenate(parts, axis=-1)
