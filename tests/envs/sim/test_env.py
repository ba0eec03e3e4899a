"""Properties of whole episodes of random play, and what a reset draws."""

import collections
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmarl_envs
from jaxmarl_envs.sim import forms
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.outcome import judge
from jaxmarl_envs.smac.table import stat
from tests.envs.sim import golden
from tests.envs.sim.golden import make
from tests.envs.sim.ground import is_on_ground
from tests.marks import slow_except


def random_play(env, key, steps):
    def advance(state, key):
        available = env.observe(state.last.snapshot).avail_actions
        state, step = env.step(state, jax.random.categorical(key, jnp.where(available, 0.0, -jnp.inf)))
        return state, (step, available)

    return jax.lax.scan(advance, env.reset(key)[0], jax.random.split(key, steps))[1]


def keys(count):
    return jax.random.split(jax.random.key(0), count)


def assert_golden(name, env):
    recorded = np.load(golden.FOLDER / f"{name}.npz")
    assert recorded["version"] == env.version, "record this version: python -m tests.envs.sim.golden"
    compared = np.arange(golden.STEPS + 1) < recorded["stable_steps"][:, None]
    for field, values in golden.fields(golden.play(env, recorded["actions"])[0]).items():
        advice = f"{field}: the simulator's behaviour has changed, so raise SIMULATOR_VERSION"
        np.testing.assert_allclose(
            values[compared], recorded[field][compared], 0, golden.TOLERANCE, err_msg=advice
        )


@pytest.mark.parametrize("name", slow_except(["3m", "1c3s5z"], golden.MAPS))
def test_random_play_repeats_the_golden_episodes_and_keeps_the_rules(name):
    assert_golden(name, env := make(name))
    step, available, _ = golden.play(env)
    table, terrain = step.snapshot, env.scenario.terrain
    full = functools.partial(stat, table.kind, env.scenario.roster)
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(step))
    assert ((table.health >= 0) & (table.health <= full("life"))).all()
    assert ((table.shield >= 0) & (table.shield <= full("shield"))).all()
    assert (table.health < full("life")).any() or (table.shield < full("shield")).any()

    assert (is_on_ground(terrain, table, full("strides")) | full("flies")).all()

    dead = table.health[:, :-1] == 0
    for values in (table.x, table.y, table.health):
        np.testing.assert_array_equal(values[:, 1:][dead], values[:, :-1][dead])
    assert available.any(-1).all()


@pytest.mark.slow
@pytest.mark.parametrize("case", [case for case in golden.CASES if case not in golden.MAPS])
def test_drawn_scenarios_other_opponents_and_older_data_repeat_their_golden_episodes(case):
    assert_golden(case, golden.env_of(case))


def test_the_golden_episodes_tell_the_opponents_and_the_versions_of_the_data_apart():
    pairs = [("1c3s5z", "1c3s5z_4.6"), ("6h_vs_8z", "6h_vs_8z_4.6")]
    pairs += [("2s3z_nearest", "2s3z_weakest"), ("2s3z_nearest", "2s3z_kiting")]
    for pair in pairs:
        one, other = (np.load(golden.FOLDER / f"{case}.npz") for case in pair)
        stable = np.minimum(one["stable_steps"], other["stable_steps"])
        compared = np.arange(golden.STEPS + 1) < stable[:, None]
        gaps = [abs(one[field] - other[field])[compared].max() for field in ("x", "charge")]
        assert max(gaps) > 10 * golden.TOLERANCE, pair


def test_a_finished_episode_stays_as_it_is_and_pays_nothing():
    step, _ = jax.device_get(jax.jit(lambda key: random_play(make("3m"), key, 65))(jax.random.key(0)))
    end = step.terminated.argmax()
    assert step.terminated[end:].all() and step.reward[:end].any() and not step.reward[end + 1 :].any()
    assert all((x[end:] == x[end]).all() for x in jax.tree.leaves(step.snapshot))


@pytest.mark.slow
def test_games_in_nested_batches_match_games_alone():
    def episode(key):
        return random_play(make("2s3z"), key, 8)[0].snapshot

    nested, alone = jax.jit(jax.vmap(jax.vmap(episode)))(keys(6).reshape(2, 3)), jax.jit(episode)(keys(6)[4])
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a[1, 1], b, atol=1e-3), nested, alone)


def test_step_traces_once_and_plays_an_unavailable_action_as_a_stop():
    env, traces = make("3m"), []
    step = jax.jit(lambda state, actions: traces.append(1) or env.step(state, actions))
    state = start = jax.jit(env.reset)(jax.random.key(0))[0]
    for _ in range(2):
        state, _ = step(state, np.array([6, 0, 99], np.int32))
    assert len(traces) == 1 and state.played.tolist() == [1, 1, 1]
    np.testing.assert_array_equal(state.battle.x[:3], start.battle.x[:3])


def test_enemy_slots_come_in_the_four_recorded_orders_after_one_loop_of_marching():
    table = jax.jit(jax.vmap(make("3m").reset))(keys(400))[1].snapshot
    spots = np.where(table.y[:, 3:] < 15.5, "S", np.where(table.x[:, 3:] > 23, "E", "C"))
    counts = collections.Counter(map("".join, spots))
    assert set(counts) == {"SEC", "ESC", "CES", "CSE"} and min(counts.values()) > 70
    np.testing.assert_allclose(table.x[:, :3], [[9, 9, 9.6885]] * 400, atol=1e-4)
    np.testing.assert_allclose(np.sort(table.x[0, 3:]), [22.859, 22.859, 23.548], atol=1e-3)


@pytest.mark.parametrize(
    ("name", "recorded"),
    [
        ("10m_vs_11m", [(0, 0), (0, -0.688), (0.688, 0), (0, 0.688), (-0.688, 0), (0.75, -0.75), (0.75, 0.75),
                        (-0.75, 0.75), (-0.75, -0.75), (0, -1.5)]),
        ("2s3z", [(0, 0), (0, -1.188), (0.941, -0.495), (0.752, 0.752), (-0.752, 0.752)]),
        ("2s3z", [(0, 0), (0, -1.188), (0.919, -0.655), (0.752, 0.752), (-0.752, 0.752)]),
        ("MMM2", [(0, 0), (0, -0.688), (0.688, 0), (0, 0.688), (-0.688, 0), (0.75, -0.75), (0.75, 0.75),
                  (-0.831, 0.966), (-0.831, -0.967), (0, 0)]),
    ],
)  # fmt: skip
def test_the_placement_rule_gives_the_recorded_formations(name, recorded):
    offsets = make(name).formations[:, : len(recorded)] - (9, 16)
    assert abs(offsets - recorded).max((1, 2)).min() < 0.002


def test_the_marauders_of_mmm2_start_in_each_formation_as_often_as_recorded():
    formations = make("MMM2").formations
    assert (formations[:, 8] == (7.875, 14.875)).all(1).mean() == pytest.approx(55 / 78, abs=0.03)
    assert (formations[:, 18] == (21.875, 14.875)).all(1).mean() == pytest.approx(26 / 64, abs=0.03)


def test_smac_pays_for_regeneration_and_an_option_pays_nothing():
    env = make("2s3z")
    after = jax.jit(env.reset)(jax.random.key(0))[1].snapshot
    before = after._replace(shield=after.shield - 1)
    assert judge(env.scenario, Flags(reward_scale=False), before, after).reward == 5
    assert judge(env.scenario, Flags(reward_regeneration=False), before, after).reward == 0


@pytest.mark.parametrize("name", slow_except(["MMM2"], ["MMM2", "1c3s5z"]))
def test_the_accelerators_form_of_the_engine_plays_the_golden_episodes(name, monkeypatch):
    chosen = []
    monkeypatch.setattr(forms, "by_platform", lambda _, form, *arrays: chosen.append(form) or form(*arrays))
    monkeypatch.setattr(forms, "_MOST_UNROLLED", 1)  # eight copies would take a minute to compile
    assert_golden(name, jaxmarl_envs.make(name))
    assert chosen
