"""PQN-VDN (Gallici et al., 2025): VDN on fresh episodes, with neither a replay nor a target network."""

import dataclasses
from functools import partial
from typing import ClassVar, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.algorithms.common_settings import idle_if, idle_with_own
from jaxmarl.algorithms.optimisers import LearningRate, Optimizer
from jaxmarl.algorithms.q_learning import VDN
from jaxmarl.algorithms.settings import setting, size
from jaxmarl.algorithms.state import Learner, LearnerState
from jaxmarl.data.batch import Batch
from jaxmarl.data.feeds import Feed, Fresh
from jaxmarl.data.minibatches import EpisodeMinibatches
from jaxmarl.data.trees import Params, Stats, select
from jaxmarl.networks.pqn import PQNAgent
from jaxmarl_envs.contract import EnvSpec

_WAS_TAKEN = "step was taken"  # with fewer episodes than minibatches, some of those are empty
_OF_A_REPLAY = "buffer_size", "updates_per_episode", "use_per"
_OF_A_TARGET = "double_q", "target_update_interval", "target_tau"


@dataclasses.dataclass(frozen=True, kw_only=True)
class PQN(VDN):
    """Each optimiser step takes its λ-returns from the pass that it trains. Normalisation keeps that stable.

    In `bootstrap`, the target networks are the online ones.
    """

    default_t_max: ClassVar[int] = 10_000_000

    optimizer: Optimizer = "radam"
    lr: LearningRate = 2.5e-4
    lr_anneal_time: int | None = setting(10_000_000, above=0)  # the steps over which `lr` falls to zero
    grad_norm_clip: float = 1
    td_lambda: float = 0.85
    epsilon_finish: float = 0.01
    epsilon_anneal_time: int = 1_000_000

    batch_steps: int = size(16_384)  # of an update, from at most `batch_size` episodes
    batch_size: int = 1024
    batch_size_run: int = 128
    epochs: int = size(4)
    num_mini_batch: int = size(16)

    rnn_hidden_dim: int = 512
    num_layers: int = size(2)
    norm_type: Literal["batch_norm", "layer_norm"] = "batch_norm"
    norm_input: bool = True
    dueling: bool = False
    obs_last_action: bool = False

    @property
    def feed(self) -> Feed:
        return Fresh(self.batch_size, self.batch_steps)

    def learn(self, learner: Learner, batch: Batch) -> tuple[Learner, Stats]:
        minibatches = EpisodeMinibatches(batch, self.num_mini_batch)
        optimiser_steps = self.epochs * minibatches.parts

        def one_step(learner: Learner, count: Array) -> tuple[Learner, Stats]:
            part = minibatches.part(count)
            t_env = learner.t_env + batch.mask.sum() * count / optimiser_steps
            trained, stats = self.descend(learner, part, t_env)
            return select(part.mask.any(), trained, learner), stats | {_WAS_TAKEN: part.mask.any()}

        learner, stats = jax.lax.scan(one_step, learner, jnp.arange(optimiser_steps))
        was_taken = stats.pop(_WAS_TAKEN)
        return learner, {name: values.mean(where=was_taken) for name, values in stats.items()}

    def descend(self, learner: Learner, batch: Batch, t_env: Array) -> tuple[Learner, Stats]:
        """One optimiser step on a minibatch, with the learning rate that is due after `t_env` steps."""

        def gradient(learner: Learner) -> tuple[dict[str, Params], Stats]:
            return self.add_batch_loss(learner, batch, *batch.add_up(partial(self.gradient, learner)))

        grads, stats = self.with_batch_statistics(gradient, learner, batch)
        lr = self.lr
        if self.last_step and not callable(lr):
            lr = lr * jnp.maximum(1 - t_env / self.last_step, 0)  # type: ignore[assignment]
        learner, norms = dataclasses.replace(self, lr=lr).apply(learner, grads, stats["loss"])
        return learner, stats | norms

    @property
    def last_step(self) -> int | None:
        return self.lr_anneal_time if "lr" in self.traced_settings() else None

    def init_learner(self, params: dict[str, Params]) -> LearnerState:
        return super().init_learner(params)._replace(target={})

    def built_in_agent(self, spec: EnvSpec) -> nn.Module:
        return PQNAgent(self.rnn_hidden_dim, self.num_layers, self.norm_type, self.norm_input, self.dueling)

    def idle_settings(self) -> dict[str, str]:
        return (
            super().idle_settings()
            | idle_if(True, "in PQN, which has no replay", *_OF_A_REPLAY)
            | idle_if(True, "in PQN, which has no target network", *_OF_A_TARGET)
            | idle_if(True, "on PQN's agent", "use_rnn", "use_layer_norm")
            | idle_if(not self.last_step, "with a schedule or an optimiser of your own", "lr_anneal_time")
            | idle_with_own(
                "agent", self.agent or self.controller, "num_layers", "norm_type", "norm_input", "dueling"
            )
        )
