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
    ("returns", "reach", "expected"),
    [
        (lambda_returns, 0.0, [[5, 10, 4], [5, 10]]),
        (lambda_returns, 0.5, [[4.75, 7, 4], [5.5, 10]]),
        (n_step_returns, 2, [[6, 4, 4], [6, 10]]),
        (n_step_returns, 5, [[3, 4, 4], [6, 10]]),
    ],
)
def test_targets(returns, reach, expected, lanes):
    def compute():
        episodes = Episodes(None, None, REWARDS, jnp.array([3, 2]), jnp.array([True, False]))
        batch = Batch(episodes, None, Layout(lanes, 1, False, True), jax.random.key(0))
        values = VALUES[batch.episode, batch.t]
        return (
            returns(batch.reward, 0.5 * batch.discount, values, reach, batch.mask),
            batch.episode,
            batch.mask,
        )

    values, episode, mask = jax.device_get(jax.jit(jax.vmap(compute, axis_name=SEEDS, axis_size=1))())
    for index in (0, 1):
        np.testing.assert_allclose(values[mask & (episode == index)], expected[index])
