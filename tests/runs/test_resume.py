import errno
import json
import os
import shutil
import signal
import subprocess
import time

import pytest

import jaxmarl
from jaxmarl.cli.overrides import parse_overrides
from jaxmarl.cli.run import main
from jaxmarl.storage.run_folder import RunFolder, check_free
from tests.processes import running
from tests.runs.small import RUN, TINY, VERSION_1, arguments, assert_same_run, contents


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(VERSION_1, tmp_path / "run")


@pytest.mark.slow
def test_a_run_that_is_killed_and_stopped_equals_an_unbroken_one(tmp_path):
    settings = {
        "map": "3m",
        **TINY,
        "seeds": 2,
        "t_max": 1200,
        "test_interval": 200,
        "sweep.lr": [1e-3, 1e-2],
    }
    settings |= {"group_size": 2, "target_update_interval": 5}
    unbroken, out = jaxmarl.train(**settings, progress=False), tmp_path / "run"

    def break_off(words, number, when):
        with running([*RUN, *words], stdout=subprocess.DEVNULL) as process:
            while not when():
                assert process.poll() is None
                time.sleep(1e-4)
            process.send_signal(number)
        assert process.returncode == -number and not RunFolder(out).is_finished(unbroken._trained.config)

    def rows():
        return (out / "metrics.jsonl").read_text().count("\n") if (out / "metrics.jsonl").exists() else 0

    saving = (out / "checkpoints" / "group_0" / ".draft").exists
    break_off(
        arguments(**settings, out=out, checkpoint_interval_s=0),
        signal.SIGKILL,
        lambda: rows() >= 4 and saving(),
    )
    # With no further checkpoint, these rows are ahead of the last one, and have to be taken back.
    break_off([f"resume={out}", "checkpoint_interval_s=600"], signal.SIGKILL, lambda: rows() >= 10)
    break_off([f"resume={out}"], signal.SIGTERM, lambda: rows() >= 18)
    jaxmarl.train(resume=out, progress=False)
    assert_same_run(jaxmarl.load(out), unbroken)
    assert len(list(out.glob("checkpoints/group_0/state_*"))) <= 2 and len(unbroken.metrics) == 28


def test_an_extended_run_equals_a_longer_one(tmp_path):
    settings = {"map": "two_step", **TINY, "test_interval": 50, "progress": False}
    jaxmarl.train(**settings, t_max=100, out=tmp_path)
    assert_same_run(
        jaxmarl.train(resume=tmp_path, t_max=200, progress=False), jaxmarl.train(**settings, t_max=200)
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("lr=0.5", "was run with algo.lr=0.01, and cannot be resumed with 0.5"),
        ("seeds=3", "seeds=2"),
        ("algo=qmix", "algo=vdn"),
        ("map=two_step", "payoff|map=matrix"),
        ("sweep.gamma=[0.5,0.6]", "sweep.algo.gamma"),
        ("t_max=1000", "is behind"),
        ("out=elsewhere", "stays in its folder"),
    ],
)
def test_a_conflict_is_named_and_changes_nothing(stored, words, message):
    before = contents(stored)
    with pytest.raises(jaxmarl.InputError, match=message):
        jaxmarl.train(resume=stored, **{"t_max": 3000} | parse_overrides([words]))
    assert contents(stored) == before


def test_a_folder_that_was_killed_while_being_made_is_free_again(tmp_path):
    (tmp_path / "config.yaml").write_text("map: 3m")
    with pytest.raises(jaxmarl.InputError, match="no run overwrites another"):
        check_free(tmp_path)
    (tmp_path / ".lock").touch()
    check_free(tmp_path)


def test_a_second_process_and_a_newer_format_are_refused(stored, capsys):
    with RunFolder(stored).locked():
        second = subprocess.run([*RUN, f"resume={stored}", "t_max=3000"], capture_output=True, text=True)
    assert (second.returncode, second.stderr) == (2, f"error: another process is training in {stored}\n")
    (stored / "run.json").write_text(json.dumps({"format_version": 4}))
    assert main([f"resume={stored}"]) == 2 and "has format 4" in capsys.readouterr().err


def test_damage_and_a_full_disk_leave_the_last_good_checkpoint(stored, capsys, monkeypatch):
    whole = jaxmarl.train(resume=stored, t_max=2080, progress=False)
    older, newer = sorted(stored.glob("checkpoints/*/state_*"))
    damaged = bytearray(newer.read_bytes())
    damaged[damaged.index(b"\x93NUMPY") + 128] ^= 1
    newer.write_bytes(damaged)
    assert jaxmarl.train(resume=stored, t_max=2120, progress=False).metrics[6]["t_env"] == 2120
    assert f"{newer} is damaged" in (said := capsys.readouterr().err) and f"from {older.name}" in said

    def full(descriptor, sync=os.fsync):
        if (newer.parent / ".draft").exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sync(descriptor)

    good = newer.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert main([f"resume={stored}", "t_max=2160"]) == 1
    assert "No space left on device; what was saved before is kept" in capsys.readouterr().err
    assert newer.read_bytes() == good and jaxmarl.load(stored)._trained.weights.t_env.tolist() == [2120, 2120]

    newer.write_bytes(good[:1000])
    assert main([f"resume={stored}"]) == 2 and "no checkpoint can be resumed" in capsys.readouterr().err
    assert jaxmarl.load(stored).params().keys() == whole.params().keys()
