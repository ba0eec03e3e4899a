"""COMA (Foerster et al., 2018), as PyMARL trains it. Shapes: S slots, B episodes, N agents, A actions."""

import dataclasses
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.algorithms.actor_critic import Actor, ActorCritic
from jaxmarl.algorithms.base import Clock, Learner, Stats, select, sync_target
from jaxmarl.algorithms.exploration import annealed
from jaxmarl.algorithms.returns import lambda_returns
from jaxmarl.batch import Batch, Slot
from jaxmarl.networks.agents import Params
from jaxmarl.networks.layers import Critic
from jaxmarl.networks.mixers import chosen
from jaxmarl_envs import EnvSpec


@dataclasses.dataclass(frozen=True, kw_only=True)
class COMA(ActorCritic):
    """The learner's `extra` counts critic steps."""

    env_defaults: ClassVar[dict[str, Any]] = {"state_last_action": False}

    batch_size: int = 8
    batch_size_run: int = 8
    epsilon_start: float = 0.5
    epsilon_finish: float = 0.01
    epsilon_anneal_time: int = 100_000
    critic_lr: float = 5e-4
    td_lambda: float = 0.8
    mask_before_softmax: bool = False
    target_update_interval: int = 200  # critic steps

    def epsilon(self, t_env: Array) -> Array:
        return annealed(self.epsilon_start, self.epsilon_finish, self.epsilon_anneal_time, t_env)

    def init(self, spec: EnvSpec, key: Array) -> Learner:
        return super().init(spec, key)._replace(extra=jnp.int32(0))

    def critic(self, spec: EnvSpec) -> Critic:
        return Critic(128, spec.n_actions)

    def critic_inputs(self, spec: EnvSpec, slot: Slot) -> Array:
        n, own = spec.n_agents, jnp.eye(spec.n_agents)
        actions, last = (jax.nn.one_hot(a, spec.n_actions) for a in (slot.actions, slot.last_actions))
        others = ((1 - own)[..., None] * actions).reshape(n, -1)
        state, last = (jnp.tile(x.ravel(), (n, 1)) for x in (slot.view.state, last))
        return jnp.concatenate([state, slot.view.obs, others, last, own], axis=-1)

    def log_policy(self, logits: Array, available: Array, epsilon: Array | float) -> Array:
        """The softmax mixed with ε of a uniform draw, then renormalised over the available actions.

        All in logarithms: as probabilities, the available ones can all round to zero.
        """
        pool = available if self.mask_before_softmax else jnp.ones_like(available)
        learnt = jnp.log1p(-epsilon) + super().log_policy(logits, pool, 0.0)
        mixed = jnp.logaddexp(learnt, jnp.log(epsilon / pool.sum(-1, keepdims=True)))
        return super().log_policy(mixed, available, 0.0)

    def targets(self, spec: EnvSpec, learner: Learner, batch: Batch) -> Array:
        """[S, B, N]."""
        values = batch.map(
            lambda slot: chosen(self.criticise(spec, learner.target["critic"], slot), slot.actions)
        )
        return lambda_returns(batch, values, self.gamma, self.td_lambda)

    def update(self, spec: EnvSpec, learner: Learner, batch: Batch, clock: Clock) -> tuple[Learner, Stats]:
        learner, q, critic_stats = self._train_critic(spec, learner, batch)
        epsilon = self.epsilon(clock.t_env)

        def loss(_: Params, slot: Slot, actor: Actor, q: Array) -> tuple[Array, Stats]:
            log_pi = self.log_policy(actor.logits, slot.view.avail_actions, epsilon)
            advantage = jax.lax.stop_gradient(chosen(q, slot.actions) - (jnp.exp(log_pi) * q).sum(-1))
            loss = actor.loss - (advantage * chosen(log_pi, slot.actions)).mean()
            return loss, {"coma_loss": loss, "advantage_mean": advantage, "pi_max": jnp.exp(log_pi.max(-1))}

        tape = self.unroll_actor(spec, {"agent": learner.params["agent"]}, batch)[0]
        grads, stats = batch.gradient(loss, tape, q)
        learner, norm = self.train_network(learner, "agent", grads["agent"], self.lr)
        learner = sync_target(learner, learner.extra, self.target_update_interval)
        return learner, {**critic_stats, **stats, "agent_grad_norm": norm}

    def _train_critic(self, spec: EnvSpec, learner: Learner, batch: Batch) -> tuple[Learner, Array, Stats]:
        """One optimiser step for each time step, from the last to the first.

        Also returns the values [S, B, N, A] that the critic gave just before each step, for the actor.
        """
        returns, played = self.targets(spec, learner, batch), batch.mask.any(1)

        def step(learner: Learner, t: Array) -> tuple[Learner, Any]:
            slots = batch.row(t)

            def mean(values: Array) -> Array:
                return jnp.where(slots.mask, values.mean(-1), 0).sum() / jnp.maximum(slots.mask.sum(), 1)

            def loss(params: Params) -> tuple[Array, Array]:
                q = jax.vmap(lambda slot: self.criticise(spec, params, slot))(slots)
                return mean((chosen(q, slots.actions) - returns[t]) ** 2), q

            (value, q), grads = jax.value_and_grad(loss, has_aux=True)(learner.params["critic"])
            trained, norm = self.train_network(learner, "critic", grads, self.critic_lr)
            taken = chosen(q, slots.actions)
            stats = {
                "critic_loss": value,
                "critic_grad_norm": norm,
                "td_error_abs": mean(abs(taken - returns[t])),
            }
            stats |= {"q_taken_mean": mean(taken), "target_mean": mean(returns[t])}
            return select(played[t], trained._replace(extra=learner.extra + 1), learner), (q, stats)

        learner, (q, stats) = batch.loop(step, learner, reverse=True)
        return learner, q, jax.tree.map(lambda x: x.mean(where=played), stats)
