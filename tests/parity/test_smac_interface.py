"""The interface against episodes recorded from SMAC's own class, on scripted unit tables."""

import dataclasses
import json
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxmarl_envs.sc2.protocol import load_messages
from jaxmarl_envs.smac.actions import to_orders
from jaxmarl_envs.smac.features import Features
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.heuristic import heuristic_actions
from jaxmarl_envs.smac.outcome import max_reward
from jaxmarl_envs.smac.scenario_file import load_scenario
from jaxmarl_envs.smac.table import agent_order
from tests.parity.smac_recordings import (
    before_and_after,
    check_commands,
    check_messages,
    check_outcomes,
    check_view,
    start_of,
    tables_of,
)

load_messages()

from jaxmarl_envs.sc2.game import read_terrain  # noqa: E402

FILES = sorted((Path(__file__).parents[1] / "data" / "smac_interface").glob("*.npz"))
assert FILES


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_recording(path):
    recording = dict(np.load(path))
    terrain = read_terrain(start_of(recording))
    np.testing.assert_array_equal(terrain.walkable, recording["pathing_grid"])
    np.testing.assert_allclose(terrain.height, recording["terrain_height"])
    scenario = dataclasses.replace(load_scenario(str(recording["map_name"])), terrain=terrain)
    flags = Flags(**json.loads(str(recording["flags"])))
    tables = tables_of(recording, scenario.n_agents)
    before, after = before_and_after(tables)

    check_features(recording, Features(scenario, flags), tables)
    assert max_reward(scenario, flags) == recording["max_reward"]
    check_outcomes(recording, scenario, flags, before, after)
    check_messages(recording, scenario, tables, check_orders(recording, scenario, flags, before))
    listed = recording["listing_order"][recording["listing_order"] < scenario.n_agents]
    order = agent_order(tables.kind[0, listed], tables.x[0, listed], tables.y[0, listed])
    np.testing.assert_array_equal(listed[order], np.arange(scenario.n_agents))


def check_features(recording, features, tables):
    obs, state = recording["obs"], recording["state"]
    if features.flags.obs_timestep_number:  # SMAC's stray zero is a bug that we drop
        obs = np.delete(obs, -2, axis=-1)
        state = obs.reshape(len(obs), -1) if features.flags.obs_instead_of_state else state
    check_view(recording, features, tables, obs, state)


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
    check_commands(recording, orders)
    return jax.device_get(orders)
