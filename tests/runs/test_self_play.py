"""Policies as opponents, self-play, and the tables of policies against and with each other."""

import json
import pickle
import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmarl
import jaxmarl_envs
from jaxmarl import InputError
from jaxmarl.acting.rivals import League
from jaxmarl.cli import evaluate
from jaxmarl.runner.configuring import configure
from jaxmarl.storage.run_folder import RunFolder
from jaxmarl.training import compilation
from jaxmarl_envs.smac.actions import EAST, STOP
from tests.runs.small import TINY, assert_same_run

SMALL = TINY | {"map": "3m", "seeds": 2, "progress": False, "test_interval": 200}
LEAGUE = SMALL | {"self_play": True, "league_size": 2, "league_interval": 100}


@pytest.fixture(scope="module")
def players(tmp_path_factory):
    """A run folder. Its seed 0 walks east and attacks the first target, and its seed 1 stands still."""
    folder = jaxmarl.train(**SMALL, t_max=0, out=tmp_path_factory.mktemp("players") / "run").folder
    checkpoints = RunFolder(folder).checkpoints(0)
    weights, index = checkpoints.weights(), np.arange(9)
    output = weights.params["agent"]["fc2"]
    output["kernel"][:], output["bias"][:] = (
        0,
        [np.where(index >= 6, 20 - index, index == EAST), index == STOP],
    )
    checkpoints.save_weights(weights, checkpoints.progress())
    return folder


def test_a_league_holds_the_latest_entries_and_draws_them_as_often_as_the_present_weights():
    league, keys = (
        League({"w": jnp.zeros(2)}, jnp.int32(0), jnp.int32(0)),
        jax.random.split(jax.random.key(0), 3000),
    )

    def shares(league):
        values, counts = np.unique(
            jax.vmap(league.draw, (0, None))(keys, {"w": 9.0})["w"], return_counts=True
        )
        return dict(zip(values.tolist(), counts / len(keys), strict=True))

    assert shares(league.with_entry({"w": 5.0}, 0)) == {9: 1}
    for weight, period in ((1.0, 1), (7.0, 1), (2.0, 3), (3.0, 4)):
        league = league.with_entry({"w": weight}, period)
    assert shares(league) == pytest.approx(dict.fromkeys((2, 3, 9), 1 / 3), abs=0.03)


@pytest.mark.slow
def test_self_play_keeps_a_league_for_each_seed_resumes_exactly_and_tests_against_smacs_script(tmp_path):
    settings = LEAGUE | {"opponent": "kiting", "script_share": 0.25, "save_model_interval": 100}
    whole = jaxmarl.train(**settings, t_max=400)
    jaxmarl.train(**settings, t_max=200, out=tmp_path)
    compiled = set(compilation._kept)
    assert_same_run(jaxmarl.train(resume=tmp_path, t_max=400, progress=False), whole)
    assert set(compilation._kept) <= compiled
    with np.load(RunFolder(tmp_path).checkpoints(0).states()[-1]) as arrays:
        for seed in range(2):
            kept = [whole.params(seed, step=step)["agent"]["fc2"]["bias"] for step in (300, 400)]
            np.testing.assert_array_equal(arrays["league/weights/fc2/bias"][seed], kept)
    ordinary = jaxmarl.train(**SMALL, t_max=0)
    assert [x["test_return_mean"] for x in ordinary.metrics] == [
        x["test_return_mean"] for x in whole.metrics[:2]
    ]
    assert json.loads((tmp_path / "run.json").read_text())["opponent"] == "default"
    assert not hasattr(jaxmarl.load(tmp_path).policy().env, "rivals")
    with pytest.raises(InputError, match="league_size=2"):
        jaxmarl.train(resume=tmp_path, league_size=3, t_max=600)


@pytest.mark.slow
def test_a_run_holds_a_copy_of_its_opponent_whose_weights_are_data(players, tmp_path):
    shutil.copytree(players, original := tmp_path / "original")
    whole = jaxmarl.train(**SMALL, opponent=["nearest", jaxmarl.load(players).policy(0)], t_max=400)
    run = jaxmarl.train(**SMALL, opponent=["nearest", str(original)], t_max=200, out=tmp_path / "run").folder
    shutil.rmtree(original)
    idle, compiled = jaxmarl.load(players).policy(1), set(compilation._kept)
    with pytest.raises(InputError, match=r"env_args\.opponent=.*cannot be resumed"):
        jaxmarl.train(resume=run, opponent=["nearest", idle], t_max=400)
    assert_same_run(jaxmarl.train(resume=run, t_max=400, progress=False), whole)
    other = jaxmarl.train(**SMALL, opponent=["nearest", idle], t_max=400)
    assert (
        set(compilation._kept) <= compiled
        and other.metrics[-1]["return_mean"] != whole.metrics[-1]["return_mean"]
    )
    (digest,) = json.loads((run / "run.json").read_text())["identity"]["rivals"]
    assert f"against nearest or vdn {digest[:6]}" in repr(pickle.loads(pickle.dumps(jaxmarl.load(run))))
    jaxmarl.report([run, other], tmp_path / "report")
    assert len((tmp_path / "report" / "runs.csv").read_text().splitlines()) == 3


@pytest.mark.slow
def test_the_tables_tell_a_fighter_from_a_bystander(players, tmp_path, capsys):
    fighter, idle = (jaxmarl.load(players).policy(seed) for seed in range(2))
    table = jaxmarl.versus({"fighter": fighter, "idle": idle}, episodes=32, intervals=True)
    assert table["win_rate"].loc["fighter", "idle"] == 1 and not table["win_rate"].loc["idle"].any()
    assert 0.1 < table["win_rate"].loc["fighter", "fighter"] < 0.9
    assert table["low"].loc["fighter", "idle"] == pytest.approx(32 / (32 + 1.96**2), abs=1e-4)
    fighter.against(idle).watch().save(tmp_path / "fight.gif")

    picture = tmp_path / "teams.png"  # `agent=` is not for a run that had the built-in one
    assert (
        evaluate.main(
            [str(players), "agent=updet", "--cross-play", "--episodes=32", "--json", f"--heat-map={picture}"]
        )
        == 0
    )
    rates = json.loads(capsys.readouterr().out)["win_rate"]
    assert rates["seed 0"]["seed 0"] == fighter.evaluate(32)["battle_won_mean"] > rates["seed 0"]["seed 1"]
    assert rates["seed 1"] == {"seed 0": 0, "seed 1": 0} and picture.stat().st_size


@pytest.mark.slow
def test_an_opponent_sees_the_features_that_it_was_trained_on_and_must_fit(players):
    env = configure({"opponent": players, "env_args.obs_last_action": True}).make_env()
    assert env.spec.obs_size > 30
    state, step = env.reset(jax.random.PRNGKey(0))
    assert (env.step(state, jnp.full(3, STOP))[1].snapshot.x < step.snapshot.x - 0.5).tolist() == [0] * 3 + [
        1
    ] * 3
    with pytest.raises(
        InputError, match=r"the weights of vdn \w+ do not fit this agent on 4m_vs_5m, which has 5"
    ):
        configure({"opponent": players, "map": "4m_vs_5m"}).make_env()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"self_play": True, "map": "5m_vs_6m"}, "the same army on both sides"),
        ({"self_play": True, "map": "matrix"}, "need a SMAC map's name and backend=sim"),
        ({"self_play": True, "algo": "random"}, "an algorithm that learns"),
        ({"self_play": True, "opponent": "kiting"}, "no effect without a script_share"),
        ({"self_play": True, "script_share": 1}, "below 1"),
        ({"league_size": 3}, "no effect without self_play"),
        ({"opponent": "results/missing"}, "is not a run folder"),
    ],
)
def test_what_cannot_be_played_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        configure(settings).make_envs()


def test_the_game_of_two_teams_is_no_map_to_train_on():
    with pytest.raises(InputError, match="self_play or opponent"):
        jaxmarl.train(jaxmarl_envs.two_teams("3m"))
