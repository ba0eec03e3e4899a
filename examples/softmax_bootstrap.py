"""The softmax bootstrap of RES (Pan et al., 2021, arXiv:2103.11883), against overestimation in QMIX.

    V(s) = Σ_{u ∈ U} softmax(β Qtot(s, ·))_u · Qtarget(s, u)

U holds the greedy joint action, and each one in which a single agent departs from it. As β grows, V becomes
double Q-learning's bootstrap. The paper's second part, a penalty towards the episode's return, is left out.

    python experiments/run.py map=2s3z algo=examples.softmax_bootstrap.SoftmaxQMIX algo.beta=2
"""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

import jaxmarl
from jaxmarl import Team
from jaxmarl.algorithms import QMIX, Learner


@dataclasses.dataclass(frozen=True, kw_only=True)
class SoftmaxQMIX(QMIX):
    beta: float = jaxmarl.setting(5.0, sweep=True, low=0)

    def bootstrap(self, learner: Learner, team: Team, target_team: Team) -> Array:
        best = self.best_actions(team, target_team)
        agent, action = (index.ravel() for index in jnp.indices(team.all_q.shape))
        departures = jax.vmap(lambda i, a: best.at[i].set(a))(agent, action)  # [agents × actions, agents]
        is_allowed = team.avail_actions.ravel() & (action != best[agent])
        joint_actions, is_allowed = jnp.vstack([best, departures]), jnp.append(True, is_allowed)

        online = jax.vmap(lambda u: self.joint_value(learner.params, team.with_actions(u)))(joint_actions)
        target = jax.vmap(lambda u: self.joint_value(learner.target, target_team.with_actions(u)))
        return jax.nn.softmax(self.beta * online, where=is_allowed) @ target(joint_actions)
