"""What a Gymnasium environment offers besides its observations, and how its episodes end."""

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium import spaces

from jaxmarl_envs.imported_env import ImportedEnv
from jaxmarl_envs.pool.gymnasium_game import GymnasiumGame
from jaxmarl_envs.pool.view_records import describe


class Doors(gymnasium.Env):
    """At step t, the first agent may open only door t. The second has two doors, and none is ever open."""

    action_space = spaces.Tuple([spaces.Discrete(4), spaces.Discrete(2)])
    observation_space = spaces.Tuple([spaces.Box(0, 1, (1,))] * 2)

    def reset(self, seed=None, options=None):
        self.t = 0
        return self.seen(), self.info()

    def step(self, actions):
        self.t += 1
        return self.seen(), 1.0, False, False, self.info()

    def open_doors(self):
        return [np.eye(4, dtype=np.int8)[self.t], np.zeros(2, np.int8)]

    def seen(self):
        return (np.zeros(1, np.float32),) * 2

    def info(self):
        return {}


class LikeSmaclite(Doors):
    get_avail_actions = Doors.open_doors

    def get_state(self):
        return np.full(3, self.t)


class WithMethod(Doors):
    action_masks = Doors.open_doors


class InInfo(Doors):
    def info(self):
        return {"action_mask": self.open_doors()}


class InObservation(Doors):
    observation_space = spaces.Tuple([spaces.Dict({"action_mask": spaces.MultiBinary(n)}) for n in (4, 2)])

    def seen(self):
        return tuple({"action_mask": mask} for mask in self.open_doors())


def records(cls):
    game = GymnasiumGame(gymnasium.wrappers.TimeLimit(cls(), 3), 3)
    return [game.reset(0), game.step(np.array(([0, 0],), game.description.command_type))]


@pytest.mark.parametrize("cls", [LikeSmaclite, WithMethod, InInfo, InObservation])
def test_its_masks_are_used_through_wrappers(cls):
    masks = [record["avail_actions"].astype(int).tolist() for record in records(cls)]
    assert masks == [[[1, 0, 0, 0], [1, 0, 0, 0]], [[0, 1, 0, 0], [1, 0, 0, 0]]]


def test_without_masks_every_action_is_available_and_the_state_is_all_observations():
    record = records(Doors)[1]
    assert record["avail_actions"].sum(1).tolist() == [4, 2] and record["state"].shape == (2,)
    assert records(LikeSmaclite)[1]["state"].tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("name", "as_epymarl", "ends_itself", "expected"),
    [
        ("doors-v0", False, False, (1, False, True)),
        ("doors-v0", True, False, (1, True, False)),
        ("doors-v0", True, True, (1, True, False)),
        ("pz-mpe-simple-spread-v4", False, True, (1, False, True)),
        ("pz-mpe-simple-spread-v4", True, False, (1, True, False)),
        ("pz-mpe-simple-spread-v4", True, True, (0, True, False)),
    ],
)
def test_the_last_step_at_a_time_limit(name, as_epymarl, ends_itself, expected):
    env, description = ImportedEnv(name, {}, 1, as_epymarl), describe(2, 4, 1, 2, 1)
    description.facts["code_digests"] = {}
    env.adopt(description)
    first, second = jax.tree.map(jax.numpy.asarray, records(Doors))
    last = env.follow(env.begin(first)[0], second | {"truncated": jax.numpy.asarray(ends_itself)})[1]
    assert (last.reward, last.terminated, last.truncated) == expected
