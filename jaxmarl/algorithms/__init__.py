"""The algorithms, by the names that `algo=` takes, and what a subclass of one needs."""

from jaxmarl.algorithms.actor_critic import ActorCritic, PolicyStep
from jaxmarl.algorithms.base import Algorithm
from jaxmarl.algorithms.baselines import Heuristic, Random
from jaxmarl.algorithms.coma import COMA
from jaxmarl.algorithms.exploration import epsilon_greedy, greedy
from jaxmarl.algorithms.ppo import IPPO, MAPPO
from jaxmarl.algorithms.ppo_losses import clipped_policy_loss, clipped_value_loss
from jaxmarl.algorithms.q_learning import IQL, QMIX, VDN
from jaxmarl.algorithms.qplex import QPLEX
from jaxmarl.algorithms.qtran import QTRAN
from jaxmarl.algorithms.registry import ALGORITHMS
from jaxmarl.algorithms.returns import gae, lambda_returns, n_step_returns
from jaxmarl.algorithms.state import Decision, Learner, Targets
from jaxmarl.algorithms.value_based import ValueBased
from jaxmarl.algorithms.weighted_qmix import CWQMIX, OWQMIX
from jaxmarl.data.batch import Batch
from jaxmarl.data.episodes import Timestep, Transition
from jaxmarl.data.padded import PaddedBatch
from jaxmarl.data.passes import ForwardPass
from jaxmarl.networks.mixing import chosen

__all__ = [
    "ALGORITHMS", "COMA", "CWQMIX", "IPPO", "IQL", "MAPPO", "OWQMIX", "QMIX", "QPLEX", "QTRAN", "VDN",
    "ActorCritic", "Algorithm", "Batch", "Decision", "ForwardPass", "Heuristic", "Learner", "PaddedBatch",
    "PolicyStep", "Random", "Targets", "Timestep", "Transition", "ValueBased", "chosen",
    "clipped_policy_loss", "clipped_value_loss", "epsilon_greedy", "gae", "greedy", "lambda_returns",
    "n_step_returns",
]  # fmt: skip
