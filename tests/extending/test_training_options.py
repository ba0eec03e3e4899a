"""Optax's optimisers and schedules, the callback, and the prioritised replay."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxmarl
from jaxmarl.algorithms import VDN, Buffer, Prioritised, Sample
from jaxmarl.cli import run
from tests.learning.probes import Recall, Treadmill
from tests.runs.small import TINY, arguments, assert_same_run, timeless

QUIET = TINY | {"progress": False}


class Slope(nn.Module):
    """The loss falls by 1 for each unit of its weight, so plain descent adds up the learning rates."""

    @nn.compact
    def __call__(self, q, team):
        self.sow("losses", "slope", -self.param("weight", nn.initializers.zeros, ()))
        return 0 * q.sum()


def weight_after_9_updates(**settings):
    result = jaxmarl.train(Treadmill(False), mixer=Slope(), **QUIET | {"t_max": 12} | settings)
    parts = [result.variant(values) for values in result.variants]
    assert all(part.final("updates") == {0: 9} for part in parts)
    return [float(part.params()["mixer"]["weight"]) for part in parts]


@pytest.mark.slow
def test_a_function_that_makes_an_optimiser_gets_the_swept_learning_rate():
    assert weight_after_9_updates(optimizer="optax.sgd", sweep={"lr": [1, 2]}) == pytest.approx([9, 18])


@pytest.mark.slow
def test_a_ready_transformation_is_used_as_it_is_after_clipping():
    assert weight_after_9_updates(optimizer=optax.sgd(2.0), grad_norm_clip=0.5) == pytest.approx(
        [9], rel=1e-4
    )
    with pytest.raises(jaxmarl.InputError, match=r"algo\.lr has no effect on an optimiser of your own"):
        weight_after_9_updates(optimizer=optax.sgd(2.0), lr=0.1)


@pytest.mark.slow
def test_gradients_can_be_accumulated():
    assert weight_after_9_updates(optimizer=optax.MultiSteps(optax.sgd(1.0), 4)) == pytest.approx([2])


@pytest.mark.slow
def test_a_schedule_counts_updates_across_a_resume(tmp_path):
    code = {
        "map": Treadmill(False),
        "mixer": Slope(),
        "optimizer": optax.sgd,
        "lr": lambda count: 1.0 * count,
    }
    jaxmarl.train(t_max=7, out=tmp_path, **code, **QUIET)
    with pytest.raises(jaxmarl.InputError, match="lr"):
        jaxmarl.train(resume=tmp_path, t_max=12, **code | {"lr": lambda count: 2.0 * count})
    result = jaxmarl.train(resume=tmp_path, t_max=12, progress=False, **code)
    assert result.params()["mixer"]["weight"] == pytest.approx(sum(range(9)))


def stop_at_40(rows):
    return rows[0]["t_env"] >= 40


@pytest.mark.slow
def test_a_callback_gets_each_test_and_stops_a_run_that_can_then_be_resumed(tmp_path):
    settings, seen = {"map": "two_step", "seeds": 2, "t_max": 80, "test_interval": 20, **TINY}, []
    whole = jaxmarl.train(callback=lambda rows: seen.append(rows) or len(seen), progress=False, **settings)
    assert [[row["t_env"] for row in rows] for rows in seen] == [[t, t] for t in range(0, 81, 20)]
    assert [row for rows in seen for row in rows] == whole.metrics

    assert run.main(arguments(callback=f"{__name__}.stop_at_40", out=tmp_path, **settings)) == 0
    assert timeless(jaxmarl.load(tmp_path)) == timeless(whole)[:6]
    assert_same_run(whole, jaxmarl.train(resume=tmp_path, progress=False))


def test_a_callback_stops_one_group_and_the_later_ones_are_trained_too(tmp_path):
    settings = {"map": "two_step", "seeds": 4, "group_size": 2, "t_max": 80, "test_interval": 20, **TINY}
    assert run.main(arguments(callback=f"{__name__}.stop_at_40", out=tmp_path, **settings)) == 0
    assert jaxmarl.load(tmp_path).final("t_env") == dict.fromkeys(range(4), 40)


@pytest.mark.slow
def test_a_resume_leaves_a_stopped_group_alone_while_another_is_unfinished(tmp_path):
    def stop_one_and_fail_the_other(rows):
        return rows[0]["t_env"] >= 40 if rows[0]["seed"] == 0 else 1 / (20 - rows[0]["t_env"])

    settings = {"map": "two_step", "seeds": 2, "group_size": 1, "t_max": 80, "test_interval": 20, **QUIET}
    with pytest.raises(ZeroDivisionError):
        jaxmarl.train(callback=stop_one_and_fail_the_other, out=tmp_path, **settings)
    assert jaxmarl.train(resume=tmp_path, progress=False).final("t_env") == {0: 40, 1: 80}
    assert jaxmarl.train(resume=tmp_path, progress=False).final("t_env") == {0: 80, 1: 80}


def test_a_callback_that_raises_loses_nothing(tmp_path):
    def fail(rows):
        return 1 / (40 - rows[0]["t_env"])

    settings = {"map": "two_step", "seeds": 2, "t_max": 80, "test_interval": 20, **QUIET}
    with pytest.raises(ZeroDivisionError):
        jaxmarl.train(callback=fail, out=tmp_path, **settings)
    assert jaxmarl.load(tmp_path).final("t_env") == {0: 40, 1: 40}
    assert_same_run(jaxmarl.train(**settings), jaxmarl.train(resume=tmp_path, progress=False))


def test_episodes_are_drawn_by_priority_and_weighted_against_it():
    feed = Prioritised(4, 6000, alpha=0.5, beta=1)
    index, weights = feed.draw(Buffer(None, 3, jnp.array([1.0, 4, 9, 0])), jax.random.key(0), 0)
    np.testing.assert_allclose(np.bincount(index, minlength=4) / 6000, [1 / 6, 2 / 6, 3 / 6, 0], atol=0.02)
    np.testing.assert_allclose(weights, 1 / (index + 1), rtol=1e-6)
    updated = feed.learnt(
        Buffer(None, 3, jnp.array([5.0, 5, 5])), Sample(jnp.array([0, 2, 2])), {}, jnp.array([0.0, 1, 2])
    )
    assert updated.tolist() == pytest.approx([1e-6, 5, 2 + 1e-6])


class Lottery(Recall):
    """Pays 1 for one cue and nothing for the other, whatever the agents do."""

    def _step(self, state, reward):
        return super()._step(state, (state[0] == 1) * state[1])


class Constant(nn.Module):
    def __call__(self, q, team):
        return 0 * q.sum()


class Counting(VDN):
    def loss(self, learner, team, targets):
        return 0 * team.q.sum(), {"paid": team.state[0] > 0}


@pytest.mark.slow
def test_a_prioritised_replay_returns_to_the_episodes_with_an_error_and_resumes_exactly(tmp_path):
    code = {"map": Lottery(), "algo": Counting, "mixer": Constant()}
    settings = QUIET | code | {"use_per": True, "batch_size": 32, "buffer_size": 64, "test_interval": 200}
    settings["sweep"] = {"per_alpha": [0, 1]}
    result = jaxmarl.train(t_max=400, **settings)
    uniform, greedy = (result.variant(per_alpha=alpha).final("paid")[0] for alpha in (0, 1))
    assert 0.2 < uniform < 0.8 and greedy > 0.9

    jaxmarl.train(t_max=200, out=tmp_path, **settings)
    assert_same_run(result, jaxmarl.train(resume=tmp_path, t_max=400, progress=False, **code))
    with pytest.raises(jaxmarl.InputError, match=r"no effect without algo\.use_per"):
        jaxmarl.train(per_alpha=0.1)
