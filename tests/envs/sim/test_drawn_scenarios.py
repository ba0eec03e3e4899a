"""The simulator on scenarios that draw their teams and places, and the script of SMACv2's map."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_envs import make
from jaxmarl_envs.sim.battle import NOBODY
from jaxmarl_envs.sim.env import SimEnv
from jaxmarl_envs.sim.ground import Ground
from jaxmarl_envs.sim.placement import place
from jaxmarl_envs.smac.draws import Creation
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.races import RACE_OF
from jaxmarl_envs.smac.scenario_file import load_scenario, parse_scenario
from jaxmarl_envs.smac.table import full_health, full_shield, stat
from jaxmarl_envs.smac.units import KIND
from tests.envs.sim.arena import E0, E1, Arena
from tests.envs.sim.ground import is_on_ground
from tests.envs.sim.test_env import keys, random_play
from tests.marks import slow_except


def random_scenario(seed):
    """Any sizes, types, ground and flags. Its units often start stacked or out of bounds."""
    random = np.random.default_rng(seed)
    types = [str(name) for name in random.choice(list(RACE_OF), random.integers(2, 6), replace=False)]
    n, m = random.integers(1, 13, 2).tolist()
    config = {
        "n_units": n,
        "n_enemies": m,
        "team_gen": {
            "dist_type": "weighted_teams",
            "unit_types": types,
            "weights": random.random(len(types)).tolist(),
        },
        "start_positions": {"dist_type": "surrounded_and_reflect"},
    }
    terrain = ["open", "corridor", "plateau"][seed % 3]
    scenario = parse_scenario("drawn", {"episode_limit": 50, "terrain": terrain, "capability_config": config})
    flags = Flags(conic_fov=seed % 2 == 1, action_mask=seed % 3 > 0, prob_obs_enemy=[1, 0.5][seed // 2 % 2])
    return SimEnv(scenario, flags)


def overlaps(scenario, kind, x, y):
    """[..., U, U]: by how much two units that cannot pass through each other overlap."""
    read = functools.partial(stat, kind, scenario.roster)
    radius, in_air = np.array(read("radius")), np.array(read("flies") | read("strides"))
    distance = np.hypot(x[..., None] - x[..., None, :], y[..., None] - y[..., None, :])
    is_solid = (in_air[..., None] == in_air[..., None, :]) & ~np.eye(x.shape[-1], dtype=bool)
    return (radius[..., None] + radius[..., None, :] - distance) * is_solid


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_random_play_keeps_the_rules(seed):
    env = random_scenario(seed)
    scenario, n, terrain = env.scenario, env.spec.n_agents, env.scenario.terrain
    step, available = jax.device_get(jax.jit(jax.vmap(lambda key: random_play(env, key, 52)))(keys(24)))
    table, each = step.snapshot, lambda function: jax.jit(jax.vmap(jax.vmap(function)))
    full = functools.partial(stat, table.kind, scenario.roster)

    assert all(np.isfinite(x).all() for x in jax.tree.leaves((step, each(env.observe)(table))))
    assert (table.kind == table.kind[:, :1]).all() and (np.diff(table.kind[..., :n]) >= 0).all()
    for values, most in ((table.health, full_health), (table.shield, full_shield)):
        assert ((values >= 0) & (values <= each(functools.partial(most, scenario))(table))).all()
    assert (is_on_ground(terrain, table, full("strides")) | full("flies")).all()
    assert (np.minimum(table.x, table.y) > 2).all() and (np.maximum(table.x, table.y) < 30).all()
    dead = table.health[:, :-1] == 0
    assert dead.any() and not table.health[:, 1:][dead].any()
    walked = np.hypot(np.diff(table.x, axis=1), np.diff(table.y, axis=1))
    assert not walked[dead].any() and walked.max() <= 8 * (2.96 / 16 + 0.2)  # the top speed, and a push
    assert available.any(-1).all() and step.terminated[:, -1].all() and (step.reward >= 0).all()


@pytest.mark.parametrize(
    "name", slow_except(["zerg_5_vs_5"], ["zerg_5_vs_5", "protoss_20_vs_23", "terran_20_vs_23"])
)
def test_units_that_are_stacked_or_out_of_bounds_land_on_free_ground_nearby(name):
    scenario = load_scenario(name)
    draws, n = scenario.draws, scenario.n_agents
    drawn = jax.vmap(draws.creation)(jax.random.uniform(jax.random.key(0), (200, *draws.uniform_shape)))
    x, y = jax.device_get(
        jax.jit(jax.vmap(functools.partial(place, scenario, Ground(scenario.terrain))))(drawn)
    )
    assert overlaps(scenario, drawn.kind, drawn.x, drawn.y).max() > 0.7 and drawn.x.min() < 1
    assert overlaps(scenario, drawn.kind, x, y).max() < 0.0625
    assert min(x.min(), y.min()) > 2.3 and max(x.max(), y.max()) < 29.7
    assert np.hypot(x - drawn.x, y - drawn.y).max() < 4 + 2 * np.sqrt(n)
    is_inside = (np.minimum(drawn.x, drawn.y) > 3) & (np.maximum(drawn.x, drawn.y) < 29)
    np.testing.assert_array_equal(x[:, 0][is_inside[:, 0]], drawn.x[:, 0][is_inside[:, 0]])


def test_the_second_unit_at_a_point_lands_to_the_south():
    scenario = load_scenario("terran_2_vs_1")
    kind = np.array([KIND["marine"], KIND["marine"], KIND["medivac"]])
    x, y = place(scenario, Ground(scenario.terrain), Creation(jnp.array(kind), *jnp.full((2, 3), 16.0)))
    assert (x.tolist(), y.tolist()) == ([16, 16, 16], [16, 15.25, 16])


@pytest.mark.slow
def test_a_clean_win_pays_twenty_whatever_the_teams():
    env = make("terran_6_vs_2", capability_config={"team_gen": {"weights": [1, 1, 0]}}, heuristic_ai=True)
    step, _ = jax.jit(jax.vmap(lambda key: random_play(env, key, 80)))(keys(16))
    assert step.won[:, -1].all() and len(np.unique(step.snapshot.kind[:, 0, 6:].sum(-1))) == 3
    np.testing.assert_allclose(step.reward.sum(1), 20, rtol=1e-5)


@pytest.mark.slow
def test_capabilities_are_drawn_for_each_episode_and_take_effect():
    def between(low, high):
        return {"dist_type": "per_agent_uniform", "lower_bound": [low], "upper_bound": [high]}

    config = {"attack": between(0, 0), "health": between(0.6, 0.9), "team_gen": {"weights": [1, 0, 0]}}
    config["enemy_mask"] = {"dist_type": "mask", "mask_probability": 0.8}
    env = make("terran_3_vs_3", capability_config=config, prob_obs_enemy=0)
    step, _ = jax.device_get(jax.jit(jax.vmap(lambda key: random_play(env, key, 60)))(keys(64)))
    table = step.snapshot
    assert not step.reward.any()  # no attack is ever carried out
    assert 0.6 <= table.health_level.min() < 0.62 and 0.88 < table.health_level.max() <= 0.9
    assert table.enemy_mask.mean() == pytest.approx(0.2, abs=0.05)
    fraction = table.health[..., :3] / 45
    is_doomed = ((fraction > 0) & (fraction < table.health_level))[:, :-1]
    assert is_doomed.any() and not fraction[:, 1:][is_doomed & ~step.terminated[:, :-1, None]].any()
    cleared = table.sightings.cleared.sum(2)
    assert cleared.max() == 1 and ((cleared == 1) == (table.sightings.spotter >= 0)).all()


class TestScript:
    pytestmark = pytest.mark.slow

    def test_an_enemy_is_sent_at_the_nearest_agent_within_eight_loops_and_keeps_to_it(self):
        starts = set()
        for seed in range(12):
            arena = Arena(
                [("zealot", 10, 16), ("marine", 22, 28)], [("zealot", 28, 16)], order="chase", seed=seed
            )
            starts.add(int((arena.run(8).target[:, E0] == 1).argmax()))
            assert arena.target[E0] == 1
        assert len(starts) > 3
        arena.x[0], arena.y[0] = arena.x[E0] - 1.1, arena.y[E0]
        assert (arena.attack(0, E0).run(30).target[:, E0] == 1).all()

    def test_a_target_that_it_chose_for_itself_counts_as_an_order(self):
        arena = Arena([("zealot", 12, 16)], [("marine", 16, 16)], order="chase")
        arena.scan_wait[:], arena.script.wait[:] = 0, 3
        assert not arena.run(12).obeys[:, 0].any() and arena.target[E0] == 0

    def test_a_marauder_stays_idle_if_a_medivac_is_nearest(self):
        arena = Arena([("medivac", 16, 16), ("marine", 4, 4)], [("marauder", 20, 20)], order="chase")
        arena.run(20)
        assert (arena.target[E0], arena.x[E0]) == (NOBODY, 20)

    def test_a_medivac_follows_its_agent_and_stops_to_heal(self):
        arena = Arena([("zealot", 6, 16), ("zealot", 4, 28)], [("medivac", 26, 16)], order="chase")
        arena.run(60)
        assert arena.x[E0] < 21 and arena.y[E0] == pytest.approx(16, abs=0.01)
        arena.health[E1], arena.x[E1], arena.y[E1], arena.backswing[E1] = 10, arena.x[E0] + 1, 16, 99
        arena.run(20)
        assert arena.health[E1] > 15 and arena.script.followed[0] == 0
        arena.health[[0, E1]] = 0
        arena.run(9)
        assert arena.script.followed[0] == 1
