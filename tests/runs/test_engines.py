"""Runs on another version of the simulator, with other unit data, or against another opponent."""

import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxmarl
import jaxmarl_envs
from jaxmarl.cli import evaluate
from jaxmarl.cli.overrides import parse_overrides
from jaxmarl.cli.pymarl import translate
from jaxmarl.config.run_config import resolve
from jaxmarl.reporting.sources import read_curves
from jaxmarl.storage.provenance import engine_of, origin_of
from jaxmarl_envs import InputError, Orders

ON_VERSION_1 = Path(__file__).parents[1] / "data" / "runs_v1" / "qmix_scenario"


def engines(*folders):
    return {curve.engine for curve in read_curves(folders, [])}


def test_a_run_of_simulator_1_loads_and_is_not_resumed_unasked(tmp_path):
    folder = shutil.copytree(ON_VERSION_1, tmp_path / "run")
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert "(simulator v1)" in repr(jaxmarl.load(folder)) and engines(folder) == {"simulator v1"}
    assert "(simulator v1)" in repr(jaxmarl.train(resume=folder, progress=False))  # it has finished
    with pytest.raises(InputError, match=r"simulator_version=1.*accept_new_engine=true"):
        jaxmarl.train(resume=folder, t_max=10**4, progress=False)
    assert all(path.read_bytes() == content for path, content in before.items())


@pytest.mark.slow
def test_accepting_the_new_engine_carries_on_from_the_whole_checkpoint_and_is_recorded(tmp_path):
    folder, old = shutil.copytree(ON_VERSION_1, tmp_path / "run"), jaxmarl.load(ON_VERSION_1)
    then = json.loads(ON_VERSION_1.with_suffix(".json").read_bytes())
    with np.load(max(folder.glob("checkpoints/group_0/state_*"))) as arrays:
        updates, reached = arrays["updates"], json.loads(arrays["notes.json"])["tested"]
    result = jaxmarl.train(resume=folder, t_max=then["t_max"], accept_new_engine=True, progress=False)
    assert result.metrics[: len(old.metrics)] == old.metrics and len(result.metrics) == len(then["resumed"])
    with np.load(max(folder.glob("checkpoints/group_0/state_*"))) as arrays:
        assert (arrays["updates"] > updates).all() and (arrays["episodes_stored"] == arrays["episode"]).all()

    recorded = json.loads((folder / "run.json").read_bytes())
    assert recorded["earlier_engines"] == [{"simulator_version": 1, "until_steps": [reached]}]
    label = f"simulator v1 to step {reached:,}, then simulator v3"
    assert label in repr(result) and engines(folder, ON_VERSION_1) == {label, "simulator v1"}
    assert "accept_new_engine" not in (folder / "config.yaml").read_text()
    assert label in repr(jaxmarl.train(resume=folder, t_max=then["t_max"] + 40, progress=False))


@pytest.mark.slow
def test_one_command_tests_a_run_against_each_opponent(capsys):
    assert evaluate.main([str(ON_VERSION_1), "--episodes", "4", "--opponents", "default", "kiting"]) == 0
    heads = [line for line in capsys.readouterr().out.splitlines() if "episodes for each seed" in line]
    assert len(heads) == 2 and "(simulator v3)" in heads[0] and "(simulator v3 against kiting)" in heads[1]
    assert all(line.endswith("(simulator v1)") for line in heads)


@pytest.mark.parametrize(
    ("argument", "engine"),
    [
        ("env_args.game_version=4.10", "simulator v3"),
        ("env_args.opponent=[default]", "simulator v3"),
        ("env_args.game_version=4.6.2.69232", "simulator v3 with the data of 4.6"),
        ("env_args.opponent=[weakest,nearest]", "simulator v3 against nearest or weakest"),
    ],
)
def test_the_data_and_the_opponent_are_part_of_the_engines_name(argument, engine):
    config = resolve(parse_overrides([argument]))
    assert engine_of(origin_of(config, config.make_env())) == engine


def test_programs_written_for_the_game_may_still_name_any_version():
    for version, data in (("latest", "4.10"), ("4.6.2", "4.6")):
        assert jaxmarl_envs.StarCraft2Env("3m", game_version=version)._scenario.game_version == data
        words = ["with", "backend=sim", f"env_args.game_version={version}"]
        assert resolve(translate("qmix", "sc2", words).settings).make_env().scenario.game_version == data


@pytest.mark.slow
def test_a_users_opponent_is_trained_against_recorded_and_never_imported_by_a_folder(tmp_path):
    def waits_at(x):
        def ambush(table):
            return Orders.move(x, table.own.y + jax.random.uniform(table.key))

        return {"opponent": ambush}

    settings = {"t_max": 0, "test_nepisode": 2, "buffer_size": 32, "progress": False}
    result = jaxmarl.train("3m", "vdn", env_args=waits_at(29), out=tmp_path, **settings)
    assert "against ambush " in repr(result) and result.metrics[0]["test_dead_allies_mean"] == 0
    with pytest.raises(InputError, match=r"needs env_args\.opponent="):
        jaxmarl.load(tmp_path)
    assert jaxmarl.load(tmp_path, env_args={"opponent": "default"}).metrics == result.metrics
    with pytest.raises(InputError, match="the opponent differs"):
        jaxmarl.train(
            resume=tmp_path, env_args=waits_at(28), t_max=100, accept_new_engine=True, progress=False
        )
