import pickle

import numpy as np
from pettingzoo.test import parallel_api_test

import jaxmarl_envs


def test_it_passes_the_api_test_and_repeats_for_a_seed():
    env = jaxmarl_envs.parallel_env("3m", continuing_episode=True)
    parallel_api_test(env, num_cycles=100)

    def starts(seed):
        observations, _ = env.reset(seed=seed)
        assert all(env.observation_space(agent).contains(obs) for agent, obs in observations.items())
        return np.array([(env.reset(), env.state())[1] for _ in range(8)])

    assert (starts(1) == starts(1)).all() and (starts(1) != starts(2)).any()


def test_it_has_smacs_horizon_and_can_be_pickled():
    env = jaxmarl_envs.parallel_env("3m", max_cycles=2)
    env.reset(seed=0)
    assert not any(env.step(dict.fromkeys(env.agents, 1))[3].values())
    copy = pickle.loads(pickle.dumps(env))
    _, _, ends, cuts, _ = copy.step(dict.fromkeys(copy.agents, 1))
    assert (set(ends.values()), set(cuts.values()), copy.agents) == ({False}, {True}, [])
    assert isinstance(copy.unwrapped.env, jaxmarl_envs.StarCraft2Env) and env.agents
