"""Training on a dataset: what is learnt, the clock, resuming, and going on online."""

import csv
import dataclasses

import jax
import numpy as np
import pytest

import jaxmarl
from jaxmarl import InputError
from jaxmarl.algorithms import VDN
from jaxmarl.config.run_config import resolve
from tests.learning.probes import Recall
from tests.offline.recorded import OFFLINE, recalled, train_offline
from tests.runs.small import assert_same_run, contents

BRIEF = {"updates": 20, "test_interval": 10, "seeds": 2}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algo", "settings", "best"),
    [
        ("bc", {}, 0),  # most of the data names the wrong cue
        ("qmix", {"target_update_interval": 20, "optimizer": "adam"}, 1),
        ("qmix_cql", {"cql_alpha": 0.02}, 1),
        ("qmix_cql", {"cql_alpha": 10.0}, 0),
        ("cfcql", {"global_cql_alpha": 0.02, "behaviour_updates": 30}, 1),
        ("icq", {"critic_hidden_dim": 16, "critic_lr": 5e-3}, 1),
    ],
)
def test_offline_learners_improve_on_the_data_as_far_as_they_may(algo, settings, best):
    result = train_offline(algo, recalled(256, right=0.3), updates=600, lr=1e-2, batch_size=32, **settings)
    assert result.final() == {0: best}
    assert [(row["step"], row["updates"], row["t_env"]) for row in result.metrics] == [
        (0, 0, 0),
        (600, 600, 0),
    ]


@pytest.mark.parametrize(
    "settings",
    [
        {"algo": "vdn"},
        pytest.param({"algo": "cfcql", "behaviour_updates": 7}, marks=pytest.mark.slow),
        pytest.param({"algo": "vdn", "use_per": True}, marks=pytest.mark.slow),
    ],
    ids=["vdn", "cfcql", "prioritised"],
)
def test_offline_runs_resume_exactly_from_the_same_episodes_only(settings, tmp_path):
    file, out = jaxmarl.save_dataset(recalled(), tmp_path / "medium.h5"), tmp_path / "run"
    whole = train_offline(**BRIEF | settings)
    train_offline(dataset=file, **BRIEF | settings | {"updates": 10}, out=out)
    before = contents(out)
    for updates in (10, 20):
        with pytest.raises(InputError, match="the dataset differs"):
            jaxmarl.train(Recall(), resume=out, updates=updates, dataset=recalled(seed=1), progress=False)
    assert contents(out) == before
    moved = file.rename(tmp_path / "moved.h5")
    assert_same_run(jaxmarl.train(Recall(), resume=out, updates=20, dataset=moved, progress=False), whole)
    moved.unlink()
    loaded = jaxmarl.load(out, map=Recall())
    assert loaded.to_pandas()["step"].tolist() == [0, 10, 20] * 2 and "20 updates" in repr(loaded)
    assert loaded.plot().get_xlabel() == "updates"


@pytest.mark.slow
def test_an_offline_run_goes_on_online_from_step_0(tmp_path):
    first = train_offline("qmix_cql", **BRIEF, out=tmp_path / "run")
    start = OFFLINE | {"checkpoint_path": first.folder, "seeds": 2}
    same = jaxmarl.train(Recall(), "qmix", **start, evaluate=True)
    jax.tree.map(np.testing.assert_array_equal, same.params(1), first.params(1))
    online = jaxmarl.train(Recall(), "qmix_cql", **start, t_max=40, test_interval=40, buffer_size=16)
    assert [row["t_env"] for row in online.metrics] == [0, 0, 40, 40] and "cql_loss" in online.metrics[-1]


@pytest.mark.slow
def test_a_users_learner_trains_offline():
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Counting(VDN):
        def batch_loss(self, learner, batch):
            return 0.0 * batch.all_q.sum(), {"steps": batch.mask.sum(), "rewarded": batch.reward.sum()}

    row = train_offline(Counting, recalled(8, right=1), updates=3).metrics[-1]
    assert (row["steps"], row["rewarded"]) == (16, 8)


@pytest.mark.slow
def test_offline_reports_keep_datasets_apart_and_count_updates(tmp_path):
    files = [jaxmarl.save_dataset(recalled(seed=i // 2), tmp_path / f"{i}" / "medium.h5") for i in range(3)]
    results = [train_offline("vdn", file, **BRIEF, seed=2 * i) for i, file in enumerate(files)]
    jaxmarl.report(results, tmp_path / "report")
    runs = list(csv.DictReader((tmp_path / "report" / "runs.csv").read_text().splitlines()))
    assert sorted((row["seeds"], row["steps"]) for row in runs) == [("2", "20"), ("4", "20")]
    assert all(row["map"].startswith("recall (dataset=medium ") for row in runs)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"algo": "bc"}, "give dataset="),
        ({"algo": "qmix_cql"}, "give dataset=, or checkpoint_path="),
        ({"updates": 5}, "without one, set t_max"),
        ({"dataset": "a.h5", "updates": 5, "t_max": 5}, "not both"),
        ({"dataset": "a.h5", "algo": "mappo"}, "its own policy"),
        ({"dataset": "a.h5", "algo": "coma"}, "its own policy"),
        ({"dataset": "a.h5", "algo": "random"}, "does not learn"),
        ({"dataset": "a.h5", "buffer_size": 100}, "buffer_size has no effect on a dataset"),
        ({"dataset": "a.h5", "map": ["3m", "5m"]}, "one for each map"),
        ({"dataset": 3}, "a dataset is a path"),
    ],
)
def test_offline_settings_that_cannot_work_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        resolve(settings)


@pytest.mark.slow
def test_debugging_offline_reads_the_dataset():
    episodes = recalled(1)
    episodes["reward"][:, :2] = 100
    assert jaxmarl.debug(Recall(), "iql", dataset=episodes, gamma=0)["target_mean"] == pytest.approx(100 / 3)


def test_offline_defaults():
    config = resolve({"dataset": "a.h5", "preset": "fast"})
    assert (config.t_max, config.test_interval, config.clock) == (40_000, 1000, "updates")
    with pytest.raises(InputError, match=r"batch_size \(8\) exceeds the dataset's 4 episodes"):
        train_offline(dataset=recalled(4))
