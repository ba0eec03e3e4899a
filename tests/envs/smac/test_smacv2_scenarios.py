"""SMACv2's names, `capability_config`, and scenario files that draw their teams."""

import dataclasses

import jax
import numpy as np
import pytest

import jaxmarl_envs
from jaxmarl_envs import InputError, make
from jaxmarl_envs.smac.capabilities import first_frame
from jaxmarl_envs.smac.scenario_file import load_scenario
from jaxmarl_envs.smac.table import UnitTable
from jaxmarl_envs.smac.units import KIND

FILE = """
version: 2
episode_limit: 80
terrain: octagon
capability_config:
  n_units: 3
  n_enemies: 4
  team_gen: {dist_type: weighted_teams, unit_types: [stalker, marine], weights: [1, 3]}
  start_positions: {dist_type: reflect_position}
"""
UNIFORM = {"dist_type": "per_agent_uniform", "lower_bound": [0.2], "upper_bound": [0.4]}


def teams(name, **config):
    draws = load_scenario(name, {"capability_config": config}).draws
    uniform = np.random.default_rng(0).random((2000, *draws.uniform_shape))
    return np.array([draws.creation(each).kind for each in uniform])


def first_observation(**flags):
    """Of a marine at (4, 16), with an ally at (6, 16) and an enemy at (28, 16)."""
    env = make("terran_2_vs_1", **flags)
    units = (
        np.full(3, KIND["marine"]),
        np.float32([4, 6, 28]),
        np.full(3, 16.0),
        np.full(3, 45.0),
        np.zeros(3),
    )
    table = UnitTable(*units, np.zeros(2), np.full(2, -1), np.int16(50))
    view = env.observe(first_frame(env.scenario, env.flags, table, jax.random.key(0)))
    return dict(zip(env.obs_names, view.obs[0].tolist(), strict=True))


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("protoss_5_vs_5", (5, 11, 92, 130)),
        ("terran_10_vs_11", (10, 17, 170, 306)),
        ("zerg_20_vs_23", (20, 29, 346, 858)),
    ],
)
def test_the_standard_scenarios_have_smacv2s_sizes(name, sizes):
    assert dataclasses.astuple(make(name).spec) == (*sizes, 200)
    assert name in jaxmarl_envs.smacv2_map_names() and len(jaxmarl_envs.smacv2_map_names()) == 15


def test_the_digest_that_run_folders_hold_stays_the_same():
    assert load_scenario("zerg_5_vs_5").digest == "6b6a2946f81930a6"


def test_only_smacv2_has_the_ladders_hydralisk_as_an_enemy():
    for name, life in (("zerg_5_vs_5", 90), ("6h_vs_8z", 80)):
        scenario = load_scenario(name)
        assert [scenario.unit_type("hydralisk", is_enemy).life for is_enemy in (False, True)] == [80, life]


def test_a_file_draws_its_teams_and_places(tmp_path):
    (path := tmp_path / "mine.yaml").write_text(FILE)
    env = make(path, **{"capability_config.n_enemies": 6})
    assert (env.spec.n_agents, env.spec.n_actions, env.spec.episode_limit) == (3, 12, 80)
    assert env.obs_names[-10:] == ["own_health", "own_shield", "own_pos_x", "own_pos_y"] + [
        f"own_type_{i}" for i in range(6)
    ]
    assert (teams(str(path)) == KIND["marine"]).mean() == pytest.approx(0.75, abs=0.03)
    assert env.scenario.digest != load_scenario(str(path)).digest


def test_each_side_always_has_a_unit_that_fights():
    kind = teams("terran_3_vs_1", team_gen={"weights": [1, 1, 20], "exception_unit_types": []})
    assert (kind[:, [0, 3]] != KIND["medivac"]).all() and (kind[:, 1:3] == KIND["medivac"]).mean() > 0.85


def test_all_teams_and_fixed_teams_are_equally_likely_and_shuffled():
    kind = teams("terran_2_vs_2", team_gen={"dist_type": "all_teams"})
    np.testing.assert_allclose(np.unique(np.sort(kind), axis=0, return_counts=True)[1], [400] * 5, atol=60)
    kind = teams("zerg_2_vs_2", team_gen={"dist_type": "fixed", "items": [["zergling", "baneling"]]})
    assert (kind[:, :2] == kind[:, 2:]).all() and (kind[:, 0] == KIND["baneling"]).mean() == pytest.approx(
        0.5, abs=0.05
    )


def test_the_options_that_were_not_recorded():
    assert first_observation()["enemy_0_health"] == 0
    assert first_observation(fully_observable=True)["enemy_0_rel_x"] == pytest.approx(24 / 9)
    assert first_observation(fully_observable=True, obs_blanking_bug=True)["enemy_0_health"] == 0
    assert first_observation(obs_starcraft=False) == {}
    assert first_observation(obs_starcraft=False, obs_timestep_number=True) == {"episode_timestep": 0.25}
    for observe in (True, False):
        config = {"attack": UNIFORM | {"observe": observe}, "health": UNIFORM | {"observe": observe}}
        seen = first_observation(capability_config=config | {"team_gen": {"observe": observe}})
        for name in ("health", "attack_probability", "total_health", "type_0"):
            assert seen[f"own_{name}"] > 0 and (seen[f"ally_0_{name}"] > 0) == observe


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("10gen_zerg", {}, "as in zerg_5_vs_5"),
        ("protos_5_vs_5", {}, "nearest: protoss_5_vs_5"),
        ("zerg_0_vs_5", {}, "unknown map"),
        ("zerg_5_vs_129", {}, "limit is 128"),
        ("3m", {"conic_fov": True}, "conic_fov is SMACv2's"),
        ("3m", {"capability_config": {"n_units": 3}}, "fixed armies"),
        ("zerg_5_vs_5", {"reward_regeneration": True}, "SMACv2 has no"),
        ("zerg_5_vs_5", {"prob_obs_enemy": 2}, "from 0 to 1"),
        ("zerg_5_vs_5", {"capability_config": 3}, "must have the fields"),
        ("zerg_5_vs_5", {"capability_config.n_enemies": 6}, "use map=zerg_5_vs_6"),
        (
            "zerg_5_vs_5",
            {"capability_config.team_gen.weight": [1]},
            "nearest: capability_config.team_gen.weights",
        ),
        ("zerg_5_vs_5", {"capability_config.team_gen.weights": [1]}, "3 unit_types and 1 weights"),
        ("zerg_5_vs_5", {"capability_config.team_gen.weights": [0, 0, 1]}, "is no exception"),
        ("zerg_5_vs_5", {"capability_config.team_gen.unit_types": ["marine"] * 3}, "only zergling"),
        ("zerg_5_vs_6", {"capability_config.team_gen.dist_type": "all_teams"}, "sides of one size"),
        ("zerg_5_vs_5", {"capability_config.start_positions.p": 1.5}, "p must be from 0 to 1"),
        (
            "zerg_5_vs_5",
            {"capability_config.attack": {"dist_type": "per_agent_uniform"}},
            "lower_bound is missing",
        ),
        ("zerg_5_vs_5", {"capability_config.health": UNIFORM, "step_mul": 2}, "less than step_mul"),
        (
            "zerg_5_vs_5",
            {"capability_config.health": UNIFORM, "reward_only_positive": False},
            "needs env_args",
        ),
    ],
)
def test_bad_input_is_refused_by_name(name, arguments, message):
    with pytest.raises(InputError, match=message):
        make(name, **arguments)
