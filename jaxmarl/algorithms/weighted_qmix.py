"""Weighted QMIX (Rashid et al., 2020), as pymarl2 trains it."""

import dataclasses
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.algorithms.base import Stats
from jaxmarl.algorithms.exploration import greedy
from jaxmarl.algorithms.q_learning import QMIX, td_stats
from jaxmarl.batch import Slot
from jaxmarl.networks.agents import Params
from jaxmarl.networks.mixers import Team, Unconstrained, blank_team, init_mixer, mix
from jaxmarl_envs import EnvSpec


@dataclasses.dataclass(frozen=True, kw_only=True)
class OWQMIX(QMIX):
    """loss = ω (Qtot - G)² + ½ (Q* - G)², where G bootstraps from Q*, and ω is 1 if Qtot < G and `w` if not.

    Q* has agents of its own, so hidden states and teams come in pairs: QMIX's, then the central one.
    """

    optimizer: Literal["rmsprop", "adam"] = "adam"
    lr: float = 1e-3
    td_lambda: float = 0.6
    td_loss_scale: float = 0.5  # of Q*'s loss
    w: float = 0.1
    central_mixing_embed_dim: int = 256

    def weighs_fully(self, team: Team, total: Array, returns: Array, value: Array) -> Array:
        return total < returns

    def init_params(self, spec: EnvSpec, key: Array) -> dict[str, Params]:
        own_key, agent_key, mixer_key = jax.random.split(key, 3)
        agents = self.agents(spec)
        central_mixer = init_mixer(self._central, mixer_key, blank_team(spec, agents.network.hidden_dim))
        central = {"central_agent": agents.init(agent_key), "central_mixer": central_mixer}
        return super().init_params(spec, own_key) | central

    def initial_hidden(self, spec: EnvSpec) -> Any:
        return (super().initial_hidden(spec),) * 2

    def read(self, spec: EnvSpec, params: Params, hidden: Any, slots: Slot) -> tuple[Any, Any]:
        own, team = super().read(spec, params, hidden[0], slots)
        central, central_team = super().read(spec, {"agent": params["central_agent"]}, hidden[1], slots)
        return (own, central), (team, central_team)

    def bootstrap(self, target: Params, team: Any, target_team: Any) -> Array:
        best = target_team[1]._replace(actions=self.best_actions(team[0], target_team[0]))
        return mix(self._central, target["central_mixer"], best)[0]

    def loss(self, params: Params, team: Any, returns: Array, value: Array) -> tuple[Array, Stats]:
        total, sown = mix(self.mixer_module, params["mixer"], team[0])
        weight = jnp.where(self.weighs_fully(team[0], total, returns, value), 1, self.w)
        qmix_loss = weight * (total - returns) ** 2
        central_loss = (
            self.td_loss_scale * (mix(self._central, params["central_mixer"], team[1])[0] - returns) ** 2
        )
        stats = {"qmix_loss": qmix_loss, "central_loss": central_loss, "w_to_use": weight}
        return qmix_loss + central_loss + sown, stats | td_stats(total, returns, len(team[0].actions))

    @property
    def _central(self) -> Unconstrained:
        return Unconstrained(self.central_mixing_embed_dim)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CWQMIX(OWQMIX):
    """The same, but ω is 1 for the greedy joint action, and for any whose return beats its Q*."""

    def weighs_fully(self, team: Team, total: Array, returns: Array, value: Array) -> Array:
        return (team.actions == greedy(team.all_q, team.avail_actions)).all() | (returns > value)
