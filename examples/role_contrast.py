"""A contrastive role encoder for QMIX, after ACORM (Hu et al., 2024, arXiv:2312.04819) and CPC
(van den Oord et al., 2018, arXiv:1807.03748).

An agent's role z is a unit vector, encoded from its recurrent state. It should stay alike over the next few
steps, and differ from the roles of all the other agents of the batch, in every episode:

    loss = -log( exp(z_i(t) · z_i(t + k) / τ) / Σ_j exp(z_i(t) · z_j(t + k) / τ) )

    python experiments/run.py map=2s3z algo=examples.role_contrast.RoleQMIX 'sweep.contrast=[0,0.1]'
"""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

import jaxmarl
from jaxmarl.algorithms import QMIX, Learner, PaddedBatch
from jaxmarl_envs import EnvSpec


class RoleEncoder(nn.Module):
    @nn.compact
    def __call__(self, hidden: Array) -> Array:
        role = nn.Dense(16)(nn.relu(nn.Dense(64)(hidden)))
        return role * jax.lax.rsqrt((role**2).sum(-1, keepdims=True) + 1e-6)


@dataclasses.dataclass(frozen=True, kw_only=True)
class RoleQMIX(QMIX):
    contrast: float = jaxmarl.setting(0.1, sweep=True, low=0)
    temperature: float = jaxmarl.setting(0.1, sweep=True, above=0)
    steps_ahead: int = jaxmarl.setting(1, low=1)

    def init_networks(self, spec: EnvSpec, key: Array) -> dict[str, Any]:
        return {"roles": RoleEncoder().init(key, jnp.zeros(self.rnn_hidden_dim))}

    def batch_loss(self, learner: Learner, batch: PaddedBatch) -> tuple[Array, dict[str, Array]]:
        def by_time(x: Array) -> Array:
            """From [episodes, time, agents, ...] to [time, episodes · agents, ...]."""
            return x.swapaxes(0, 1).reshape(x.shape[1], -1, *x.shape[3:])

        roles = by_time(jnp.asarray(RoleEncoder().apply(learner.params["roles"], batch.hidden)))
        now, later = roles[: -self.steps_ahead], roles[self.steps_ahead :]
        counts = by_time(batch.alive)[self.steps_ahead :]  # nobody is alive in the padding

        similarity = jnp.einsum("tiz,tjz->tij", now, later) / self.temperature
        log_match = jax.nn.log_softmax(jnp.where(counts[:, None], similarity, -1e9))
        of_own_future = jnp.diagonal(log_match, axis1=1, axis2=2)
        loss = -jnp.where(counts, of_own_future, 0).sum() / jnp.maximum(counts.sum(), 1)
        return self.contrast * loss, {"role_loss": loss}
