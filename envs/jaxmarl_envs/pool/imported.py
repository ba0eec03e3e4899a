"""A user's own environment in a worker: one of PettingZoo's or Gymnasium's, or one with SMAC's interface."""

import dataclasses
import inspect
import pkgutil
import random
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxmarl_common.code_digest import code_digests
from jaxmarl_common.errors import InputError, require, require_extra
from jaxmarl_envs.pool.games import Launcher, OneGame
from jaxmarl_envs.pool.view_records import describe


def is_gymnasium_id(name: str) -> bool:
    """Such as `lbforaging:Foraging-8x8-2p-1f-v3`, whose first part names the module that registers it."""
    return bool(re.fullmatch(r"([\w.]+:)?(\w+/)?\w[\w.-]*-v\d+", name))


@dataclasses.dataclass(frozen=True)
class ImportLauncher(Launcher):
    path: str
    arguments: dict[str, Any]
    episode_limit: int | None

    def launch(self, worker: int, games: int, seed: int) -> OneGame:
        random.seed(seed)
        np.random.seed(seed)
        if is_gymnasium_id(self.path):
            require_extra("pettingzoo", "gymnasium")
            from jaxmarl_envs.pool.gymnasium_game import registered_game

            return registered_game(self.path, self.arguments, self.episode_limit)
        try:
            make = pkgutil.resolve_name(self.path)
            signature = inspect.signature(make)
            arguments = self.arguments | ({"seed": seed} if "seed" in signature.parameters else {})
            signature.bind(**arguments)
        except (ImportError, AttributeError, TypeError, ValueError, SyntaxError) as error:
            raise InputError(f"map={self.path} cannot be loaded: {error}") from None
        made_by = code_digests(make)  # before it runs, and perhaps changes its global variables
        game = self._start(make, arguments)
        game.description.facts["code_digests"] = made_by
        return game

    def _start(self, make: Callable[..., Any], arguments: dict[str, Any]) -> OneGame:
        try:
            env = make(**arguments)
        except (AssertionError, LookupError, TypeError, ValueError) as error:  # trying again would not help
            raise InputError(
                f"map={self.path} refuses its env_args: {type(error).__name__}: {error}"
            ) from None
        if hasattr(env, "get_env_info"):
            require(
                self.episode_limit is None, f"{self.path} has an episode_limit; leave out pool.episode_limit"
            )
            return SmacLikeGame(env)
        if not hasattr(env, "possible_agents") and hasattr(env, "action_space"):
            from jaxmarl_envs.pool.gymnasium_game import GymnasiumGame

            return GymnasiumGame(env, self.episode_limit)
        require(
            hasattr(env, "possible_agents") and not hasattr(env, "last"),
            f"{self.path} gives a {type(env).__name__}, which is not a PettingZoo parallel environment or"
            " one of Gymnasium's, and does not have SMAC's get_env_info",
        )
        from jaxmarl_envs.pool.pettingzoo_game import PettingZooGame

        return PettingZooGame(env, self.episode_limit)


class SmacLikeGame(OneGame):
    def __init__(self, env: Any) -> None:
        self._env, info = env, env.get_env_info()
        keys = ("n_agents", "n_actions", "obs_shape", "state_shape", "episode_limit")
        require(set(keys) <= set(info), f"get_env_info() must give {', '.join(keys)}")
        self.description = describe(*(int(np.prod(info[key])) for key in keys))
        if all(hasattr(env, f"get_obs_{part}_feats_size") for part in ("move", "enemy", "ally")):
            start, enemies = int(env.get_obs_move_feats_size()), env.get_obs_enemy_feats_size()
            allies = start + enemies[0] * enemies[1], *env.get_obs_ally_feats_size()
            self.description.facts["entities"] = allies, (start, *enemies)

    def reset(self, seed: int) -> dict[str, Any]:
        self._env.reset()
        self._restarts = getattr(self._env, "force_restarts", 0)
        return self._record(0, False, {})

    def step(self, command: np.void) -> dict[str, Any]:
        reward, over, info = self._env.step(command["actions"].tolist())
        if getattr(self._env, "force_restarts", 0) != self._restarts:  # SMAC passes this off as an ending
            raise RuntimeError("the environment has restarted its game")
        return self._record(reward, over, info)

    def close(self) -> None:
        self._env.close()

    def _record(self, reward: float, over: bool, info: dict[str, Any]) -> dict[str, Any]:
        available = np.array(self._env.get_avail_actions(), bool)
        alive = np.logical_or.reduce(available[:, 1:], 1)
        available[:, 0] |= ~alive
        truncated = over and bool(info.get("episode_limit"))
        return {
            "obs": np.asarray(self._env.get_obs()).reshape(len(available), -1),
            "state": np.asarray(self._env.get_state()).ravel(),
            "avail_actions": available,
            "alive": alive,
            "reward": reward,
            "terminated": over and not truncated,
            "truncated": truncated,
            "won": bool(info.get("battle_won")),
        }
