"""Behaviour cloning. Shapes: N agents, A actions."""

import dataclasses
from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from jaxmarl.algorithms.base import Algorithm
from jaxmarl.algorithms.exploration import log_softmax
from jaxmarl.algorithms.losses import checked_loss, with_sown
from jaxmarl.algorithms.optimisers import Optimizer
from jaxmarl.algorithms.state import Learner, LearnerState
from jaxmarl.data.batch import Batch
from jaxmarl.data.episodes import Timestep
from jaxmarl.data.feeds import Feed, Replay
from jaxmarl.data.trees import Params, PyTree, Stats
from jaxmarl.networks.controllers import Steps
from jaxmarl.networks.mixing import chosen


@dataclasses.dataclass(frozen=True, kw_only=True)
class BC(Algorithm):
    """loss = -log π(a), for the dataset's action a, where π is the softmax over the available actions."""

    needs_dataset: ClassVar[bool] = True
    one_optimiser: ClassVar[bool] = True

    optimizer: Optimizer = "adam"
    batch_size: int = 128

    def gradient(self, learner: Learner, batch: Batch) -> tuple[dict[str, Params], Stats]:
        def whole_loss(params: PyTree, timestep: Timestep, steps: Steps, _: PyTree) -> tuple[Array, Stats]:
            own = self.loss(learner._replace(params=params), timestep, steps)
            return with_sown(checked_loss(own, f"{self.class_name}.loss"), "loss", agent=steps.sown)

        grads, stats = batch.run(self.actors(learner.spec), learner.params)[0].gradient(whole_loss)
        return grads, batch.means(stats)

    def loss(self, learner: Learner, timestep: Timestep, steps: Steps) -> tuple[Array, Stats]:
        """The loss of one step, and arrays by name whose means are logged. `steps.outputs` are the logits."""
        log_likelihood = chosen(log_softmax(steps.outputs, timestep.view.avail_actions), timestep.actions)
        return -log_likelihood.mean(), {"pi_taken_mean": jnp.exp(log_likelihood)}

    def init_learner(self, params: dict[str, Params]) -> LearnerState:
        return super().init_learner(params)._replace(target={})

    @property
    def feed(self) -> Feed:
        return Replay(self.batch_size, self.batch_size)

    def idle_settings(self) -> dict[str, str]:
        return super().idle_settings() | {"gamma": "in behaviour cloning, which reads no reward"}
