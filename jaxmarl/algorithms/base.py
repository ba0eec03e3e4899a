"""What the training loop needs of an algorithm, and the settings that all of them share.

An algorithm is a frozen dataclass of settings, with pure methods written for one seed.
"""

import contextlib
import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxmarl.batch import Batch
from jaxmarl.networks.agents import Agents, Params, RNNAgent
from jaxmarl_envs import EnvSpec
from jaxmarl_envs.errors import require

Stats = dict[str, Array]
# These fix no shape. The loop passes them as values, so one compiled program serves a sweep over them.
_TRACED = (
    "lr", "critic_lr", "gamma", "td_lambda", "epsilon_start", "epsilon_finish", "epsilon_anneal_time",
    "target_update_interval", "target_tau", "grad_norm_clip", "td_loss_scale", "opt_loss", "nopt_min_loss",
    "w", "entropy_coef", "eps_clip",
)  # fmt: skip


class Learner(NamedTuple):
    params: dict[str, Params]  # by network; "agent" is the one that acts
    target: dict[str, Params]
    optimiser: Any
    last_sync: Array  # int[]
    extra: Any = ()  # whatever else an algorithm keeps


class Clock(NamedTuple):
    """The counts of training steps and episodes before the latest rollout."""

    t_env: Array  # int[]
    episode: Array  # int[]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Algorithm:
    on_policy: ClassVar[bool] = False
    learns: ClassVar[bool] = True
    env_defaults: ClassVar[dict[str, Any]] = {}
    default_t_max: ClassVar[int] = 2_050_000

    gamma: float = 0.99
    lr: float = 5e-4
    optimizer: Literal["rmsprop", "adam"] = "rmsprop"
    optim_alpha: float = 0.99
    optim_eps: float | None = None  # 1e-5 for RMSprop and 1e-8 for Adam
    grad_norm_clip: float = 10

    batch_size: int = 32
    batch_size_run: int = 1

    agent: Any = None  # a Flax module in place of RNNAgent
    rnn_hidden_dim: int = 64
    obs_last_action: bool = True
    obs_agent_id: bool = True
    share_weights: bool = True
    # JAX's own default would be tensorfloat32 on a GPU and bfloat16 on a TPU. A CPU always uses float32.
    matmul_precision: Literal["float32", "tensorfloat32", "bfloat16"] = "float32"

    @property
    def capacity(self) -> int:
        """The episodes that the replay keeps."""
        raise NotImplementedError

    @property
    def update_ratio(self) -> float:
        """Updates for each episode collected."""
        raise NotImplementedError

    def init(self, spec: EnvSpec, key: Array) -> Learner:
        raise NotImplementedError

    def update(self, spec: EnvSpec, learner: Learner, batch: Batch, clock: Clock) -> tuple[Learner, Stats]:
        raise NotImplementedError

    def probabilities(self, outputs: Array, available: Array, epsilon: Array | None) -> Array:
        """How the agents act, all [N, A]. `epsilon` is None in tests."""
        raise NotImplementedError

    def traced_settings(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in _TRACED if self.learns and hasattr(self, name)}

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        return dataclasses.replace(self, **settings)

    def precision(self) -> contextlib.AbstractContextManager[None]:
        """The context in which to trace anything that multiplies matrices."""
        return jax.default_matmul_precision(self.matmul_precision)

    def epsilon(self, t_env: Array) -> Array:
        return jnp.zeros(())

    def agents(self, spec: EnvSpec) -> Agents:
        network = RNNAgent(self.rnn_hidden_dim) if self.agent is None else self.agent
        return Agents(network, spec, self.obs_last_action, self.obs_agent_id, self.share_weights)

    def init_optimiser(self, params: Params) -> Any:
        return self._scaling().init(params)

    def descend(self, params: Params, optimiser: Any, grads: Params, lr: float) -> tuple[Params, Any, Array]:
        """One clipped step, as PyTorch takes it. Also returns the gradient's norm before clipping."""
        norm = jnp.linalg.norm(ravel_pytree(grads)[0])  # one kernel, and not one for each array
        grads = optax.tree.scale(jnp.minimum(1, self.grad_norm_clip / (norm + 1e-6)), grads)
        steps, optimiser = self._scaling().update(grads, optimiser)
        return jax.tree.map(lambda p, step: p - lr * step, params, steps), optimiser, norm

    @property
    def optimiser_eps(self) -> float:
        return self.optim_eps or (1e-8 if self.optimizer == "adam" else 1e-5)

    def _scaling(self) -> optax.GradientTransformation:
        if self.optimizer == "adam":
            return optax.scale_by_adam(eps=self.optimiser_eps)
        return optax.scale_by_rms(self.optim_alpha, self.optimiser_eps, eps_in_sqrt=False)

    def check(self) -> None:
        """Refuses settings that are out of range."""
        fractions = {
            "gamma",
            "optim_alpha",
            "epsilon_start",
            "epsilon_finish",
            "td_lambda",
            "w",
            "target_tau",
        }
        may_be_zero = {"lr", "critic_lr", "entropy_coef", "opt_loss", "nopt_min_loss"}
        for name, value in vars(self).items():
            if name in fractions:
                require(0 <= value <= 1, f"algo.{name} must be from 0 to 1, not {value}")
            elif name in may_be_zero:
                require(value >= 0, f"algo.{name} must not be negative, not {value}")
            elif type(value) in (int, float):
                require(0 < value < 2**31, f"algo.{name} must be positive and below 2^31, not {value}")
        require(
            self.agent is None or hasattr(self.agent, "hidden_dim"), "the agent module needs a hidden_dim"
        )


def select(condition: Array, new: Any, old: Any) -> Any:
    """`jnp.where` over two pytrees."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), new, old)


def sync_target(learner: Learner, now: Array, interval: int) -> Learner:
    """Copies the networks that have a target, once `interval` has passed."""
    due = now - learner.last_sync >= interval
    target = select(due, {name: learner.params[name] for name in learner.target}, learner.target)
    return learner._replace(target=target, last_sync=jnp.where(due, now, learner.last_sync))
