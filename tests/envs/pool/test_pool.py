import contextlib
import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from jaxmarl.acting.pool_launch import open_pool
from jaxmarl_envs import InputError, PoolError
from jaxmarl_envs.imported_env import ImportedEnv
from jaxmarl_envs.pool.games import STEP, request_type
from jaxmarl_envs.pool.imported import ImportLauncher
from jaxmarl_envs.pool.pool import LOST, Pool
from jaxmarl_envs.pool.settings import PoolSettings
from tests.processes import running

ROOT = Path(__file__).parents[3]


def cues(games, arguments, **settings):
    launcher = ImportLauncher("tests.envs.pool.toys:Cue", arguments, None)
    return contextlib.closing(Pool(launcher, PoolSettings(**settings), games, games, [0]))


def play(pool, worker, seed):
    request = np.zeros((), request_type(pool.description.command_type))
    request["seed"] = seed
    reply = pool.call(worker, "play", request.tobytes())
    return reply if reply is LOST else np.frombuffer(reply, pool.description.record_type)[0]


def facts(pool, worker):
    return dict(zip(("seed", "pid", "child", "jax"), map(int, play(pool, worker, 0)["state"]), strict=True))


def all_end(pids):
    def runs(pid):
        with contextlib.suppress(psutil.NoSuchProcess):
            return psutil.Process(pid).status() != "zombie"

    deadline = time.monotonic() + 20
    while any(map(runs, pids)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return not any(map(runs, pids))


def test_every_launch_has_its_own_seed_and_no_jax_and_takes_its_children_with_it():
    with cues(3, {"child": True}) as pool:
        seen = [facts(pool, worker) for worker in range(3)]
        os.kill(seen[1]["pid"], signal.SIGKILL)
        assert play(pool, 1, STEP) is LOST and all_end([seen[1]["child"]])
        seen.append(facts(pool, 1))
        assert not play(pool, 0, STEP)["terminated"]
    assert len({game["seed"] for game in seen}) == 4 and not any(game["jax"] for game in seen)
    assert all_end([game[key] for game in seen for key in ("pid", "child")])


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("hang", "no answer within pool.timeout_s=1"),
        ("exit", "its process has died"),
        ("raise", r"KeyError: 'boom' \(toys.py"),
        ("nan", "reward is not finite"),
        ("shape", r"state has the shape \(3,\), not \(4,\)"),
    ],
)
def test_restarts_are_bounded_and_the_cause_is_named(fault, reason):
    with cues(1, {"fault": fault}, timeout_s=1 if fault == "hang" else 60, max_restarts=1) as pool:
        play(pool, 0, 0)
        assert play(pool, 0, STEP) is LOST and pool.restarts == 1
        with pytest.raises(PoolError, match=reason):
            play(pool, 0, 0)
            play(pool, 0, STEP)


@pytest.mark.slow
@pytest.mark.usefixtures("local_ray")
def test_workers_as_ray_actors_outlive_an_actors_death():
    import ray

    address = ray.init(num_cpus=2, include_dashboard=False, object_store_memory=10**8).address_info["address"]
    try:
        assert address.startswith("127.0.0.1:")
        with cues(2, {"child": True}, ray_address=address) as pool:
            seen = [facts(pool, worker) for worker in range(2)]
            ray.kill(pool._workers[1].link._actor)
            assert play(pool, 1, STEP) is LOST and all_end([seen[1]["pid"], seen[1]["child"]])
            seen.append(facts(pool, 1))
            assert pool.restarts == 1 and not play(pool, 0, STEP)["terminated"]
        with pytest.raises(InputError, match="the pool has 3, and the Ray cluster has 2 free"):
            cues(3, {}, ray_address=address)
        env = ImportedEnv("tests.envs.pool.toys:Cue", {}, None)
        with open_pool(env, PoolSettings(ray_address=address), 8, [0]) as pool:
            assert pool.games == 2
        assert len({game["seed"] for game in seen}) == 3 and not any(game["jax"] for game in seen)
        assert all_end([game[key] for game in seen for key in ("pid", "child")])
    finally:
        ray.shutdown()


def test_a_launch_has_a_deadline():
    with pytest.raises(PoolError, match=r"launch_timeout_s=0\.001"):
        cues(1, {"fault": "launch"}, launch_timeout_s=0.001, max_restarts=1)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL, None])
@pytest.mark.slow
def test_nothing_outlives_the_parent_even_if_frozen(ending):
    code = "from tests.envs.pool.test_pool import *\n"
    code += "with cues(2, {'child': True}) as pool: print(); 1 / int(input())"
    with running([sys.executable, "-uc", code], cwd=ROOT, stdin=-1, stdout=-1, stderr=-3) as parent:
        parent.stdout.readline()
        family = psutil.Process(parent.pid).children(recursive=True)
        os.killpg(family[0].pid, signal.SIGSTOP)
        parent.send_signal(ending) if ending else parent.communicate(b"0\n")
        assert parent.wait(60) != 0
    assert len(family) == 6 and all_end([process.pid for process in family])


@pytest.mark.parametrize(
    ("path", "arguments", "message"),
    [
        ("tests.envs.pool.toys:Cew", {}, "has no attribute 'Cew'"),
        ("tests.envs.pool.toys:Cue", {"colour": 1}, "unexpected keyword argument 'colour'"),
        ("tests.envs.pool.toys:Relay", {}, "pool.episode_limit"),
        ("tests.envs.pool.toys:Relay", {"continuous": True}, "needs discrete actions"),
        ("collections:Counter", {}, "gives a Counter"),
    ],
)
def test_a_mistake_is_not_retried(path, arguments, message):
    with pytest.raises(InputError, match=message):
        Pool(ImportLauncher(path, arguments, None), PoolSettings(), 1, 1, [0])
