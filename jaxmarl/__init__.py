"""Cooperative multi-agent RL in JAX: PyMARL's algorithms, compiled and vmapped over seeds."""

from jaxmarl import algorithms
from jaxmarl.algorithms.settings import setting
from jaxmarl.api.debugging import debug
from jaxmarl.api.matches import cross_play, versus
from jaxmarl.api.mixer_check import check_mixer
from jaxmarl.api.policy import Policy
from jaxmarl.api.reports import report
from jaxmarl.api.result import Result, load
from jaxmarl.api.training import train
from jaxmarl.devices import cache_compilations, one_device_per_core
from jaxmarl.networks.agents import StagedAgent
from jaxmarl.networks.calling import is_training
from jaxmarl.networks.controllers import ControllerView
from jaxmarl.networks.critics import CriticView
from jaxmarl.networks.entities import Entities, EntityAgent
from jaxmarl.networks.gru import GRU
from jaxmarl.networks.mixing import Team
from jaxmarl.networks.updet import UPDeT
from jaxmarl.storage.recordings import save_dataset
from jaxmarl_envs import InputError, PoolError

__version__ = "0.3.0"

__all__ = [
    "GRU",
    "ControllerView",
    "CriticView",
    "Entities",
    "EntityAgent",
    "InputError",
    "Policy",
    "PoolError",
    "Result",
    "StagedAgent",
    "Team",
    "UPDeT",
    "algorithms",
    "check_mixer",
    "cross_play",
    "debug",
    "is_training",
    "load",
    "report",
    "save_dataset",
    "setting",
    "train",
    "versus",
]

one_device_per_core()
cache_compilations()
