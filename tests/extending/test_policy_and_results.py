"""What a researcher does with a finished run."""

import numpy as np
import pytest

import jaxmarl
from jaxmarl.storage.steps import Timeline, by_member
from jaxmarl_envs import StarCraft2Env
from tests.learning.probes import Treadmill
from tests.runs.small import TINY


@pytest.fixture(scope="module")
def result():
    return jaxmarl.train("3m", seeds=2, t_max=300, test_interval=100, progress=False, **TINY)


def test_collect_gives_the_episodes_of_evaluate_as_pymarl_lays_them_out(result):
    policy = result.policy(1)
    data, stats = policy.collect(4, seed=3), policy.evaluate(4, seed=3)
    sizes = {"obs": (3, 30), "state": (48,), "avail_actions": (3, 9), "actions": (3, 1)}
    sizes |= dict.fromkeys(("reward", "terminated", "filled"), (1,)) | {"q": (3, 9), "hidden": (3, 4)}
    assert {name: x.shape for name, x in data.items()} == {name: (4, 61, *x) for name, x in sizes.items()}
    lengths = data["filled"].sum((1, 2)) - 1
    assert lengths.mean() == stats["ep_length_mean"]
    assert data["reward"].sum() / 4 == pytest.approx(stats["return_mean"])
    for episode, length in enumerate(lengths):
        assert np.flatnonzero(data["terminated"][episode]).tolist() == [length - 1]
        assert np.take_along_axis(data["avail_actions"], data["actions"], -1)[episode, :length].all()
        assert not any(x[episode, length + 1 :].any() for x in data.values())


def test_act_repeats_the_actions_of_collected_episodes(result):
    policy = result.policy(0)
    data = policy.collect(2)
    for episode, length in enumerate(data["filled"].sum((1, 2)) - 1):
        policy.reset()
        for t in range(length):
            actions = policy.act(data["obs"][episode, t], data["avail_actions"][episode, t])
            assert actions.tolist() == data["actions"][episode, t, :, 0].tolist()
    with pytest.raises(jaxmarl.InputError, match=r"obs must have the shape \(3, 30\), not \(30,\)"):
        policy.act(np.zeros(30))
    with pytest.raises(jaxmarl.InputError, match="at least one action"):
        policy.act(np.zeros((3, 30)), np.zeros((3, 9)))


@pytest.mark.slow
def test_a_policy_plays_in_smacs_own_loop(result):
    env, policy, steps, is_over = StarCraft2Env(map_name="3m"), result.policy(), 0, False
    env.reset()
    while not is_over:  # `step` refuses an action that is not available
        is_over, steps = env.step(policy.act(env.get_obs(), env.get_avail_actions()))[1], steps + 1
    assert 5 < steps <= 60


@pytest.mark.slow
def test_an_episode_that_was_cut_short_is_not_collected_as_terminated():
    data = jaxmarl.train(Treadmill(truncates=True), "random", t_max=1, progress=False).policy().collect(1)
    assert [data[name].ravel().tolist() for name in ("reward", "terminated", "filled")] == [
        [1, 0],
        [0, 0],
        [1, 1],
    ]


def test_the_data_frame_has_the_same_steps_for_all_seeds(result):
    frame = result.to_pandas()
    assert frame.groupby("seed").step.agg(list).to_dict() == {seed: [0, 100, 200, 300] for seed in (0, 1)}
    assert (frame.t_env >= frame.step).all() and frame.t_env.nunique() > 4
    assert frame[frame.step == 300].set_index("seed").loss.to_dict() == result.final("loss")


def test_a_diverged_seed_keeps_its_last_test_in_the_data_frame():
    tests = [(0, 0, 1), (1, 0, 2), (0, 12, 3), (1, 11, 4), (0, 21, 5)]
    rows = [{"seed": seed, "t_env": t, "test_return_mean": x} for seed, t, x in tests]
    aligned = Timeline(by_member([*rows, {"seed": 1, "t_env": 15, "diverged": True}]), 10, 20).rows()
    last = [(row["test_return_mean"], "diverged" in row) for row in aligned if row["step"] == 20]
    assert last == [(5, False), (4, True)]


def test_a_report_takes_a_result_beside_a_folder(result, tmp_path):
    settings = {"seeds": 2, "t_max": 300, "test_interval": 100, "progress": False, **TINY}
    jaxmarl.train("3m", lr=0.01, name="bold", out=tmp_path / "run", **settings)
    page = jaxmarl.report([result, tmp_path / "run"], out=tmp_path / "report")
    header = (page.parent / "final.csv").read_text(encoding="utf-8-sig").splitlines()[0]
    assert "vdn" in header.lower() and "bold" in header
    with pytest.raises(jaxmarl.InputError, match="takes results and paths"):
        jaxmarl.report([result.policy()])
