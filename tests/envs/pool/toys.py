"""Small host environments. Workers import this module, so it must not import JAX."""

import os
import subprocess
import sys
import time

import numpy as np
from gymnasium import spaces


class Cue:
    """SMAC's interface. Two agents see a cue, and each earns ½ for naming it in the episode's last step.

    The state tells of the process: its seed, its pid, a child's pid, and whether it has imported JAX.
    """

    def __init__(self, seed, steps=2, delay_s=0.0, fault=None, child=False):
        self.seed, self.steps, self.delay_s, self.fault = seed, steps, delay_s, fault
        time.sleep(600 * (fault == "launch"))
        self.random = np.random.default_rng(seed)
        self.child = subprocess.Popen(["sleep", "600"]).pid if child else 0

    def get_env_info(self):
        return {"n_agents": 2, "n_actions": 3, "obs_shape": 2, "state_shape": 4, "episode_limit": self.steps}

    def reset(self):
        self.t, self.cue = 0, self.random.integers(2)

    def step(self, actions):
        assert 2 not in actions
        time.sleep(600 if self.fault == "hang" else self.delay_s)
        if self.fault == "exit":
            os._exit(1)
        if self.fault == "raise":
            raise KeyError("boom")
        self.t += 1
        reward = np.mean(np.equal(actions, self.cue)) * (self.t == self.steps)
        return np.nan if self.fault == "nan" else reward, self.t == self.steps, {"battle_won": reward == 1}

    def get_obs(self):
        return [[2 * self.cue - 1, self.t / self.steps]] * 2

    def get_state(self):
        state = [self.seed % 2**20, os.getpid(), self.child, "jax" in sys.modules]
        return state[: 3 if self.fault == "shape" and self.t else 4]

    def get_avail_actions(self):
        return [[1, 1, 0]] * 2

    def close(self):
        pass


class Relay:
    """A PettingZoo parallel environment: "a" leaves after a step, "b" comes then, and time stops "b"."""

    possible_agents = ("a", "b")

    def __init__(self, continuous=False):
        self.continuous = continuous

    def action_space(self, agent):
        return spaces.Box(0, 1) if self.continuous else spaces.Discrete(2 if agent == "a" else 3, start=5)

    def observation_space(self, agent):
        masked = spaces.Dict(observation=spaces.Box(0, 9, (1,)), action_mask=spaces.MultiBinary(3))
        return spaces.Discrete(2) if agent == "a" else masked

    def reset(self, seed=None):
        self.t, self.agents = 0, ["a"]
        return {"a": 1}, {"a": {"action_mask": [0, 1]}}

    def step(self, actions):
        assert actions == ({"b": 7} if self.t else {"a": 6})
        self.t += 1
        self.agents = ["b"] if self.t < 3 else []
        seen = {"b": {"observation": [self.t], "action_mask": [0, 0, 1]}} | ({"a": 0} if self.t == 1 else {})
        ends, cuts = {agent: agent == "a" for agent in seen}, dict.fromkeys(seen, self.t == 3)
        return seen, dict.fromkeys(seen, 1), ends, cuts, {agent: {} for agent in seen}

    def close(self):
        pass


class Fragile(Relay):
    """One in ten of its seeds cannot be played."""

    def reset(self, seed=None):
        if np.random.default_rng(seed).random() < 0.1:
            raise RuntimeError("this layout cannot be generated")
        return super().reset(seed)
