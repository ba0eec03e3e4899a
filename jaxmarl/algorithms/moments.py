"""Running means and variances: EPyMARL's of the rewards, and Yu et al.'s of the returns."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxmarl.data.batch import Batch

_FORGETTING = 1e-5


class Moments(NamedTuple):
    mean: Array
    variance: Array
    seen: Array

    @classmethod
    def initial(cls) -> "Moments":
        return cls(*jnp.array([0, 1, 1e-4]))

    def merge(self, batch: Batch) -> "Moments":
        """Like EPyMARL, it counts a zero for each step by which an episode falls short of the longest."""
        lengths = batch.episodes.length
        count = lengths.max() * len(lengths)
        mean = batch.reward.sum() / count
        squares = ((batch.reward - mean) ** 2).sum(where=batch.mask) + (count - lengths.sum()) * mean**2
        shift, total = mean - self.mean, self.seen + count
        spread = self.variance * self.seen + squares / jnp.maximum(count - 1, 1) * count
        spread += shift**2 * self.seen * count / total
        return Moments(self.mean + shift * count / total, spread / total, total)

    def standardised(self, batch: Batch) -> Batch:
        return batch.with_reward(
            jnp.where(batch.mask, (batch.reward - self.mean) / jnp.sqrt(self.variance), 0)
        )


class ValueNorm(NamedTuple):
    """Exponential averages of the returns, of their squares and of 1, which corrects for their start."""

    first: Array
    second: Array
    weight: Array

    @classmethod
    def initial(cls) -> "ValueNorm":
        return cls(*jnp.zeros(3))

    def merge(self, mean: Array, mean_square: Array) -> "ValueNorm":
        pairs = zip(self, (mean, mean_square, jnp.ones(())), strict=True)
        return ValueNorm(*((1 - _FORGETTING) * old + _FORGETTING * new for old, new in pairs))

    def normalised(self, returns: Array) -> Array:
        mean, spread = self._mean_and_spread()
        return (returns - mean) / spread

    def denormalised(self, values: Array) -> Array:
        mean, spread = self._mean_and_spread()
        return spread * values + mean

    def _mean_and_spread(self) -> tuple[Array, Array]:
        weight = jnp.maximum(self.weight, 1e-5)
        mean = self.first / weight
        return mean, jnp.sqrt(jnp.maximum(self.second / weight - mean**2, 0.01))
