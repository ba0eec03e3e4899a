"""The three kinds of return that PPO's critic can learn.

Each is called with a batch and its bootstrap values, and gives returns in their shape.
"""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.algorithms.returns import gae, n_step_returns
from jaxmarl.data.batch import Batch
from jaxmarl.data.episodes import Timestep


@dataclasses.dataclass(frozen=True)
class LambdaReturns:
    """The value plus the generalised advantage estimate."""

    gamma: float
    gae_lambda: float

    def __call__(self, batch: Batch, values: Array) -> Array:
        rewards, discounts, mask = (
            x[..., None] for x in (batch.reward, self.gamma * batch.discount, batch.mask)
        )
        return values + gae(rewards, discounts, jnp.concatenate([values, values[:1]]), self.gae_lambda, mask)


@dataclasses.dataclass(frozen=True)
class NStepReturns:
    gamma: float
    n: int

    def __call__(self, batch: Batch, values: Array) -> Array:
        return n_step_returns(batch.reward, self.gamma * batch.discount, values, self.n, batch.mask)


@dataclasses.dataclass(frozen=True)
class EPyMARLReturns:
    """Within n steps of the longest episode's end, each episode bootstraps from whatever it holds there."""

    gamma: float
    n: int
    bootstrap: Callable[[Timestep], Array]
    padding: Timestep  # what EPyMARL holds beyond an episode's end

    def __call__(self, batch: Batch, values: Array) -> Array:
        lengths = batch.episodes.length
        endings = jax.vmap(self.bootstrap)(batch.endings())
        last = jnp.where((lengths == lengths.max())[:, None], endings, self.bootstrap(self.padding))
        left = (lengths.max() - batch.t)[..., None]
        returns = NStepReturns(self.gamma, self.n)(batch, values * batch.mask[..., None])
        return returns + jnp.where(
            left <= self.n, self.gamma ** jnp.maximum(left, 0) * last[batch.episode], 0
        )
