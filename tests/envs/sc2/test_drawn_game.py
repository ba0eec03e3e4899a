"""SMACv2 through the real pysc2, on the stand-in."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import jaxmarl
from jaxmarl_envs import InputError, StarCraft2Env

RECORDINGS = Path(__file__).parents[2] / "data" / "smacv2_interface"


@pytest.fixture
def folder(stand_in):
    assert stand_in.drawn
    return Path(os.environ["SC2PATH"])


def requests(folder):
    """Those since the last call. The version is asked for with a ping, which SMACv2 leaves to pysc2."""
    lines = (folder / "requests").read_text().split()
    (folder / "requests").unlink()
    return [line for line in lines if line != "ping"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["protoss_5_vs_5__timeout", "protoss_5_vs_5__win__capabilities"])
def test_the_requests_are_those_of_the_original(folder, name):
    recording = np.load(RECORDINGS / f"{name}.npz")
    recorded, config = (json.loads(str(recording[key])) for key in ("requests", "capability_config"))
    del config["team_gen"]
    env = StarCraft2Env("zerg_5_vs_5", backend="sc2", seed=0, capability_config=config)
    first = env.reset()[1]
    assert requests(folder) == recorded["first_reset"]
    env.step([1] * 5)
    assert requests(folder) == recorded["step"]
    assert (env.reset()[1] != first).any()
    assert requests(folder) == recorded["later_reset"]

    (folder / "loses_a_unit").touch()
    for _ in range(6):
        state = env.reset()[1]
        assert all(
            value == pytest.approx(1)
            for key, value in zip(env.state_names, state, strict=True)
            if key.endswith(("0_health", "4_health"))
        )
        assert env.max_reward == sum(unit.health + 10 for unit in env.enemies.values()) + 200
    assert requests(folder).count("data") == 7 and env.get_stats()["restarts"] == 0
    over = False
    while not over:
        _, over, info = env.step([np.flatnonzero(mask)[-1] for mask in env.get_avail_actions()])
    assert info["dead_allies"] + info["dead_enemies"] >= 5
    env.close()


@pytest.mark.slow
def test_training(folder):
    small = {"batch_size": 2, "buffer_size": 8, "rnn_hidden_dim": 8, "test_nepisode": 2, "t_max": 150}
    result = jaxmarl.train(
        map="zerg_5_vs_5", backend="sc2", algo="vdn", env_args={"prob_obs_enemy": 0.5}, **small
    )
    assert np.isfinite(result.metrics[-1]["loss"]) and result.metrics[-1]["dead_allies_mean"] > 0


def test_a_missing_map_is_named_with_its_source(stand_in):
    (Path(os.environ["SC2PATH"]) / "Maps" / "SMAC_Maps" / "32x32_flat.SC2Map").unlink()
    with pytest.raises(InputError, match=r"32x32_flat.*oxwhirl/smacv2"):
        StarCraft2Env("zerg_5_vs_5", backend="sc2")
