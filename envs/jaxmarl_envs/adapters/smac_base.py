"""The base class that PyMARL imports from SMAC."""

from typing import Any


class MultiAgentEnv:
    """A subclass provides `reset`, `step`, SMAC's getters, `n_agents` and `episode_limit`."""

    n_agents: int
    episode_limit: int

    def get_obs_size(self) -> int:
        raise NotImplementedError

    def get_state_size(self) -> int:
        raise NotImplementedError

    def get_total_actions(self) -> int:
        raise NotImplementedError

    def get_env_info(self) -> dict[str, Any]:
        return {
            "state_shape": self.get_state_size(),
            "obs_shape": self.get_obs_size(),
            "n_actions": self.get_total_actions(),
            "n_agents": self.n_agents,
            "episode_limit": self.episode_limit,
        }
