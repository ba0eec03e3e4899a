"""A refusal changes no file, and a failure keeps what was trained."""

import errno
import io
import json
import shutil

import pytest

import jaxmarl
from jaxmarl.cli.run import main
from jaxmarl.runner import group
from jaxmarl.storage import files
from jaxmarl.storage.run_folder import RunFolder
from tests.runs.small import ROOT, TINY, VERSION_1, arguments, assert_same_run, contents
from tests.runs.test_sinks import tensorboard_curve

GAME = {"map": "two_step", **TINY, "test_interval": 50, "progress": False}


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(VERSION_1, tmp_path / "run")


def test_metrics_without_a_checkpoint_are_refused_untouched(tmp_path, capsys):
    folder = shutil.copytree(ROOT / "tests/data/run_folder_v1_metrics_only", tmp_path / "2s3z_qmix")
    before, sweep = contents(folder), ["-m", *arguments(map="2s3z", algo="qmix", seeds=2, out=tmp_path)]
    for words in ([f"resume={folder}"], sweep):
        assert main(words) == 2 and "has metrics but no checkpoint" in capsys.readouterr().err
        assert contents(folder) == before and not (folder / ".lock").exists()


def delete_states(folder):
    for path in folder.glob("checkpoints/*/state_*"):
        path.unlink()


def cut_states(folder):
    for path in folder.glob("checkpoints/*/state_*"):
        path.write_bytes(path.read_bytes()[:999])


def cut_metrics(folder):
    (folder / "metrics.jsonl").write_text((folder / "metrics.jsonl").read_text().splitlines()[0])


@pytest.mark.parametrize(
    ("harm", "message"),
    [(delete_states, "no state"), (cut_states, "is damaged"), (cut_metrics, "lost 5 rows")],
)
def test_a_late_refusal_rewrites_nothing(stored, harm, message):
    harm(stored)
    before = contents(stored)
    with pytest.raises(jaxmarl.InputError, match=message):
        jaxmarl.train(resume=stored, t_max=3000, progress=False)
    assert contents(stored) == before


@pytest.mark.parametrize("reads", [0, 20])
@pytest.mark.slow
def test_a_failing_disk_is_not_taken_for_damage(stored, reads, monkeypatch):
    jaxmarl.train(resume=stored, t_max=2040, progress=False)
    newest, before, left = max(stored.glob("checkpoints/*/state_*")), contents(stored), iter(range(reads))

    class Failing(io.BufferedReader):
        def read(self, *size):
            if next(left, None) is None:
                raise OSError(errno.EIO, "Input/output error")
            return super().read(*size)

    opened = lambda path, mode: Failing(io.FileIO(path)) if path == newest else open(path, mode)  # noqa: E731, SIM115
    monkeypatch.setattr(files, "open", opened, raising=False)
    with pytest.raises(OSError, match="Input/output error; nothing was changed"):
        jaxmarl.train(resume=stored, t_max=2080, progress=False)
    assert contents(stored) == before


def fail_at_step_100(monkeypatch):
    def announce(self, rows, meter):
        if rows[0]["t_env"] == 100:
            raise BrokenPipeError

    monkeypatch.setattr(group.Group, "_announce", announce)


@pytest.mark.slow
def test_any_failure_saves_and_the_run_goes_on_as_if_unbroken(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(BrokenPipeError):
        fail_at_step_100(patch)
        jaxmarl.train(**GAME, t_max=200, out=tmp_path)
    assert jaxmarl.load(tmp_path)._trained.weights.t_env.tolist() == [100]
    assert_same_run(jaxmarl.train(resume=tmp_path, progress=False), jaxmarl.train(**GAME, t_max=200))


def test_a_run_killed_before_its_first_save_resumes_and_tensorboard_shows_each_row_once(
    tmp_path, monkeypatch
):
    with monkeypatch.context() as patch, pytest.raises(BrokenPipeError):
        fail_at_step_100(patch)
        patch.setattr(group.Group, "_save", lambda _: None)
        jaxmarl.train(**GAME, t_max=200, out=tmp_path, tensorboard=True)
    ahead = RunFolder(tmp_path).rows()
    assert_same_run(jaxmarl.train(resume=tmp_path, progress=False), jaxmarl.train(**GAME, t_max=200))
    assert list(map(json.loads, (tmp_path / "superseded_metrics.jsonl").read_text().splitlines())) == ahead
    assert len(list((curves := tmp_path / "tensorboard" / "seed_0").iterdir())) == 1
    assert [step for step, _ in tensorboard_curve(curves, "episode")] == [0, 50, 100, 150, 200]
