import numpy as np
import pytest

from tests.envs.sim.arena import E0, Arena


def distances(history, a, b):
    return np.hypot(history.x[:, a] - history.x[:, b], history.y[:, a] - history.y[:, b])


@pytest.mark.parametrize(("unit", "covered"), [("marine", 1.125), ("stalker", 1.4766), ("medivac", 0.3252)])
def test_distance_covered_in_the_first_step_is_as_recorded(unit, covered):
    assert Arena([(unit, 10, 16)]).move(0, 8, 16).run(8).x[-1, 0] == pytest.approx(10 - covered, abs=1e-3)


def test_the_enemys_medivac_is_slower_than_the_agents():
    history = Arena([("medivac", 4, 8)], [("medivac", 4, 24)]).move(0, 28, 8).move(E0, 28, 24).run(40)
    np.testing.assert_allclose(16 * np.diff(history.x[-2:, [0, E0]], axis=0), [[2.75, 2.5]], atol=1e-3)


def test_stop_halts_at_once():
    arena = Arena([("marine", 10, 16)]).move(0, 12, 16)
    reached = arena.run(3).x[-1, 0]
    assert arena.stop(0).run(5).x[-1, 0] == reached


@pytest.mark.parametrize("unit", ["marine", "zergling"])
def test_a_move_into_a_wall_ends_at_the_recorded_distance(unit):
    assert Arena([(unit, 3, 16)]).move(0, 1, 16).run(16).x[-1, 0] == 2.3125


def test_allies_that_meet_head_on_pass_on_their_right():
    history = Arena([("marine", 9, 16), ("marine", 9.6885, 16)]).move(0, 11, 16).move(1, 7.7, 16).run(8)
    assert history.x[-1, 0] > history.x[-1, 1] and history.y[-1, 0] < 16 < history.y[-1, 1]


def test_allies_whose_ways_cross_both_swerve_to_their_right_before_they_touch():
    history = Arena([("marine", 9, 16), ("marine", 9.8, 15.2)]).move(0, 11, 16).move(1, 9.8, 17.2).run(8)
    assert distances(history, 0, 1)[0] > 0.75 and history.y[0, 0] < 16 and history.x[0, 1] > 9.8
    assert distances(history, 0, 1).min() > 0.6


def test_allies_that_walk_side_by_side_or_in_file_go_straight():
    places = [(9, 16), (9.6885, 16), (9, 15.3115)]
    arena = Arena([("marine", *place) for place in places])
    for unit, (x, y) in enumerate(places):
        arena.move(unit, x + 2, y)
    history = arena.run(8)
    np.testing.assert_allclose(
        np.c_[history.x[-1, :3], history.y[-1, :3]], np.add(places, (1.125, 0)), atol=1e-3
    )


def test_a_mover_pushes_an_idle_ally_aside():
    history = Arena([("marine", 10, 16), ("marine", 11, 16.2)]).move(0, 14, 16).run(32)
    assert history.x[-1, 0] == pytest.approx(14) and history.y[-1, 1] > 16.6


def test_a_mover_goes_round_a_firing_ally():
    arena = Arena([("marine", 10, 16), ("marine", 11.5, 16)], [("marauder", 11.5, 21)], passive=True)
    history = arena.attack(1, E0).move(0, 14, 16).run(40)
    assert (history.x[-1, 1], history.y[-1, 1]) == (11.5, 16) and history.x[-1, 0] == pytest.approx(14)
    assert distances(history, 0, 1).min() > 0.68


def test_opponents_block_without_pushing():
    history = Arena([("stalker", 10, 16)], [("marine", 12, 16)], passive=True).move(0, 12, 16).run(16)
    assert history.x[-1, E0] == pytest.approx(12, abs=1e-3)
    assert distances(history, 0, E0).min() == pytest.approx(0.9375, abs=0.01)


@pytest.mark.parametrize("unit", ["colossus", "medivac"])
def test_colossi_and_fliers_pass_over_ground_units(unit):
    history = Arena([(unit, 10, 16), ("marine", 12, 16)]).move(0, 14, 16).run(60)
    assert history.x[-1, 0] == pytest.approx(14) and history.x[-1, 1] == 12


@pytest.mark.parametrize(
    ("unit", "ally", "covered"),
    [("colossus", (2.24, 0), 0.3), ("marauder", (1.06, 0.1), 0), ("stalker", (2.1, 0), 0.9)],
)
def test_a_walker_stops_at_an_ally_that_stands_firm_on_its_destination_as_recorded(unit, ally, covered):
    arena = Arena([(unit, 10, 16), (unit, 10 + ally[0], 16 + ally[1])])
    arena.backswing[1] = 99
    history = arena.move(0, 12, 16).run(8)
    assert (history.x[-1, 0], history.y[-1, 0]) == pytest.approx((10 + covered, 16), abs=0.03)
    assert not history.has_goal[-1, 0]


def test_stacked_units_part():
    history = Arena([("marine", 10, 16)] * 3).run(16)
    assert min(distances(history, a, b)[-1] for a, b in ((0, 1), (1, 2), (0, 2))) > 0.6


def on_plateau(allies, enemies=()):
    return Arena(allies, enemies, terrain="plateau", order="hunt")


@pytest.mark.parametrize("unit", ["colossus", "medivac"])
def test_colossi_and_fliers_cross_cliffs(unit):
    history = on_plateau([(unit, 16, 15)]).move(0, 16, 10).run(60)
    assert history.y[-1, 0] == pytest.approx(10) and np.ptp(history.x[:, 0]) < 1e-3


def test_a_colossus_does_not_cross_the_rim_of_a_ramp():
    history = on_plateau([("colossus", 26.5, 14)]).move(0, 26.5, 12.6).run(16)
    assert history.y[:, 0].min() == pytest.approx(13.5, abs=0.01)


@pytest.mark.parametrize(
    ("unit", "start", "goal", "end"),
    [
        ("zergling", (28.5, 11.5), (27.6, 12.4), (27.72, 12.28)),
        ("zergling", (3.5, 11.5), (4.4, 12.4), (4.28, 12.28)),
        ("colossus", (28.4, 19.9), (27.7, 19.7), (27.85, 19.85)),
    ],
)
def test_the_outer_corner_of_a_ramps_rim_is_cut_off_as_recorded(unit, start, goal, end):
    history = on_plateau([(unit, *start)]).move(0, *goal).run(16)
    assert (history.x[-1, 0], history.y[-1, 0]) == pytest.approx(end, abs=0.02)


def test_a_colossus_on_the_edge_of_a_cliff_is_hunted_from_the_nearer_side():
    history = on_plateau([("colossus", 16, 12.94)], [("zergling", 25.5, 14)]).run(24)
    assert history.x[-1, E0] < 23


def test_a_colossus_stays_out_of_pits():
    assert on_plateau([("colossus", 16, 19)]).move(0, 16, 25).run(40).y[-1, 0] == pytest.approx(
        20.5, abs=0.01
    )


def test_a_hunter_goes_round_by_the_nearer_ramp():
    history = on_plateau([("marine", 18, 16)], [("zergling", 18, 9)]).run(150)
    assert 28 < history.x[:, E0].max() < 29.5 and history.health[-1, 0] < 45
