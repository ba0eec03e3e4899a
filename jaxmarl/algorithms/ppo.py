"""IPPO (de Witt et al., 2020) and MAPPO (Yu et al., 2022), as EPyMARL trains them.

Shapes: S slots, B episodes, N agents.
"""

import dataclasses
import functools
from typing import Any, ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxmarl.algorithms.actor_critic import Actor, ActorCritic, blank_slot
from jaxmarl.algorithms.base import Clock, Learner, Stats
from jaxmarl.algorithms.returns import n_step_returns
from jaxmarl.batch import Batch, Slot
from jaxmarl.networks.agents import Params
from jaxmarl.networks.layers import Critic
from jaxmarl.networks.mixers import chosen
from jaxmarl_envs import EnvSpec


class Moments(NamedTuple):
    """The running mean and variance of the rewards."""

    mean: Array
    variance: Array
    seen: Array

    def merge(self, batch: Batch) -> "Moments":
        """Like EPyMARL, it counts a zero for each step by which an episode falls short of the longest."""
        count = batch.mask.any(1).sum() * batch.mask.shape[1]
        mean = batch.reward.sum() / count
        squares = ((batch.reward - mean) ** 2).sum(where=batch.mask.any(1, keepdims=True))
        shift, total = mean - self.mean, self.seen + count
        spread = self.variance * self.seen + squares / jnp.maximum(count - 1, 1) * count
        spread += shift**2 * self.seen * count / total
        return Moments(self.mean + shift * count / total, spread / total, total)


@dataclasses.dataclass(frozen=True, kw_only=True)
class IPPO(ActorCritic):
    """Each agent's critic sees its own observation. The learner's `extra` holds the rewards' moments."""

    default_t_max: ClassVar[int] = 20_050_000

    optimizer: Literal["rmsprop", "adam"] = "adam"
    lr: float = 3e-4
    batch_size: int = 10
    batch_size_run: int = 10
    rnn_hidden_dim: int = 128  # the critic's width too
    obs_last_action: bool = False
    test_greedy: bool = False
    epochs: int = 4
    eps_clip: float = 0.2
    entropy_coef: float = 0.001
    q_nstep: int = 5
    target_tau: float = 0.01
    standardise_rewards: bool = True
    epymarl_returns: bool = False  # reproduces its bug: bootstrapping from beyond an episode's end

    def init(self, spec: EnvSpec, key: Array) -> Learner:
        return super().init(spec, key)._replace(extra=Moments(*jnp.array([0, 1, 1e-4])))

    def critic(self, spec: EnvSpec) -> Critic:
        return Critic(self.rnn_hidden_dim, 1)

    def critic_inputs(self, spec: EnvSpec, slot: Slot) -> Array:
        return jnp.concatenate([slot.view.obs, jnp.eye(spec.n_agents)], axis=-1)

    def targets(self, spec: EnvSpec, learner: Learner, batch: Batch) -> Array:
        """[S, B, N], from rewards standardised by moments that include this batch."""
        reward, moments = batch.reward, learner.extra.merge(batch)
        if self.standardise_rewards:
            reward = jnp.where(batch.mask, (reward - moments.mean) / jnp.sqrt(moments.variance), 0)

        def value(slot: Slot) -> Array:
            return self.criticise(spec, learner.target["critic"], slot)[:, 0]

        values = batch.map(value)
        if not self.epymarl_returns:
            return n_step_returns(batch, reward, values, self.gamma, self.q_nstep)
        # Within n steps of the longest episode's end, every episode bootstraps from whatever is in that slot.
        longest = batch.episodes.length.max()
        last = jnp.where(
            (batch.episodes.length == longest)[:, None], values[longest], value(blank_slot(spec))
        )
        left = (longest - jnp.arange(len(reward)))[:, None, None]
        returns = n_step_returns(batch, reward, values * batch.mask[..., None], self.gamma, self.q_nstep)
        return returns + jnp.where(left <= self.q_nstep, self.gamma ** jnp.maximum(left, 0) * last, 0)

    def update(self, spec: EnvSpec, learner: Learner, batch: Batch, clock: Clock) -> tuple[Learner, Stats]:
        returns = self.targets(spec, learner, batch)

        def epoch(carry: tuple[Learner, Array], first: Array) -> tuple[Any, Stats]:
            learner, old_logits = carry
            tape, actor = self.unroll_actor(spec, learner.params, batch)
            old_logits = jnp.where(first, actor.logits, old_logits)
            # The critic's gradient comes from its loss alone, and the actor's too, so one pass serves both.
            loss = functools.partial(self._loss, spec)
            grads, stats = batch.gradient(loss, tape, (returns, old_logits))
            for name in ("critic", "agent"):
                learner, stats[f"{name}_grad_norm"] = self.train_network(learner, name, grads[name], self.lr)
            return (learner, old_logits), stats

        carry = learner, jnp.zeros((*returns.shape, spec.n_actions))
        (learner, _), stats = jax.lax.scan(epoch, carry, jnp.arange(self.epochs) == 0)
        critic = optax.incremental_update(learner.params["critic"], learner.target["critic"], self.target_tau)
        learner = learner._replace(target={"critic": critic}, extra=learner.extra.merge(batch))
        return learner, jax.tree.map(lambda x: x[-1], stats)

    def _loss(
        self, spec: EnvSpec, params: Params, slot: Slot, actor: Actor, data: tuple[Array, Array]
    ) -> Any:
        returns, old_logits = data
        value = self.criticise(spec, params["critic"], slot)[:, 0]
        advantage, critic_loss = jax.lax.stop_gradient(returns - value), ((returns - value) ** 2).mean()

        pi, old_pi = (
            jnp.exp(self.log_policy(x, slot.view.avail_actions, 0.0)) for x in (actor.logits, old_logits)
        )
        ratio = (chosen(pi, slot.actions) + 1e-10) / (chosen(old_pi, slot.actions) + 1e-10)
        surrogate = jnp.minimum(
            ratio * advantage, ratio.clip(1 - self.eps_clip, 1 + self.eps_clip) * advantage
        )
        pg_loss = actor.loss - (surrogate - self.entropy_coef * (pi * jnp.log(pi + 1e-10)).sum(-1)).mean()
        return critic_loss + pg_loss, {
            "critic_loss": critic_loss,
            "td_error_abs": abs(advantage),
            "q_taken_mean": value,
            "target_mean": returns,
            "advantage_mean": advantage,
            "pg_loss": pg_loss,
            "pi_max": pi.max(-1),
        }


@dataclasses.dataclass(frozen=True, kw_only=True)
class MAPPO(IPPO):
    """The critic sees the global state."""

    def critic_inputs(self, spec: EnvSpec, slot: Slot) -> Array:
        return jnp.concatenate(
            [jnp.tile(slot.view.state, (spec.n_agents, 1)), jnp.eye(spec.n_agents)], axis=-1
        )
