"""Reads episodes that were recorded from the classes of SMAC and SMACv2, and checks what the two share."""

import dataclasses
import json

import jax
import numpy as np

from jaxmarl_envs.sc2.protocol import load_messages
from jaxmarl_envs.smac.outcome import judge
from jaxmarl_envs.smac.table import UnitTable
from jaxmarl_envs.smac.units import KIND, MOVE_ABILITY

load_messages()
from s2clientprotocol import raw_pb2  # noqa: E402

from jaxmarl_envs.sc2.armies import Armies  # noqa: E402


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


def start_of(recording):
    """The game's description of the map."""
    size, *corners = (
        dict(zip("xy", point.tolist(), strict=True))
        for point in (recording["map_size"], *recording["playable_area"].astype(int))
    )
    bits = int(recording["pathing_bits_per_pixel"])
    return raw_pb2.StartRaw(
        map_size=size,
        playable_area={"p0": corners[0], "p1": corners[1]},
        pathing_grid={"bits_per_pixel": bits, "data": recording["pathing_bytes"].tobytes()},
        terrain_height={"data": recording["height_bytes"].tobytes()},
    )


def listing(recording, n, t):
    """The game's list of units in a frame."""
    fixed = {"tag": "tag", "unit_type": "type_id", "health_max": "health_max", "shield_max": "shield_max"}
    changing = {"health": "health", "shield": "shield", "energy": "energy", "weapon_cooldown": "cooldown"}
    return [
        raw_pb2.Unit(
            owner=1 if i < n else 2,
            pos=dict(zip("xy", recording["unit_pos"][t, i].tolist(), strict=True)),
            **{field: recording[f"unit_{key}"][i].item() for field, key in fixed.items()},
            **{field: recording[f"unit_{key}"][t, i].item() for field, key in changing.items()},
        )
        for i in np.roll(recording["listing_order"], t)
        if recording["unit_health"][t, i] > 0
    ]


def before_and_after(tables):
    return (jax.tree.map(lambda x, part=part: x[part], tables) for part in (slice(-1), slice(1, None)))


def check_view(recording, features, tables, obs, state):
    view, visibility = jax.jit(jax.vmap(lambda t: (features.observe(t), features.visibility(t))))(tables)
    np.testing.assert_allclose(view.obs, obs, atol=1e-6)
    np.testing.assert_allclose(view.state, state, atol=1e-6)
    np.testing.assert_array_equal(view.avail_actions, recording["avail_actions"])
    np.testing.assert_array_equal(visibility, recording["visibility"])
    info = json.loads(str(recording["env_info"]))
    keys = ("n_agents", "n_actions", "obs_shape", "state_shape", "episode_limit")
    assert dataclasses.astuple(features.spec) == tuple(info[key] for key in keys)
    assert features.state_layout["ally"][1] == info["agent_features"]
    assert features.state_layout["enemy"][1] == info["enemy_features"]


def check_commands(recording, orders):
    np.testing.assert_array_equal(orders.ability, recording["cmd_ability"])
    np.testing.assert_array_equal(orders.target, recording["cmd_target_unit"])
    points = np.where((orders.ability == MOVE_ABILITY)[..., None], np.stack([orders.x, orders.y], -1), np.nan)
    np.testing.assert_array_equal(points, recording["cmd_target_pos"])


def check_outcomes(recording, scenario, flags, before, after, rescale=1):
    step = jax.jit(jax.vmap(lambda a, b: judge(scenario, flags, a, b)))(before, after)
    infos = json.loads(str(recording["info"]))
    np.testing.assert_allclose(step.reward * rescale, recording["reward"], rtol=1e-5, atol=1e-5)
    np.testing.assert_array_equal(step.terminated | step.truncated, recording["terminated"])
    assert not (step.terminated & step.truncated).any()
    assert step.truncated.tolist() == [info.get("episode_limit", False) for info in infos]
    assert step.won.tolist() == [info["battle_won"] for info in infos]
    for key in ("dead_allies", "dead_enemies"):
        assert step.info[key].tolist() == [info[key] for info in infos]


def check_messages(recording, scenario, tables, orders, drawn=()):
    """The real game's side: its lists give the same tables, and orders give the commands that SMAC sent."""
    n, tags = scenario.n_agents, recording["unit_tag"].tolist()
    armies = Armies(scenario, listing(recording, n, 0), drawn)
    assert armies.tags == tags
    for t in range(len(tables.t)):
        for name, values in armies.read(listing(recording, n, t)).items():
            if name != "key":
                np.testing.assert_array_equal(values, getattr(tables, name)[t], name)
    for t, abilities in enumerate(recording["cmd_ability"]):
        request = armies.commands({name: values[t] for name, values in orders._asdict().items()})
        for agent, action in zip(np.flatnonzero(abilities), request.actions, strict=True):
            target, point = (
                recording["cmd_target_unit"][t, agent],
                recording["cmd_target_pos"][t, agent].tolist(),
            )
            sent = raw_pb2.ActionRawUnitCommand(
                ability_id=abilities[agent],
                unit_tags=[tags[agent]],
                queue_command=False,
                target_unit_tag=tags[target] if target >= 0 else None,
                target_world_space_pos=None if np.isnan(point[0]) else {"x": point[0], "y": point[1]},
            )
            assert action.action_raw.unit_command == sent
