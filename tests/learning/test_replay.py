import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.flatten_util import ravel_pytree

import jaxmarl_envs
from jaxmarl.algorithms import QMIX
from jaxmarl.algorithms.state import Clock
from jaxmarl.data.batch import Batch
from jaxmarl.data.buffer import Buffer
from jaxmarl.data.episodes import Episodes
from jaxmarl.data.feeds import Prioritised, Replay, Sample
from jaxmarl.data.packing import Layout, pack
from jaxmarl.data.trees import entry, size_in_bytes
from jaxmarl.training.loop import Loop
from tests.forms import as_one_seed, layout_of
from tests.learning.probes import Recall, played
from tests.marks import slow_except


def numbered(numbers):
    numbers = jnp.asarray(numbers)
    timesteps = jnp.tile(numbers[:, None], (1, 3))
    return Episodes(timesteps, timesteps, timesteps, numbers, numbers > 0)


def test_the_ring_overwrites_the_oldest_and_skips_what_is_not_kept():
    replay = Buffer(numbered([0] * 4), jnp.int32(0)).add(numbered([1, 2, 3]), jnp.bool_(True))
    replay = replay.add(numbered([5, 7]), jnp.bool_(False)).add(numbered([4, 6]), jnp.bool_(True))
    assert replay.episodes.length.tolist() == [6, 2, 3, 4] and replay.added == 5


def test_samples_are_whole_distinct_uniform_and_from_filled_timesteps():
    replay = Buffer(numbered([0] * 20), jnp.int32(0)).add(numbered(range(1, 9)), jnp.bool_(True))
    drawn = jax.vmap(lambda key: entry(replay.episodes, Replay(20, 4).draw(replay, key, 0).places))(
        jax.random.split(jax.random.key(0), 4000)
    )
    assert (drawn.snapshot == drawn.length[..., None]).all() and (np.diff(np.sort(drawn.length)) > 0).all()
    np.testing.assert_allclose(np.bincount(drawn.length.ravel()) / 4000, [0] + [0.5] * 8, atol=0.03)


def test_a_prioritised_replay_draws_by_priority_and_weighs_each_episode_against_that():
    priorities = jnp.array([1.0, 4, 16, 0, 0])  # with α = ½, the chances are 1, 2 and 4 in 7
    buffer, key = Buffer(None, 3, priorities), jax.random.key(0)
    index, importance = Prioritised(5, 7000, alpha=0.5, beta=1.0).draw(buffer, key, 0)
    np.testing.assert_allclose(np.bincount(index) / 1000, [1, 2, 4], atol=0.15)
    np.testing.assert_allclose(importance, np.array([1, 0.5, 0.25])[index], rtol=1e-6)
    index, importance = Prioritised(5, 20, alpha=1.0, beta=0.0, beta_anneal_time=8).draw(buffer, key, 4)
    np.testing.assert_allclose(importance, np.array([1, 0.5, 0.25])[index], rtol=1e-6)

    updated = Prioritised().learnt(buffer, Sample(jnp.array([2, 1, 1])), {}, jnp.array([0.0, 3, 2]))
    assert updated.tolist() == pytest.approx([1, 3, 1e-6, 0, 0], rel=1e-5)


@pytest.mark.parametrize("form", slow_except(["kernel-parts"], ["kernel-parts", "jax-rows", "accelerator"]))
def test_an_importance_weight_of_two_counts_an_episode_twice(form):
    env = Recall()

    def update(key, index, importance):
        algo = QMIX(use_per=True, batch_size=len(index), optimizer=optax.sgd(1.0), grad_norm_clip=1e9)
        state = algo.init(env.spec, key)
        episodes = entry(played(env, algo, state.params, key, 8), jnp.array(index))
        batch = Batch(episodes, env.observe, layout_of(form, 2, 3), key, jnp.array(importance))
        after, _, errors = algo.update(env.spec, state, batch, Clock(0, 0))
        return ravel_pytree(optax.tree.sub(state.params, after.params))[0], errors

    def both(key):
        return update(key, [0, 1, 2, 3], [2.0, 1, 0, 1]), update(key, [0, 0, 1, 3], [1.0, 1, 1, 1])

    (weighted, errors), (repeated, repeated_errors) = as_one_seed(both, jax.random.PRNGKey(0))
    assert abs(weighted).max() > 0.01 and np.ptp(errors) > 0.01
    np.testing.assert_allclose(weighted, repeated, rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(errors[[0, 0, 1, 3]], repeated_errors, rtol=1e-5)  # they are not weighted


def test_whole_episodes_are_packed_once_and_in_order_and_cross_no_block():
    cases = np.vstack([np.random.default_rng(0).integers(2, 10, (50, 7)), np.full(7, 9)])

    def packed(timesteps):
        episodes = Episodes(None, None, jnp.zeros((7, 9)), timesteps - 1, np.zeros(7, bool))
        return pack(episodes, Layout(2, 13, True, False, whole_episodes=True))

    for sizes, episode, t, filled in zip(
        cases, *jax.device_get(jax.jit(jax.vmap(packed))(cases)), strict=True
    ):
        for index, size in enumerate(sizes):
            rows, lane = np.nonzero(filled & (episode == index))
            assert t[rows, lane].tolist() == list(range(size))
            assert (np.ptp(lane), np.ptp(rows), np.ptp(rows // 13)) == (0, size - 1, 0)


@pytest.mark.parametrize("lanes", [1, 3, 7])
def test_packing_holds_every_timestep_once_and_in_order(lanes):
    cases = np.vstack([np.random.default_rng(0).integers(2, 10, (50, 7)), np.full(7, 9)])
    terminated = np.arange(7) % 2 == 0

    def packed(timesteps):
        return pack(
            Episodes(None, None, jnp.zeros((7, 9)), timesteps - 1, terminated), Layout(lanes, 2, False, False)
        )

    for timesteps, episode, t, filled in zip(
        cases, *jax.device_get(jax.jit(jax.vmap(packed))(cases)), strict=True
    ):
        sizes = timesteps - terminated  # a terminal state has no timestep
        assert filled.sum(0).max() <= sizes.sum() / lanes + sizes.max()
        for index, size in enumerate(sizes):
            rows, lane = np.nonzero(filled & (episode == index))
            assert t[rows, lane].tolist() == list(range(size))
            assert (np.ptp(lane), np.ptp(rows)) == (0, size - 1)


@pytest.mark.parametrize(("name", "most"), [("2s3z", 140e6), ("27m_vs_30m", 1.3e9)])
def test_five_thousand_episodes_fit_with_nothing_rounded(name, most):
    replay = Loop(jaxmarl_envs.make(name), QMIX(), 32).shapes.replay
    assert len(replay.episodes.length) == 5000 and size_in_bytes(replay) <= most
    assert {x.dtype.name for x in jax.tree.leaves(replay) if x.dtype.kind not in "iub"} == {"float32"}
