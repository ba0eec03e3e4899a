"""Machines that are not like the one on which the tests run. Cards, disks and Windows are simulated."""

import itertools
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import time

import jax
import numpy as np
import pytest

import jaxmarl
from jaxmarl.cli.run import main
from jaxmarl.config.members import Member
from jaxmarl.config.run_config import resolve
from jaxmarl.runner.sinks import open_sinks
from jaxmarl.storage.checkpoints import Checkpoints
from jaxmarl.storage.events import read_scalars
from jaxmarl.storage.run_folder import RunFolder
from jaxmarl.training import memory
from jaxmarl.training.loop import Loop
from jaxmarl.training.program import Program
from jaxmarl.training.trainer import Trainer
from tests.processes import running
from tests.runs.small import TINY, arguments

SMALL = TINY | {"map": "matrix", "t_max": 64, "test_interval": 32}
WITHOUT_UNIX = """
import os, signal, sys
for module, names in {
    signal: "SIGUSR1 SIGUSR2 SIGALRM SIGHUP SIGKILL SIGPIPE setitimer ITIMER_REAL alarm pthread_kill",
    os: "fork killpg setsid getpgid sched_getaffinity sched_setscheduler",
}.items():
    for name in names.split():
        delattr(module, name)
import jaxmarl
settings = dict(t_max=16, batch_size=2, test_nepisode=2, tensorboard=True, progress=False)
jaxmarl.train("matrix", "vdn", out="run", name="é ε", **settings)
jaxmarl.train(resume="run", t_max=32, progress=False)
jaxmarl.report(["run"], out="report")
jaxmarl.train("lbforaging:Foraging-5x5-2p-1f-v3", "random")
"""


@pytest.mark.slow
def test_without_unix_everything_but_the_pool_works(tmp_path):
    command = [sys.executable, "-X", "warn_default_encoding", "-c", WITHOUT_UNIX]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "InputError: a pool of games needs Unix" in done.stderr.splitlines()[-1]
    assert (tmp_path / "report" / "final.md").is_file()
    assert not [line for line in done.stderr.splitlines() if "EncodingWarning" in line and "jaxmarl" in line]


@pytest.fixture
def card(tmp_path, monkeypatch):
    """A driver that reports a V100 with 1,000 MiB free."""
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'Tesla V100, 535.104, 1000'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    before = jax.config.values["jax_platforms"]
    jax.config.update("jax_platforms", None)
    yield
    jax.config.update("jax_platforms", before)


@pytest.mark.slow
def test_a_card_that_would_be_idle_stops_the_run(card, tmp_path, monkeypatch, capsys):
    command = arguments(**SMALL, out=tmp_path / "run")
    assert main(command) == 2 and not (tmp_path / "run").exists()
    assert re.search("V100.*cuda12.*JAX_PLATFORMS=cpu", capsys.readouterr().err)
    with monkeypatch.context() as hidden:
        hidden.setenv("CUDA_VISIBLE_DEVICES", "")
        assert jaxmarl.train(**SMALL, progress=False).metrics
    assert main(["--config=vdn", "--env-config=sc2", "use_cuda=False", "backend=sim", *command]) == 0


def test_what_other_programs_hold_on_a_card_is_not_free(card, monkeypatch):
    class Device:
        def memory_stats(self):
            return {"bytes_limit": 60 * 2**30, "pool_bytes": 2**30, "bytes_in_use": 2**20}

    monkeypatch.setattr(jax, "local_devices", lambda: [Device()])
    assert memory.free_bytes() == (1024 + 1000 - 1) * 2**20


@pytest.mark.parametrize(
    ("members", "room", "size"), [(128, 122.5, 64), (128, 50, 43), (5, 0.5, 0), (7, 6, 4)]
)
def test_the_groups_that_are_advised_fit_and_are_balanced(members, room, size):
    assert memory.group_that_fits(members, members, room, lambda seeds: seeds) == size


@pytest.mark.slow
def test_the_check_counts_the_compilers_working_space_and_its_advice_is_accepted(monkeypatch):
    settings = {"map": "3m", "algo": "mappo", "seeds": 8, "t_max": 1, "test_nepisode": 2}
    config = resolve(settings)
    program = Program(Loop(config.make_env(), config.algo, 2), range(8))
    sizes = program.executable("absorb").memory_analysis()
    assert sizes.temp_size_in_bytes > sizes.argument_size_in_bytes / 4
    need = 2 * (sizes.argument_size_in_bytes + sizes.temp_size_in_bytes)
    monkeypatch.setattr(memory, "free_bytes", lambda: int(1.05 * need))
    with pytest.raises(jaxmarl.InputError, match="group_size=4 "):
        jaxmarl.train(**settings, progress=False)
    assert jaxmarl.train(**settings, group_size=4, progress=False).metrics


@pytest.mark.slow
def test_running_out_of_memory_gives_advice_in_one_line(tmp_path, monkeypatch, capsys):
    def exhausted(*_):
        raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory while trying to allocate")

    monkeypatch.setattr(Trainer, "advance", exhausted)
    assert main(arguments(**SMALL, seeds=2, out=tmp_path)) == 1
    said = capsys.readouterr().err
    assert said.count("\n") == 1 and "group_size=1" in said and "resume=" in said


def test_too_little_disk_is_refused_before_anything_is_written(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=1000))
    with pytest.raises(jaxmarl.InputError, match="checkpoints may need"):
        jaxmarl.train(**SMALL, out=tmp_path / "new" / "run", progress=False)
    assert not any(tmp_path.iterdir())


@pytest.mark.slow
def test_a_checkpoint_holds_the_steps_that_were_played(tmp_path):
    settings = TINY | {"map": "3m", "t_max": 200, "out": tmp_path, "progress": False}
    last = jaxmarl.train(**settings).metrics[-1]
    with np.load(RunFolder(tmp_path).checkpoints(0).states()[-1]) as arrays:
        rows = {
            len(arrays[name]) for name in arrays if name.startswith(("replay/snapshot", "replay/actions"))
        }
    assert rows == {last["t_env"] + last["episode"]}


@pytest.fixture
def saves(monkeypatch):
    """When each save began and ended. It takes 50 ms at least, and runs `saves.during` meanwhile."""

    class Saves(list):
        def during(self):
            pass

    def slow(*arguments):
        begun = time.monotonic()
        save(*arguments), time.sleep(0.05), times.during()
        times.append((begun, time.monotonic()))

    times, save = Saves(), Checkpoints.save
    monkeypatch.setattr(Checkpoints, "save", slow)
    return times


@pytest.mark.slow
def test_saves_are_spaced_by_their_cost(saves, tmp_path):
    settings = SMALL | {"t_max": 1e9, "test_interval": 500, "checkpoint_interval_s": 0.001}
    jaxmarl.train(**settings, out=tmp_path, callback=lambda _: len(saves) >= 3, progress=False)
    for (begun, ended), (following, _) in itertools.pairwise(saves[:3]):
        assert ended - begun <= 0.05 * (following - begun)


def test_a_signal_during_a_save_causes_no_second_one(saves, tmp_path):
    saves.during = lambda: len(saves) == 1 and signal.raise_signal(signal.SIGINT)
    settings = SMALL | {"t_max": 1e9, "test_interval": 1e8, "checkpoint_interval_s": 0}
    jaxmarl.train(**settings, out=tmp_path, progress=False)
    assert len(saves) == 2


SLOW_DISK = """
import signal, sys, time, jaxmarl
from jaxmarl.storage import checkpoints

def requeue(*_):
    print("requeued", flush=True)
    sys.exit(7)

def slow_down(rows):
    if rows[0]["step"]:
        checkpoints._arrays = lambda *_: (time.sleep(600) for _ in [0])
        signal.raise_signal(signal.SIGUSR2)

signal.signal(signal.SIGUSR2, requeue)
jaxmarl.train("matrix", "random", t_max=64, test_interval=16, out="run", callback=slow_down, progress=False)
"""


@pytest.mark.slow
def test_a_job_is_requeued_when_its_save_would_miss_the_deadline(tmp_path):
    options = {"cwd": tmp_path, "env": os.environ | {"JAXMARL_WARNING_S": "2"}, "stdout": -1, "text": True}
    with running([sys.executable, "-c", SLOW_DISK], **options) as process:
        assert process.wait(120) == 7 and process.stdout.read() == "requeued\n"
    assert not list(tmp_path.rglob(".draft"))
    assert jaxmarl.train(resume=tmp_path / "run", progress=False).metrics[-1]["t_env"] == 64


def test_tensorboard_keeps_no_file_open_for_a_thousand_seeds(tmp_path):
    members, limits = [Member(seed) for seed in range(1000)], resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 50, limits[1]))
    try:
        with open_sinks(resolve({"tensorboard": True}), RunFolder(tmp_path), members, []) as sinks:
            sinks.begin([{"seed": seed, "t_env": 0} for seed in range(1000)])
            sinks.send([{"seed": 999, "t_env": 5, "loss": 0.5}])
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    (file,) = (tmp_path / "tensorboard" / "seed_999").iterdir()
    assert list(read_scalars(file)) == [("t_env", 0, 0), ("t_env", 5, 5), ("loss", 5, 0.5)]


@pytest.mark.slow
def test_by_default_a_gpu_reads_no_tuning_of_earlier_runs_and_keeps_the_seeds_apart():
    config = resolve(SMALL)
    program = Program(Loop(config.make_env(), config.algo, 2), [0], config.deterministic)
    program.mesh.devices = [type("Card", (), {"platform": "gpu"})]
    for part in ("init", "collect", "absorb", "test"):
        options = program._options_for(part)
        assert (
            options["xla_gpu_per_fusion_autotune_cache_dir"] == "" and not options["xla_gpu_autotune_level"]
        )
        assert (
            options["xla_gpu_deterministic_ops"] is options["xla_gpu_exclude_nondeterministic_ops"] is False
        )
    assert jaxmarl.train(**SMALL, deterministic=True, progress=False).metrics
    assert jaxmarl.train(**SMALL, deterministic=False, progress=False).metrics
