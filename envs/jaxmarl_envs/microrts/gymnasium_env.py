"""gym-microrts' environments under Gymnasium: one game, or many in one Java call."""

import warnings
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils.seeding import np_random
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from jaxmarl_common.errors import require
from jaxmarl_envs.microrts.commander import Commander
from jaxmarl_envs.pool.games import STEP

_METADATA = {"render_modes": ["rgb_array"], "render_fps": 50}
_SEEDS = 2**62
Info = dict[str, Any]


def _draws(render_mode: str | None) -> bool:
    if render_mode is None:
        advice = 'pass render_mode="rgb_array" to gymnasium.make, and render() returns the picture'
        warnings.warn(f"render() draws nothing without a mode: {advice}", stacklevel=3)
    return render_mode is not None


class _Masks:
    """The masks under their original names. They are in each step's info too."""

    action_mask: np.ndarray
    unit_location_mask: np.ndarray

    def get_unit_location_mask(self) -> np.ndarray:
        return self.unit_location_mask

    def _keep_masks(self, info: Info) -> Info:
        self.action_mask, self.unit_location_mask = info["action_mask"], info["unit_location_mask"]
        return info


def _checked(render_mode: str | None) -> str | None:
    require(render_mode in (None, "rgb_array"), f'render_mode must be "rgb_array", not {render_mode!r}')
    return render_mode


class MicrortsEnv(_Masks, gymnasium.Env[np.ndarray, np.ndarray]):
    metadata = _METADATA

    def __init__(self, render_mode: str | None = None, **rules: Any) -> None:
        self.render_mode, self._game = _checked(render_mode), Commander(1, **rules)
        self.observation_space, self.action_space = self._game.observation_space, self._game.action_space
        self.num_reward_function = len(self._game.weights)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[np.ndarray, Info]:
        super().reset(seed=seed)
        planes, _, _, info = self._play(int(self.np_random.integers(_SEEDS)), np.zeros(8, int))
        return planes, info

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, Info]:
        planes, reward, done, info = self._play(STEP, action)
        return planes, reward, done, False, info

    def get_unit_action_mask(self, unit: int) -> np.ndarray:
        return self._game.unit_masks([unit])[0]

    def render(self) -> Any:
        return self._game.picture(0) if _draws(self.render_mode) else None

    def _play(self, seed: int, action: Any) -> tuple[np.ndarray, float, bool, Info]:
        planes, reward, done, info = self._game.play(np.array([seed]), [action])
        info = self._keep_masks({key: values[0] for key, values in info.items()})
        return planes[0], float(reward[0]), bool(done[0]), info


class MicrortsVectorEnv(_Masks, VectorEnv):
    """Game `i` plays as a single environment seeded with `seed + i`. A step after its end resets it."""

    metadata = _METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        **rules: Any,
    ) -> None:
        require(num_envs >= 1, f"num_envs must be at least 1, not {num_envs}")
        self.num_envs, self.render_mode, self._limit = num_envs, _checked(render_mode), max_episode_steps
        self._games = Commander(num_envs, **rules)
        self.single_observation_space = self._games.observation_space
        self.single_action_space = self._games.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.num_reward_function = len(self._games.weights)
        self._generators = [np_random()[0] for _ in range(num_envs)]
        self._steps, self._over = np.zeros(num_envs, int), np.zeros(num_envs, bool)

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[np.ndarray, Info]:
        require(not options, "reset takes no options")
        if seed is not None:
            seeds = list(seed) if np.ndim(seed) else range(seed, seed + self.num_envs)
            require(len(seeds) == self.num_envs, f"reset needs one seed, or {self.num_envs}")
            self._generators = [np_random(int(each))[0] for each in seeds]
        self._over[:] = True
        planes, *_, info = self.step(np.zeros((self.num_envs, 8), int))
        return planes, info

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        seeds = np.full(self.num_envs, STEP)
        for game in np.flatnonzero(self._over):
            seeds[game] = self._generators[game].integers(_SEEDS)
        planes, rewards, terminated, info = self._games.play(seeds, actions)
        self._steps = np.where(self._over, 0, self._steps + 1)
        truncated = self._steps >= (self._limit or np.inf)
        self._over = terminated | truncated
        present = dict.fromkeys([f"_{key}" for key in info], np.ones(self.num_envs, bool))
        return planes, rewards, terminated, truncated, self._keep_masks(info) | present

    def get_unit_action_mask(self, units: Any) -> np.ndarray:
        """Takes a cell for each game."""
        return self._games.unit_masks(units)

    def render(self) -> Any:
        return tuple(map(self._games.picture, range(self.num_envs))) if _draws(self.render_mode) else None
