"""Tiny environments whose true values are known."""

import dataclasses

import jax
import jax.numpy as jnp

from jaxmarl.acting.actor import ActingState, Actor
from jaxmarl.acting.rollout import play
from jaxmarl_envs import EnvSpec, Step, View


@dataclasses.dataclass(frozen=True)
class Recall:
    """Two agents see a cue, and a step later, with the cue gone, each earns ½ for naming it.

    That takes memory and a bootstrap: the best return is 1, and the start is worth γ. Action 2 is never
    available, and a third agent is dead throughout. Snapshots are (t, cue).
    """

    name = "recall"
    version = 1
    spec = EnvSpec(n_agents=3, n_actions=3, obs_size=3, state_size=3, episode_limit=2)
    poisoned: bool = False  # pays NaN for one cue

    def reset(self, key):
        state = jnp.array([0, jax.random.bernoulli(key)], jnp.int32)
        return state, self._step(state, 0.0)

    def step(self, state, actions):
        reward = (state[0] == 1) * (actions[:2] == state[1]).mean()
        reward = jnp.where(self.poisoned & (state[1] == 1), jnp.nan, reward)
        state = state.at[0].set(jnp.minimum(state[0] + 1, 2))
        return state, self._step(state, reward)

    def _step(self, state, reward):
        return Step(state, jnp.float32(reward), state[0] == 2, jnp.bool_(False), reward == 1, {})

    def observe(self, snapshot):
        t, cue = snapshot
        alive = jnp.array([True, True, False])
        obs = jnp.array([(t == 0) * (2 * cue - 1), t == 0, t == 1], jnp.float32) * alive[:, None]
        state = jnp.array([2 * cue - 1, t == 0, t == 1], jnp.float32)
        available = jnp.array([[1, 1, 0], [1, 1, 0], [1, 0, 0]], bool)
        return View(obs, state, available, alive, jnp.full(3, t == 0))


@dataclasses.dataclass(frozen=True)
class Treadmill:
    """Pays 1 in its one step. Its start is worth 1 if the time limit is an ending, and 1/(1 - γ) if not."""

    name = "treadmill"
    version = 1
    spec = EnvSpec(n_agents=1, n_actions=1, obs_size=1, state_size=1, episode_limit=1)
    truncates: bool

    def reset(self, key):
        return jnp.bool_(False), self._step(jnp.bool_(False), 0.0)

    def step(self, over, actions):
        return jnp.bool_(True), self._step(jnp.bool_(True), 1.0 - over)

    def _step(self, over, reward):
        return Step(over, jnp.float32(reward), over & (not self.truncates), over & self.truncates, over, {})

    def observe(self, snapshot):
        yes = jnp.ones(1, bool)
        return View(jnp.ones((1, 1)), jnp.ones(1), yes[None], yes, yes)  # every moment looks like the start


def played(env, algo, params, key, count, training=True):
    """Episodes from the start of training, when the agents act at random. It needs the seeds' `vmap`."""
    episodes = play(env, Actor(algo, env.spec), ActingState({}, params), key, count, training)[0]
    return episodes if algo.feed.on_policy else episodes._replace(key=None)
