"""Policies that do not learn, run through the same loop so that they get the same metrics."""

import dataclasses
from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from jaxmarl.algorithms.base import Algorithm, Learner
from jaxmarl_envs import EnvSpec


@dataclasses.dataclass(frozen=True, kw_only=True)
class Random(Algorithm):
    """Uniform over the available actions, in tests too."""

    learns: ClassVar[bool] = False
    batch_size_run: int = 32
    rnn_hidden_dim: int = 1  # the network is not consulted

    @property
    def capacity(self) -> int:
        return 0

    def init(self, spec: EnvSpec, key: Array) -> Learner:
        return Learner({"agent": self.agents(spec).init(key)}, {}, (), jnp.int32(0))

    def probabilities(self, outputs: Array, available: Array, epsilon: Array | None) -> Array:
        return available / jnp.sum(available, axis=-1, keepdims=True)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Heuristic(Random):
    """SMAC's scripted policy. It lives in the environment, which then ignores the actions it is given."""

    env_defaults: ClassVar[dict[str, Any]] = {"heuristic_ai": True}
