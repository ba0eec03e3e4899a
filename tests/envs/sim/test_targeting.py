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


def test_a_target_that_has_not_been_attacked_yet_is_dropped_for_a_nearer_one():
    arena = Arena([("marauder", 12, 16), ("marine", 16, 22)], [("marine", 16, 16)], passive=True)
    arena.target[E0] = 0
    assert arena.move(1, 16, 17).run(40).target[-1, E0] == 1


@pytest.mark.parametrize(
    ("attacker", "gap", "counts"), [("marine", 5.4, True), ("marine", 5.8, False), ("stalker", 5.8, True)]
)
def test_an_attacker_counts_within_scan_range_or_its_own_range(attacker, gap, counts):
    radii = 0.375 + {"marine": 0.375, "stalker": 0.625}[attacker]
    arena = Arena([(attacker, 16 - gap - radii, 16), ("marine", 16, 19)], [("marine", 16, 16)])
    arena.scan_wait[:] = 0
    assert arena.attack(0, E0).run(1).target[0, E0] == (0 if counts else 1)


def test_an_enemy_stands_out_its_backswing_after_a_kill():
    arena = Arena([("marine", 12, 16), ("marine", 28, 28)], [("marine", 16, 16)])
    arena.health[0], arena.has_goal[E0], arena.goal_x[E0], arena.goal_y[E0], arena.scan_wait[:] = (
        6,
        True,
        9,
        16,
        0,
    )
    history = arena.run(20)
    killed, walked = (history.health[:, 0] == 0).argmax(), (history.x[:, E0] < 16).argmax()
    assert (killed, walked) == (1, 14)


@pytest.mark.parametrize(("unit", "has_attacked", "lost"), [(0, False, 0), (E0, True, 0), (E0, False, 0.75)])
def test_only_an_enemy_with_a_new_target_loses_the_remainder_of_its_cooldown(unit, has_attacked, lost):
    def after(cooldown):
        arena = Arena([("marine", 12, 16)], [("marine", 16, 16)])
        arena.target[[0, E0]], arena.has_attacked[unit], arena.cooldown[unit] = (
            (E0, 0),
            has_attacked,
            cooldown,
        )
        return arena.run(1).cooldown[0, unit]

    assert after(0.25) == pytest.approx(after(1) - 0.75 + lost)


@pytest.mark.parametrize(("x", "answers"), [(16.7, True), (18, False)])
def test_a_marching_enemy_answers_a_call_only_if_the_attacker_is_nearly_in_scan_range(x, answers):
    arena = Arena([("marine", 10.3, 16)], [("marine", 16, 16), ("marine", x, 17)], passive=True)
    arena.has_goal[E1] = True
    assert arena.attack(0, E0).run(4).target[-1, [E0, E1]].tolist() == [0, 0 if answers else -1]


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


def test_an_idle_colossus_takes_its_last_target_again_and_then_the_nearest_to_that():
    enemies = [("marauder", 16, 20), ("marauder", 13, 16), ("marauder", 17.5, 19)]
    arena = Arena([("colossus", 10, 16)], enemies, passive=True)
    arena.attack(0, E0).run(8)
    assert arena.stop(0).run(1).target[-1, 0] == E0
    arena.health[E0] = 0
    assert arena.run(1).target[-1, 0] == E2
    arena.x[E2] = 19  # out of range
    assert arena.stop(0).run(1).target[-1, 0] == E1


def test_an_enemy_colossus_goes_on_to_the_agent_nearest_to_its_last_target():
    arena = Arena([("marauder", 12, 16), ("marauder", 16, 21), ("marauder", 10, 15)], [("colossus", 16, 16)])
    assert arena.run(16).hit_target[-1, E0] == 0
    arena.health[0] = 0
    assert arena.run(9).target[-1, E0] == 2


@pytest.mark.parametrize(("version", "target"), [(None, 0), pytest.param("4.6", 1, marks=pytest.mark.slow)])
def test_a_colossus_that_needs_no_order_to_fire_is_always_a_threat(version, target):
    arena = Arena([("colossus", 10, 16), ("marine", 16, 19)], [("marine", 16, 16)], version=version)
    arena.cooldown[0], arena.backswing[0] = 99, 99
    assert arena.move(0, 10, 17).run(9).target[-1, E0] == target


def test_a_call_for_help_against_a_colossus_draws_off_all_who_are_not_being_attacked():
    allies = [("colossus", 8, 16), ("marauder", 21, 19), ("marauder", 21, 13)]
    arena = Arena(allies, [("marauder", 16, 16), ("marine", 18, 19), ("marauder", 18, 13)], passive=True)
    assert arena.attack(2, E2).run(8).target[-1, [E1, E2]].tolist() == [1, 2]
    assert arena.run(8).target[-1, [E1, E2]].tolist() == [0, 2]
