"""Weighted QMIX (Rashid et al., 2020), as pymarl2 trains it."""

import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.algorithms.exploration import greedy
from jaxmarl.algorithms.optimisers import LearningRate, Optimizer
from jaxmarl.algorithms.q_learning import QMIX
from jaxmarl.algorithms.settings import fraction, size
from jaxmarl.algorithms.state import Learner, Targets
from jaxmarl.algorithms.value_based import td_stats
from jaxmarl.data.episodes import SECOND_TEAM_DRAWS, Timestep
from jaxmarl.data.packing import Layout
from jaxmarl.data.passes import Recurrent
from jaxmarl.data.trees import Params, PyTree, Stats
from jaxmarl.networks.calling import Sown
from jaxmarl.networks.mixers import Unconstrained
from jaxmarl.networks.mixing import Team, blank_team, init_mixer, mix
from jaxmarl_envs.contract import EnvSpec


@dataclasses.dataclass(frozen=True, kw_only=True)
class OWQMIX(QMIX):
    """loss = ω (Qtot - G)² + ½ (Q* - G)², where G bootstraps from Q*, and ω is 1 if Qtot < G and `w` if not.

    The unconstrained Q* has agents of its own, which each team holds as `team.extra`.
    """

    built_in_networks: ClassVar[tuple[str, ...]] = ("agent", "mixer", "central_agent", "central_mixer")

    optimizer: Optimizer = "adam"
    lr: LearningRate = 1e-3
    td_lambda: float = 0.6
    td_loss_scale: float = 0.5  # of Q*'s loss
    w: float = fraction(0.1)
    central_mixing_embed_dim: int = size(256)

    def central_value(self, params: dict[str, Params], team: Team) -> Array:
        """Q* of `team.actions`, a scalar."""
        return mix(self._central_mixer, params["central_mixer"], team.extra.with_actions(team.actions))[0]

    def weighs_fully(self, team: Team, total: Array, targets: Targets) -> Array:
        return total < targets.returns

    def bootstrap(self, learner: Learner, team: Team, target_team: Team) -> Array:
        best = target_team.with_actions(self.best_actions(team, target_team))
        return self.central_value(learner.target, best)

    def loss(self, learner: Learner, team: Team, targets: Targets) -> tuple[Array, Stats]:
        total, central = self.joint_value(learner.params, team), self.central_value(learner.params, team)
        error = self.td_error(total, targets)
        weight = jnp.where(self.weighs_fully(team, total, targets), 1, self.w)
        qmix_loss = weight * error**2
        central_loss = self.td_loss_scale * (central - targets.returns) ** 2
        stats = {"qmix_loss": qmix_loss, "central_loss": central_loss, "w_to_use": weight}
        return qmix_loss + central_loss, stats | td_stats(total, targets.returns, learner.spec.n_agents)

    def init_params(self, spec: EnvSpec, key: Array) -> dict[str, Params]:
        qmix_key, agent_key, mixer_key = jax.random.split(key, 3)
        agents = self.agents(spec)
        central_mixer = init_mixer(self._central_mixer, mixer_key, blank_team(spec, agents.initial_hidden()))
        central = {"central_agent": agents.init(agent_key), "central_mixer": central_mixer}
        return super().init_params(spec, qmix_key) | central

    def teams(self, spec: EnvSpec, training: bool = True) -> Recurrent:
        start, unroll = super().teams(spec, training)

        def both(params: PyTree, hidden: PyTree, timesteps: Timestep, layout: Layout) -> tuple[PyTree, Team]:
            last, team = unroll(params, hidden[0], timesteps, layout)
            own_draws = timesteps.with_other_key(SECOND_TEAM_DRAWS)
            central_last, central = unroll({"agent": params["central_agent"]}, hidden[1], own_draws, layout)
            return (last, central_last), team._replace(extra=central)

        return Recurrent((start, start), both)

    def sown(self, params: dict[str, Params], team: Team) -> dict[str, Sown]:
        losses = {"central_agent_loss": jnp.asarray(team.extra.sown.loss)} if team.sown.losses else {}
        return super().sown(params, team) | {"central": Sown(losses, {})}

    @property
    def _central_mixer(self) -> Unconstrained:
        return Unconstrained(self.central_mixing_embed_dim)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CWQMIX(OWQMIX):
    """The same, but ω is 1 for the greedy joint action, and for any whose return beats its Q*."""

    def weighs_fully(self, team: Team, total: Array, targets: Targets) -> Array:
        is_greedy = (team.actions == greedy(team.all_q, team.avail_actions)).all()
        return is_greedy | (targets.returns > targets.value)
