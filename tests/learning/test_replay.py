import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmarl_envs
from jaxmarl.algorithms import QMIX
from jaxmarl.data.episodes import Episodes
from jaxmarl.data.packing import Layout, pack
from jaxmarl.data.replay import Replay
from jaxmarl.data.trees import size_in_bytes
from jaxmarl.training.loop import Loop


def numbered(numbers):
    numbers = jnp.asarray(numbers)
    timesteps = jnp.tile(numbers[:, None], (1, 3))
    return Episodes(timesteps, timesteps, timesteps, numbers, numbers > 0)


def test_the_ring_overwrites_the_oldest_and_skips_what_is_not_kept():
    replay = Replay(numbered([0] * 4), jnp.int32(0)).add(numbered([1, 2, 3]), jnp.ones(3, bool))
    replay = replay.add(numbered([4, 5, 6]), jnp.array([True, False, True]))
    assert replay.episodes.length.tolist() == [6, 2, 3, 4] and replay.added == 5


def test_samples_are_whole_distinct_uniform_and_from_filled_timesteps():
    replay = Replay(numbered([0] * 20), jnp.int32(0)).add(numbered(range(1, 9)), jnp.ones(8, bool))
    drawn = jax.vmap(lambda key: replay.sample(key, 4))(jax.random.split(jax.random.key(0), 4000))
    assert (drawn.snapshot == drawn.length[..., None]).all() and (np.diff(np.sort(drawn.length)) > 0).all()
    np.testing.assert_allclose(np.bincount(drawn.length.ravel()) / 4000, [0] + [0.5] * 8, atol=0.03)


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
    assert replay.capacity == 5000 and size_in_bytes(replay) <= most
    assert {x.dtype.name for x in jax.tree.leaves(replay) if x.dtype.kind not in "iub"} == {"float32"}
