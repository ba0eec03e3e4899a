"""The algorithms, by the names that `algo=` takes."""

from jaxmarl.algorithms.base import Algorithm
from jaxmarl.algorithms.baselines import Heuristic, Random
from jaxmarl.algorithms.coma import COMA
from jaxmarl.algorithms.ppo import IPPO, MAPPO
from jaxmarl.algorithms.q_learning import IQL, QMIX, VDN
from jaxmarl.algorithms.qplex import QPLEX
from jaxmarl.algorithms.qtran import QTRAN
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
    "heuristic": Heuristic,
    "random": Random,
}
