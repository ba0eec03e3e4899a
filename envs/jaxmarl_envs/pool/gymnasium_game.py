"""A multi-agent Gymnasium environment as one team, as EPyMARL's `gymma` plays it."""

import importlib
import pkgutil
import re
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from jaxmarl_common.code_digest import code_digests
from jaxmarl_common.errors import InputError, require, unknown_name
from jaxmarl_envs.pool.games import OneGame
from jaxmarl_envs.pool.pettingzoo_game import PettingZooGame
from jaxmarl_envs.pool.settings import PETTINGZOO_ID
from jaxmarl_envs.pool.view_records import describe


def registered_game(name: str, arguments: dict[str, Any], episode_limit: int | None) -> OneGame:
    """The game of an id such as `rware:rware-tiny-2ag-v2` or `pz-mpe-simple-spread-v4`."""
    match = PETTINGZOO_ID.fullmatch(name)
    try:
        if match:
            env = _pettingzoo_module(match[1], name).parallel_env(**arguments)
        else:  # Gymnasium's checker expects a single reward
            env = gymnasium.make(name, disable_env_checker=True, **arguments)
    except (gymnasium.error.Error, AssertionError, ImportError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{name} cannot be made: {type(error).__name__}: {error}") from None
    game = PettingZooGame(env, episode_limit, own_state=False) if match else GymnasiumGame(env, episode_limit)
    game.description.facts["code_digests"] = code_digests(type(env.unwrapped))
    return game


def _pettingzoo_module(family: str, name: str) -> Any:
    package = importlib.import_module("mpe2" if family == "mpe" else f"pettingzoo.{family}")
    modules = [module.name for module in pkgutil.iter_modules(package.__path__)]
    by_id = {f"pz-{family}-{each.replace('_', '-')}": each for each in modules if re.search(r"_v\d+$", each)}
    if name not in by_id:
        raise unknown_name(f"id in the installed {package.__name__}:", name, by_id)
    return importlib.import_module(f"{package.__name__}.{by_id[name]}")


class GymnasiumGame(OneGame):
    """Its spaces hold one for each agent. Smaller observations are padded with zeros, and the team's reward
    is the sum of the agents'. The state is all observations, unless it has SMAC's getters, as SMAClite does.
    """

    def __init__(self, env: Any, episode_limit: int | None) -> None:
        self._env, actions = env, env.action_space
        is_multi_agent = all(
            isinstance(s, spaces.Tuple | list | tuple) for s in (actions, env.observation_space)
        )
        require(
            is_multi_agent and all(isinstance(space, spaces.Discrete) for space in actions),
            "a Gymnasium environment needs Tuples of observation spaces and of Discrete action spaces,"
            f" with one for each agent; its actions are {actions}",
        )
        limit = episode_limit or getattr(getattr(env, "spec", None), "max_episode_steps", None)
        require(
            limit, "the environment has no max_episode_steps: give its longest episode as pool.episode_limit"
        )
        self._spaces, self._first_actions = (
            list(env.observation_space),
            [int(space.start) for space in actions],
        )
        counts = np.array([space.n for space in actions])
        self._available = np.arange(counts.max()) < counts[:, None]
        self._obs_size = max(map(spaces.flatdim, self._spaces))
        n, n_actions = self._available.shape
        self._get_masks = _method(env, "get_avail_actions") or _method(env, "action_masks")
        self._get_state, state_size = _method(env, "get_avail_actions") and _method(env, "get_state"), 0
        if self._get_state:
            env.reset()
            state_size = np.size(self._get_state())
        self.description = describe(
            n, n_actions, self._obs_size, state_size or n * self._obs_size, int(limit or 0)
        )

    def reset(self, seed: int) -> dict[str, Any]:
        observations, info = self._env.reset(seed=seed)
        return self._record(observations, 0, False, False, info)

    def step(self, command: np.void) -> dict[str, Any]:
        return self._record(*self._env.step((command["actions"] + self._first_actions).tolist()))

    def close(self) -> None:
        self._env.close()

    def _record(self, observations: Any, rewards: Any, ends: Any, cuts: Any, info: Any) -> dict[str, Any]:
        obs = np.zeros((len(self._spaces), self._obs_size), np.float32)
        for row, space, seen in zip(obs, self._spaces, observations, strict=True):
            flat = np.asarray(spaces.flatten(space, seen))
            row[: len(flat)] = flat
        info = info if isinstance(info, dict) else {}
        return {
            "obs": obs,
            "state": np.ravel(self._get_state() if self._get_state else obs),
            "avail_actions": self._masks(observations, info),
            "alive": np.ones(len(obs), bool),
            "reward": np.sum(rewards),
            "terminated": np.all(ends),
            "truncated": np.all(np.logical_or(ends, cuts)) and not np.all(ends),
            "won": bool(info.get("battle_won")),
        }

    def _masks(self, observations: Any, info: dict[str, Any]) -> np.ndarray:
        """bool[N, A], from a method, the info or the observations. An agent with none plays action 0."""
        masks = self._get_masks() if self._get_masks else info.get("action_mask", info.get("avail_actions"))
        if masks is None:
            masks = [x.get("action_mask", True) if isinstance(x, dict) else True for x in observations]
        require(len(masks) == len(self._available), "the action masks must have a row for each agent")
        available = self._available.copy()
        for row, mask in zip(available, masks, strict=True):
            row[: np.size(mask) if np.ndim(mask) else None] &= np.asarray(mask, bool)
        available[:, 0] |= ~available.any(1)
        return available


def _method(env: Any, name: str) -> Any:
    """That of the outermost wrapper that has one, or None."""
    while not hasattr(env, name) and isinstance(env, gymnasium.Wrapper):
        env = env.env
    return getattr(env, name, None)
