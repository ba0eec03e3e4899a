"""EPyMARL's other benchmarks, with the real packages."""

import gymnasium
import numpy as np
import pytest

import jaxmarl
from jaxmarl.cli.run import main
from jaxmarl_envs import InputError
from jaxmarl_envs.pool.imported import ImportLauncher

FORAGING = "lbforaging:Foraging-5x5-2p-1f-v3"


def launch(name, limit=50, **arguments):
    return ImportLauncher(name, arguments, limit).launch(0, 1, 0)


def step(game, actions):
    return game.step(np.array((actions,), game.description.command_type))


@pytest.mark.parametrize(
    ("name", "sizes"), [(FORAGING, (2, 6, 9, 18)), ("rware:rware-tiny-2ag-v2", (2, 5, 71, 142))]
)
def test_a_game_gives_what_the_environment_itself_gives(name, sizes):
    game, env, random = launch(name), gymnasium.make(name, disable_env_checker=True), np.random.default_rng(0)
    assert game.description.facts["spec"] == (*sizes, 50)
    np.testing.assert_array_equal(game.reset(3)["obs"], env.reset(seed=3)[0])
    over = False
    while not over:
        actions = random.integers(sizes[1], size=2).tolist()
        record, (obs, rewards, over, _, _) = step(game, actions), env.step(actions)
        np.testing.assert_array_equal(record["state"], np.concatenate(obs))
        assert (record["reward"], record["terminated"], record["truncated"]) == (sum(rewards), over, False)


def test_epymarls_id_of_a_particle_environment_pads_its_agents_to_one_size():
    game = launch("pz-mpe-simple-speaker-listener-v4", max_cycles=2)
    assert game.description.facts["spec"] == (2, 5, 11, 22, 50)
    assert game.reset(0)["avail_actions"].sum(1).tolist() == [3, 5]
    assert [step(game, [0, 4])["truncated"] for _ in range(2)] == [False, True]


@pytest.mark.slow
def test_an_import_path_may_give_a_gymnasium_environment():
    assert launch("gymnasium:make", id=FORAGING).description.facts["spec"] == (2, 6, 9, 18, 50)


@pytest.mark.parametrize(
    ("name", "limit", "message"),
    [
        ("lbforaging:Foraging-5x5-2p-1f-v2", 50, "Foraging-5x5-2p-1f-v3"),
        ("lbforage:Foraging-5x5-2p-1f-v3", 50, "No module named"),
        ("pz-mpe-simple-spread-v1", 50, "nearest: pz-mpe-simple-spread-v4"),
        ("CartPole-v1", 50, "one for each agent"),
        ("rware:rware-tiny-2ag-v2", None, "pool.episode_limit"),
    ],
)
def test_a_wrong_id_is_refused_with_its_cause(name, limit, message):
    with pytest.raises(InputError, match=message):
        launch(name, limit)


@pytest.mark.slow
def test_epymarls_command_trains_and_its_time_limit_holds(tmp_path):
    command = (
        "--config=qmix_ns --env-config=gymma with env_args.key=pz-mpe-simple-spread-v4 env_args.time_limit=5"
    )
    assert main([*command.split(), "t_max=40", "batch_size=2", "test_nepisode=2", f"out={tmp_path}"]) == 0
    last = jaxmarl.load(tmp_path, map="pz-mpe-simple-spread-v4").metrics[-1]
    assert last["ep_length_mean"] == 5 and np.isfinite(last["loss"])
