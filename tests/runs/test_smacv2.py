"""Runs on SMACv2's scenarios."""

import json

import numpy as np
import pytest

import jaxmarl
from jaxmarl.cli.pymarl import translate
from jaxmarl.config.run_config import resolve
from jaxmarl.reporting.names import map_names
from jaxmarl.reporting.sources import read_curves
from jaxmarl_envs import InputError

SIZES = ["env_args.capability_config.n_units=10", "env_args.capability_config.n_enemies=11"]


@pytest.mark.parametrize(
    ("env_config", "arguments", "name", "t_max"),
    [
        ("sc2v2", ["env_args.map_name=zerg_10_vs_11", "env_args.time_limit=150"], "zerg_10_vs_11", 2_050_000),
        ("sc2_gen_protoss", [], "protoss_5_vs_5", 10_050_000),
        (
            "sc2_gen_terran",
            [*SIZES, "env_args.capability_config.start_positions.p=1"],
            "terran_10_vs_11",
            10_050_000,
        ),
        ("sc2_gen_zerg", ["env_args.capability_config={'n_units': 6}"], "zerg_6_vs_5", 10_050_000),
    ],
)
def test_pymarls_command_line(env_config, arguments, name, t_max):
    config = resolve(translate("qmix", env_config, arguments).settings)
    draws = config.make_env().scenario.draws
    assert (config.map, config.t_max, config.backend) == (name, t_max, "sc2")
    assert draws.places.p_reflect == (1 if "terran" in name else 0.5)


def test_sc2v2_needs_a_scenario():
    with pytest.raises(InputError, match="map_name"):
        translate("qmix", "sc2v2", [])


def test_the_preset_has_the_authors_settings():
    algo = resolve({"map": "zerg_7_vs_9", "preset": "pymarl2"}).algo
    assert (algo.td_lambda, algo.batch_size_run, algo.updates_per_episode, algo.batch_size) == (
        0.4,
        4,
        0.25,
        128,
    )
    assert (algo.lr, algo.buffer_size, algo.target_update_interval, algo.epsilon_anneal_time) == (
        1e-3,
        5000,
        200,
        1e5,
    )


def test_a_sacred_run_gets_the_name_of_its_scenario(tmp_path):
    env_args = {"map_name": "10gen_zerg", "capability_config": {"n_units": 10, "n_enemies": 11}}
    config = {"env": "sc2wrapped", "env_args": env_args, "name": "qmix", "seed": 1, "test_interval": 10}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "info.json").write_text(json.dumps({"test_return_mean": [1], "test_return_mean_T": [5]}))
    assert map_names(read_curves([tmp_path], [])) == ["zerg_10_vs_11"]


@pytest.mark.slow
def test_a_run_resumes_and_its_learner_sees_what_the_agents_saw(tmp_path):
    env_args = {
        "prob_obs_enemy": 0.5,
        "obs_blanking_bug": True,
        "capability_config": {"start_positions": {"p": 0}},
    }
    settings = {"map": "terran_3_vs_2", "algo": "iql", "env_args": env_args, "test_interval": 200}
    settings |= {"batch_size": 2, "buffer_size": 8, "rnn_hidden_dim": 8, "test_nepisode": 2}
    whole = jaxmarl.train(t_max=400, **settings)
    jaxmarl.train(t_max=200, out=tmp_path, **settings)
    resumed = jaxmarl.train(resume=tmp_path, t_max=400)
    assert resumed.metrics[-1]["loss"] == whole.metrics[-1]["loss"]
    (name,) = set(map_names(read_curves([tmp_path], [])))
    assert "prob_obs_enemy=0.5" in name and "start_positions.p=0" in name

    # The observations are rebuilt from snapshots. Acting on them again gives the actions that were played.
    policy = resumed.policy(0)
    data = policy.collect(1)
    policy.reset()
    for t in range(int(data["filled"].sum()) - 1):
        actions = policy.act(data["obs"][0, t], data["avail_actions"][0, t])
        np.testing.assert_array_equal(actions, data["actions"][0, t].ravel())
