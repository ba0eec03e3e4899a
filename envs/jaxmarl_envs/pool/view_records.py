"""The records of a game whose insides are unknown. Each holds the whole view."""

import numpy as np

from jaxmarl_envs.pool.games import Description


def describe(
    n_agents: int, n_actions: int, obs_size: int, state_size: int, episode_limit: int
) -> Description:
    view = [("obs", "f4", (n_agents, obs_size)), ("state", "f4", (state_size,))]
    view += [("avail_actions", "?", (n_agents, n_actions)), ("alive", "?", (n_agents,))]
    outcome = [("reward", "f4"), ("terminated", "?"), ("truncated", "?"), ("won", "?")]
    facts = {"spec": (n_agents, n_actions, obs_size, state_size, episode_limit)}
    return Description(np.dtype([("actions", "i4", (n_agents,))]), np.dtype([*view, *outcome]), facts)
