"""Hydra's launchers in their local modes, and a scheduler's signals."""

import signal
import subprocess
import time

import psutil
import pytest

import jaxmarl
from jaxmarl.cli.run import main
from tests.processes import running
from tests.runs.small import RUN, TINY, arguments, assert_same_run


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.01)


def rows(folder):
    return (folder / "metrics.jsonl").read_text().count("\n") if (folder / "metrics.jsonl").exists() else 0


@pytest.mark.slow
def test_a_job_that_is_warned_saves_is_requeued_and_carries_on_to_the_end(tmp_path):
    settings = {"map": "two_step", **TINY, "t_max": 6000, "test_interval": 200}
    folder = tmp_path / "my runs" / "two_step_vdn"
    command = [*RUN, "-m", *arguments(**settings, out="my runs"), "hydra/launcher=submitit_local"]
    with running(command, cwd=tmp_path) as process:
        wait_until(lambda: rows(folder) >= 4, process)
        jobs = psutil.Process(process.pid).children(recursive=True)
        job = next(each for each in jobs if "submitit.core._submit" in each.cmdline())
        job.send_signal(signal.SIGTERM)  # as in a pre-emption
        job.send_signal(signal.SIGUSR2)
        assert process.wait() == 0
    assert "Requeued job" in "".join(log.read_text() for log in tmp_path.rglob("*_log.out"))
    assert not (folder / "superseded_metrics.jsonl").exists()  # nothing was trained twice
    assert_same_run(jaxmarl.load(folder), jaxmarl.train(**settings, progress=False))


@pytest.mark.slow
def test_sigterm_ends_a_run_that_is_compiling_and_it_can_be_resumed(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_ENABLE_COMPILATION_CACHE", "false")
    with running([*RUN, *arguments(map="two_step", **TINY, t_max=20, out=tmp_path)], stdout=-1) as process:
        assert process.stdout.readline().startswith(b"map two_step")
        time.sleep(0.2)
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert not list(tmp_path.rglob("*.npz"))  # it has not waited for its first program
    assert jaxmarl.train(resume=tmp_path, progress=False).final("t_env") == {0: 20}


@pytest.mark.slow
@pytest.mark.usefixtures("local_ray")
def test_rays_launcher_joins_a_running_cluster(tmp_path):
    import ray

    address = ray.init(num_cpus=1, include_dashboard=False, object_store_memory=10**8).address_info["address"]
    try:
        words = [*arguments(map="matrix,two_step", algo="random", t_max=64, out="runs"), "hydra/launcher=ray"]
        command = [*RUN, "-m", *words, f"hydra.launcher.ray.init.address={address}"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    finally:
        ray.shutdown()
    assert done.returncode == 0, done.stderr
    for name in ("matrix", "two_step"):
        assert jaxmarl.load(tmp_path / "runs" / f"{name}_random").final("t_env") == {0: 64}


@pytest.mark.parametrize(
    ("words", "variable"),
    [
        ("-m hydra/launcher=ray", ""),
        ("-m hydra/launcher=ray", "local"),
        ("-m hydra/launcher=ray hydra.launcher.ray.init.address=null", ""),
        ("-m hydra/launcher=ray hydra.launcher.ray.init.address=local", ""),
        ("map=tests.envs.pool.toys:Cue pool.ray_address=local", ""),
        ("map=tests.envs.pool.toys:Cue pool.ray_address=auto", "local"),
    ],
)
def test_no_command_starts_a_ray_cluster(words, variable, tmp_path, monkeypatch, capsys):
    """A new one would ask the clouds' metadata addresses. Here `ray.init` is a mock, so nothing is sent."""
    import ray

    def init(address=None, **_):
        assert address == "auto" and not variable, "this would start a cluster"
        raise ConnectionError("none is running")

    monkeypatch.setattr(ray, "init", init)
    monkeypatch.setenv("RAY_ADDRESS", variable)
    assert main([*words.split(), f"out={tmp_path}"]) == 2
    assert "ray start --head" in capsys.readouterr().err
