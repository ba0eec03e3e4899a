"""The built-in algorithms by name, and the bases that a learner may extend in their place."""

from jaxmarl.algorithms.actor_critic import ActorCritic
from jaxmarl.algorithms.base import Algorithm
from jaxmarl.algorithms.baselines import Heuristic, Random
from jaxmarl.algorithms.cloning import BC
from jaxmarl.algorithms.coma import COMA
from jaxmarl.algorithms.conservative import CFCQL, CQL
from jaxmarl.algorithms.happo import HAPPO
from jaxmarl.algorithms.icq import ICQ
from jaxmarl.algorithms.mat import MAT, MATDec
from jaxmarl.algorithms.ppo import IPPO, MAPPO
from jaxmarl.algorithms.pqn import PQN
from jaxmarl.algorithms.q_learning import IQL, QMIX, VDN
from jaxmarl.algorithms.qplex import QPLEX
from jaxmarl.algorithms.qtran import QTRAN
from jaxmarl.algorithms.value_based import ValueBased
from jaxmarl.algorithms.weighted_qmix import CWQMIX, OWQMIX

ALGORITHMS: dict[str, type[Algorithm]] = {
    "iql": IQL,
    "vdn": VDN,
    "qmix": QMIX,
    "qtran": QTRAN,
    "coma": COMA,
    "qplex": QPLEX,
    "ow_qmix": OWQMIX,
    "cw_qmix": CWQMIX,
    "ippo": IPPO,
    "mappo": MAPPO,
    "happo": HAPPO,
    "mat": MAT,
    "mat_dec": MATDec,
    "pqn_vdn": PQN,
    "bc": BC,
    "qmix_cql": CQL,
    "cfcql": CFCQL,
    "icq": ICQ,
    "heuristic": Heuristic,
    "random": Random,
}
"""The algorithms, by the names that `algo=` takes."""

# A run folder records which of these a learner extends, so that it can be opened without the learner's class.
PARENTS: dict[str, type[Algorithm]] = {
    **ALGORITHMS,
    "value_based": ValueBased,
    "actor_critic": ActorCritic,
    "algorithm": Algorithm,
}
