"""What research code does to SMAC's class: overrides, assignments, reading attributes, and copies."""

import copy
import dataclasses
import pickle
import subprocess
import sys

import jax
import numpy as np
import pytest

import jaxmarl_envs
from jaxmarl_envs import Direction, InputError, StarCraft2Env


def subclass(map_name="3m", flags=None, **methods):
    env = type("Mine", (StarCraft2Env,), methods)(map_name, seed=0, **flags or {})
    env.reset()
    return env


def named(env, agent=0):
    return dict(zip(env.obs_names, env.get_obs()[agent], strict=True))


def fight(env):
    """Each agent attacks if it can, and otherwise walks east. Gives each step's result."""
    steps = []
    while not (steps and steps[-1][1]):
        masks = env.get_avail_actions()
        steps.append(
            env.step([mask.index(1, 6) if any(mask[6:]) else 4 * mask[4] or mask.index(1) for mask in masks])
        )
    return steps


def test_get_obs_agent_feeds_the_observations_and_a_state_that_is_made_of_them():
    def noisy(self, agent):
        return StarCraft2Env.get_obs_agent(self, agent) + 100 * agent

    env = subclass(get_obs_agent=noisy)
    env.obs_instead_of_state = True
    obs, state = env.reset()
    assert [row.min() > 90 for row in obs] == [False, True, True]
    np.testing.assert_array_equal(state, np.concatenate(obs))


def test_get_state_dict_feeds_the_state():
    env = subclass(
        get_state_dict=lambda self: StarCraft2Env.get_state_dict(self) | {"enemies": np.zeros((3, 3))}
    )
    assert not env.get_state()[12:21].any() and env.get_state()[0] == 1


def test_the_sight_range_decides_what_is_seen_and_scales_the_distances():
    env = subclass(unit_sight_range=lambda self, agent: 40 if agent == 0 else 9)
    assert named(env)["enemy_0_rel_x"] == pytest.approx((env.enemies[0].pos.x - env.agents[0].pos.x) / 40)
    assert named(env, 1)["enemy_0_health"] == 0
    assert env.get_visibility_matrix()[:, 3:].sum(1).tolist() == [3, 0, 0]


def test_an_attack_that_a_longer_shoot_range_offers_is_carried_out():
    env = subclass()
    env.unit_shoot_range = env.unit_sight_range = lambda agent: 20
    start = env.agents[0].pos.x
    assert env.get_avail_agent_actions(0)[6:] == [1] * 3 and named(env)["enemy_2_attackable"] == 1
    env.step([6, 6, 6])
    assert env.agents[0].pos.x > start + 0.5


@pytest.mark.parametrize(
    "methods",
    [
        {"can_move": lambda self, unit, direction: direction != Direction.EAST},
        {
            "get_avail_agent_actions": lambda self, i: [
                *StarCraft2Env.get_avail_agent_actions(self, i)[:4],
                0,
                1,
                0,
                0,
                0,
            ]
        },
    ],
)
def test_a_changed_mask_is_offered_observed_and_enforced(methods):
    env = subclass(**methods)
    assert env.get_avail_actions()[0][:6] == [0, 1, 1, 1, 0, 1]
    assert (named(env)["move_east"], named(env)["move_west"]) == (0, 1)
    with pytest.raises(AssertionError, match="Agent 1 cannot perform action 4"):
        env.step([1, 4, 1])


def test_reward_battle_is_scaled_and_finds_what_it_finds_in_smac():
    def kills_only(self):
        fresh = [i for i, unit in self.agents.items() if not unit.health and not self.death_tracker_ally[i]]
        assert all(self.previous_ally_units[i].health > 0 for i in fresh)
        self.death_tracker_ally[fresh] = 1
        return len(fresh)

    steps = fight(env := subclass(reward_battle=kills_only))
    info = steps[-1][2]
    expected = (info["dead_allies"] + 200 * info["battle_won"]) * 20 / 365
    assert info["dead_allies"] and sum(step[0] for step in steps) == pytest.approx(expected)
    assert env.max_reward == 365


@pytest.mark.parametrize(
    "flags",
    [
        {},
        {"reward_only_positive": False, "reward_defeat": -7},
        {"reward_sparse": True, "reward_scale": False},
    ],
)
def test_its_own_rewards_and_endings_are_those_of_the_pure_environment(flags):
    env, pure = subclass(), jaxmarl_envs.make("3m", **flags)
    for key, value in flags.items():
        setattr(env, key, value)
    rewards, over, _ = zip(*fight(env), strict=True)
    tables = jax.tree.map(lambda *x: np.stack(x), *(state.last.snapshot for state in env._engine._states))
    frames = (jax.tree.map(lambda x, part=part: x[part], tables) for part in (slice(-1), slice(1, None)))
    steps = jax.jit(jax.vmap(lambda a, b: jaxmarl_envs.smac.outcome.judge(pure.scenario, pure.flags, a, b)))(
        *frames
    )
    np.testing.assert_allclose(rewards, steps.reward, rtol=1e-5)
    assert list(over) == steps.terminated.tolist()
    dead = [*env.death_tracker_ally, *env.death_tracker_enemy]
    assert dead == (tables.health[-1] == 0).tolist() and env.reward == rewards[-1]


@pytest.mark.parametrize("limit", [4, 90])
def test_the_episode_limit_can_be_assigned(limit):
    env = subclass()
    env.episode_limit, env.continuing_episode = limit, True
    for step in range(1, limit + 1):  # in a corner, out of the enemy's way
        _, over, info = env.step(
            [next(a for a in (2, 4, 1, 0) if mask[a]) for mask in env.get_avail_actions()]
        )
        assert over == (step == limit)
    assert info["episode_limit"] and (env.timeouts, env.get_env_info()["episode_limit"]) == (1, limit)


@pytest.mark.slow
def test_flags_can_be_assigned_within_an_episode():
    env = subclass()
    env.obs_timestep_number = env.state_timestep_number = True
    env._step_mul, env.episode_limit, start = 4, 10, env.agents[0].pos.x
    env.step([5] * 3)
    assert (
        env.get_obs()[0][-1] == env.get_state()[-1] == pytest.approx(env.get_state_dict()["timestep"]) == 0.1
    )
    assert env.get_obs_size() == 31 and start - env.agents[0].pos.x == pytest.approx(4 * 2.25 / 16, abs=0.05)


@pytest.mark.parametrize(
    "name", ["unit_max_shield", "get_agent_action", "init_units", "get_obs_own_feats_size"]
)
def test_an_override_that_cannot_take_effect_is_refused_by_name(name):
    with pytest.raises(InputError, match=f"overriding {name} would have no effect"):
        subclass(**{name: lambda self, *_: 7})


def test_a_subclass_that_builds_its_own_observation_may_override_the_helpers_of_smacs():
    methods = {
        "get_obs_own_feats_size": lambda self: 7,
        "get_obs_agent": lambda self, i: np.zeros(self.get_obs_size()),
    }
    assert np.shape(subclass(**methods).get_obs()) == (3, 36)


def test_an_assignment_that_cannot_take_effect_is_refused_by_name():
    env = subclass()
    env.n_agents, env.map_name = 3, "3m"
    for name in ("n_agents", "map_name", "map_x", "agents", "unit_type_bits", "last_action", "difficulty"):
        with pytest.raises(InputError, match=f"{name} cannot be assigned"):
            setattr(env, name, 5)
    with pytest.raises(dataclasses.FrozenInstanceError, match="health"):
        env.agents[0].health = 1
    with pytest.raises(ValueError, match="read-only"):
        env.pathing_grid[9, 16] = False


def test_the_attributes_and_helpers_agree_with_the_observation():
    env = subclass("2s3z", {"obs_pathing_grid": True, "obs_terrain_height": True})
    env.step([2, 3, 4, 5, 1])
    assert (env.map_x, env.map_y, env.max_distance_x, env.map_type) == (32, 32, 28, "stalkers_and_zealots")
    assert (env.unit_type_bits, env.shield_bits_ally, env.n_actions_no_attack, env._agent_race) == (
        2,
        1,
        6,
        "P",
    )
    assert env.last_action.argmax(1).tolist() == [2, 3, 4, 5, 1] and (env.marine_id, env._episode_steps) == (
        0,
        1,
    )
    stalker, seen = env.get_unit_by_id(0), env.get_obs()[0]
    assert (stalker.unit_type, env.unit_max_shield(stalker), env.unit_max_cooldown(stalker)) == (
        env.stalker_id,
        80,
        35,
    )
    assert [env.get_unit_type_id(stalker, ally) for ally in (True, False)] == [0, 1]
    around = [env.can_move(stalker, way) for way in Direction] + env.get_surrounding_pathing(stalker)
    np.testing.assert_allclose(around + env.get_surrounding_height(stalker), seen[:21])
    gap = env.distance(*stalker.pos, *env.agents[1].pos)
    assert named(env)["ally_0_distance"] == pytest.approx(gap / env.unit_sight_range(0))
    assert not env.only_medivac_left(ally=True) and not env.check_bounds(32, 0)


def test_a_copy_goes_on_from_the_same_moment():
    env = subclass()
    env.step([4] * 3)
    other = copy.deepcopy(env)
    assert fight(other) == fight(env)
    plain = StarCraft2Env("3m", seed=3)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(plain)).reset()[1], plain.reset()[1])


@pytest.mark.slow
def test_it_starts_none_of_jaxs_backends_and_so_touches_no_accelerator(tmp_path):
    code = """if True:
        import pickle, jaxmarl_envs, jax._src.xla_bridge as bridge
        env = jaxmarl_envs.StarCraft2Env("terran_2_vs_2")
        env.reset(), env.step([1, 1]), env.get_state_dict(), env.get_visibility_matrix()
        env.get_capabilities()
        env.render("rgb_array"), env.save_replay(), env.agents, env.heuristic_targets
        env.unit_sight_range = abs
        pickle.loads(pickle.dumps(env)).get_obs()
        print(bridge.backends_are_initialized())"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path).split() == ["False"]
