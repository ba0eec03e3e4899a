"""Random network distillation (Burda et al., 2019, arXiv:1810.12894) as QMIX's exploration bonus.

    novelty(s) = mean of (predictor(s) - fixed(s))²,    reward = r + bonus · novelty(s') / scale

The predictor learns to copy a fixed random network on the states in the replay, so familiar states earn
little. The scale is a running mean of the novelty. Only the learner sees the bonus: every logged return is
the environment's own.

    python experiments/run.py map=2s3z algo=examples.rnd.RND 'sweep.bonus=[0,0.01,0.1]'
"""

import dataclasses
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

import jaxmarl
from jaxmarl.algorithms import QMIX, Batch, Learner, Targets, Transition
from jaxmarl_envs import EnvSpec


class Embedding(nn.Module):
    @nn.compact
    def __call__(self, state: Array) -> Array:
        return nn.Dense(32)(nn.relu(nn.Dense(128)(state)))


@dataclasses.dataclass(frozen=True, kw_only=True)
class RND(QMIX):
    bonus: float = jaxmarl.setting(0.01, sweep=True, low=0)

    def init_networks(self, spec: EnvSpec, key: Array) -> dict[str, Any]:
        return {"predictor": Embedding().init(key, jnp.zeros(spec.state_size))}

    def init_state(self, spec: EnvSpec, key: Array) -> dict[str, Any]:
        return {"fixed": Embedding().init(key, jnp.zeros(spec.state_size)), "scale": 1.0}

    def reward(self, learner: Learner, transition: Transition) -> Array:
        novelty = self._novelty(learner, transition.next_view.state)
        return transition.reward + self.bonus * novelty / (learner.state["scale"] + 1e-8)

    def loss(self, learner: Learner, team: jaxmarl.Team, targets: Targets) -> tuple[Array, dict[str, Array]]:
        loss, stats = super().loss(learner, team, targets)
        novelty = self._novelty(learner, team.state)
        return loss + novelty, stats | {"novelty": novelty}

    def update_state(self, learner: Learner, batch: Batch, stats: dict[str, Array]) -> dict[str, Any]:
        return learner.state | {"scale": 0.99 * learner.state["scale"] + 0.01 * stats["novelty"]}

    def _novelty(self, learner: Learner, state: Array) -> Array:
        networks = learner.params["predictor"], learner.state["fixed"]
        predicted, fixed = (jnp.asarray(Embedding().apply(weights, state)) for weights in networks)
        return ((predicted - fixed) ** 2).mean()
