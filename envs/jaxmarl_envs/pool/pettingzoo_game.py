"""A PettingZoo parallel environment as one team, with a slot for each possible agent."""

import contextlib
from typing import Any

import numpy as np
from gymnasium import spaces

from jaxmarl_common.errors import require
from jaxmarl_envs.pool.games import OneGame
from jaxmarl_envs.pool.view_records import describe


class PettingZooGame(OneGame):
    """Smaller observations are padded with zeros, and the team's reward is the sum of the agents'."""

    def __init__(self, env: Any, episode_limit: int | None, own_state: bool = True) -> None:
        """Without its `own_state`, or if it has none, the state is all the observations."""
        self._env, self._agents = env, list(env.possible_agents)
        self._actions = [env.action_space(agent) for agent in self._agents]
        for agent, space in zip(self._agents, self._actions, strict=True):
            require(isinstance(space, spaces.Discrete), f"{agent} needs discrete actions, and has {space}")
        limit = episode_limit or getattr(getattr(env, "unwrapped", env), "max_cycles", None)
        require(limit, "the environment has no max_cycles: give its longest episode as pool.episode_limit")
        self._spaces = [env.observation_space(agent) for agent in self._agents]
        self._obs_size = max(spaces.flatdim(_unmasked(space)) for space in self._spaces)
        self._n_actions = max(int(space.n) for space in self._actions)
        env.reset()
        state_size, self._has_state = len(self._agents) * self._obs_size, False
        if own_state:
            with contextlib.suppress(AttributeError, NotImplementedError):
                state_size, self._has_state = np.size(env.state()), True
        self.description = describe(
            len(self._agents), self._n_actions, self._obs_size, state_size, int(limit or 0)
        )

    def reset(self, seed: int) -> dict[str, Any]:
        observations, infos = self._env.reset(seed=seed)
        outcome = {"reward": 0, "terminated": False, "truncated": False, "won": False}
        return self._view(observations, infos, set(self._env.agents)) | outcome

    def step(self, command: np.void) -> dict[str, Any]:
        chosen = zip(self._agents, self._actions, command["actions"].tolist(), strict=True)
        actions = {agent: int(space.start) + a for agent, space, a in chosen if agent in self._env.agents}
        observations, rewards, ends, cuts, infos = self._env.step(actions)
        over = not self._env.agents
        # Agents that time has stopped keep their last view, from which the learner bootstraps.
        cut = {agent for agent in cuts if over and cuts[agent] and not ends[agent]}
        return self._view(observations, infos, cut | set(self._env.agents)) | {
            "reward": sum(rewards.values()),
            "terminated": over and not cut,
            "truncated": bool(cut),
            "won": any(infos.get(agent, {}).get("battle_won") for agent in self._agents),
        }

    def close(self) -> None:
        self._env.close()

    def _view(self, observations: dict[Any, Any], infos: dict[Any, Any], present: set[Any]) -> dict[str, Any]:
        alive = np.array([agent in present and agent in observations for agent in self._agents])
        obs, available = np.zeros((len(alive), self._obs_size)), np.zeros((len(alive), self._n_actions), bool)
        for i in np.flatnonzero(alive):
            seen, space = observations[self._agents[i]], self._spaces[i]
            flat = np.asarray(spaces.flatten(_unmasked(space), seen))
            obs[i, : len(flat)] = flat
            holder = (
                seen if isinstance(seen, dict) and "action_mask" in seen else infos.get(self._agents[i], {})
            )
            available[i, : self._actions[i].n] = holder.get("action_mask", True)
        available[:, 0] |= ~available.any(1)
        state = np.ravel(self._env.state() if self._has_state else obs)
        return {"obs": obs, "state": state, "avail_actions": available, "alive": alive}


def _unmasked(space: spaces.Space) -> spaces.Space:
    if isinstance(space, spaces.Dict):
        return spaces.Dict({key: part for key, part in space.items() if key != "action_mask"})
    return space
