import dataclasses
import re

import jax
import numpy as np
import pytest

import jaxmarl_envs
from jaxmarl_envs import InputError
from jaxmarl_envs.smac.features import Features
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.scenario_file import load_scenario

# Agents, actions, observation, state and limit, as SMAC reports them.
SIZES = {
    "3m": (3, 9, 30, 48, 60), "8m": (8, 14, 80, 168, 120), "25m": (25, 31, 250, 950, 150),
    "5m_vs_6m": (5, 12, 55, 98, 70), "8m_vs_9m": (8, 15, 85, 179, 120), "10m_vs_11m": (10, 17, 105, 243, 150),
    "27m_vs_30m": (27, 36, 285, 1170, 180), "MMM": (10, 16, 160, 290, 150), "MMM2": (10, 18, 176, 322, 180),
    "2s3z": (5, 11, 80, 120, 120), "3s5z": (8, 14, 128, 216, 150), "3s5z_vs_3s6z": (8, 15, 136, 230, 170),
    "3s_vs_3z": (3, 9, 36, 54, 150), "3s_vs_4z": (3, 10, 42, 61, 200), "3s_vs_5z": (3, 11, 48, 68, 250),
    "1c3s5z": (9, 15, 162, 270, 180), "2m_vs_1z": (2, 7, 16, 26, 150), "corridor": (6, 30, 156, 282, 400),
    "6h_vs_8z": (6, 14, 78, 140, 150), "2s_vs_1sc": (2, 7, 17, 27, 300),
    "so_many_baneling": (7, 38, 202, 397, 100), "bane_vs_bane": (24, 30, 336, 984, 200),
    "2c_vs_64zg": (2, 70, 332, 342, 400),
}  # fmt: skip
FILE = """\
episode_limit: 40
walls: [[15, 10, 17, 20]]
allies:
  - {unit: marine, count: 4, at: [9, 16]}
  - {unit: medivac, at: [8, 16]}
enemies:
  - {unit: zealot, count: 2, at: [23, 16]}
"""


def write(tmp_path, text, encoding="utf-8"):
    (tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
    return str(tmp_path / "mine.yaml")


def test_every_map_has_smacs_sizes_and_a_distinct_name_for_each_feature():
    assert set(jaxmarl_envs.map_names()) == set(SIZES)
    for name, sizes in SIZES.items():
        features = Features(load_scenario(name), Flags())
        assert dataclasses.astuple(features.spec) == sizes, name
        assert (len(set(features.obs_names)), len(set(features.state_names))) == sizes[2:4], name


def test_names_point_at_their_features():
    env = jaxmarl_envs.make("2s3z", obs_last_action=True)
    table = jax.jit(env.reset)(jax.random.key(0))[1].snapshot
    table = table._replace(shield=table.shield.at[0].set(20), last_actions=np.array([4, 1, 1, 1, 1]))
    view = jax.jit(env.observe)(table)
    assert view.obs[0, env.obs_names.index("own_shield")] == 0.25
    assert view.obs[1, env.obs_names.index("ally_0_last_action_4")] == 1
    assert view.state[env.state_names.index("ally_0_shield")] == 0.25
    assert view.state[env.state_names.index("agent_0_last_action_4")] == 1


@pytest.mark.parametrize(("marines", "zealots", "n_actions", "wins"), [(12, 1, 19, True), (1, 5, 11, False)])
@pytest.mark.slow
def test_uneven_teams_fight_round_a_wall(tmp_path, marines, zealots, n_actions, wins):
    text = FILE.replace("count: 2", f"count: {zealots}").replace("count: 4", f"count: {marines}")
    env = jaxmarl_envs.make(write(tmp_path, text.replace("40", "90")), heuristic_ai=True)

    def episode(key):
        actions = np.ones(marines + 1, int)
        return jax.lax.fori_loop(0, 90, lambda _, state: env.step(state, actions)[0], env.reset(key)[0]).last

    last = jax.jit(episode)(jax.random.key(0))
    assert env.spec.n_actions == n_actions  # a medivac can reach every ally
    assert (bool(last.won), bool(last.info["episode_limit"])) == (wins, False)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    scenario = load_scenario(write(tmp_path, "# größer\r\n" + FILE.replace("\n", "\r\n"), encoding))
    assert (scenario.n_agents, scenario.episode_limit, scenario.terrain.walkable[15, 10]) == (5, 40, False)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("unit: marine", "unit: marnie", "allies[0].unit 'marnie'; nearest: marine"),
        ("count: 4", "count: 0", "allies[0].count must be at least 1"),
        ("count: 4", "count: 2.5", "allies[0].count must be a whole number"),
        ("count: 2", "count: 129", "enemies has 129 units, and the limit is 128"),
        ("count: 2", "cuont: 2", "'enemies[0].cuont'; nearest: enemies[0].count"),
        ("[23, 16]", "[16, 16]", "enemies[0].at [16, 16] is not on walkable ground"),
        ("[23, 16]", "[23]", "enemies[0].at must be [x, y]"),
        ("[23, 16]", "[23, .nan]", "enemies[0].at must be a number"),
        ("17, 20]", "17, 40]", "walls[0] must lie within 0 to 32"),
        ("17, 20]", "14, 20]", "walls[0] is empty"),
        ("episode_limit: 40", "", "episode_limit is missing"),
        ("episode_limit: 40", "episode_limit: 40\nenemies: []", 'duplicate key "enemies"'),
        ("episode_limit: 40", "version: 3\nfog: true", "version is 3"),
        ("episode_limit: 40", "episode_limit: 40\nenemy_order: flee", "must be hunt, hold, chase or"),
        ("unit: zealot", "unit: medivac", "enemies needs a unit that can fight"),
        ("walls: [[", "walls: [[[", "line 2"),
        (FILE, "", "the file must have the fields"),
    ],
)
def test_a_mistake_is_named_in_one_line(tmp_path, old, new, message):
    with pytest.raises(InputError, match=re.escape(message)) as error:
        jaxmarl_envs.make(write(tmp_path, FILE.replace(old, new)))
    assert "\n" not in str(error.value) and "mine.yaml" in str(error.value)


def test_an_army_does_not_spawn_beyond_a_wall(tmp_path):
    text = FILE.replace("[15, 10, 17, 20]", "[15, 2, 16, 30]").replace("4, at: [9, 16]", "40, at: [14, 16]")
    assert jaxmarl_envs.make(write(tmp_path, text)).formations[:, :40, 0].max() < 15
