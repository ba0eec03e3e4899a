"""The agent of PQN (Gallici et al., 2025), with Flax's layers and first weights, as in the original."""

from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.data.trees import Params
from jaxmarl.kernels.recurrent import Dense, Norms, Stack
from jaxmarl.networks.agents import StagedAgent
from jaxmarl.networks.layers import after_norm
from jaxmarl.networks.running import RUNNING


class PQNAgent(StagedAgent):
    """Normalised dense layers, a GRU and a dense layer."""

    hidden_dim: int = 512
    layers: int = 2
    norm_type: Literal["batch_norm", "layer_norm"] = "batch_norm"
    norm_input: bool = True  # this is batch normalisation, whatever the `norm_type`
    dueling: bool = False

    @nn.compact
    def encode(self, inputs: Array) -> Array:
        x = nn.BatchNorm(name="input_norm")(inputs) if self.norm_input else inputs
        norm = nn.BatchNorm if self.norm_type == "batch_norm" else nn.LayerNorm
        for k in range(1, self.layers + 1):
            x = nn.relu(norm(name=f"norm{k}")(nn.Dense(self.hidden_dim, name=f"dense{k}")(x)))
        return x

    @nn.compact
    def recur(self, hidden: Array, encoded: Array) -> Array:
        return nn.GRUCell(self.hidden_dim, name="gru")(hidden, encoded)[0]

    @nn.compact
    def decode(self, hidden: Array, n_actions: int) -> Array:
        q = nn.Dense(n_actions, name="out")(hidden)
        return nn.Dense(1, name="value")(hidden) + q - q.mean() if self.dueling else q

    @property
    def fits_stack(self) -> bool:
        return self.norm_type == "batch_norm" and not self.dueling

    @nn.nowrap
    def as_stack(self, params: Params) -> Stack:
        """The same network in the form that `stacks.py` runs. Each norm is folded into a dense layer."""

        def scale_and_shift(norm: str) -> tuple[Array, Array]:
            statistics = params[RUNNING][norm]
            scale = params[norm]["scale"] * jax.lax.rsqrt(statistics["var"] + nn.BatchNorm.epsilon)
            return scale, params[norm]["bias"] - statistics["mean"] * scale

        layers = []
        for k in range(1, self.layers + 1):
            layer = Dense(**params[f"dense{k}"])
            if k == 1 and self.norm_input:
                layer = after_norm(*scale_and_shift("input_norm"), layer)
            scale, shift = scale_and_shift(f"norm{k}")
            layers.append(Dense(layer.kernel * scale, layer.bias * scale + shift))
        for side in "ih":
            gates = [params["gru"][side + gate] for gate in "rzn"]
            biases = [gate.get("bias", jnp.zeros(self.hidden_dim)) for gate in gates]
            layers.append(Dense(jnp.hstack([gate["kernel"] for gate in gates]), jnp.hstack(biases)))
        return Stack([*layers, Dense(**params["out"])], Norms())
