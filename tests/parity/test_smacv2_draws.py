"""Our teams and start positions against statistics of 20,000 draws from SMACv2's own distributions."""

import functools
import json
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxmarl_envs.smac.scenario_file import load_scenario
from jaxmarl_envs.smac.units import KIND, UNIT_TYPES
from tests.marks import slow_except

RECORDED = json.loads((Path(__file__).parents[1] / "data" / "smacv2_distributions.json").read_bytes())
COUNT = RECORDED["about"]["draws"]
SHARE = 0.02  # about four standard errors of the difference between two shares


@functools.lru_cache(1)
def drawn(name):
    draws = load_scenario(name).draws
    uniform = np.random.default_rng(0).random((COUNT, *draws.uniform_shape), np.float32)
    creation = jax.device_get(jax.jit(jax.vmap(draws.creation))(uniform))
    on_the_host = draws.creation(uniform[0])  # as a worker of the real game draws
    jax.tree.map(lambda all, one: np.testing.assert_allclose(all[0], one, atol=1e-5), creation, on_the_host)
    return draws.n_agents, draws.n_enemies, creation


def assert_like(values, recorded):
    assert values.mean() == pytest.approx(recorded["mean"], abs=0.06 * recorded["std"] + 1e-4)
    assert values.std() == pytest.approx(recorded["std"], rel=0.06, abs=1e-4)


@pytest.mark.parametrize("name", slow_except(["terran_10_vs_11"], RECORDED["teams"]))
def test_teams(name):
    (n, m, (kind, _, _)), recorded = drawn(name), RECORDED["teams"][name]
    for key, team in {"ally": kind[:, :n], "enemy": kind[:, n:], "extra_enemy": kind[:, 2 * n :]}.items():
        for unit, share in recorded.get(f"{key}_types", {}).items():
            assert (team == KIND[unit]).mean() == pytest.approx(share, abs=SHARE if share else 0)
    np.testing.assert_array_equal(kind[:, : min(n, m)], kind[:, n : n + min(n, m)])
    rare = (kind[:, :n] == KIND[recorded["rare_type"]]).sum(1)
    np.testing.assert_allclose(
        np.bincount(rare, minlength=n + 1) / COUNT, recorded["rare_allies_share"], atol=SHARE
    )
    # The recorded figure gives an enemy the life of the agents' copy of its type.
    points = np.array([unit.life + unit.shield + 10 for unit in UNIT_TYPES])
    assert_like(points[kind[:, n:]].sum(1) + 200, recorded["max_reward"])


@pytest.mark.parametrize("sizes", slow_except(["10_vs_11"], RECORDED["positions"]))
def test_positions(sizes):
    (n, m, (_, x, y)), recorded = drawn(f"terran_{sizes}"), RECORDED["positions"][sizes]
    points, both = np.stack([x, y], -1), min(n, m)
    closest = np.hypot(x[:, :n, None] - x[:, None, n:], y[:, :n, None] - y[:, None, n:]).min((1, 2))
    outside, surrounded = ((points < 2) | (points >= 30)).any(-1), (points[:, :n] == 16).all((1, 2))
    assert surrounded.mean() == pytest.approx(recorded["surrounded_fraction"], abs=SHARE)

    figures, reflected = recorded["reflect"], points[~surrounded]
    for side, units in {"ally": slice(n), "enemy": slice(n, None), "extra_enemy": slice(2 * n, None)}.items():
        for axis, key in enumerate((f"{side}_x", f"{side}_y")):
            if key in figures:
                assert_like(values := reflected[:, units, axis], figures[key])
                assert (values.min(), values.max()) == pytest.approx(
                    (figures[key]["min"], figures[key]["max"]), abs=0.05
                )
    np.testing.assert_allclose(reflected[:, n : n + both], reflected[:, :both] * (-1, 1) + (32, 0), atol=1e-5)
    assert_like(closest[~surrounded], figures["closest_pair"])
    assert outside[~surrounded, :n].mean() == pytest.approx(figures["allies_outside_playable"], abs=SHARE)

    figures, enemies = recorded["surrounded"], points[surrounded, n:]
    together = (enemies[:, :, None] == enemies[:, None]).all(-1).sum(-1)
    groups = np.bincount((1 / together).sum(1).round().astype(int), minlength=5) / len(enemies)
    np.testing.assert_allclose(groups, figures["distinct_enemy_points_share"], atol=SHARE)
    assert_like(together.max(1), figures["largest_group"])
    assert_like(abs(enemies - 16), figures["enemy_axis_offset"])
    assert_like(closest[surrounded], figures["closest_pair"])
    assert outside[surrounded, n:].mean() == pytest.approx(figures["enemies_outside_playable"], abs=SHARE)
    for corner, share in figures["enemies_by_corner"].items():
        there = ((enemies > 16) == ("east" in corner, "north" in corner)).all(-1)
        assert there.mean() == pytest.approx(share, abs=SHARE)
