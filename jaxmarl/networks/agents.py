"""The networks of single agents. Shapes: A actions, H hidden units."""

import inspect

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from jaxmarl.data.trees import Params, PyTree, as_arrays
from jaxmarl.kernels.recurrent import Dense, Norms, Stack
from jaxmarl.networks.gru import GRU
from jaxmarl.networks.layers import LayerNorm, after_norm, dense


class StagedAgent(nn.Module):
    """An agent in three stages, of which only `recur` depends on earlier steps.

    On an accelerator a learner runs the other two for many steps at once, which launches fewer kernels.
    Each method is written for one step of one agent.
    """

    def __call__(self, hidden: PyTree, inputs: Array, n_actions: int) -> tuple[PyTree, Array]:
        """Returns the new recurrent state, and values or logits [A]."""
        hidden = self.recur(hidden, self.encode(inputs))
        return hidden, self.decode(hidden, n_actions)

    def encode(self, inputs: Array) -> PyTree:
        """What `recur` needs of the observation, the last action and the agent's index."""
        raise NotImplementedError

    def recur(self, hidden: PyTree, encoded: PyTree) -> PyTree:
        """The new recurrent state."""
        raise NotImplementedError

    def decode(self, hidden: PyTree, n_actions: int) -> Array:
        """The values or logits, [A], from the new recurrent state."""
        raise NotImplementedError


class RNNAgent(StagedAgent):
    """PyMARL's agent: a dense layer, a GRU and a dense layer."""

    hidden_dim: int = 64
    use_layer_norm: bool = False

    @nn.compact
    def encode(self, inputs: Array) -> Array:
        return nn.relu(dense(inputs, self.hidden_dim, "fc1"))

    @nn.compact
    def recur(self, hidden: Array, encoded: Array) -> Array:
        return GRU(name="rnn")(hidden, encoded)

    @nn.compact
    def decode(self, hidden: Array, n_actions: int) -> Array:
        return dense(
            LayerNorm(name="layer_norm")(hidden) if self.use_layer_norm else hidden, n_actions, "fc2"
        )

    @nn.nowrap
    def as_stack(self, params: Params) -> Stack:
        """The same network in the form that `stacks.py` runs for many steps at once."""
        layers = [Dense(**layer) for layer in (params["fc1"], params["rnn"]["ih"], params["rnn"]["hh"])]
        head = Dense(**params["fc2"])
        if self.use_layer_norm:
            head = after_norm(params["layer_norm"]["weight"], params["layer_norm"]["bias"], head)
        return Stack([*layers, head], Norms(of_state=self.use_layer_norm))


class FeedForwardAgent(RNNAgent):
    """EPyMARL's agent with `use_rnn=False`: a dense layer in place of the GRU, and so no memory."""

    @nn.compact
    def recur(self, hidden: Array, encoded: Array) -> Array:
        return nn.relu(dense(encoded, self.hidden_dim, "rnn"))


def initial_hidden_of(agent: nn.Module) -> PyTree:
    """One agent's recurrent state at the start: its `initial_hidden()`, or else `hidden_dim` zeros."""
    if hasattr(agent, "initial_hidden"):
        # Outside Flax's wrapper, the method can both make a cell and use one from `setup`.
        return as_arrays(inspect.unwrap(type(agent).initial_hidden)(agent.bind({})))  # type: ignore[attr-defined]
    return jnp.zeros(agent.hidden_dim)
