import numpy as np
import pytest

from tests.envs.sim.arena import E0, E1, E2, E3, Arena, drops


def duel(attacker, victim, distance, **options):
    return Arena([(attacker, 10, 16)], [(victim, 10 + distance, 16)], passive=True, **options).attack(0, E0)


@pytest.mark.parametrize(
    ("attacker", "victim", "distance", "loss"),
    [
        ("marine", "marine", 4, 6),
        ("marine", "marauder", 4, 5),  # armour
        ("marauder", "marine", 4, 10),
        ("marauder", "marauder", 4, 19),  # bonus against armored
        ("stalker", "marauder", 4, 17),
        ("hydralisk", "marine", 4, 12),
        ("zergling", "marine", 0.8, 5),
        ("zealot", "marauder", 1.1, 14),  # armour counts against each blade
        ("spine_crawler", "marauder", 7, 29),
    ],
)
def test_damage_of_one_attack(attacker, victim, distance, loss):
    arena = duel(attacker, victim, distance)
    full = arena.health[E0]
    assert full - arena.run(12).health[-1, E0] == loss


def test_shields_absorb_without_armour_and_the_rest_spills_over():
    arena = duel("marine", "zealot", 4)
    arena.shield[E0], arena.shield_wait[E0] = 8, 99
    history = arena.run(20)
    assert (history.shield[1, E0], history.health[1, E0]) == (2, 100)
    assert (history.shield[-1, E0], history.health[-1, E0]) == (0, 97)


def test_shields_come_back_ten_seconds_after_the_last_hit():
    arena = duel("marine", "zealot", 4)
    arena.run(2)
    shield = arena.stop(0).run(176).shield[:, E0]
    assert (shield[159], shield[175]) == (44, 46)


def test_zerg_life_comes_back_at_once_and_terran_life_never():
    arena = Arena([("zergling", 5, 5), ("marine", 9, 9)])
    arena.health[:2] = 10
    np.testing.assert_allclose(arena.run(16).health[-1, :2], [10.2734, 10], atol=1e-4)


@pytest.mark.parametrize(("unit", "period"), [("marine", 13.773), ("stalker", 29.92), ("marauder", 24)])
def test_shots_come_a_period_apart_with_a_random_delay(unit, period):
    arena = duel(unit, "marine", 4)
    arena.health[E0] = 45
    shots = []
    for loop in range(700):
        if arena.run(1).health[0, E0] < 45:
            shots.append(loop)
            arena.health[E0] = 45
    gaps = np.diff(shots)
    assert gaps.min() >= int(period - 1) and gaps.max() <= period + 3 and len(set(gaps)) > 1
    assert gaps.mean() == pytest.approx(period + 0.5, abs=0.5)


def test_colossus_fires_every_24_loops_as_recorded():
    assert 23 <= duel("colossus", "marauder", 5).run(1).cooldown[0, 0] <= 26


SLOW = pytest.mark.slow  # another version's loop is compiled


@pytest.mark.parametrize(
    ("version", "distance", "period", "lands"),
    [("4.10", 5, 13.2, 7), pytest.param("4.6", 5, 12, 7, marks=SLOW), ("4.10", 1.2, 12, 6)],
)
def test_a_hydralisks_period_depends_on_the_version_and_at_point_blank_on_its_claws(
    version, distance, period, lands
):
    version = None if version == "4.10" else version
    history = duel("hydralisk", "marine", distance, version=version).run(8)
    delay = duel("marine", "marine", 3).run(1).cooldown[0, 0] - 13.773  # the same draw
    assert history.cooldown[0, 0] == pytest.approx(period + delay, abs=1e-4)
    assert drops(history.health[:, E0], 45) == ([lands], [12])


def test_range_is_between_edges_and_an_attacker_walks_into_it():
    assert duel("marine", "marine", 5.74).run(8).x[-1, 0] == 10
    assert duel("marine", "marine", 6).run(8).x[-1, 0] == pytest.approx(10 + 2 * 0.140625)


def test_damage_lands_a_loop_after_the_attack_begins():
    assert drops(duel("marine", "marine", 4).run(8).health[:, E0], 45) == ([2], [6])


def test_an_about_turn_costs_two_loops():
    assert drops(duel("marine", "marine", -4).run(8).health[:, E0], 45)[0] == [4]


def test_moving_before_the_damage_point_cancels_the_shot_at_no_cost():
    arena = duel("stalker", "marine", 4)
    arena.run(2)
    history = arena.move(0, 8, 16).run(12)
    assert history.health[-1, E0] == 45 and history.cooldown[0, 0] <= 0


def test_repeating_an_order_does_not_disturb_the_rhythm():
    once, repeated = duel("stalker", "marauder", 4), duel("stalker", "marauder", 4)
    health = [repeated.attack(0, E0).run(1).health[0, E0] for _ in range(80)]
    assert health == once.run(80).health[:, E0].tolist() and health[-1] < 100


def test_a_missile_takes_time_and_outlives_its_shooter():
    near, far = duel("stalker", "marine", 2), duel("stalker", "marine", 7)
    far.run(4)
    far.health[0] = 0
    assert drops(near.run(12).health[:, E0], 45) == ([6], [13])
    assert drops(far.run(8).health[:, E0], 45) == ([6], [13])


@pytest.mark.parametrize(("unit", "spent"), [("marine", 2), ("marauder", 3)])
def test_only_missiles_overkill(unit, spent):
    arena = Arena([(unit, 10, 14 + 2 * i) for i in range(3)], [("marine", 14, 16)], passive=True)
    arena.health[E0] = 9
    history = arena.attack(0, E0).attack(1, E0).attack(2, E0).run(8)
    assert history.health[-1, E0] == 0 and (history.cooldown[-1, :3] > 0).sum() == spent


def test_two_marines_never_kill_each_other():
    survivors = set()
    for seed in range(12):
        arena = Arena([("marine", 10, 16)], [("marine", 14, 16)], seed=seed).attack(0, E0)
        arena.health[[0, E0]], arena.scan_wait[:] = 3, 0
        survivors.add(tuple(np.flatnonzero(arena.run(3).health[-1] > 0)))
    assert survivors == {(0,), (E0,)}


def test_a_zealots_second_blade_comes_later_and_is_lost_by_moving():
    assert drops(duel("zealot", "marine", 0.9).run(12).health[:, E0], 45) == ([1, 6], [8, 8])
    arena = duel("zealot", "marine", 0.9)
    arena.run(2)
    assert arena.move(0, 8, 16).run(10).health[-1, E0] == 37


def test_beams_hit_the_line_across_the_target_twice_and_spare_their_own_side():
    enemies = [("marine", 15, 16), ("marine", 15, 17.2), ("marauder", 15, 14.8), ("marine", 16.2, 16)]
    arena = Arena([("colossus", 10, 16), ("marine", 15, 13.8)], enemies, passive=True).attack(0, E0)
    assert arena.run(16).health[-1, [E0, E1, E2, E3, 1]].tolist() == [15, 15, 107, 45, 45]


def test_an_idle_colossus_fires_and_other_agents_never_do():
    arena = Arena(
        [("colossus", 10, 16), ("marine", 20, 5)], [("marine", 15, 16), ("marine", 23, 5)], passive=True
    )
    assert arena.run(16).health[-1, [E0, E1]].tolist() == [15, 45]


@SLOW
def test_in_version_4_6_a_colossus_fires_only_under_an_attack_order():
    armies = [("colossus", 10, 16)], [("marine", 15, 16)]
    assert Arena(*armies, passive=True, version="4.6").run(16).health[-1, E0] == 45
    arena = Arena(*armies, passive=True, version="4.6").attack(0, E0)
    arena.run(4)
    assert arena.move(0, 8, 16).run(12).health[-1, E0] == 15  # a sweep that has begun goes on


@pytest.mark.parametrize(
    ("order", "health"), [(("move", 8, 16), [15, 15]), (("attack", E1), [15, 15]), (("attack", E2), [45, 30])]
)
def test_only_a_new_target_outside_the_weapons_arc_cuts_a_sweep_short(order, health):
    enemies = [("marine", 15, 16), ("marine", 15, 17.2), ("marine", 10, 21)]
    arena = Arena([("colossus", 10, 16)], enemies, passive=True).attack(0, E0)
    arena.run(4)
    assert getattr(arena, order[0])(0, *order[1:]).run(12).health[-1, [E0, E1]].tolist() == health


def test_beams_hurt_the_ends_of_their_line_a_loop_before_the_target_as_recorded():
    arena = Arena([("colossus", 10, 16)], [("marine", 15, 16), ("marine", 15, 17.2)], passive=True)
    history = arena.attack(0, E0).run(16)
    assert drops(history.health[:, E0], 45) == ([9], [30])
    assert drops(history.health[:, E1], 45) == ([8, 11], [15, 15])


def test_the_swept_line_moves_with_its_target():
    arena = Arena([("colossus", 10, 16)], [("marine", 15, 16), ("marine", 16.2, 17)], passive=True)
    arena.attack(0, E0).run(3)
    arena.x[E0] = 16.2
    assert arena.run(12).health[-1, E1] == 15


def test_a_colossus_fires_while_a_move_holds_it_up_and_never_while_it_walks():
    enemies = [("marauder", 15, 16)]
    assert Arena([("colossus", 10, 12)], enemies, passive=True).move(0, 10, 20).run(40).health[-1, E0] == 125
    head_on = Arena([("colossus", 10, 15), ("colossus", 10, 17)], enemies, passive=True)
    head_on.move(0, 10, 17).move(1, 10, 15).run(1)
    head_on.backswing[1], head_on.cooldown[1] = 99, 99
    history = head_on.run(16)
    assert history.health[-1, E0] == 107 and history.y[-1, 0] < 15.2


def test_a_baneling_dies_in_its_blast_which_hurts_only_enemies_on_the_ground():
    enemies = [("marine", 10.9, 16), ("marauder", 10, 18.5), ("marine", 10, 13), ("medivac", 10, 16)]
    arena = Arena([("baneling", 10, 16), ("marine", 9, 16)], enemies, passive=True).attack(0, E0)
    assert arena.run(1).health[0, [0, 1, E0, E1, E2, E3]].tolist() == [0, 45, 10, 106, 45, 150]


def test_killed_banelings_explode_and_set_each_other_off():
    allies, enemies = [("marine", 10, 16), ("baneling", 16, 16)], [("baneling", 14, 16), ("marine", 18, 16)]
    arena = Arena(allies, enemies, passive=True).attack(0, E0)
    arena.health[[1, E0]] = 1
    assert arena.run(4).health[-1, [0, 1, E0, E1]].tolist() == [45, 0, 0, 10]


def test_an_order_that_cannot_be_carried_out_leaves_the_last_one_running():
    arena = Arena([("marauder", 10, 16), ("medivac", 10, 10)], [("medivac", 14, 16)])
    arena.move(0, 10, 20).move(1, 20, 10).run(1)
    history = arena.attack(0, E0).heal(1, 0).run(8)
    assert history.y[-1, 0] > 17.2 and history.x[-1, 1] > 10.3 and history.health[-1, E0] == 150


def test_a_medivac_heals_for_energy_until_the_patient_is_full():
    arena = Arena([("medivac", 10, 16), ("marine", 13, 16)])
    arena.health[1] = 30
    history = arena.heal(0, 1).run(40)
    assert (history.health[15, 1], history.health[-1, 1]) == (39, 45)
    assert history.energy[15, 0] == pytest.approx(50 - 9 * 0.33 + 0.5625, abs=1e-3)


def test_a_medivac_heals_only_on_orders_and_as_far_as_its_energy_goes():
    arena = Arena([("medivac", 10, 16), ("marine", 13, 16)])
    arena.health[1] = 30
    assert arena.run(16).health[-1, 1] == 30
    arena.energy[0] = 0
    assert arena.heal(0, 1).run(16).health[-1, 1] == pytest.approx(30 + 0.5625 / 0.33, abs=1e-3)
