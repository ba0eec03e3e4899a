"""QMIX with a penalty on the values of actions that the data does not hold. Shapes: N agents, A actions."""

import dataclasses
from typing import ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.algorithms.cloning import BC
from jaxmarl.algorithms.common_settings import CommonSettings, idle_if
from jaxmarl.algorithms.exploration import greedy, log_softmax
from jaxmarl.algorithms.optimisers import LearningRate, Optimizer
from jaxmarl.algorithms.q_learning import QMIX
from jaxmarl.algorithms.settings import coefficient, setting, setting_fields, size
from jaxmarl.algorithms.state import Clock, Learner, LearnerState, Targets
from jaxmarl.data.batch import Batch
from jaxmarl.data.trees import Params, PyTree, Stats
from jaxmarl.networks.mixing import Team
from jaxmarl_common.errors import require

_SMOOTHING = 1e-5  # added to both policies in CFCQL's divergence
_AS_ARG_MAX = 100  # the `softmax_temp` at which CFCQL's authors penalise one agent alone
_JOINT_ACTION_DRAWS = 1  # folded into a step's key


def soft_maximum(values: Array, available: Array) -> Array:
    """log Σ exp over the available actions: from [N, A] to [N]."""
    return jax.nn.logsumexp(values, -1, where=available)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CQL(QMIX):
    """QMIX+CQL, as OffPyMARL has it: loss = (Mix(q) - G)² + α c (Kumar et al., 2020).

    individual           c = Σ_i (log Σ_u exp Q_i[u] - q_i)
    global_simplified    c = Mix(max Q) - Mix(q)
    global_raw           c = log Σ_k exp Mix(Q[u_k]) - Mix(q), for joint actions u_k that are drawn uniformly
    """

    optimizer: Optimizer = "adam"
    td_lambda: float = 0.6
    target_tau: float | None = 0.01
    cql_alpha: float = coefficient(1.0)
    cql_type: Literal["individual", "global_simplified", "global_raw"] = "individual"
    raw_sample_actions: int = size(32)

    def loss(self, learner: Learner, team: Team, targets: Targets) -> tuple[Array, Stats]:
        td_loss, stats = super().loss(learner, team, targets)
        penalty = self.penalty(learner.params, team)
        return td_loss + self.cql_alpha * penalty, stats | {"td_loss": td_loss, "cql_loss": penalty}

    def penalty(self, params: dict[str, Params], team: Team) -> Array:
        """c, a scalar."""
        if self.cql_type == "individual":
            return (soft_maximum(team.all_q, team.avail_actions) - team.q).sum()
        if self.cql_type == "global_simplified":
            others = greedy(team.all_q, team.avail_actions)[None]
        else:
            assert team.key is not None
            key, shape = jax.random.fold_in(team.key, _JOINT_ACTION_DRAWS), team.all_q.shape
            others = greedy(jax.random.uniform(key, (self.raw_sample_actions, *shape)), team.avail_actions)
        values = jax.vmap(lambda actions: self.joint_value(params, team.with_actions(actions)))(others)
        return jax.nn.logsumexp(values) - self.joint_value(params, team)

    def idle_settings(self) -> dict[str, str]:
        is_drawn = self.cql_type == "global_raw"
        return super().idle_settings() | idle_if(
            not is_drawn, "without algo.cql_type=global_raw", "raw_sample_actions"
        )


class CounterfactualTargets(NamedTuple):
    """`Targets`, with what else CFCQL's loss compares with."""

    returns: Array
    value: Array
    behaviour: Array | None  # [N, A]: the cloned policy's probabilities


@dataclasses.dataclass(frozen=True, kw_only=True)
class CFCQL(QMIX):
    """loss = ½ (Mix(q) - G)² + α (Σ_i w_i log Σ_u exp C_i[u] - Mix(q)) (Shao et al., 2023).

    C_i[u] is the team's value had agent i alone taken u. The weights are w = softmax(τ D), where D_i is the
    divergence of softmax(C_i) from the data's policy. That policy is cloned first, and then frozen. The
    learner's `extra` holds what QMIX keeps there, and the state of the cloning.
    """

    needs_dataset: ClassVar[bool] = True
    default_updates: ClassVar[int] = 3000

    optimizer: Optimizer = "adam"
    lr: LearningRate = 1e-3
    batch_size: int = 128
    td_lambda: float = 0.6
    td_loss_scale: float = 0.5
    target_update_interval: int = 25
    global_cql_alpha: float = coefficient(50.0)
    softmax_temp: float = coefficient(5.0)
    moderate_lambda: bool = True  # if not, w = 1/N, and nothing is cloned
    behaviour_updates: int = size(3000)
    behaviour_lr: float = setting(1e-3, above=0)

    def loss(self, learner: Learner, team: Team, targets: Targets) -> tuple[Array, Stats]:
        td_loss, stats = super().loss(learner, team, targets)
        values = self.counterfactual_values(learner.params, team)
        weights = self.agent_weights(values, team.avail_actions, targets.behaviour)  # type: ignore[attr-defined]
        penalty = weights @ soft_maximum(values, team.avail_actions) - self.joint_value(learner.params, team)
        return td_loss + self.global_cql_alpha * penalty, stats | {"td_loss": td_loss, "cql_loss": penalty}

    def counterfactual_values(self, params: dict[str, Params], team: Team) -> Array:
        """C, [N, A]."""
        n, n_actions = team.all_q.shape

        def value(agent: Array, action: Array) -> Array:
            actions = jnp.where(jnp.arange(n) == agent, action, team.actions)
            return self.joint_value(params, team.with_actions(actions))

        return jax.vmap(jax.vmap(value, (None, 0)), (0, None))(jnp.arange(n), jnp.arange(n_actions))

    def agent_weights(self, values: Array, available: Array, behaviour: Array | None) -> Array:
        """w, [N], which has no gradient."""
        if behaviour is None:
            return jnp.full(len(values), 1 / len(values))
        policy = jnp.exp(log_softmax(jax.lax.stop_gradient(values), available)) + _SMOOTHING
        divergence = (policy * jnp.log(policy / (behaviour + _SMOOTHING))).sum(-1, where=available)
        furthest = jax.nn.one_hot(divergence.argmax(), len(values))
        return jnp.where(
            self.softmax_temp == _AS_ARG_MAX, furthest, jax.nn.softmax(self.softmax_temp * divergence)
        )

    @property
    def cloning(self) -> BC:
        """What learns the data's policy, with an agent like this algorithm's."""
        common = {field.name: getattr(self, field.name) for field in setting_fields(CommonSettings)}
        return BC().with_settings(common | {"optimizer": "adam", "lr": self.behaviour_lr, "optim_eps": None})

    @property
    def pretraining_updates(self) -> int:
        return self.behaviour_updates if self.moderate_lambda else 0

    def pretrain(self, learner: Learner, batch: Batch) -> Learner:
        inherited, cloned = learner.extra
        cloned = self.cloning.update(learner.spec, cloned, batch, Clock(learner.t_env, learner.t_env)).learner
        return learner._replace(extra=(inherited, cloned))

    def init_learner(self, params: dict[str, Params]) -> LearnerState:
        state = super().init_learner(params)
        cloned = self.cloning.init_learner({"agent": params["agent"]}) if self.moderate_lambda else None
        return state._replace(extra=(state.extra, cloned))

    def prepare(self, learner: Learner, batch: Batch) -> tuple[Learner, Batch]:
        inherited, cloned = learner.extra
        learner, batch = super().prepare(learner._replace(extra=inherited), batch)
        return learner._replace(extra=(learner.extra, cloned)), batch

    def idle_settings(self) -> dict[str, str]:
        of_weights = "softmax_temp", "behaviour_updates", "behaviour_lr"
        return super().idle_settings() | idle_if(
            not self.moderate_lambda, "without algo.moderate_lambda", *of_weights
        )

    def check(self) -> None:
        super().check()
        require(self.softmax_temp <= _AS_ARG_MAX, f"algo.softmax_temp is at most {_AS_ARG_MAX}, the arg max")

    def _with_constants(self, learner: Learner, batch: Batch, targets: Targets) -> PyTree:
        if not self.moderate_lambda:
            return CounterfactualTargets(*targets, None)
        behaviour = batch.unroll(
            self.actors(learner.spec),
            learner.extra[1].params,
            lambda timestep, steps: jnp.exp(log_softmax(steps.outputs, timestep.view.avail_actions)),
        )
        return CounterfactualTargets(*targets, behaviour)
