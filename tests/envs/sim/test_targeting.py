import numpy as np
import pytest

from tests.envs.sim.arena import E0, E1, E2, Arena


def test_an_enemy_takes_the_nearest_agent_within_scan_range():
    assert Arena([("marine", 11, 16), ("marine", 16, 19)], [("marine", 16, 16)]).run(9).target[-1, E0] == 1
    assert Arena([("marine", 9.7, 16)], [("marine", 16, 16)]).run(20).target[-1, E0] == -1


def test_an_attacker_outranks_a_nearer_agent_and_the_current_target():
    arena = Arena([("marine", 11, 16), ("marine", 16, 19)], [("marine", 16, 16)])
    arena.run(9)
    assert arena.attack(0, E0).run(9).target[-1, E0] == 0


def test_a_target_in_range_is_kept_when_another_comes_nearer():
    arena = Arena([("marauder", 12, 16), ("marine", 16, 22)], [("marine", 16, 16)])
    assert set(arena.move(1, 16, 17).run(40).target[9:, E0]) == {0}


def test_the_agents_medivac_draws_fire_from_those_that_can_hit_it():
    arena = Arena([("marine", 14, 16), ("medivac", 12, 16)], [("marine", 16, 16), ("marauder", 16, 18)])
    assert arena.run(9).target[-1, [E0, E1]].tolist() == [1, 0]


def test_a_unit_that_is_hit_calls_its_neighbours():
    enemies = [("zealot", 16, 16), ("zealot", 19, 16), ("zealot", 23, 16)]
    history = Arena([("stalker", 9, 16)], enemies, passive=True).attack(0, E0).run(14)
    assert history.target[-1, [E0, E1, E2]].tolist() == [0, 0, -1]


def test_an_enemy_resumes_its_march_after_a_kill_and_idles_at_the_end():
    arena = Arena([("marine", 12, 16), ("marine", 28, 28)], [("marine", 16, 16)])
    arena.health[0], arena.has_goal[E0], arena.goal_x[E0], arena.goal_y[E0] = 6, True, 10, 12
    history = arena.run(90)
    assert history.health[-1, 0] == 0 and not history.has_goal[-1, E0]
    np.testing.assert_allclose([history.x[-1, E0], history.y[-1, E0]], [10, 12], atol=1e-3)


def test_the_enemy_medivac_heals_the_lowest_fraction_of_life():
    arena = Arena([("marine", 4, 4)], [("medivac", 20, 16), ("marine", 21, 16), ("marauder", 23, 16)])
    arena.health[[E1, E2]] = 20, 40
    assert arena.run(16).health[-1, [E1, E2]].tolist() == [20, 49]


@pytest.mark.parametrize(("distance", "shot"), [(8.4, True), (8.6, False)])
def test_the_spine_crawler_stays_put_and_shoots_within_seven_of_its_edge(distance, shot):
    history = Arena([("stalker", 20 - distance, 16)], [("spine_crawler", 20, 16)]).run(24)
    assert history.shield[-1, 0] == (50 if shot else 80) and history.x[-1, E0] == 20
