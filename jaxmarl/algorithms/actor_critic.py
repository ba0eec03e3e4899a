"""What COMA and PPO share: a stochastic actor, a critic with a target, and an optimiser for each network.

Shapes: N agents, A actions, and a batch of S rows in R lanes.
"""

import dataclasses
from functools import partial
from typing import ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.algorithms.base import Algorithm
from jaxmarl.algorithms.exploration import epsilon_greedy
from jaxmarl.algorithms.optimisers import LearningRate
from jaxmarl.algorithms.state import Decision, Learner, LearnerState, Targets
from jaxmarl.data.batch import Batch, Tape
from jaxmarl.data.episodes import Timestep
from jaxmarl.data.trees import Params, PyTree, Stats
from jaxmarl.networks.agent_team import Steps
from jaxmarl.networks.critics import AnyCritic, CriticView, ModuleCritic, check_critic, is_recurrent
from jaxmarl_envs.contract import EnvSpec, View
from jaxmarl_envs.errors import require

MASKED = -1e10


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


@dataclasses.dataclass(frozen=True, kw_only=True)
class ActorCritic(Algorithm):
    """Updates once on each `batch_size` fresh episodes."""

    on_policy: ClassVar[bool] = True
    values_actions: ClassVar[bool] = False  # the critic gives each action a value, and not only the state
    test_greedy: bool = True
    critic: nn.Module | None = None  # in place of the algorithm's own

    def bootstrap(self, learner: Learner, timestep: Timestep) -> Array:
        """Each agent's value of one step, [N], from which the returns of earlier steps are built.

        By default it is the target critic's. It has no gradient.
        """
        raise NotImplementedError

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

    def explore(self, learner: Learner, decision: Decision) -> Array:
        return jnp.exp(self.log_policy(decision.outputs, decision.avail_actions, self.epsilon(learner.t_env)))

    def exploit(self, decision: Decision) -> Array:
        if self.test_greedy:
            return epsilon_greedy(decision.outputs, decision.avail_actions, 0.0)
        return jnp.exp(self.log_policy(decision.outputs, decision.avail_actions))

    def log_policy(self, logits: Array, available: Array, epsilon: Array | float = 0.0) -> Array:
        """The logarithms of the actions' probabilities, [N, A]. They are always finite."""
        return jax.nn.log_softmax(jnp.where(available, jnp.maximum(logits, MASKED / 2), MASKED))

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
        raise NotImplementedError

    def critic_inputs(self, spec: EnvSpec, timestep: Timestep) -> Array:
        """[N, features]."""
        raise NotImplementedError

    def learning_rate(self, network: str) -> LearningRate:
        return self.lr

    def init_learner(self, spec: EnvSpec, key: Array, own_networks: dict[str, Params]) -> LearnerState:
        agent_key, critic_key = jax.random.split(key)
        critic = self.critic_team(spec).init(critic_key, blank_timestep(spec))
        params = {"agent": self.agents(spec).init(agent_key), "critic": critic} | own_networks
        optimisers = {name: self.init_optimiser(params[name], self.learning_rate(name)) for name in params}
        return LearnerState(params, {"critic": critic} | own_networks, optimisers, jnp.int32(0))

    def bootstraps(self, learner: Learner, batch: Batch) -> Array:
        """[S, R, N]."""
        values = jnp.asarray(batch.map_all(partial(self.bootstrap, learner)), jnp.float32)
        got, wanted = values.shape[2:], (learner.spec.n_agents,)
        require(got == wanted, f"{self.class_name}.bootstrap must give {wanted}, not {got}")
        return values

    def unroll_actors(self, spec: EnvSpec, params: dict[str, Params], batch: Batch) -> tuple[Tape, Array]:
        """The agents' forward pass, and their logits, [S, R, N, A]."""
        agents = self.agents(spec)

        def actors(params: PyTree, hidden: PyTree, timesteps: Timestep) -> tuple[PyTree, Steps]:
            return agents.unroll(params["agent"], hidden, timesteps)

        return batch.forward(actors, params, agents.initial_hidden(), lambda steps, *_: ((), steps.outputs))

    def train_networks(
        self, state: LearnerState, grads: dict[str, Params], loss: Array
    ) -> tuple[LearnerState, Stats]:
        """One optimiser step for each network that has a gradient. Also returns the gradients' norms."""
        params, optimisers, norms = dict(state.params), dict(state.optimiser), {}
        for name, own in grads.items():
            params[name], optimisers[name], norms[f"{name}_grad_norm"] = self.descend(
                params[name], optimisers[name], own, self.learning_rate(name), loss
            )
        return state._replace(params=params, optimiser=optimisers), norms

    def check(self) -> None:
        super().check()
        if self.critic is not None:
            check_critic(self.critic)
            require(
                not (self.values_actions and is_recurrent(self.critic)), "COMA's critic cannot be recurrent"
            )
        require(
            self.batch_size % self.batch_size_run == 0,
            f"algo.batch_size ({self.batch_size}) must be a multiple of algo.batch_size_run "
            f"({self.batch_size_run}), since an on-policy update takes whole, fresh rollouts",
        )

    @property
    def capacity(self) -> int:
        return self.batch_size

    @property
    def update_ratio(self) -> float:
        return 1 / self.batch_size


def blank_timestep(spec: EnvSpec) -> Timestep:
    """A timestep of zeros, with no last action."""
    n, nobody = spec.n_agents, jnp.zeros(spec.n_agents, bool)
    available = jnp.zeros((n, spec.n_actions), bool)
    view = View(jnp.zeros((n, spec.obs_size)), jnp.zeros(spec.state_size), available, nobody, nobody)
    return Timestep(view, jnp.full(n, -1), jnp.zeros(n, int), jnp.zeros(2, jnp.uint32))
