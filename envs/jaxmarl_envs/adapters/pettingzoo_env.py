"""The maps of SMAC and SMACv2 as a PettingZoo parallel environment."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from jaxmarl_common.conversion import typed
from jaxmarl_common.errors import require
from jaxmarl_envs.adapters.smac_class import StarCraft2Env

_MAX_CYCLES = 1000  # as in SMAC's wrapper


class SmacParallelEnv(ParallelEnv):
    """Each agent observes `observation` and `action_mask`, and gets the team's reward.

    A dead agent stays until the episode ends, so that it shares the outcome; its only action is 0.
    `env` is the `StarCraft2Env` behind it.
    """

    metadata: ClassVar[dict[str, Any]] = {"name": "smac_sim_v1", "render_modes": ["human", "rgb_array"]}  # type: ignore[misc]

    def __init__(
        self, map_name: str, render_mode: str | None, max_cycles: int | None, **smac_args: Any
    ) -> None:
        self.env, self.render_mode = StarCraft2Env(map_name, **smac_args), render_mode
        game = self.env
        self.max_cycles = (
            max(_MAX_CYCLES, game.episode_limit)
            if max_cycles is None
            else typed("max_cycles", max_cycles, int)
        )
        require(self.max_cycles >= 1, f"max_cycles must be at least 1, not {max_cycles}")
        self.possible_agents, self.agents = [f"agent_{i}" for i in range(game.n_agents)], list[str]()
        self.state_space = spaces.Box(-np.inf, np.inf, (game.get_state_size(),), np.float32)
        self.action_spaces = {agent: spaces.Discrete(game.n_actions) for agent in self.possible_agents}
        # Some of SMACv2's options show units beyond the range of sight, or health below zero.
        bound = np.inf if "cap_shape" in game.get_env_info() else 1
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=spaces.Box(-bound, bound, (game.get_obs_size(),), np.float32),
                action_mask=spaces.Box(0, 1, (game.n_actions,), np.int8),
            )
            for agent in self.possible_agents
        }

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        if seed is not None:
            self.env.reseed(seed)
        self.env.reset()
        self.agents, self.frames = list(self.possible_agents), 0
        return self._observations(), {agent: {} for agent in self.agents}

    def step(self, actions: dict[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        reward, over, info = self.env.step([actions[agent] for agent in self.possible_agents])
        self.frames += 1
        truncated = info.get("episode_limit", False) or (not over and self.frames >= self.max_cycles)
        over, agents = over or truncated, self.agents
        self.agents = [] if over else agents
        rewards, ends, cuts = (
            dict.fromkeys(agents, value) for value in (reward, over and not truncated, truncated)
        )
        return self._observations(), rewards, ends, cuts, {agent: dict(info) for agent in agents}

    def state(self) -> np.ndarray:
        return self.env.get_state()

    def render(self) -> np.ndarray | None:
        return self.env.render(self.render_mode) if self.render_mode else None

    def close(self) -> None:
        self.env.close()

    def _observations(self) -> dict[str, dict[str, np.ndarray]]:
        masks = np.array(self.env.get_avail_actions(), np.int8)
        rows = zip(self.possible_agents, self.env.get_obs(), masks, strict=True)
        return {agent: {"observation": obs, "action_mask": mask} for agent, obs, mask in rows}


def parallel_env(
    map_name: str = "8m", render_mode: str | None = None, max_cycles: int | None = None, **smac_args: Any
) -> ParallelEnv:
    """Takes the arguments of `StarCraft2Env`, and cuts episodes short after `max_cycles` steps.

    It needs the extra `pettingzoo`.
    """
    return SmacParallelEnv(map_name, render_mode, max_cycles, **smac_args)
