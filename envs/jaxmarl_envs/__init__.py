"""Cooperative environments: SMAC and SMACv2 on a JAX simulator or the real game, and small games."""

import importlib
from typing import TYPE_CHECKING, Any

from jaxmarl_common.errors import InputError, PoolError

if TYPE_CHECKING:
    from jaxmarl_envs.adapters.pettingzoo_env import parallel_env as parallel_env
    from jaxmarl_envs.adapters.smac_base import MultiAgentEnv
    from jaxmarl_envs.adapters.smac_battle import Direction
    from jaxmarl_envs.adapters.smac_class import StarCraft2Env
    from jaxmarl_envs.adapters.smacv2_class import StarCraftCapabilityEnvWrapper
    from jaxmarl_envs.contract import EntityLayout, Environment, EnvSpec, Rows, Step, View
    from jaxmarl_envs.registry import make, two_teams
    from jaxmarl_envs.rendering import render
    from jaxmarl_envs.sim.opponents import OpponentTable
    from jaxmarl_envs.sim.two_teams import TwoTeams
    from jaxmarl_envs.smac.actions import Orders
    from jaxmarl_envs.smac.scenario_file import map_names, smacv2_map_names

__all__ = [
    "Direction",
    "EntityLayout",
    "EnvSpec",
    "Environment",
    "InputError",
    "MultiAgentEnv",
    "OpponentTable",
    "Orders",
    "PoolError",
    "Rows",
    "StarCraft2Env",
    "StarCraftCapabilityEnvWrapper",
    "Step",
    "TwoTeams",
    "View",
    "make",
    "map_names",
    "render",
    "smacv2_map_names",
    "two_teams",
]

# Imported on first use, so that importing this package loads neither JAX nor an optional extra.
_HOMES = {
    "Direction": "adapters.smac_battle",
    "EntityLayout": "contract",
    "EnvSpec": "contract",
    "Environment": "contract",
    "MultiAgentEnv": "adapters.smac_base",
    "OpponentTable": "sim.opponents",
    "Orders": "smac.actions",
    "Rows": "contract",
    "StarCraft2Env": "adapters.smac_class",
    "StarCraftCapabilityEnvWrapper": "adapters.smacv2_class",
    "Step": "contract",
    "TwoTeams": "sim.two_teams",
    "View": "contract",
    "make": "registry",
    "map_names": "smac.scenario_file",
    "parallel_env": "adapters.pettingzoo_env",
    "render": "rendering",
    "smacv2_map_names": "smac.scenario_file",
    "two_teams": "registry",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
