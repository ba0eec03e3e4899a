"""Training through the pool, on toy games."""

import time

import jax
import numpy as np
import pytest

import jaxmarl
import jaxmarl_envs
from jaxmarl.acting.actor import ActingState, Actor
from jaxmarl.acting.pool_collector import Collector, Job
from jaxmarl.acting.pool_launch import open_pool
from jaxmarl.algorithms import Random
from jaxmarl.config.run_config import resolve
from jaxmarl.data.trees import stacked
from jaxmarl.training.loop import Loop
from jaxmarl.training.program import Program
from tests.trainers import pool_trainer

CUE = "tests.envs.pool.toys:Cue"
SMALL = {
    "algo": "vdn",
    "rnn_hidden_dim": 8,
    "batch_size": 4,
    "buffer_size": 64,
    "optimizer": "adam",
    "lr": 0.01,
}


@pytest.mark.slow
def test_strict_training_learns_and_repeats_with_more_seeds_than_games():
    config = resolve({"map": CUE, "pool.games": 2, "batch_size_run": 2, "epsilon_anneal_time": 300, **SMALL})
    assert config.strict
    env, program, states = config.make_env(), None, []
    for delay_s in (0, 0.002):
        env.launcher.arguments["delay_s"] = delay_s
        with open_pool(env, config.pool, 2, [0]) as pool:
            program = program or Program(Loop(env, config.algo, 8), [0, 1, 2])
            trainer = pool_trainer(program, pool, True)
            while program.mesh.gather(trainer.state.t_env).min() < 400:
                trainer.advance(400)
            assert trainer.test()["battle_won"].tolist() == [8, 8, 8]
        states.append(program.mesh.gather(trainer.state._replace(replay=None)))
    jax.tree.map(np.testing.assert_array_equal, *states)
    assert states[0].episode.tolist() == [200] * 3 and states[0].updates.tolist() == [198] * 3
    assert len(set(states[0].stats["loss"].tolist())) == 3


@pytest.mark.parametrize("strict", [False, True])
def test_games_step_while_the_seeds_learn_unless_strict(strict):
    config = resolve({"map": CUE, "pool.games": 2, "algo": "random", "batch_size_run": 1})
    env, overlapped = config.make_env(), []
    with open_pool(env, config.pool, 2, [0]) as pool:
        program = Program(Loop(env, config.algo, 1), [0])
        trainer = pool_trainer(program, pool, strict)
        absorb = trainer.absorb

        def slow_absorb(*arguments):
            deadline = time.monotonic() + (0.5 if strict else 30)
            while len(trainer.source._ready[0]) < 3 and time.monotonic() < deadline:
                time.sleep(0.01)
            overlapped.append(len(trainer.source._ready[0]))
            return absorb(*arguments)

        trainer.absorb = slow_absorb
        while program.mesh.gather(trainer.state.t_env).min() < 6:
            trainer.advance(6)
    assert overlapped == [0] * 3 if strict else 3 <= min(overlapped) <= max(overlapped) <= 4
    assert program.mesh.gather(trainer.state.episode).tolist() == [3]


def collect(settings, jobs, freeze=False):
    config = resolve(settings)
    env, algo, finished = config.make_env(), Random(), []
    with open_pool(env, config.pool, 2, [0]) as pool:
        collector = Collector(env, Actor(algo, env.spec), pool, 1, is_repeatable=False, explores=True)
        params = {"agent": algo.agents(env.spec).init(jax.random.key(0))}
        collector.actor.use(stacked([ActingState({}, params)]))
        collector.submit([Job(0, False, (i,), i) for i in range(jobs + freeze)])
        if freeze:
            pool._workers[0].link.send = lambda _: None
        while len(finished) < jobs:
            finished += collector.poll()
    return env, finished


@pytest.mark.slow
def test_a_game_does_not_wait_for_a_slower_one():
    finished = collect({"map": CUE, "pool.games": 2}, 5, freeze=True)[1]
    assert len({int(x.episode.snapshot.state[0, 1]) for x in finished}) == 1


def test_a_pettingzoo_environment_becomes_one_team():
    env, ((_, episode, outcomes),) = collect(
        {"map": "tests.envs.pool.toys.Relay", "pool.episode_limit": 4}, 1
    )
    assert (env.spec.n_agents, env.spec.n_actions, env.spec.obs_size, env.spec.state_size) == (2, 3, 2, 4)
    assert (episode.length, episode.terminated, outcomes["return"]) == (3, False, 4)
    assert episode.reward[:3].tolist() == [2, 1, 1] and episode.actions[:3].tolist() == [
        [1, 0],
        [0, 2],
        [0, 2],
    ]
    view = jax.tree.map(lambda x: x[:4].tolist(), episode.snapshot)
    assert view.obs == [[[0, 1], [0, 0]], *([[0, 0], [t, 0]] for t in (1, 2, 3))]
    assert view.is_first == [[True, True], [False, True], [False, False], [False, False]]


def test_an_episode_whose_seed_crashes_the_game_is_played_from_another():
    finished = collect(
        {"map": "tests.envs.pool.toys.Fragile", "pool.episode_limit": 4, "pool.max_restarts": 4}, 30
    )[1]
    assert len(finished) == 30 and any(each.job.failures for each in finished)


def test_a_pool_that_gives_up_leaves_a_folder_that_opens(tmp_path):
    settings = {"pool.max_restarts": 1, "env_args.fault": "raise", "progress": False}
    with pytest.raises(jaxmarl.PoolError, match="boom"):
        jaxmarl.train(CUE, "random", out=tmp_path, **settings)
    with pytest.raises(jaxmarl.InputError, match="needs map="):
        jaxmarl.load(tmp_path)
    assert "fc1" in jaxmarl.load(tmp_path, map=CUE).params()["agent"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pool.games": 4}, "backend=sim has no pool"),
        ({"map": CUE, "pool.gmes": 4}, "nearest: pool.games"),
        ({"map": CUE, "algo": "coma", "pool.strict": False}, "on-policy"),
        ({"map": CUE, "env_args.seed": 1}, "same seed"),
        ({"map": "matrix", "backend": "sc2"}, "choose from: sim"),
        ({"env_args.difficulty": "7"}, "only backend=sc2"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(jaxmarl.InputError, match=message):
        resolve(settings).make_env()


def test_the_actor_and_smacs_class_work_where_jax_has_no_cpu(monkeypatch):
    """As under `JAX_PLATFORMS=cuda`."""
    asked = []

    def refusing_cpu(devices):
        def find(*args, **kwargs):
            if "cpu" in (*args, *kwargs.values()):
                asked.append(devices)
                raise RuntimeError("Unknown backend cpu. Available backends are ['cuda']")
            return devices(*args, **kwargs)

        return find

    for name in ("devices", "local_devices"):
        monkeypatch.setattr(jax, name, refusing_cpu(getattr(jax, name)))
    assert len(collect({"map": CUE, "pool.games": 2}, 2)[1]) == 2
    assert len(jaxmarl_envs.StarCraft2Env(map_name="3m", seed=0).reset()[0]) == 3 and len(asked) == 1
