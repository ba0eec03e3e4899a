"""The algorithms, by the names that `algo=` takes, and what a subclass of one needs."""

from jaxmarl.algorithms.actor_critic import ActorCritic, PolicyStep
from jaxmarl.algorithms.base import Algorithm
from jaxmarl.algorithms.baselines import Heuristic, Random
from jaxmarl.algorithms.cloning import BC
from jaxmarl.algorithms.coma import COMA
from jaxmarl.algorithms.conservative import CFCQL, CQL
from jaxmarl.algorithms.exploration import epsilon_greedy, greedy
from jaxmarl.algorithms.happo import HAPPO
from jaxmarl.algorithms.icq import ICQ
from jaxmarl.algorithms.losses import checked_loss, with_sown
from jaxmarl.algorithms.mat import MAT, MATDec
from jaxmarl.algorithms.ppo import IPPO, MAPPO, Rollout
from jaxmarl.algorithms.ppo_losses import clipped_policy_loss, clipped_value_loss
from jaxmarl.algorithms.pqn import PQN
from jaxmarl.algorithms.q_learning import IQL, QMIX, VDN
from jaxmarl.algorithms.qplex import QPLEX
from jaxmarl.algorithms.qtran import QTRAN
from jaxmarl.algorithms.registry import ALGORITHMS
from jaxmarl.algorithms.returns import gae, lambda_returns, n_step_returns
from jaxmarl.algorithms.state import Decision, Learner, LearnerState, Targets
from jaxmarl.algorithms.value_based import ValueBased
from jaxmarl.algorithms.weighted_qmix import CWQMIX, OWQMIX
from jaxmarl.data.batch import Batch
from jaxmarl.data.buffer import Buffer
from jaxmarl.data.episodes import Timestep, Transition
from jaxmarl.data.feeds import Feed, Fresh, Prioritised, Replay, Sample
from jaxmarl.data.minibatches import EpisodeMinibatches, Minibatches
from jaxmarl.data.padded import PaddedBatch
from jaxmarl.data.passes import ForwardPass
from jaxmarl.networks.controllers import Steps
from jaxmarl.networks.mixing import chosen

__all__ = [
    "ALGORITHMS", "BC", "CFCQL", "COMA", "CQL", "CWQMIX", "HAPPO", "ICQ", "IPPO", "IQL", "MAPPO", "MAT",
    "OWQMIX", "PQN", "QMIX", "QPLEX", "QTRAN", "VDN", "ActorCritic", "Algorithm", "Batch", "Buffer",
    "Decision", "EpisodeMinibatches", "Feed", "ForwardPass", "Fresh", "Heuristic", "Learner", "LearnerState",
    "MATDec", "Minibatches", "PaddedBatch", "PolicyStep", "Prioritised", "Random", "Replay", "Rollout",
    "Sample", "Steps", "Targets", "Timestep", "Transition", "ValueBased", "checked_loss", "chosen",
    "clipped_policy_loss", "clipped_value_loss", "epsilon_greedy", "gae", "greedy", "lambda_returns",
    "n_step_returns", "with_sown",
]  # fmt: skip
