"""Cooperative multi-agent RL in JAX: PyMARL's algorithms, compiled and vmapped over seeds."""

from jaxmarl import _imported_at  # noqa: F401 (first, since importing JAX takes seconds)
from jaxmarl.api import train
from jaxmarl.devices import cache_compilations, one_device_per_core
from jaxmarl.mixer_check import check_mixer
from jaxmarl.networks.agents import StagedAgent
from jaxmarl.networks.mixers import Team
from jaxmarl.policy import Policy
from jaxmarl.result import Result, load
from jaxmarl_envs import InputError, PoolError

__all__ = [
    "InputError",
    "Policy",
    "PoolError",
    "Result",
    "StagedAgent",
    "Team",
    "check_mixer",
    "load",
    "train",
]

one_device_per_core()
cache_compilations()
