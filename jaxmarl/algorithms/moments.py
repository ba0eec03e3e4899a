"""The running mean and variance with which EPyMARL standardises rewards."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxmarl.data.batch import Batch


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
