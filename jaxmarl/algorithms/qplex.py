"""QPLEX (Wang et al., 2021), as pymarl2 trains it."""

import dataclasses
from typing import Literal

import flax.linen as nn
from jax import Array

from jaxmarl.algorithms.base import Stats
from jaxmarl.algorithms.exploration import greedy
from jaxmarl.algorithms.q_learning import VDN
from jaxmarl.networks import mixers
from jaxmarl.networks.agents import Params


@dataclasses.dataclass(frozen=True, kw_only=True)
class QPLEX(VDN):
    optimizer: Literal["rmsprop", "adam"] = "adam"
    lr: float = 1e-3
    td_lambda: float = 0.6
    td_loss_scale: float = 0.5
    hypernet_embed: int = 64
    adv_hypernet_embed: int = 64
    num_kernel: int = 4

    def own_mixer(self) -> nn.Module:
        return mixers.QPLEX(self.hypernet_embed, self.adv_hypernet_embed, self.num_kernel)

    def loss(self, params: Params, team: mixers.Team, returns: Array, value: Array) -> tuple[Array, Stats]:
        loss, stats = super().loss(params, team, returns, value)
        return loss, {**stats, "hit_prob": (team.actions == greedy(team.all_q, team.avail_actions)).mean()}
