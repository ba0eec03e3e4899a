"""Qatten (Yang et al., 2020, arXiv:2002.03939): a mixer that attends to the agents.

    Qtot = c(s) + Σ_h Σ_i λ_ih Q_i,    with λ_ih = softmax over i of query_h(s) · key_h(o_i) / √d

The mean square of the attention's logits is added to the loss, and logged as `attention_penalty`. The paper
makes the keys from each unit's part of the state, and here they come from its observation.

    python experiments/run.py map=2s3z algo.mixer=examples.qatten.Qatten 'sweep.mixer.reg=[0,0.001]'
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

import jaxmarl


class Qatten(nn.Module):
    heads: int = 4
    embed_dim: int = 32
    reg: float = 0.001

    @nn.compact
    def __call__(self, q: Array, team: jaxmarl.Team) -> Array:
        per_head = (self.heads, self.embed_dim)
        queries = nn.DenseGeneral(per_head, use_bias=False)(nn.relu(nn.Dense(64)(team.state)))
        keys = nn.DenseGeneral(per_head, use_bias=False)(team.obs)  # [agents, heads, embed_dim]
        logits = (keys * queries).sum(-1)  # [agents, heads]
        self.sow("losses", "attention_penalty", self.reg * (logits**2).mean(0).sum())

        scaled = logits / self.embed_dim**0.5
        attention = jax.nn.softmax(jnp.where(team.alive[:, None], scaled, -1e9), axis=0)
        self.sow("metrics", "attention_entropy", jax.scipy.special.entr(attention).sum(0))

        constant = nn.Dense(1)(nn.relu(nn.Dense(self.embed_dim)(team.state)))[0]
        return constant + (attention * q[:, None]).sum()
