"""Policies that do not learn, run through the same loop so that they get the same metrics."""

import dataclasses
from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from jaxmarl.algorithms.base import Algorithm, default
from jaxmarl.algorithms.settings import setting_fields
from jaxmarl.algorithms.state import Decision, Learner, LearnerState
from jaxmarl.data.feeds import Feed, Replay
from jaxmarl.data.trees import Params


@dataclasses.dataclass(frozen=True, kw_only=True)
class Random(Algorithm):
    """Uniform over the available actions, in tests too."""

    learns: ClassVar[bool] = False
    batch_size_run: int = 32
    rnn_hidden_dim: int = 1  # the network is not consulted

    @property
    def feed(self) -> Feed:
        return Replay(capacity=0)

    def idle_settings(self) -> dict[str, str]:
        names = [field.name for field in setting_fields(Random) if field.name != "batch_size_run"]
        return dict.fromkeys(names, "on a policy that does not learn")

    def init_learner(self, params: dict[str, Params]) -> LearnerState:
        return LearnerState(params, {}, (), jnp.int32(0))

    @default
    def explore(self, learner: Learner, decision: Decision) -> Array:
        return self.exploit(decision)

    @default
    def exploit(self, decision: Decision) -> Array:
        return decision.avail_actions / jnp.sum(decision.avail_actions, axis=-1, keepdims=True)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Heuristic(Random):
    """SMAC's scripted policy. It lives in the environment, which then ignores the actions it is given."""

    env_defaults: ClassVar[dict[str, bool]] = {"heuristic_ai": True}
