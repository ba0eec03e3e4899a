"""One agent on several maps, fine-tuning, and the maps of other sizes."""

import csv
import dataclasses
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmarl
import jaxmarl_envs
from jaxmarl import InputError
from jaxmarl.cli.overrides import parse_choices, parse_overrides
from jaxmarl.config.run_config import resolve
from jaxmarl.data.episodes import Timestep
from jaxmarl_envs import EnvSpec, Step, View
from jaxmarl_envs.smac.scenario_file import load_scenario
from tests.runs.small import assert_same_run

SMALL = {"batch_size": 4, "buffer_size": 16, "test_nepisode": 4, "progress": False, "seeds": 2}


@dataclasses.dataclass(frozen=True)
class Signal:
    """Each agent is paid for the action of the index `paid`, which it sees. The episode has `steps` steps."""

    n: int
    paid: int
    steps: int = 1
    version = 1

    @property
    def name(self):
        return f"signal_{self.n}"

    @property
    def spec(self):
        return EnvSpec(self.n, 2, 2, self.n, self.steps)

    def reset(self, key):
        return jnp.int32(0), self._step(jnp.int32(0), 0.0)

    def step(self, t, actions):
        return t + 1, self._step(t + 1, (actions == self.paid).mean() / self.steps)

    def _step(self, t, reward):
        return Step(t, jnp.float32(reward), t >= self.steps, jnp.bool_(False), jnp.bool_(False), {})

    def observe(self, t):
        yes = jnp.ones(self.n, bool)
        obs = jnp.tile(jax.nn.one_hot(self.paid, 2), (self.n, 1))
        return View(obs, jnp.ones(self.n), jnp.ones((self.n, 2), bool), yes, yes & (t == 0))


TWO, THREE, UNSEEN = Signal(2, 0), Signal(3, 1, steps=3), Signal(4, 1)
BOTH = SMALL | {"map": [TWO, THREE], "test_maps": [UNSEEN], "obs_agent_id": False, "rnn_hidden_dim": 16}
BOTH |= {
    "optimizer": "adam",
    "lr": 1e-2,
    "test_interval": 200,
    "epsilon_anneal_time": 1000,
    "target_update_interval": 10,
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return jaxmarl.train(**BOTH, t_max=400, out=tmp_path_factory.mktemp("maps") / "run")


@pytest.mark.slow
def test_one_agent_learns_both_maps_and_plays_an_unseen_one(trained):
    assert trained.maps == ["signal_2", "signal_3", "signal_4"]
    last = trained.to_pandas().query("step == 400")
    assert last["test_return_mean"].tolist() == pytest.approx([1] * 6)
    assert last["episode"].tolist() == [100, 100, 100, 100, 0, 0] and set(last["t_env"]) == {400}
    assert last["loss"].isna().tolist() == [False] * 4 + [True] * 2
    two, three = (trained.on(name).params() for name in trained.maps[:2])
    jax.tree.map(np.testing.assert_array_equal, two["agent"], three["agent"])
    assert [len(x["mixer"]["hyper_b_1"]["kernel"]) for x in (two, three)] == [2, 3]
    assert trained.on("signal_3").policy().evaluate(2)["ep_length_mean"] == 3
    assert list(trained.on("signal_4").params()) == ["agent"]
    with pytest.raises(InputError, match="no networks that fit signal_4"):
        trained.on("signal_4").debug()
    assert "signal_4 (unseen" in repr(trained) and len(trained.plot().lines) == 3


@pytest.mark.slow
def test_several_maps_resume_exactly(trained, tmp_path):
    jaxmarl.train(**BOTH, t_max=200, out=tmp_path)
    again = {key: BOTH[key] for key in ("map", "test_maps", "progress")}
    with pytest.raises(InputError, match="cannot be resumed"):
        jaxmarl.train(**again | {"map": [THREE, TWO]}, resume=tmp_path, t_max=400)
    assert_same_run(jaxmarl.train(**again, resume=tmp_path, t_max=400), trained)


@pytest.mark.slow
def test_a_report_shows_trained_and_unseen_maps_apart(trained, tmp_path):
    jaxmarl.report(trained.folder, tmp_path)
    final = list(csv.DictReader((tmp_path / "final.csv").read_text().splitlines()))
    assert [row["map"] for row in final] == ["signal_2", "signal_3", "signal_4 (unseen)"]
    assert "signal_4" not in (tmp_path / "iqm.md").read_text()
    assert "signal_3" not in (tmp_path / "iqm_unseen.md").read_text()
    assert "trained_on=signal_2+signal_3" in (tmp_path / "runs.csv").read_text()


@pytest.mark.slow
def test_several_maps_learn_offline_with_a_dataset_each(trained, tmp_path):
    datasets = [trained.on(name).policy().collect(16, epsilon=0.3) for name in trained.maps[:2]]
    kept = {key: BOTH[key] for key in ("map", "test_maps", "obs_agent_id", "lr", "batch_size", "progress")}
    result = jaxmarl.train(algo="bc", dataset=datasets, updates=100, **kept)
    assert [(row["updates"], round(row["test_return_mean"], 5)) for row in result.metrics[-3:]] == [
        (100, 1)
    ] * 3
    datasets[1]["reward"][0, 0] += 1
    other = jaxmarl.train(algo="bc", dataset=datasets, updates=100, seed=1, **kept)
    jaxmarl.report([result.on("signal_2"), other], tmp_path)
    assert {row["seeds"] for row in csv.DictReader((tmp_path / "runs.csv").read_text().splitlines())} == {"1"}


@pytest.mark.slow
def test_fine_tuning_takes_the_named_networks_and_starts_the_clock_afresh(trained):
    settings = BOTH | {"map": UNSEEN, "test_maps": [], "checkpoint_path": trained.folder, "t_max": 1}
    with pytest.raises(
        InputError, match=r"trained on signal_2, signal_3, and not on signal_4: add load=\[agent"
    ):
        jaxmarl.train(**settings)
    with pytest.raises(InputError, match=r"the mixer .* does not fit"):
        jaxmarl.train(**settings, load=["agent", "mixer"])
    with pytest.raises(InputError, match="unknown network in load 'agents'"):
        jaxmarl.train(**settings, load="agents")
    tuned = jaxmarl.train(**settings, load=["agent"])
    assert (tuned.metrics[0]["t_env"], tuned.metrics[0]["epsilon"]) == (0, 1)
    jax.tree.map(np.testing.assert_array_equal, tuned.params(1)["agent"], trained.params(1)["agent"])


def test_weights_that_cannot_fit_every_map_are_refused_before_anything_is_written(tmp_path):
    with pytest.raises(InputError, match="cannot fit both signal_2 and signal_4: use agent=updet"):
        jaxmarl.train(TWO, "vdn", test_maps=[UNSEEN], out=tmp_path / "run", **SMALL)
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError, match="name signal_2 twice"):
        jaxmarl.train(TWO, test_maps=[TWO])


def test_the_command_line_takes_lists():
    given = parse_overrides(
        ["map=[3m, 5m]", "test_maps=[8m]", "load=[agent]", "agent=updet", "checkpoint_path=a"]
    )
    config = resolve(given)
    assert (config.maps, config.load, config.algo.agent) == (("3m", "5m", "8m"), ("agent",), jaxmarl.UPDeT())
    assert parse_choices(["map=[3m,5m],8m"]) == {"map": [["3m", "5m"], "8m"]}


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("5m", (5, 5, 90)), ("7m_vs_8m", (7, 8, 90)), ("2s4z", (6, 6, 130)), ("MMM1", (9, 10, 150)),
     ("14m_vs_20m", (14, 20, 160)), ("5s1z", (6, 6, 148)), ("2s_vs_3z", (2, 3, 150))],
)  # fmt: skip
def test_any_army_of_a_family_has_a_map(name, sizes):
    scenario = load_scenario(name)
    assert (scenario.n_agents, scenario.n_enemies, scenario.episode_limit) == sizes


@pytest.mark.parametrize("family", [("3m", "7m_vs_8m"), ("2s3z", "4s6z"), ("MMM0", "MMM2")])
def test_updet_has_the_same_weights_throughout_a_family(family):
    teams = [resolve({"agent": "updet"}).algo.agents(jaxmarl_envs.make(name).spec) for name in family]
    first, second = (jax.eval_shape(team.init, jax.random.PRNGKey(0)) for team in teams)
    assert first == second


@pytest.mark.slow
def test_updets_value_of_a_target_follows_that_unit():
    """Swapping two allies' rows swaps a medivac's values of healing them, and so for enemies and a marine."""
    env = jaxmarl_envs.make("MMM0")
    spec, team = env.spec, resolve({"agent": "updet"}).algo.agents(env.spec)
    params, n = team.init(jax.random.PRNGKey(0)), spec.n_agents
    obs = np.random.default_rng(0).random((n, spec.obs_size), np.float32)
    obs[:, spec.healer_feature] = np.arange(n) == 1

    def values(obs):
        view = View(
            obs, jnp.zeros(spec.state_size), jnp.ones((n, spec.n_actions), bool), *[jnp.ones(n, bool)] * 2
        )
        now = Timestep(view, jnp.full(n, -1), jnp.zeros(n, int), jax.random.PRNGKey(0))
        return np.array(team.step(params, team.initial_hidden(), now, False).outputs)[:, 6:]

    for agent, rows, targets in ((1, spec.entities.allies, (0, 3)), (0, spec.entities.enemies, (0, 2))):
        swapped = obs.copy()
        block = swapped[agent, rows.start :][: rows.number * rows.size].reshape(rows.number, -1)
        block[[0, 2]] = block[[2, 0]]
        expected = values(obs)[agent]
        assert abs(expected[targets[0]] - expected[targets[1]]) > 1e-3
        expected[list(targets)] = expected[list(targets[::-1])]
        others = np.arange(len(expected)) != 1  # a medivac cannot heal itself
        np.testing.assert_allclose(values(swapped)[agent][others], expected[others], atol=1e-5)


@pytest.mark.slow
def test_updet_is_stored_by_name_and_opens_without_any_code(tmp_path):
    settings = {"agent": "updet", "agent.hidden_dim": 8, "algo": "vdn", "test_maps": ["2m"]}
    result = jaxmarl.train("3m", t_max=150, out=tmp_path, **SMALL | settings)
    assert json.loads((tmp_path / "run.json").read_text())["identity"] == {}
    loaded = jaxmarl.load(tmp_path)
    assert loaded.maps == ["3m", "2m"] and loaded.on("2m").policy().collect(1)["hidden"].shape[2:] == (2, 8)
    assert jaxmarl.load(tmp_path, test_maps=["8m"]).on("2m").policy().env.name == "2m"
    assert "loss" in result.on("3m").metrics[-1]
    assert len(jaxmarl.train(resume=tmp_path, t_max=300, progress=False).metrics) > len(result.metrics)
    with pytest.raises(InputError, match=r"agent\.hidden_dim=8"):
        jaxmarl.train(resume=tmp_path, agent=jaxmarl.UPDeT(), t_max=400)
