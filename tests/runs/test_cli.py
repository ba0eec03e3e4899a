"""The command, run as users run it."""

import json
import os
import pty
import re
import signal
import subprocess
import sys

import pytest
import yaml
from PIL import Image

import jaxmarl
from jaxmarl.cli import evaluate
from jaxmarl.cli.run import main
from tests.processes import running
from tests.runs.small import RUN

MIXER = """
import flax.linen as nn

class Mine(nn.Module):
    @nn.compact
    def __call__(self, q, team):
        return q.sum() + nn.Dense(1)(team.state)[0]
"""


@pytest.mark.slow
def test_a_run_with_a_scenario_and_a_mixer_of_ones_own(tmp_path):
    (tmp_path / "mine.py").write_text(MIXER)
    armies = {
        side: [{"unit": "marine", "count": 2, "at": [x, 16]}] for side, x in (("allies", 12), ("enemies", 20))
    }
    (tmp_path / "my map.yaml").write_text(yaml.safe_dump({"episode_limit": 20, **armies}))
    settings = "algo=vdn algo.mixer=mine.Mine seeds=3 seed=7 save_replay=true"
    settings += " t_max=2e2 test_interval=100 batch_size=2 test_nepisode=4"
    done = subprocess.run(
        [*RUN, "map=my map.yaml", *settings.split()], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    (folder,), lines = (tmp_path / "results").iterdir(), done.stdout.splitlines()
    assert re.fullmatch(r"map my map \| algo Mine .* backend sim \| device .* \| replay \d+ MB .*", lines[0])
    assert (
        "steps/s" in lines[3]
        and "\x1b" not in done.stdout
        and lines[-1] == f"run folder: results/{folder.name}"
    )
    assert Image.open(folder / "curve.png").size == (900, 600)
    assert Image.open(folder / "replay.gif").n_frames > 3
    provenance = json.loads((folder / "run.json").read_text())
    assert (provenance["format_version"], provenance["simulator_version"], provenance["backend"]) == (
        3,
        3,
        "sim",
    )
    assert provenance["matmul_precision"] == "float32"

    (tmp_path / "my map.yaml").unlink()  # the folder stands alone
    result = jaxmarl.load(folder)
    assert [(row["seed"], row["t_env"] // 100) for row in result.metrics] == [
        (s, k) for k in range(3) for s in (7, 8, 9)
    ]
    assert {"loss", "return_mean", "epsilon", "test_battle_won_mean", "test_dead_allies_mean"} < set(
        result.metrics[-1]
    )
    assert "on my map (simulator v3)" in repr(result)
    assert result.params(9)["mixer"]["Dense_0"]["kernel"].shape == (30, 1)
    assert evaluate.main([str(folder), "--episodes", "4", "--gif", str(tmp_path / "episode.gif")]) == 0
    assert Image.open(tmp_path / "episode.gif").n_frames > 3


@pytest.mark.slow
def test_a_terminal_gets_a_bar_and_ctrl_c_keeps_the_weights(tmp_path):
    ours, theirs = pty.openpty()
    command = [*RUN, "map=two_step", "algo=iql", "t_max=1e9", f"out={tmp_path}"]
    with running(command, stdout=theirs, env={**os.environ, "TERM": "xterm", "COLUMNS": "120"}) as process:
        os.close(theirs)
        shown = b""
        while b"left" not in shown:
            shown += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        while b"run folder" not in shown:
            shown += os.read(ours, 4096)
    assert process.returncode == 130 and b"\x1b[" in shown
    result = jaxmarl.load(tmp_path)
    assert result.final("t_env")[0] > 0 and "fc1" in result.params()["agent"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("map=2s3", "nearest: 2s3z"),
        ("algo=qmx", "nearest: qmix"),
        ("sedes=2", "nearest: seeds"),
        pytest.param("seeds=1e6", r"is free: \d+ would fit", marks=pytest.mark.slow),
        ("buffer_size=1e9", "is free: 0 would fit"),
        ("out=taken", "no run overwrites another"),
        ("map=matrix checkpoint_path=taken", "holds neither"),
        ("map=matrix checkpoint_path=taken/sacred", "results/models"),
    ],
)
def test_a_refusal_is_one_line_and_leaves_nothing(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken" / "sacred").mkdir(parents=True)
    (tmp_path / "taken" / "sacred" / "run.json").write_text("{}")
    assert main(arguments.split()) == 2
    assert re.fullmatch(f"error: .*{message}.*\n", capsys.readouterr().err)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["run.json", "sacred", "taken"]


@pytest.mark.slow
def test_the_baselines_get_the_same_metrics(tmp_path):
    returns = {}
    for name in ("heuristic", "random"):
        assert main([f"algo={name}", "t_max=500", "test_nepisode=8", f"out={tmp_path / name}"]) == 0
        returns[name] = jaxmarl.load(tmp_path / name).final("return_mean")[0]
    assert 1 < returns["random"] < 2.5 and returns["heuristic"] > 5


@pytest.mark.slow
def test_sigterm_saves_and_ends_a_script(tmp_path):
    code = "import jaxmarl; jaxmarl.train('matrix', 'random', t_max=1e9, out='run'); print('went on')"
    with running([sys.executable, "-c", code], cwd=tmp_path, stdout=-1, text=True) as process:
        next(line for line in process.stdout if line.startswith("step"))
        process.terminate()
        assert "went on" not in process.stdout.read()
    assert process.returncode == -signal.SIGTERM and jaxmarl.load(tmp_path / "run").params()
