"""A game of one step that needs communication, and an example of a pure environment.

One of four goals is drawn, and only the first of three agents sees it. The team wins if all three name it.
Agents that cannot talk win one game in four at best.
"""

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs import EnvSpec, Step, View

AGENTS, GOALS = 3, 4


class GoalGame:
    name = "goal_game"
    version = 1
    spec = EnvSpec(n_agents=AGENTS, n_actions=GOALS, obs_size=GOALS, state_size=GOALS, episode_limit=1)

    def reset(self, key: Array) -> tuple[Array, Step]:
        goal, no = jax.random.randint(key, (), 0, GOALS), jnp.bool_(False)
        return goal, Step(goal, jnp.float32(0), terminated=no, truncated=no, won=no, info={})

    def step(self, goal: Array, actions: Array) -> tuple[Array, Step]:
        is_right, yes = actions == goal, jnp.bool_(True)
        reward = is_right.mean(dtype=jnp.float32)
        return goal, Step(goal, reward, terminated=yes, truncated=~yes, won=is_right.all(), info={})

    def observe(self, snapshot: Array) -> View:
        goal, everyone = jax.nn.one_hot(snapshot, GOALS), jnp.ones(AGENTS, bool)
        obs = jnp.zeros((AGENTS, GOALS)).at[0].set(goal)
        return View(obs, goal, jnp.ones((AGENTS, GOALS), bool), alive=everyone, is_first=everyone)
