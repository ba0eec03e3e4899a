"""The interface against episodes recorded from SMAC's own class, on scripted unit tables."""

import dataclasses
import json
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxmarl_envs.smac.actions import MOVE_ABILITY, to_orders
from jaxmarl_envs.smac.features import Features
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.heuristic import heuristic_actions
from jaxmarl_envs.smac.outcome import judge, max_reward
from jaxmarl_envs.smac.scenario_file import load_scenario
from jaxmarl_envs.smac.table import UnitTable, agent_order
from jaxmarl_envs.smac.terrain import Terrain
from jaxmarl_envs.smac.units import KIND

FILES = sorted((Path(__file__).parents[1] / "data" / "smac_interface").glob("*.npz"))
assert FILES


def tables_of(recording, n):
    kind = np.array([KIND[name] for name in recording["unit_kind"]], np.int8)
    frames = len(recording["unit_health"])
    charge = np.where(kind == KIND["medivac"], recording["unit_energy"], recording["unit_cooldown"])
    return UnitTable(
        np.tile(kind, (frames, 1)),
        *np.moveaxis(recording["unit_pos"], -1, 0),
        recording["unit_health"],
        recording["unit_shield"],
        charge[:, :n],
        np.vstack([np.full((1, n), -1), recording["actions"]]).astype(np.int16),
        np.arange(frames, dtype=np.int16),
    )


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_recording(path):
    recording = dict(np.load(path))
    terrain = Terrain.from_images(
        recording["map_size"],
        np.diff(recording["playable_area"], axis=0)[0],
        recording["pathing_bytes"].tobytes(),
        recording["pathing_bits_per_pixel"],
        recording["height_bytes"].tobytes(),
    )
    np.testing.assert_array_equal(terrain.walkable, recording["pathing_grid"])
    np.testing.assert_allclose(terrain.height, recording["terrain_height"])
    scenario = dataclasses.replace(load_scenario(str(recording["map_name"])), terrain=terrain)
    flags = Flags(**json.loads(str(recording["flags"])))
    tables = tables_of(recording, scenario.n_agents)
    before, after = (
        jax.tree.map(lambda x, part=part: x[part], tables) for part in (slice(-1), slice(1, None))
    )

    check_features(recording, Features(scenario, flags), tables)
    check_outcomes(recording, scenario, flags, before, after)
    check_orders(recording, scenario, flags, before)
    listed = recording["listing_order"][recording["listing_order"] < scenario.n_agents]
    order = agent_order(tables.kind[0, listed], tables.x[0, listed], tables.y[0, listed])
    np.testing.assert_array_equal(listed[order], np.arange(scenario.n_agents))


def check_features(recording, features, tables):
    view, visibility = jax.jit(jax.vmap(lambda t: (features.observe(t), features.visibility(t))))(tables)
    obs, state = recording["obs"], recording["state"]
    if features.flags.obs_timestep_number:  # SMAC's stray zero is a bug that we drop
        obs = np.delete(obs, -2, axis=-1)
        state = obs.reshape(len(obs), -1) if features.flags.obs_instead_of_state else state
    np.testing.assert_allclose(view.obs, obs, atol=1e-6)
    np.testing.assert_allclose(view.state, state, atol=1e-6)
    np.testing.assert_array_equal(view.avail_actions, recording["avail_actions"])
    np.testing.assert_array_equal(visibility, recording["visibility"])
    info = json.loads(str(recording["env_info"]))
    keys = ("n_agents", "n_actions", "obs_shape", "state_shape", "episode_limit")
    assert dataclasses.astuple(features.spec) == tuple(info[key] for key in keys)
    assert features.state_layout["ally"][1] == info["agent_features"]
    assert features.state_layout["enemy"][1] == info["enemy_features"]


def check_outcomes(recording, scenario, flags, before, after):
    step = jax.jit(jax.vmap(lambda a, b: judge(scenario, flags, a, b)))(before, after)
    infos = json.loads(str(recording["info"]))
    assert max_reward(scenario, flags) == recording["max_reward"]
    np.testing.assert_allclose(step.reward, recording["reward"], rtol=1e-5, atol=1e-5)
    np.testing.assert_array_equal(step.terminated | step.truncated, recording["terminated"])
    assert not (step.terminated & step.truncated).any()
    assert step.truncated.tolist() == [info.get("episode_limit", False) for info in infos]
    assert step.won.tolist() == [info["battle_won"] for info in infos]
    for key in ("dead_allies", "dead_enemies"):
        assert step.info[key].tolist() == [info[key] for info in infos]


def check_orders(recording, scenario, flags, before):
    actions, n = recording["actions"], scenario.n_agents
    if flags.heuristic_ai:

        def choose(held, table):
            actions, held = heuristic_actions(scenario, flags, table, held)
            return held, (actions, held)

        actions, targets = jax.lax.scan(choose, np.full(n, -1), before)[1]
        np.testing.assert_array_equal(actions, recording["actions_out"])
        np.testing.assert_array_equal(
            np.where(targets >= n, targets - n, targets), recording["heuristic_target"]
        )
    orders = jax.jit(jax.vmap(lambda table, a: to_orders(scenario, flags, table, a)))(before, actions)
    np.testing.assert_array_equal(orders.ability, recording["cmd_ability"])
    np.testing.assert_array_equal(orders.target, recording["cmd_target_unit"])
    points = np.where((orders.ability == MOVE_ABILITY)[..., None], np.stack([orders.x, orders.y], -1), np.nan)
    np.testing.assert_array_equal(points, recording["cmd_target_pos"])
