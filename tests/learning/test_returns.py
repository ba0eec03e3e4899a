"""Targets against numbers worked by hand, for an episode that ends and one that is cut short."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl.algorithms.returns import lambda_returns, n_step_returns
from jaxmarl.data.batch import Batch
from jaxmarl.data.episodes import Episodes
from jaxmarl.data.packing import Layout
from jaxmarl.data.seeds import SEEDS

REWARDS = jnp.array([[1.0, 2, 4, 99], [1, 2, 99, 99]])
VALUES = jnp.array([[0.0, 8, 16, 32], [0, 8, 16, 99]])


@pytest.mark.parametrize("lanes", [1, 2])
@pytest.mark.parametrize(
    ("returns", "expected"),
    [
        (lambda batch, v: lambda_returns(batch, v, 0.5, 0.0), [[5, 10, 4], [5, 10]]),
        (lambda batch, v: lambda_returns(batch, v, 0.5, 0.5), [[4.75, 7, 4], [5.5, 10]]),
        (
            lambda batch, v: n_step_returns(batch, batch.reward, v[..., None], 0.5, 2)[..., 0],
            [[6, 4, 4], [6, 10]],
        ),
        (
            lambda batch, v: n_step_returns(batch, batch.reward, v[..., None], 0.5, 5)[..., 0],
            [[3, 4, 4], [6, 10]],
        ),
    ],
)
def test_targets(returns, expected, lanes):
    def compute():
        episodes = Episodes(None, None, REWARDS, jnp.array([3, 2]), jnp.array([True, False]))
        batch = Batch(episodes, None, Layout(lanes, 1, False, True), jax.random.key(0))
        return returns(batch, VALUES[batch.episode, batch.t]), batch.episode, batch.mask

    values, episode, mask = jax.device_get(jax.jit(jax.vmap(compute, axis_name=SEEDS, axis_size=1))())
    for index in (0, 1):
        np.testing.assert_allclose(values[mask & (episode == index)], expected[index])
