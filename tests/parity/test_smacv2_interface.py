"""The interface against episodes recorded from SMACv2's own class, on scripted unit tables."""

import dataclasses
import json
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxmarl_envs.sc2.protocol import load_messages
from jaxmarl_envs.smac import capabilities
from jaxmarl_envs.smac.actions import carried_out, to_orders
from jaxmarl_envs.smac.draws import Creation
from jaxmarl_envs.smac.features import Features, matrix
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.outcome import max_reward
from jaxmarl_envs.smac.ranges import facing_vectors
from jaxmarl_envs.smac.scenario_file import load_scenario, smacv2_scenario
from jaxmarl_envs.smac.units import KIND
from tests.marks import slow_except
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
from jaxmarl_envs.sc2.drawn_game import creation_commands  # noqa: E402
from jaxmarl_envs.sc2.game import read_terrain  # noqa: E402

FILES = sorted((Path(__file__).parents[1] / "data" / "smacv2_interface").glob("*.npz"))
assert FILES


def with_capabilities(recording, scenario, flags, tables):
    """Adds what the recording drew once for its episode, and the facings that its actions lead to."""
    once = {key: recording.get(key) for key in ("attack_probability", "health_level", "enemy_mask")}
    once |= {"max_health": recording["unit_health_max"], "max_shield": recording["unit_shield_max"]}
    tables = tables._replace(**jax.tree.map(lambda x: np.stack([x] * len(tables.t)), once))
    if not flags.conic_fov:
        return tables
    table = capabilities.first_frame(scenario, flags, jax.tree.map(lambda x: x[0], tables), jax.random.key(0))
    frames = [table]
    for actions in recording["actions"]:
        frames.append(capabilities.next_frame(scenario, flags, frames[-1], actions))
    facing = np.stack([frame.facing for frame in frames])
    np.testing.assert_allclose(facing_vectors(flags, facing), recording["fov_direction"], atol=1e-6)
    return tables._replace(facing=facing)


def with_sightings(recording, scenario, flags, tables):
    """The tables after each of the original's calls of `get_obs`, of which its reset made the first."""

    def observed(sightings, call):
        table, order, draws = call
        table = capabilities.forget(table._replace(sightings=sightings))
        table = capabilities.look(scenario, flags, table, order.argsort(), draws.T)
        return table.sightings, table

    calls = (
        jax.tree.map(lambda x: np.concatenate([x[:1], x]), tables),
        recording["obs_order"],
        recording["obs_draws"],
    )
    return jax.lax.scan(observed, capabilities.no_sightings(scenario.n_agents, scenario.n_enemies), calls)[1]


@pytest.mark.parametrize("path", slow_except(FILES[:1] + FILES[2:4], FILES), ids=lambda path: path.stem)
def test_recording(path):
    recording = dict(np.load(path))
    race = str(recording["map_name"]).removeprefix("10gen_")
    scenario = smacv2_scenario(race, json.loads(str(recording["capability_config"])))
    assert scenario.name == recording["scenario"]
    plain = dataclasses.replace(scenario.draws, attack=None, health=None, p_unmasked=None)
    assert plain == load_scenario(scenario.name).draws
    terrain = read_terrain(start_of(recording))
    np.testing.assert_array_equal(terrain.walkable, scenario.terrain.walkable)
    flags = Flags(**json.loads(str(recording["flags"])))
    tables = with_capabilities(recording, scenario, flags, tables_of(recording, scenario.n_agents))
    before, after = before_and_after(tables)

    check_features(recording, scenario, flags, tables)
    check_rewards(recording, scenario, flags, before, after)
    drawn = [KIND[name] for name in recording["drawn_kind"]]
    check_messages(recording, scenario, tables, check_orders(recording, scenario, flags, before), drawn)
    check_creation(recording, scenario, drawn)


def check_features(recording, scenario, flags, tables):
    bugged = dataclasses.replace(flags, obs_blanking_bug=True)
    features, calls = Features(scenario, bugged), with_sightings(recording, scenario, bugged, tables)
    in_reset, frames = (jax.tree.map(lambda x, part=part: x[part], calls) for part in (0, slice(1, None)))
    check_view(recording, features, frames, recording["obs"], recording["state"])
    np.testing.assert_allclose(
        jax.jit(features.observe)(in_reset).obs, recording["obs_from_reset"], atol=1e-6
    )
    np.testing.assert_array_equal(frames.sightings.spotter, recording["obs_spotter"])
    alive = tables.health[:, : scenario.n_agents] > 0
    np.testing.assert_array_equal(
        frames.sightings.cleared[alive], recording["obs_cleared"].swapaxes(1, 2)[alive]
    )
    np.testing.assert_allclose(
        matrix(features.capabilities(in_reset)).ravel(), recording["capabilities"], atol=1e-6
    )
    assert len(features.capability_names) == json.loads(str(recording["env_info"]))["cap_shape"]

    if "obs_2022" in recording:  # it is the default, and what the later package gives without its bug
        mended = jax.tree.map(lambda x: x[1:], with_sightings(recording, scenario, flags, tables))
        for version in (tables, mended):
            view = jax.jit(jax.vmap(Features(scenario, flags).observe))(version)
            np.testing.assert_allclose(view.obs, recording["obs_2022"], atol=1e-6)


def check_rewards(recording, scenario, flags, before, after):
    """The original scales by the enemy of its first episode, and we by the episode's own."""
    full = recording["unit_health_max"] + recording["unit_shield_max"]
    own = full[scenario.n_agents :].sum() + scenario.n_enemies * flags.reward_death_value + flags.reward_win
    assert max_reward(scenario, flags, jax.tree.map(lambda x: x[0], before)) == own
    check_outcomes(recording, scenario, flags, before, after, rescale=own / recording["max_reward"])


def check_orders(recording, scenario, flags, before):
    def orders_of(table, actions, draws):
        return to_orders(scenario, flags, table, carried_out(scenario, flags, table, actions, draws))

    orders = jax.jit(jax.vmap(orders_of))(before, recording["actions"], recording.get("attack_draws"))
    check_commands(recording, orders)
    if "cmd_killed" in recording:
        doomed = jax.vmap(lambda table: capabilities.doomed(scenario, table))(before)
        np.testing.assert_array_equal(doomed, recording["cmd_killed"])
    return jax.device_get(orders)


def check_creation(recording, scenario, drawn):
    creation = Creation(drawn, *recording["drawn_pos"].T)
    allies, enemies = creation_commands(creation, scenario.n_agents, int(recording["n_unit_types"]))
    sent = [command.create_unit for command in allies + enemies]
    assert len(allies) == scenario.n_agents and {unit.quantity for unit in sent} == {1}
    assert [unit.unit_type for unit in sent] == recording["create_type_id"].tolist()
    assert [unit.owner for unit in sent] == recording["create_owner"].tolist()
    assert [[unit.pos.x, unit.pos.y] for unit in sent] == recording["create_pos"].tolist()
