"""The backend through the real pysc2. Tests that take `map_name` also run on an installed game."""

import json
import os
import pickle
import random
import re
import signal
import socket
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
import psutil
import pytest

import jaxmarl
import jaxmarl_envs
from jaxmarl.acting.pool_launch import open_pool
from jaxmarl.cli.run import main
from jaxmarl.config.run_config import resolve
from jaxmarl.training.loop import Loop
from jaxmarl.training.program import Program
from jaxmarl_envs import InputError, StarCraft2Env
from jaxmarl_envs.adapters import smac_engines
from jaxmarl_envs.pool.settings import PoolSettings
from jaxmarl_envs.smac.outcome import judge
from tests.processes import running
from tests.trainers import pool_trainer

SMALL = {"batch_size": 2, "buffer_size": 300, "rnn_hidden_dim": 8, "hypernet_layers": 1, "test_nepisode": 2}


def running_games():
    return [
        p
        for p in psutil.Process().children(recursive=True)
        if p.status() != "zombie" and "-listen" in p.cmdline()
    ]


def choose(env, random):
    return [random.choice(np.flatnonzero(mask)[-3:]) for mask in env.get_avail_actions()]


@pytest.mark.slow
def test_episodes_equal_the_simulators(stand_in, monkeypatch):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:9")
    env = StarCraft2Env(stand_in.map, backend="sc2", seed=1, difficulty="A", game_version="4.10")
    random, observe = np.random.default_rng(0), jax.jit(stand_in.env.observe)
    while {game["seed"] % 2 for game in stand_in.created} != {0, 1}:  # until both pathing formats were sent
        assert len(stand_in.created) < 8
        env.full_restart()
        env.reset()
        for episode in range(3):
            state, step = stand_in.reset(jax.random.PRNGKey(stand_in.created[-1]["seed"] + episode))
            over, view = False, observe(step.snapshot)
            while not over:
                actions = choose(env, random)
                reward, over, info = env.step(actions)
                state, step = stand_in.step(state, np.int32(actions))
                view = observe(step.snapshot)
                np.testing.assert_allclose(env.get_obs(), view.obs, atol=1e-4)
                np.testing.assert_allclose(env.get_state(), view.state, atol=1e-4)
                np.testing.assert_array_equal(env.get_avail_actions(), view.avail_actions)
                assert (reward, over, info["battle_won"]) == (
                    pytest.approx(step.reward),
                    step.terminated,
                    step.won,
                )
            assert info["dead_allies"] + info["dead_enemies"] > 0
            env.reset()
    env.close()
    assert stand_in.created[0]["difficulty"] == 10 and not running_games()


def test_smacs_class_starts_as_the_simulator_does_and_survives_a_crash(map_name, tmp_path):
    env, sim = StarCraft2Env(map_name, backend="sc2", replay_dir=str(tmp_path)), jaxmarl_envs.make(map_name)
    assert not running_games()
    state = env.reset()[1]
    np.testing.assert_array_equal(env.pathing_grid[9:24], sim.scenario.terrain.walkable[9:24])
    assert all(value == 1 for name, value in zip(sim.state_names, state, strict=True) if "health" in name)
    running_games()[0].kill()
    assert env.step([1] * env.n_agents)[1:] == (
        True,
        {"battle_won": False, "dead_allies": 0, "dead_enemies": 0, "game_lost": True},
    )
    env.reset()
    assert not env.step([1] * env.n_agents)[1] and env.get_stats()["restarts"] == 1
    assert env.save_replay().read_bytes() and env.render("rgb_array").shape[2] == 3
    env.close()
    assert not running_games()


@pytest.mark.slow
def test_training_goes_on_while_games_die_freeze_and_talk_nonsense(map_name):
    pool = {"games": 2, "strict": False, "timeout_s": 3 if map_name != "3m" else 20, "max_restarts": 30}
    config = resolve({"map": map_name, "backend": "sc2", "pool": pool, **SMALL})
    env, dice = config.make_env(), random.Random(0)
    with open_pool(env, config.pool, 2, [0]) as pool:
        program = Program(Loop(env, config.algo, 2), [0, 1, 2])
        trainer = pool_trainer(program, pool, False)
        for fault in [signal.SIGKILL, signal.SIGSTOP] + [signal.SIGUSR1] * 4:
            until, restarts = (
                program.mesh.gather(trainer.state.t_env).max() + dice.randrange(1, 60),
                pool.restarts,
            )
            while program.mesh.gather(trainer.state.t_env).min() < until:
                trainer.advance(until)
            while any(worker.call == "launch" for worker in pool._workers.values()):
                trainer.advance(program.mesh.gather(trainer.state.t_env).max() + 1)
            dice.choice(running_games()).send_signal(fault)
            while pool.restarts == restarts:
                trainer.advance(program.mesh.gather(trainer.state.t_env).max() + 1)
        assert trainer.test()["count"].tolist() == [2, 2, 2]
        assert sum(trainer.source.counts(seed)["dropped_episodes"] for seed in range(3)) >= 6
    assert not running_games()
    assert map_name == "3m" or len(list(Path(os.environ["SC2PATH"]).glob("garbled_*"))) == 4

    state = program.mesh.gather(trainer.state)
    assert (state.updates > 3).all() and not state.diverged.any()
    stored = jax.tree.map(lambda x: x[state.replay.episodes.length > 0], state.replay.episodes)
    assert len(stored.length) == state.episode.sum()
    before, after = (
        jax.tree.map(lambda x, s=s: x[:, s], stored.snapshot) for s in (slice(-1), slice(1, None))
    )
    steps = jax.jit(jax.vmap(jax.vmap(lambda a, b: judge(env.scenario, env.flags, a, b))))(before, after)
    t = np.arange(env.spec.episode_limit)
    played = t < stored.length[:, None]
    assert (before.t == t)[played].all() and np.isfinite(after.x[played]).all()
    assert (steps.terminated == (t == stored.length[:, None] - 1))[played].all()
    assert (after.last_actions == stored.actions[:, :-1])[played].all()
    assert ((before.health > 0).sum(-1) - (after.health > 0).sum(-1))[
        played
    ].max() < 4  # nobody just vanished
    np.testing.assert_allclose(stored.reward[:, :-1][played], steps.reward[played], atol=1e-6)


@pytest.mark.slow
def test_a_run_on_the_game_carries_on_on_the_simulator_and_back(map_name, tmp_path, capsys):
    common = [f"map={map_name}", "algo=iql", "seeds=2", "batch_size=2", "rnn_hidden_dim=8", "test_nepisode=1"]
    assert main([*common, "backend=sc2", "t_max=80", "save_replay=true", f"out={tmp_path / 'a'}"]) == 0
    assert "backend sc2" in capsys.readouterr().out and not running_games()
    provenance = json.loads((tmp_path / "a" / "run.json").read_text())
    assert provenance["game_build"] > 55_000 and "simulator_version" not in provenance
    replays = [path.read_bytes() for path in (tmp_path / "a" / "replays").glob("*.SC2Replay")]
    assert len(set(replays)) == len(replays) == min(2, len(os.sched_getaffinity(0)))
    on_game = jaxmarl.load(tmp_path / "a")
    assert "StarCraft II" in repr(on_game) and on_game.metrics[-1]["updates"] > 0

    assert main([*common, f"checkpoint_path={tmp_path / 'a'}", "evaluate=true", f"out={tmp_path / 'b'}"]) == 0
    on_sim = jaxmarl.load(tmp_path / "b", backend="sc2")
    assert on_sim.final("t_env") == on_game.final("t_env") and "simulator" in repr(on_sim)
    assert on_sim.metrics[0].keys() - on_game.metrics[0].keys() == set()
    assert on_sim.policy().evaluate(2)["ep_length_mean"] > 3


def test_a_game_that_was_attached_to_goes_on_running(stand_in, monkeypatch):
    folder = Path(os.environ["SC2PATH"])
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    monkeypatch.setenv("SC2PATH", str(folder / "nowhere"))
    arguments = {"attach": f"127.0.0.1:{port}", "map_file": str(folder / "Maps/SMAC_Maps/skirmish.SC2Map")}
    env = StarCraft2Env(stand_in.map, backend="sc2", **arguments)
    with pytest.raises(InputError, match=f"no game listens at 127.0.0.1:{port}"):
        env.reset()
    command = [
        folder / "Versions/Base75689/SC2_x64",
        "-listen",
        "127.0.0.1",
        "-port",
        str(port),
        "-dataDir",
        folder,
    ]
    with running(command) as game:
        while not any(c.status == "LISTEN" for c in psutil.Process(game.pid).net_connections()):
            time.sleep(0.05)
        for _ in range(2):
            env.reset()
            env.close()
        assert game.poll() is None and len(stand_in.created) == 2
        game.kill()


@pytest.mark.parametrize(
    ("missing", "arguments", "message"),
    [
        (
            "Versions/Base75689/SC2_x64",
            "",
            r"looked for Versions/Base\*/SC2_x64 in .*StarCraft II; get it from",
        ),
        ("Maps/SMAC_Maps/skirmish.SC2Map", "", r"looked for .*skirmish.SC2Map; unpack SMAC_Maps.zip"),
        ("pysc2", "", r'pysc2 is not installed: run pip install ".\[sc2\]"'),
        ("", "env_args.game_version=4.6.2", r"cannot run 4.6.2"),
        ("", "env_args.difficulty=12", "unknown difficulty"),
        ("", "env_args.attach=here", "host:port"),
        ("", "pool.games=2 pool.workers=1", "needs a process"),
    ],
)
def test_what_is_missing_is_named_before_anything_starts(
    stand_in, missing, arguments, message, tmp_path, monkeypatch, capsys
):
    if missing == "pysc2":
        monkeypatch.setitem(sys.modules, "pysc2", None)
    elif missing:
        (Path(os.environ["SC2PATH"]) / missing).unlink()
    assert main([f"map={stand_in.map}", "backend=sc2", f"out={tmp_path / 'out'}", *arguments.split()]) == 2
    assert re.fullmatch(f"error: .*{message}.*\n", capsys.readouterr().err)
    assert not stand_in.created and not (tmp_path / "out").exists()


@pytest.fixture
def short_games(stand_in):
    """Each ends 1,500 loops after its start, which is enough for a few episodes of the skirmish."""
    (Path(os.environ["SC2PATH"]) / "first_loop").write_text(str(2**19 - 1500))
    return stand_in


def test_the_class_starts_a_new_game_before_the_last_one_ends(short_games):
    env = StarCraft2Env(short_games.map, backend="sc2", seed=0)
    for _ in range(12):
        env.reset()
        over = False
        while not over:
            _, over, info = env.step([mask.index(1) for mask in env.get_avail_actions()])
        assert "game_lost" not in info
    assert env._total_steps * 8 > 1500 and env.get_stats()["restarts"] == 0
    assert len({game["seed"] for game in short_games.created}) == len(short_games.created) > 1
    env.close()


@pytest.mark.slow
def test_a_run_goes_on_across_games_ends_and_drops_nothing(short_games):
    settings = {
        "pool": {"max_restarts": 0, "games": 1},
        "t_max": 400,
        "test_interval": 400,
        "algo": "random",
    }
    last = jaxmarl.train(map=short_games.map, backend="sc2", test_nepisode=1, **settings).metrics[-1]
    assert last["t_env"] * 8 > 2 * 1500 and last["dropped_episodes"] == 0


@pytest.mark.slow
def test_only_failures_in_a_row_count_and_none_leaves_a_folder(stand_in, tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setattr(smac_engines, "PoolSettings", lambda: PoolSettings(max_restarts=1))
    wrapper = jaxmarl_envs.parallel_env(stand_in.map, backend="sc2")
    env, env.episode_limit = wrapper.env, 1
    for _ in range(2):
        env.reset()
        assert env.step([1] * 4)[1] and len(list(temporary.rglob("sc-*"))) == 1
        env.reset()
        running_games()[0].kill()
        assert env.step([1] * 4)[2]["game_lost"]
    env.reset()
    assert pickle.loads(pickle.dumps(wrapper)).env.episode_limit == 1 and env.force_restarts == 2
    wrapper.close()
    assert not running_games() and not list(temporary.iterdir())
