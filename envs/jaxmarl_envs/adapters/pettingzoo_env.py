"""The maps of SMAC and SMACv2 as a PettingZoo parallel environment."""

from collections.abc import Callable
from typing import Any, ClassVar

import jax
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from jaxmarl_common.conversion import typed
from jaxmarl_common.errors import require
from jaxmarl_envs import registry
from jaxmarl_envs.adapters.smac_class import StarCraft2Env
from jaxmarl_envs.adapters.smac_engines import on_cpu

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
        sizes = game.get_obs_size(), game.n_actions, "cap_shape" in game.get_env_info()
        self.observation_spaces = {agent: _observation_space(*sizes) for agent in self.possible_agents}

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


class TwoTeamsParallelEnv(ParallelEnv):
    """One team's agents are called `agent_<i>`, and the other's `enemy_<i>`. Each gets its team's reward."""

    metadata: ClassVar[dict[str, Any]] = {"name": "smac_sim_two_teams_v1", "render_modes": ["rgb_array"]}  # type: ignore[misc]

    def __init__(self, map_name: str, render_mode: str | None, seed: int | None = None, **flags: Any) -> None:
        require(render_mode in (None, "rgb_array"), f"two teams are rendered as rgb_array, not {render_mode}")
        with on_cpu():
            self.game, self.render_mode = registry.two_teams(map_name, **flags), render_mode
        specs = {"agent": self.game.spec, "enemy": self.game.their_spec}
        self._teams = [[f"{side}_{i}" for i in range(spec.n_agents)] for side, spec in specs.items()]
        self.possible_agents, self.agents = [*self._teams[0], *self._teams[1]], list[str]()
        self.state_space = spaces.Box(-np.inf, np.inf, (self.game.spec.state_size,), np.float32)
        own = {agent: specs[agent.partition("_")[0]] for agent in self.possible_agents}
        is_drawn, self._random = bool(self.game.scenario.draws), np.random.default_rng(seed)
        self.action_spaces = {agent: spaces.Discrete(spec.n_actions) for agent, spec in own.items()}
        self.observation_spaces = {
            x: _observation_space(own[x].obs_size, own[x].n_actions, is_drawn) for x in own
        }

    observation_space, action_space = SmacParallelEnv.observation_space, SmacParallelEnv.action_space  # type: ignore[assignment]

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        if seed is not None:
            self._random = np.random.default_rng(seed)
        self.agents = list(self.possible_agents)
        observations = self._call(self.game.reset, self._random.integers(2**32, size=2, dtype=np.uint32))
        return observations, {agent: {} for agent in self.agents}

    def step(self, actions: dict[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        require(self.agents, "the episode is over: call reset")
        by_team = tuple(np.array([actions[agent] for agent in team], np.int32) for team in self._teams)
        observations = self._call(self.game.step, self._state, by_team)
        steps = {agent: step for team, step in zip(self._teams, self._steps, strict=True) for agent in team}
        first = self._steps[0]
        is_over, is_cut = bool(first.terminated | first.truncated), bool(first.info["episode_limit"])
        self.agents = [] if is_over else self.agents
        return (
            observations,
            {agent: float(step.reward) for agent, step in steps.items()},
            dict.fromkeys(steps, is_over and not is_cut),
            dict.fromkeys(steps, is_cut),
            {agent: {"battle_won": bool(step.won)} for agent, step in steps.items()},
        )

    def state(self) -> np.ndarray:
        """The first team's."""
        return np.array(self._views[0].state)

    def render(self) -> np.ndarray | None:
        if not self.render_mode:
            return None
        return np.asarray(self.game.draw(self._steps[0].snapshot, np.asarray(self._state.battle.target)))

    def _call(self, method: Callable[..., Any], *arguments: Any) -> dict[str, dict[str, np.ndarray]]:
        """Resets or steps the game, and returns the observations."""
        with on_cpu():
            self._state, steps = method(*arguments)
            self._steps, self._views = jax.device_get((steps, [self.game.observe(x.snapshot) for x in steps]))
        return {
            agent: {"observation": np.array(obs), "action_mask": mask.astype(np.int8)}
            for team, view in zip(self._teams, self._views, strict=True)
            for agent, obs, mask in zip(team, view.obs, view.avail_actions, strict=True)
        }


def _observation_space(obs_size: int, n_actions: int, is_smacv2: bool) -> spaces.Space:
    """Some of SMACv2's options show units beyond the range of sight, or health below zero."""
    bound = np.inf if is_smacv2 else 1
    return spaces.Dict(
        observation=spaces.Box(-bound, bound, (obs_size,), np.float32),
        action_mask=spaces.Box(0, 1, (n_actions,), np.int8),
    )


def parallel_env(
    map_name: str = "8m",
    render_mode: str | None = None,
    max_cycles: int | None = None,
    *,
    two_teams: bool = False,
    **smac_args: Any,
) -> ParallelEnv:
    """Takes the arguments of `StarCraft2Env`, and cuts episodes short after `max_cycles` steps.

    With `two_teams`, the enemies are agents too, and it takes the arguments of `jaxmarl_envs.two_teams`.
    It needs the extra `pettingzoo`.
    """
    if not two_teams:
        return SmacParallelEnv(map_name, render_mode, max_cycles, **smac_args)
    require(max_cycles is None, "two teams play to the map's time limit, so they take no max_cycles")
    return TwoTeamsParallelEnv(map_name, render_mode, **smac_args)
