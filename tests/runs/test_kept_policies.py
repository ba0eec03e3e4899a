"""Earlier weights, what `collect` adds, and policies outside their process."""

import pickle
import subprocess
import sys

import jax
import numpy as np
import optax
import pytest

import jaxmarl
from jaxmarl import InputError
from tests.learning.probes import Recall
from tests.runs.small import TINY, VERSION_1, assert_same_run

SMALL = TINY | {"map": Recall(), "seeds": 3, "group_size": 2, "progress": False, "test_interval": 40}


@pytest.fixture(scope="module")
def kept():
    return jaxmarl.train(**SMALL, t_max=80, save_model_interval=30, lr=optax.constant_schedule(1e-2))


def assert_equal(one, other):
    jax.tree.map(np.testing.assert_array_equal, one, other)


@pytest.mark.slow
def test_kept_weights_are_those_of_a_run_that_ended_there(kept, tmp_path):
    settings = SMALL | {"lr": optax.constant_schedule(1e-2)}
    assert_same_run(jaxmarl.train(**settings, t_max=80), kept)
    shorter = jaxmarl.train(**settings, t_max=60)
    jaxmarl.train(**settings, t_max=40, save_model_interval=30, out=tmp_path)
    jaxmarl.train(**settings, t_max=80, resume=tmp_path)
    for result in (kept, jaxmarl.load(tmp_path, map=Recall())):
        assert result.kept_steps == [30, 60]
        assert_equal(result.params(2, step=60), shorter.params(2))
        assert_equal(result.policy(1, step=60).collect(2)["q"], shorter.policy(1).collect(2)["q"])
    with pytest.raises(InputError, match="at step 50; nearest: 30, 60"):
        kept.policy(step=50)
    with pytest.raises(InputError, match="train with save_model_interval"):
        shorter.policy(step=60)
    started = jaxmarl.train(**SMALL, checkpoint_path=tmp_path, load_step=55, evaluate=True)
    assert_equal(started.params(2), shorter.params(2))


@pytest.mark.slow
def test_collect_explores_with_epsilon_and_gives_the_values_that_chose(kept):
    for epsilon in (0, 0.5):
        episodes = kept.policy().collect(1000, epsilon=epsilon)
        best = np.where(episodes["avail_actions"], episodes["q"], -np.inf).argmax(-1)
        departs = best != episodes["actions"][..., 0]
        assert departs[:, :2, :2].mean() == pytest.approx(epsilon / 2, abs=0.05 * epsilon)
        assert not departs[..., 2].any()
    output = kept.params()["agent"]["fc2"]
    np.testing.assert_allclose(
        episodes["hidden"] @ output["kernel"] + output["bias"], episodes["q"], atol=1e-6
    )
    with pytest.raises(InputError, match="epsilon must be from 0 to 1"):
        kept.policy().collect(epsilon=2)


@pytest.mark.slow
def test_a_result_with_a_schedule_can_be_pickled(kept):
    copy = pickle.loads(pickle.dumps(kept))
    assert_same_run(copy, kept)
    assert_equal(copy.params(step=30), kept.params(step=30))


@pytest.mark.slow
def test_a_policy_plays_the_same_after_pickling_in_its_pure_form_and_exported():
    policy = jaxmarl.load(VERSION_1).policy()
    episode = {name: x[0] for name, x in policy.collect(1).items()}
    obs, available, played = (episode[name][:8] for name in ("obs", "avail_actions", "actions"))
    policy.act(obs[0], available[0])
    script = (
        "import pickle, sys; policy, seen = pickle.load(sys.stdin.buffer); print(policy.act(*seen).tolist())"
    )
    sent = pickle.dumps((policy, (obs[1], available[1])))
    answer = subprocess.run([sys.executable, "-c", script], input=sent, capture_output=True, check=True)
    assert answer.stdout.decode().strip() == str(played[1, :, 0].tolist())
    assert pickle.loads(pickle.dumps(policy)).evaluate(2) == policy.evaluate(2)

    exported = jax.export.export(jax.jit(policy.apply))(policy.initial_state(), obs[0], available[0])
    for apply in (policy.apply, exported.call):
        actions = jax.lax.scan(
            lambda x, seen, apply=apply: apply(x, *seen), policy.initial_state(), (obs, available)
        )[1]
        assert_equal(actions, played[..., 0])
