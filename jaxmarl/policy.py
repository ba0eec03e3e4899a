"""One seed's trained agents."""

import dataclasses
from typing import TYPE_CHECKING, Any

import jax

from jaxmarl import evaluation
from jaxmarl.algorithms import Algorithm
from jaxmarl.networks.agents import Params
from jaxmarl_envs.pool.settings import PoolSettings

if TYPE_CHECKING:
    from jaxmarl_envs.rendering import Animation


@dataclasses.dataclass(frozen=True)
class Policy:
    """Acts as in a run's tests. Made by `Result.policy`."""

    _env: Any
    _algo: Algorithm
    _params: Params = dataclasses.field(repr=False)
    _pool: PoolSettings = dataclasses.field(default_factory=PoolSettings)

    def evaluate(self, episodes: int = 32, seed: int = 0) -> dict[str, float]:
        """The means over some episodes: `battle_won_mean`, `return_mean` and the rest."""
        return evaluation.evaluate(self._env, self._algo, self._as_member, self._pool, episodes, seed)[0]

    def watch(self, seed: int = 0) -> "Animation":
        """Plays one episode. The result shows itself in a notebook, and its `save` writes a GIF."""
        return evaluation.watch(self._env, self._algo, self._as_member, self._pool, seed)

    @property
    def _as_member(self) -> Params:
        return jax.tree.map(lambda x: x[None], self._params)
