"""What COMA and PPO share: a stochastic actor, a critic with a target, and an optimiser for each."""

import dataclasses
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.algorithms.base import Algorithm, Learner
from jaxmarl.algorithms.exploration import epsilon_greedy
from jaxmarl.batch import Batch, Slot, Tape
from jaxmarl.networks.agents import Params
from jaxmarl.networks.layers import Critic
from jaxmarl_envs import EnvSpec, View
from jaxmarl_envs.errors import require

MASKED = -1e10


class Actor(NamedTuple):
    logits: Array  # [N, A]
    loss: Array  # []: the mean over agents of what they sowed


@dataclasses.dataclass(frozen=True, kw_only=True)
class ActorCritic(Algorithm):
    """Updates once on each `batch_size` fresh episodes."""

    on_policy: ClassVar[bool] = True
    test_greedy: bool = True

    def critic(self, spec: EnvSpec) -> Critic:
        raise NotImplementedError

    def critic_inputs(self, spec: EnvSpec, slot: Slot) -> Array:
        """[N, features]."""
        raise NotImplementedError

    def log_policy(self, logits: Array, available: Array, epsilon: Array | float) -> Array:
        """[N, A], always finite."""
        return jax.nn.log_softmax(jnp.where(available, jnp.maximum(logits, MASKED / 2), MASKED))

    def probabilities(self, outputs: Array, available: Array, epsilon: Array | None) -> Array:
        if epsilon is None and self.test_greedy:
            return epsilon_greedy(outputs, available, 0.0)
        return jnp.exp(self.log_policy(outputs, available, 0.0 if epsilon is None else epsilon))

    def init(self, spec: EnvSpec, key: Array) -> Learner:
        agent_key, critic_key = jax.random.split(key)
        critic = self.critic(spec).init(critic_key, self.critic_inputs(spec, blank_slot(spec)))["params"]
        params = {"agent": self.agents(spec).init(agent_key), "critic": critic}
        optimisers = {name: self.init_optimiser(network) for name, network in params.items()}
        return Learner(params, {"critic": critic}, optimisers, jnp.int32(0))

    def criticise(self, spec: EnvSpec, params: Params, slot: Slot) -> Array:
        """[N, outputs]."""
        return jnp.asarray(self.critic(spec).apply({"params": params}, self.critic_inputs(spec, slot)))

    def unroll_actor(self, spec: EnvSpec, params: Params, batch: Batch) -> tuple[Tape, Actor]:
        """The forward pass of `params["agent"]`, and its results, [S, R, ...]."""
        agents = self.agents(spec)

        def actor(params: Params, hidden: Array, slots: Slot) -> tuple[Array, Actor]:
            hidden, steps = agents.unroll(params["agent"], hidden, slots)
            return hidden, Actor(steps.outputs, steps.losses.mean(-1))

        return batch.forward(actor, params, agents.initial_hidden())

    def train_network(self, learner: Learner, name: str, grads: Params, lr: float) -> tuple[Learner, Array]:
        params, optimiser, norm = self.descend(learner.params[name], learner.optimiser[name], grads, lr)
        params, optimiser = learner.params | {name: params}, learner.optimiser | {name: optimiser}
        return learner._replace(params=params, optimiser=optimiser), norm

    def check(self) -> None:
        super().check()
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


def blank_slot(spec: EnvSpec) -> Slot:
    """A slot of zeros, with no last action."""
    n, none = spec.n_agents, jnp.zeros(spec.n_agents, bool)
    available = jnp.zeros((n, spec.n_actions), bool)
    view = View(jnp.zeros((n, spec.obs_size)), jnp.zeros(spec.state_size), available, none, none)
    return Slot(view, jnp.full(n, -1), jnp.zeros(n, int), none[0])
