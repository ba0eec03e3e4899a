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
