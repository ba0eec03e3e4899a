import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from jaxmarl_envs import StarCraft2Env
from jaxmarl_envs.smac.symbols import ALLY, ENEMY

RECORDED = np.load(Path(__file__).parents[2] / "data" / "smac_interface" / "2s3z__win.npz")


def play(env):
    """PyMARL's episode runner, in short."""
    env.reset()
    random, over, rewards = np.random.default_rng(0), False, []
    while not over:
        actions = [random.choice(np.flatnonzero(mask)) for mask in env.get_avail_actions()]
        reward, over, info = env.step(actions)
        rewards.append(reward)
    return rewards, info, actions


def test_it_answers_as_smac_does(tmp_path):
    env = StarCraft2Env(map_name="2s3z", seed=3, difficulty="7", replay_dir=str(tmp_path))
    assert env.get_env_info() == json.loads(str(RECORDED["env_info"]))
    assert env.get_stats().keys() == json.loads(str(RECORDED["stats"])).keys()
    assert (env.get_obs_enemy_feats_size(), env.get_obs_ally_feats_size()) == ((5, 8), (4, 8))
    assert (env.get_obs_move_feats_size(), env.get_obs_own_feats_size(), env.get_unit_types()) == (4, 4, None)
    with pytest.raises(RuntimeError, match="reset"):
        env.get_obs()

    obs, state = env.reset()
    assert (np.shape(obs), state.shape, state.dtype) == ((5, 80), (120,), np.float32)
    np.testing.assert_array_equal(np.concatenate([x.ravel() for x in env.get_state_dict().values()]), state)
    assert env.get_visibility_matrix().sum() == 20 and env.get_unit_by_id(0).health_max == 80
    with pytest.raises(AssertionError, match="Agent 4 cannot perform action 6"):
        env.step([1, 1, 1, 1, 6])

    rewards, info, _ = play(env)
    assert info == {"battle_won": False, "dead_allies": 5, "dead_enemies": 0} and 1 < sum(rewards) < 8
    assert env.get_stats()["battles_game"] == 1
    with pytest.raises(RuntimeError, match="over"):
        env.step([0] * 5)
    assert Image.open(env.save_replay()).n_frames > len(rewards)
    colours = {tuple(pixel) for pixel in env.render("rgb_array")[30:-30].reshape(-1, 3).tolist()}
    assert ENEMY.full in colours and ALLY.full not in colours


def test_the_heuristic_writes_its_actions_back():
    env, actions = StarCraft2Env("3m", heuristic_ai=True), [0, 0, 0]
    env.reset()
    env.step(actions)
    assert min(actions) >= 6


def test_an_unknown_map_is_a_key_error():
    with pytest.raises(KeyError, match="nearest: 2s3z"):
        StarCraft2Env("2s3")


def test_the_package_imports_without_jax_and_never_imports_the_learners():
    code = "from sys import modules as m; import jaxmarl_envs as e; print('jax' in m)\n"
    code += "e.make; print('jaxmarl' in m)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["False", "False"]
