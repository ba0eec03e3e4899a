"""QPLEX (Wang et al., 2021), as pymarl2 trains it."""

import dataclasses

import flax.linen as nn
from jax import Array

from jaxmarl.algorithms.common_settings import idle_with_own
from jaxmarl.algorithms.exploration import greedy
from jaxmarl.algorithms.optimisers import LearningRate, Optimizer
from jaxmarl.algorithms.q_learning import VDN
from jaxmarl.algorithms.settings import size
from jaxmarl.algorithms.state import Learner, Targets
from jaxmarl.data.trees import Stats
from jaxmarl.networks import mixers
from jaxmarl.networks.mixing import Team


@dataclasses.dataclass(frozen=True, kw_only=True)
class QPLEX(VDN):
    """The mixer weighs each agent's advantage by a positive function of the state and the joint action."""

    optimizer: Optimizer = "adam"
    lr: LearningRate = 1e-3
    td_lambda: float = 0.6
    td_loss_scale: float = 0.5
    hypernet_embed: int = size(64)
    adv_hypernet_embed: int = size(64)
    num_kernel: int = size(4)

    def built_in_mixer(self) -> nn.Module:
        return mixers.QPLEX(self.hypernet_embed, self.adv_hypernet_embed, self.num_kernel)

    def loss(self, learner: Learner, team: Team, targets: Targets) -> tuple[Array, Stats]:
        loss, stats = super().loss(learner, team, targets)
        return loss, {**stats, "hit_prob": (team.actions == greedy(team.all_q, team.avail_actions)).mean()}

    def idle_settings(self) -> dict[str, str]:
        sizes = "hypernet_embed", "adv_hypernet_embed", "num_kernel"
        return super().idle_settings() | idle_with_own("mixer", self.mixer, *sizes)
