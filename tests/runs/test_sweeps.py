import jax
import numpy as np
import pytest

import jaxmarl
from jaxmarl.cli.run import main
from tests.runs.small import TINY, arguments

GAME = {"map": "two_step", **TINY, "t_max": 100, "test_interval": 50}


def test_each_variant_is_the_run_that_it_would_be_alone():
    grid = {"lr": [1e-3, 1e-2, 1e-1], "target_update_interval": [2]}
    swept = jaxmarl.train(**GAME, sweep=grid, progress=False)  # three members, on two devices
    alone = jaxmarl.train(**GAME, lr=1e-2, target_update_interval=2, progress=False)
    assert [variant["lr"] for variant in swept.variants] == grid["lr"]
    assert swept.metrics[0]["variant"] == {"algo.lr": 1e-3, "algo.target_update_interval": 2}
    assert len({swept.variant(lr=lr).final("loss")[0] for lr in grid["lr"]}) == 3
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4),
        swept.variant(lr=1e-2).params(),
        alone.params(),
    )
    with pytest.raises(jaxmarl.InputError, match="choose first"):
        swept.params()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("sweep.batch_size=[2,4]", "use --multirun"),
        ("sweep.lr=0.1", "must be a list"),
        ("sweep.lr=[0.1,1e-1]", "twice"),
        ("sweep.gamma=[0.5,2]", "from 0 to 1"),
        ("algo=iql,vdn", "add --multirun"),
        ("-m map=3m,2s3", "nearest: 2s3z"),
        ("-m map=3m,3m", "twice"),
        ("-m hydra/launcher=slurm", "nearest: submitit_slurm"),
    ],
)
def test_a_bad_sweep_is_refused_before_anything_runs(words, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(words.split()) == 2 and message in capsys.readouterr().err and not list(tmp_path.iterdir())


@pytest.mark.slow
def test_launching_again_skips_what_is_finished_and_resumes_what_is_not(tmp_path, capsys):
    jaxmarl.train(**GAME | {"t_max": 50}, out=tmp_path / "two_step_vdn_gamma=0.5", gamma=0.5, progress=False)
    command = ["-m", *arguments(**GAME, gamma="0.5,0.9", out=tmp_path)]
    assert main(command) == 0 and "launching 2 of 2" in capsys.readouterr().out
    assert [row["t_env"] for row in jaxmarl.load(tmp_path / "two_step_vdn_gamma=0.5").metrics] == [0, 50, 100]
    assert main(command) == 0 and capsys.readouterr().out.startswith("2 of 2 runs have finished")
    assert main([*command, "lr=0.1"]) == 2 and "cannot be resumed" in capsys.readouterr().err
