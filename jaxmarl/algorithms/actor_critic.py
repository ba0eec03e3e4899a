"""What COMA and PPO share: a stochastic actor, a critic with a target, and an optimiser for each network.

Shapes: N agents, A actions, and a batch of S rows in R lanes.
"""

import dataclasses
from functools import partial
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.algorithms.base import Algorithm, default
from jaxmarl.algorithms.exploration import epsilon_greedy, log_softmax
from jaxmarl.algorithms.state import Decision, Learner, LearnerState, Targets
from jaxmarl.data.batch import Batch
from jaxmarl.data.episodes import Timestep
from jaxmarl.data.trees import Params, PyTree, Stats
from jaxmarl.networks.controllers import blank_timestep
from jaxmarl.networks.critics import (
    AnyCritic,
    CriticView,
    MLPCritic,
    ModuleCritic,
    check_critic,
    is_recurrent,
)
from jaxmarl_common.errors import require
from jaxmarl_envs.contract import EnvSpec


class PolicyStep(NamedTuple):
    """The actors at one step of one episode, as the loss of an actor-critic sees them."""

    timestep: Timestep  # what they saw, and the actions that they took
    logits: Array  # [N, A], unavailable actions included
    old_logits: Array  # [N, A]: the same before this update, without a gradient
    hidden: PyTree  # [N, ...]: their recurrent state after this step
    # The rest are PPO's, each [N]. Values are in the critic's own units, like the step's targets.
    value: Array | None = None  # the critic's
    old_value: Array | None = None  # the same before this update, if a setting needs it
    advantage: Array | None = None  # it has no gradient
    alive_weight: Array | None = None  # a mean that is weighted by it leaves out the dead
    extra: PyTree = None  # a controller's third result


@dataclasses.dataclass(frozen=True, kw_only=True)
class ActorCritic(Algorithm):
    """Updates once on each `batch_size` fresh episodes.

    A direct subclass has a critic of the state and each agent's observation, and no loss of single steps: it
    defines `batch_loss` or `learn`.
    """

    test_greedy: bool = True
    critic: nn.Module | None = None  # in place of the algorithm's own

    @default
    def bootstrap(self, learner: Learner, timestep: Timestep) -> Array:
        """Each agent's value of one step, [N], from which the returns of earlier steps are built.

        By default it is the target critic's. It has no gradient.
        """
        raise NotImplementedError

    @default
    def loss(self, learner: Learner, step: PolicyStep, targets: Targets) -> tuple[Array, Stats]:
        """The loss of one step. An update descends its mean over the batch, and whatever the agents sow.

        Args:
            learner: the gradient is taken with respect to its `params`.
            step: the actors' logits, and what they saw and did.
            targets: each agent's return, [N], and the critic's values.

        Returns:
            A scalar, and arrays by name, whose means are logged.
        """
        raise NotImplementedError

    @default
    def explore(self, learner: Learner, decision: Decision) -> Array:
        return jnp.exp(self.log_policy(decision.outputs, decision.avail_actions, self.epsilon(learner.t_env)))

    @default
    def exploit(self, decision: Decision) -> Array:
        if self.test_greedy:
            return epsilon_greedy(decision.outputs, decision.avail_actions, 0.0)
        return jnp.exp(self.log_policy(decision.outputs, decision.avail_actions))

    def log_policy(self, logits: Array, available: Array, epsilon: Array | float = 0.0) -> Array:
        """The logarithms of the actions' probabilities, [N, A]. They are always finite."""
        return log_softmax(logits, available)

    def criticise(self, spec: EnvSpec, params: dict[str, Params], timestep: Timestep) -> Array:
        """The critic's values under `learner.params` or `learner.target`: [N, A] in COMA, [N, 1] in PPO."""
        critic = self.critic_team(spec)
        require(
            not critic.is_recurrent,
            "a recurrent critic cannot value one step alone; in a loss, use step.value",
        )
        return critic.step(params["critic"], critic.initial_hidden(), timestep).outputs

    def critic_team(self, spec: EnvSpec) -> AnyCritic:
        def view_of(timestep: Timestep) -> CriticView:
            inputs, view = self.critic_inputs(spec, timestep), timestep.view
            seen = view.state, view.obs, view.avail_actions, view.alive, timestep.last_actions
            return CriticView(inputs, *seen, timestep.actions if self.values_actions else None)

        module = self.built_in_critic(spec) if self.critic is None else self.critic
        return ModuleCritic(module, view_of, (spec.n_agents, spec.n_actions if self.values_actions else 1))

    def built_in_critic(self, spec: EnvSpec) -> nn.Module:
        return MLPCritic(self.rnn_hidden_dim, spec.n_actions if self.values_actions else 1)

    def critic_inputs(self, spec: EnvSpec, timestep: Timestep) -> Array:
        """[N, features]."""
        state = jnp.tile(timestep.view.state, (spec.n_agents, 1))
        return jnp.concatenate([state, timestep.view.obs, jnp.eye(spec.n_agents)], axis=-1)

    def init_params(self, spec: EnvSpec, key: Array) -> dict[str, Params]:
        agent_key, critic_key = jax.random.split(key)
        critic = self.critic_team(spec).init(critic_key, blank_timestep(spec))
        return {"agent": self.agents(spec).init(agent_key), "critic": critic}

    def init_learner(self, params: dict[str, Params]) -> LearnerState:
        target = {name: weights for name, weights in params.items() if name != "agent"}
        return super().init_learner(params)._replace(target=target)

    def bootstraps(self, learner: Learner, batch: Batch) -> Array:
        """[S, R, N]."""
        values = jnp.asarray(batch.map_all(partial(self.bootstrap, learner)), jnp.float32)
        got, wanted = values.shape[2:], (learner.spec.n_agents,)
        require(got == wanted, f"{self.class_name}.bootstrap must give {wanted}, not {got}")
        return values

    def idle_settings(self) -> dict[str, str]:
        idle = super().idle_settings()
        if self.critic is None and not self.values_actions:
            idle.pop("rnn_hidden_dim", None)  # it is the critic's width too
        return idle

    def check(self) -> None:
        super().check()
        if self.critic is not None:
            check_critic(self.critic)
            require(
                not (self.values_actions and is_recurrent(self.critic)), "COMA's critic cannot be recurrent"
            )
