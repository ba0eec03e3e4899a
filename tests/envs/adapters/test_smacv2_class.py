import json
from pathlib import Path

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test

import jaxmarl_envs
from jaxmarl_envs import InputError, StarCraftCapabilityEnvWrapper

RECORDING = np.load(
    Path(__file__).parents[2] / "data" / "smacv2_interface" / "protoss_5_vs_5__win__capabilities.npz"
)
CONFIG = json.loads(str(RECORDING["capability_config"]))


def test_it_takes_the_originals_arguments_and_has_its_defaults():
    flags = json.loads(str(RECORDING["flags"]))
    env = StarCraftCapabilityEnvWrapper(
        map_name="10gen_protoss", capability_config=CONFIG, difficulty="7", **flags
    )
    assert env.get_env_info() == json.loads(str(RECORDING["env_info"])) and env.env.episode_limit == 200
    assert (len(env.get_obs_feature_names()), len(env.get_state_feature_names())) == (102, 140)
    assert (
        StarCraftCapabilityEnvWrapper(map_name="10gen_protoss", capability_config=CONFIG).get_obs_size()
        == 100
    )
    with pytest.raises(InputError, match="10gen_terran"):
        StarCraftCapabilityEnvWrapper(map_name="10gen_teran", capability_config=CONFIG)
    with pytest.raises(TypeError, match="obs_own_place"):
        StarCraftCapabilityEnvWrapper(map_name="10gen_protoss", capability_config=CONFIG, obs_own_place=True)


@pytest.mark.slow
def test_its_episodes_differ_and_repeat_for_a_seed():
    env = StarCraftCapabilityEnvWrapper(
        map_name="10gen_protoss", capability_config=CONFIG, obs_blanking_bug=True
    )

    def episode():
        obs, _ = env.reset()
        np.testing.assert_array_equal(obs, env.get_obs())
        enemies, capabilities, over = env.enemies.values(), env.get_capabilities(), False
        assert env.max_reward == sum(unit.health + unit.shield + 10 for unit in enemies) + 200
        assert capabilities.shape == (25,) and env.render("rgb_array").ndim == 3
        while not over:
            over = env.step([np.flatnonzero(mask)[-1] for mask in env.get_avail_actions()])[1]
        return capabilities.tolist(), env.get_state().tolist()

    first, again = ((env.reseed(3), episode(), episode()) for _ in range(2))
    assert first == again and first[1] != first[2]


@pytest.mark.slow
def test_pettingzoo():
    env = jaxmarl_envs.parallel_env("terran_3_vs_2", fully_observable=True)
    parallel_api_test(env, num_cycles=100)
    assert all(env.observation_space(agent).contains(obs) for agent, obs in env.reset(seed=0)[0].items())


def test_an_override_may_call_the_environment_within():
    class Counting(StarCraftCapabilityEnvWrapper):
        def get_obs_size(self):
            return self.env.get_obs_size() + 1

    env = Counting(map_name="10gen_protoss", capability_config=CONFIG)
    env.env.episode_limit = 7
    assert (env.get_obs_size(), env.env.get_obs_size(), env.episode_limit) == (101, 100, 7)
    with pytest.raises(InputError, match="env cannot be assigned"):
        env.env = object()
