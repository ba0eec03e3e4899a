"""gym-microrts' ids, against episodes recorded from gym-microrts 0.1.6."""

import signal
import sys
import threading
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from jaxmarl_envs import InputError
from jaxmarl_envs.microrts.engine import OPPONENTS, UNREPEATABLE
from tests.processes import running

pytestmark = pytest.mark.filterwarnings("ignore:.*is out of date")
TRACES = sorted((Path(__file__).parents[2] / "data" / "microrts").glob("*.npz"))
IDS = [name for name in gymnasium.registry if name.startswith("Microrts") and "SelfPlay" not in name]


def make(name, **settings):
    return gymnasium.make(f"jaxmarl_envs.microrts:{name}", **settings)


def legal(env, random):
    """An order for an idle unit, from the masks."""
    source = random.choice(np.flatnonzero(env.unit_location_mask).tolist() or [0])
    parts = np.split(env.get_unit_action_mask(source), env.action_space.nvec[1:-1].cumsum())
    return np.array([source, *(random.choice(np.flatnonzero(part).tolist() or [0]) for part in parts)])


@pytest.mark.parametrize("path", TRACES, ids=lambda path: path.stem)
def test_a_trace_replays_exactly(path):
    trace = dict(np.load(path))
    env = make(str(trace["env_id"]))
    game, (obs, info) = env.unwrapped, env.reset()
    for t in range(len(trace["obs"])):
        seen = {"obs": obs, "cycle": info["cycle"], "stock": info["stock"], "action_mask": game.action_mask}
        seen["unit_location_mask"] = game.get_unit_location_mask()
        if t < len(trace["actions"]):
            action = trace["actions"][t]
            offered = game.unit_location_mask[action[0]]
            seen["unit_action_mask"] = game.get_unit_action_mask(action[0]) * offered
            obs, reward, terminated, truncated, info = env.step(action)
            seen |= {"rewards": reward, "raw_rewards": info["raw_rewards"], "info_rewards": info["rewards"]}
            seen |= {"raw_dones": info["raw_dones"], "dones": terminated or truncated}
            seen["truncated"] = truncated and not terminated
        assert not [(t, key) for key, value in seen.items() if not np.array_equal(value, trace[key][t])]
    assert terminated or truncated


def test_there_are_traces_and_ids():
    assert (len(TRACES), len(IDS)) == (8, 39)
    with pytest.raises(InputError, match="names no opponent"):
        make("MicrortsSelfPlayShapedReward-v1")


@pytest.mark.parametrize("name", IDS)
def test_gymnasiums_checker(name):
    env = make(name)
    check_env(env.unwrapped)
    env.close()
    assert make(name).reset()[0].dtype == np.int32


def test_hrl_rewards_of_a_cycle_add_up_to_the_plain_ones():
    plain, hrl = (make(f"MicrortsDefeatWorkerRushEnemy{kind}-v2").unwrapped for kind in ("Shaped", "HRL"))
    random, total, done = np.random.default_rng(0), np.zeros(2), False
    plain.reset(), hrl.reset()
    while not done:
        action = legal(plain, random)
        (_, shaped, done, *_), (_, sparse, *_, info) = plain.step(action), hrl.step(action)
        assert info["rewards"].tolist() == [sparse, shaped]
        total += info["rewards"]
    assert total[0] == -1 and total[1] > -10


@pytest.mark.parametrize("opponent", [name for name in OPPONENTS if name not in UNREPEATABLE])
def test_a_seed_gives_one_episode_whatever_else_runs(opponent):
    def play(seed):
        env = make("MicrortsMining-v1", opponent=opponent).unwrapped
        env.reset(seed=seed)
        random = np.random.default_rng(0)
        return np.array([env.step(legal(env, random))[0] for _ in range(60)])

    def disturb():
        other = make("MicrortsDefeatRandomEnemyShapedReward-v2")
        while not stop.is_set():
            other.reset()
            for _ in range(100):
                other.step(np.zeros(8, int))

    alone, stop = play(1), threading.Event()
    threading.Thread(target=disturb, daemon=True).start()
    try:
        assert np.array_equal(play(1), alone)
    finally:
        stop.set()
    assert np.array_equal(play(2), alone) == ("random" not in opponent)


def test_the_native_batch_equals_single_environments():
    name, settings = (
        "jaxmarl_envs.microrts:MicrortsDefeatRandomEnemyShapedReward-v2",
        {"max_episode_steps": 90},
    )
    native, singles = (gymnasium.make_vec(name, 3, mode, **settings) for mode in (None, "sync"))
    assert type(native).__name__ == "MicrortsVectorEnv"
    random, rewards = np.random.default_rng(0), 0
    np.testing.assert_array_equal(native.reset(seed=5)[0], singles.reset(seed=5)[0])
    for _ in range(300):
        actions = np.array([legal(env.unwrapped, random) for env in singles.envs])
        masks = [
            env.unwrapped.get_unit_action_mask(a[0]) for env, a in zip(singles.envs, actions, strict=True)
        ]
        np.testing.assert_array_equal(native.get_unit_action_mask(actions[:, 0]), masks)
        np.testing.assert_equal(*(steps := (native.step(actions), singles.step(actions))))
        rewards += steps[0][1]
    assert rewards.all()


def test_we_are_drawn_blue_and_the_enemy_red():
    env = make("MicrortsMining-v1", render_mode="rgb_array")
    env.reset()
    picture = env.render()
    blue, red = (np.argwhere((picture == colour).all(-1)) for colour in ((0, 0, 255), (255, 0, 0)))
    assert picture.shape == (640, 640, 3) and blue.max() < 320 < red.min()


def test_mistakes_are_named_and_empty_cells_have_no_orders():
    env = make("MicrortsMining-v1").unwrapped
    with pytest.raises(InputError, match="reset first"):
        env.step(np.zeros(8, int))
    env.reset()
    assert not env.get_unit_action_mask(55).any() and not env.get_unit_action_mask(0).any()  # 0 is a resource
    for action in ([0] * 7, [100, *[0] * 7], [0, -1, *[0] * 6]):
        with pytest.raises(InputError, match="8 numbers"):
            env.step(action)
    for settings, message in [
        ({"opponent": "workerRush"}, "nearest: workerRushAI"),
        ({"reward_weight": [1]}, "7 numbers"),
    ]:
        with pytest.raises(InputError, match=message):
            make("MicrortsMining-v1", **settings)


@pytest.mark.slow
def test_memory_is_flat_over_a_million_steps_and_ctrl_c_is_heard():
    code = """if True:
        import gymnasium, numpy, psutil, sys
        env = gymnasium.make_vec("jaxmarl_envs.microrts:MicrortsDefeatRandomEnemyShapedReward-v2", 100,
            map_path="microrts/basesWorkers4x4", max_episode_steps=200)
        env.reset(seed=0)
        actions = numpy.zeros((100, 8), int)
        for t in range(10**9):
            env.step(actions)
            if t in (3000, 13_000):
                print(psutil.Process().memory_info().rss, "jax" in sys.modules, flush=True)
    """
    with running([sys.executable, "-c", code], stdout=-1, stderr=-1, text=True) as child:
        (early, jax), (late, _) = (child.stdout.readline().split() for _ in range(2))
        child.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in child.communicate(timeout=30)[1]
    assert int(late) - int(early) < 30e6 and jax == "False"


def test_render_without_a_mode_says_what_to_pass():
    env = gymnasium.make("jaxmarl_envs.microrts:MicrortsMining-v1")
    env.reset()
    with pytest.warns(UserWarning, match='render_mode="rgb_array"'):
        assert env.render() is None
