"""The code that `tests/data/runs_v2/own_code` was trained with. That run has its digest: never edit it."""

import dataclasses

import flax.linen as nn
import jax.numpy as jnp
import optax

import jaxmarl
from jaxmarl.algorithms import QMIX


class Weighted(nn.Module):
    reg: float = 0.0

    @nn.compact
    def __call__(self, q, team):
        weights = nn.softplus(nn.Dense(len(q))(team.state))
        self.sow("losses", "spread", self.reg * weights.var())
        return weights @ q


@dataclasses.dataclass(frozen=True, kw_only=True)
class Curious(QMIX):
    bonus: float = jaxmarl.setting(0.1, sweep=True, low=0)

    def init_networks(self, spec, key):
        return {"model": nn.Dense(1).init(key, jnp.zeros(spec.state_size))}

    def init_state(self, spec, key):
        return {"mean_reward": 0.0}

    def reward(self, learner, transition):
        return transition.reward + self.bonus * learner.state["mean_reward"]

    def loss(self, learner, team, targets):
        loss, stats = super().loss(learner, team, targets)
        error = (nn.Dense(1).apply(learner.params["model"], team.state)[0] - targets.returns) ** 2
        return loss + error, stats | {"model_error": error}

    def update_state(self, learner, batch, stats):
        return {"mean_reward": batch.mean(batch.map_transitions(lambda transition: transition.reward))}


def settings():
    return {"algo": Curious, "mixer": Weighted(reg=0.5), "optimizer": optax.adamw(3e-3, weight_decay=0.1)}
