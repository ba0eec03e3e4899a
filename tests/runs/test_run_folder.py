"""A folder of each released format must go on opening. The fixtures are never regenerated."""

import json
import shutil

import numpy as np
import pytest

import jaxmarl
from jaxmarl.runner.configuring import configure
from jaxmarl.storage.run_folder import RunFolder
from jaxmarl_envs.sim import steering
from jaxmarl_envs.sim.battle import FAR
from tests.marks import slow_except
from tests.runs import stored_code
from tests.runs.small import VERSION_1, timeless

RUNS_V1 = VERSION_1.with_name("runs_v1")
RUNS_V2 = VERSION_1.with_name("runs_v2")


def test_format_1_opens_whole():
    result = jaxmarl.load(VERSION_1)
    assert result.final("t_env") == {3: 2000, 4: 2000} and len(result.metrics) == 6
    assert result.table(4).agents["start"].argmax(1).tolist() == [1, 0]
    assert result.policy(3).evaluate(2)["return_mean"] == 5


def test_format_1_resumes_past_a_torn_last_line(tmp_path):
    shutil.copytree(VERSION_1, tmp_path / "run")
    with open(tmp_path / "run" / "metrics.jsonl", "a") as file:
        file.write('{"seed": 3, "t_e')
    before = jaxmarl.load(tmp_path / "run").metrics
    result = jaxmarl.train(resume=tmp_path / "run", t_max=2040, progress=False)
    assert len(before) == 6 and jaxmarl.load(tmp_path / "run").metrics == result.metrics
    assert result.metrics[:6] == before and result.metrics[-1]["wall_s"] > before[-1]["wall_s"]
    assert result.final("updates") == {3: before[-1]["updates"] + 10, 4: before[-1]["updates"] + 10}
    assert result.final("test_return_mean") == {3: 5, 4: 5}


@pytest.mark.parametrize("name", ["ppo_sweep", "microrts", pytest.param("coma", marks=pytest.mark.slow)])
def test_runs_of_format_1_evaluate_and_resume_as_they_did_in_that_release(name, tmp_path):
    """Each `.json` holds what the release that wrote the folder gave for these same calls."""
    folder = shutil.copytree(RUNS_V1 / name, tmp_path / "run")
    expected, stored = json.loads((RUNS_V1 / f"{name}.json").read_bytes()), jaxmarl.load(folder)
    policy = stored.variant(**stored.variants[-1]).policy()
    assert policy.evaluate(2) == pytest.approx(expected["evaluation"], rel=1e-3, abs=1e-4)

    rows = timeless(jaxmarl.train(resume=folder, t_max=expected["t_max"], progress=False))
    assert len(rows) == len(expected["resumed"]) > len(stored.metrics)
    for row, theirs in zip(rows, expected["resumed"], strict=True):
        assert row.pop("variant", None) == theirs.pop("variant", None)
        assert row.keys() - theirs.keys() <= {
            "step",
            "loss",
            "dist_entropy",
            "ratio",
        }  # the last three in PPO
        assert {key: row[key] for key in theirs} == pytest.approx(theirs, rel=2e-3, abs=1e-4)
    assert json.loads((folder / "run.json").read_bytes())["format_version"] == 3


@pytest.mark.parametrize("name", slow_except(["own_code"], ["own_code", "prioritised_drawn", "yu"]))
def test_runs_of_format_2_evaluate_and_resume_as_they_did_in_that_release(name, tmp_path, monkeypatch):
    look_around = steering._look_around

    def as_in_simulator_2(*fields):  # the one later rule that these armies can meet is taken out
        walkers = steering._Walkers(*fields)
        return look_around(*walkers._replace(to_goal=walkers.to_goal + FAR))

    monkeypatch.setattr(steering, "_look_around", as_in_simulator_2)
    folder = shutil.copytree(RUNS_V2 / name, tmp_path / "run")
    expected, stored = json.loads((RUNS_V2 / f"{name}.json").read_bytes()), jaxmarl.load(folder)
    assert stored.policy().evaluate(2) == pytest.approx(expected["evaluation"], rel=1e-3, abs=1e-4)

    code = stored_code.settings() if name == "own_code" else {"accept_new_engine": True}
    rows = timeless(jaxmarl.train(resume=folder, t_max=expected["t_max"], progress=False, **code))
    assert len(rows) == len(expected["resumed"]) > len(stored.metrics)
    for row, theirs in zip(rows, expected["resumed"], strict=True):
        assert row.pop("step", 0) <= row["t_env"] and row == pytest.approx(theirs, rel=2e-3, abs=1e-4)


def test_a_checkpoint_has_the_names_of_layout_4(tmp_path):
    """If this fails, raise `LAYOUT_VERSION` and add a migration. Users' checkpoints have these names."""
    folder = shutil.copytree(VERSION_1, tmp_path / "run")
    jaxmarl.train(resume=folder, t_max=2040, progress=False)
    with np.load(max(folder.glob("checkpoints/group_0/state_*"))) as arrays:
        assert json.loads(arrays["notes.json"])["layout"] == 4
        assert {name.partition("/")[0] for name in arrays} == {
            *("notes.json", "key", "params", "target_params", "optimiser", "last_target_update"),
            *("replay", "episodes_stored", "t_env", "episode", "updates", "diverged", "outcome_sums"),
            "update_stats",
        }
        fields = ("snapshot", "actions", "reward", "length", "terminated")
        assert {"params/agent/rnn/ih/kernel", *(f"replay/{field}/1" for field in fields)} <= set(arrays)


@pytest.mark.parametrize(
    ("device", "precision"), [("cpu", "float32"), ("NVIDIA A100", "tensorfloat32"), ("TPU v4", "bfloat16")]
)
def test_a_run_of_format_1_keeps_the_precision_that_jax_gave_it(device, precision, tmp_path):
    folder = RunFolder(shutil.copytree(VERSION_1, tmp_path / "run"))
    (folder.path / "run.json").write_text(json.dumps(folder.provenance() | {"device": device}))
    assert configure({"resume": folder.path}).algo.matmul_precision == precision
