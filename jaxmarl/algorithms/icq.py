"""ICQ (Yang et al., 2021), as OffPyMARL trains it. Shapes: S timesteps, B episodes, N agents, A actions."""

import dataclasses
from functools import partial
from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.algorithms.actor_critic import ActorCritic, PolicyStep
from jaxmarl.algorithms.common_settings import idle_with_own
from jaxmarl.algorithms.exploration import annealed, log_softmax_with_epsilon
from jaxmarl.algorithms.losses import checked_loss, with_sown
from jaxmarl.algorithms.optimisers import LearningRate, Optimisers, by_network
from jaxmarl.algorithms.returns import lambda_returns
from jaxmarl.algorithms.settings import coefficient, fraction, setting, size
from jaxmarl.algorithms.state import Learner, Targets
from jaxmarl.data.batch import Batch
from jaxmarl.data.episodes import Timestep
from jaxmarl.data.feeds import Feed, Replay
from jaxmarl.data.padded import time_and_episodes_swapped
from jaxmarl.data.trees import Params, PyTree, Stats, entry, select
from jaxmarl.networks.calling import logged
from jaxmarl.networks.controllers import Steps
from jaxmarl.networks.icq import AgentShares, DuellingCritic
from jaxmarl.networks.mixing import chosen
from jaxmarl_envs.contract import EnvSpec

_LOGGED = ("critic_loss", "critic_grad_norm", "td_error_abs", "q_taken_mean", "target_mean", "loss")


def across_episodes(scores: Array) -> Array:
    """B times the softmax over the B episodes of one time step, which are the first axis.

    As in the original, episodes that have ended take part, with inputs of zero and the first action.
    """
    return len(scores) * jax.nn.softmax(scores, axis=0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ICQ(ActorCritic):
    """Values and imitates only the dataset's actions, and weighs each by how good it is.

    The team's value is Σ_i k_i(s) Q_i. The critic and the mixer, which gives k, are trained first, so `loss`
    is the actors' alone. Its `targets.value`, [N], holds each agent's weight.
    """

    needs_dataset: ClassVar[bool] = True
    values_actions: ClassVar[bool] = True
    has_a_lane_for_each_episode: ClassVar[bool] = True

    critic_lr: LearningRate = coefficient(5e-4)  # of the mixer too
    td_lambda: float = fraction(0.93)
    target_update_interval: int = setting(60, sweep=True, above=0)  # updates
    icq_alpha: float = setting(0.1, sweep=True, above=0)  # the temperature of the actors' weights
    icq_beta: float = setting(1000.0, sweep=True, above=0)  # that of the bootstrap values'
    epsilon_start: float = fraction(0.5)  # the share of a uniform draw in the policy that is trained
    epsilon_finish: float = fraction(0.05)
    epsilon_anneal_time: int = setting(500_000, sweep=True, above=0)
    mask_before_softmax: bool = False
    critic_hidden_dim: int = size(256)
    mixing_embed_dim: int = size(32)

    def learn(self, learner: Learner, batch: Batch) -> tuple[Learner, Stats]:
        returns = self.returns(learner, batch)
        learner, critic_stats = self._train_critic(learner, batch, returns)

        def whole_loss(params: PyTree, now: Timestep, steps: Steps, targets: Targets) -> tuple[Array, Stats]:
            old_logits = jax.lax.stop_gradient(steps.outputs)
            step = PolicyStep(now, steps.outputs, old_logits, steps.hidden, extra=steps.extra)
            own = self.loss(learner._replace(params=learner.params | params), step, targets)
            return with_sown(checked_loss(own, f"{self.class_name}.loss"), "loss", _LOGGED, agent=steps.sown)

        trained = {name: x for name, x in learner.params.items() if name not in ("critic", "mixer")}
        actors = batch.run(self.actors(learner.spec), trained)[0]
        grads, stats = actors.gradient(whole_loss, Targets(returns, self.actor_weights(learner, batch)))
        grads, stats = self.add_batch_loss(learner, batch, grads, critic_stats | batch.means(stats))
        learner, norms = self.apply(learner, grads, stats["loss"])
        return learner, stats | {"agent_grad_norm": norms["grad_norm"]}

    def bootstrap(self, learner: Learner, timestep: Timestep) -> Array:
        """The team's value of the dataset's actions under the target networks, a scalar."""
        q = chosen(self.criticise(learner.spec, learner.target, timestep), timestep.actions)
        return self.shares(learner.spec, learner.target, timestep) @ q

    def loss(self, learner: Learner, step: PolicyStep, targets: Targets) -> tuple[Array, Stats]:
        log_pi = self.log_policy(step.logits, step.timestep.view.avail_actions, self.epsilon(learner.t_env))
        return -(targets.value * chosen(log_pi, step.timestep.actions)).mean(), {}

    def returns(self, learner: Learner, batch: Batch) -> Array:
        """[S, B]."""
        timesteps = time_and_episodes_swapped(batch.padded().timesteps)

        def values_at(_: PyTree, t: Array) -> tuple[PyTree, Array]:
            values = jax.vmap(partial(self.bootstrap, learner))(entry(timesteps, t))
            return (), across_episodes(values / self.icq_beta) * values

        values = batch.scan_rows(values_at, ())[1]
        return lambda_returns(batch.reward, self.gamma * batch.discount, values, self.td_lambda, batch.mask)

    def actor_weights(self, learner: Learner, batch: Batch) -> Array:
        """[S, B, N]: each agent's share k, times the softmax of its advantages across the episodes."""
        spec, padded, epsilon = learner.spec, batch.padded(), self.epsilon(learner.t_env)
        logits = padded.run(self.actors(spec), learner.params).outputs
        available = padded.avail_actions & padded.filled[..., None, None]
        allowed = padded.avail_actions | (not self.mask_before_softmax)
        # The baseline's probabilities are not renormalised over the available actions.
        probabilities = available * jnp.exp(log_softmax_with_epsilon(logits, allowed, epsilon, True))
        rows = time_and_episodes_swapped((padded.timesteps, probabilities))

        def weights_at(_: PyTree, t: Array) -> tuple[PyTree, Array]:
            timesteps, probabilities = entry(rows, t)
            q = jax.vmap(partial(self.criticise, spec, learner.params))(timesteps)
            advantages = chosen(q, timesteps.actions) - (probabilities * q).sum(-1)
            shares = jax.vmap(partial(self.shares, spec, learner.params))(timesteps)
            return (), shares * across_episodes(advantages / self.icq_alpha)

        return batch.scan_rows(weights_at, ())[1]

    def shares(self, spec: EnvSpec, params: dict[str, Params], timestep: Timestep) -> Array:
        """k, [N]."""
        mixer = AgentShares(spec.n_agents, self.mixing_embed_dim)
        return jnp.asarray(mixer.apply({"params": params["mixer"]}, timestep.view.state))

    def log_policy(self, logits: Array, available: Array, epsilon: Array | float = 0.0) -> Array:
        return log_softmax_with_epsilon(logits, available, epsilon, self.mask_before_softmax)

    def epsilon(self, t_env: Array) -> Array:
        return annealed(self.epsilon_start, self.epsilon_finish, self.epsilon_anneal_time, t_env)

    def update_target(self, learner: Learner) -> Learner:
        return learner.with_synced_target(learner.episode, self.target_update_interval)

    def built_in_critic(self, spec: EnvSpec) -> nn.Module:
        return DuellingCritic(self.critic_hidden_dim, spec.n_actions)

    def init_params(self, spec: EnvSpec, key: Array) -> dict[str, Params]:
        key, mixer_key = jax.random.split(key)
        mixer = AgentShares(spec.n_agents, self.mixing_embed_dim).init(mixer_key, jnp.zeros(spec.state_size))
        return super().init_params(spec, key) | {"mixer": mixer["params"]}

    def learning_rate(self, network: str) -> LearningRate:
        return self.critic_lr if network in ("critic", "mixer") else self.lr

    @property
    def optimisers(self) -> Optimisers:
        """The critic and the mixer are clipped by their joint norm."""
        return dataclasses.replace(super().optimisers, optimizer=by_network(self.optimizer), together=True)

    @property
    def feed(self) -> Feed:
        return Replay(self.batch_size, self.batch_size)

    def idle_settings(self) -> dict[str, str]:
        return super().idle_settings() | idle_with_own("critic", self.critic, "critic_hidden_dim")

    def _train_critic(self, learner: Learner, batch: Batch, returns: Array) -> tuple[Learner, Stats]:
        """One optimiser step for each time step, from the first to the last."""
        is_played, critic = batch.mask.any(1), self.critic_team(learner.spec)

        def step(before: Learner, t: Array) -> tuple[Learner, Stats]:
            timesteps, mask = batch.row(t), batch.mask[t]

            def mean(values: Array) -> Array:
                return jnp.where(mask, values, 0).sum() / jnp.maximum(mask.sum(), 1)

            def critic_loss(params: PyTree) -> tuple[Array, Stats]:
                _, q, sown, _ = jax.vmap(partial(critic.step, params["critic"], ()))(timesteps)
                shares = jax.vmap(partial(self.shares, learner.spec, params))(timesteps)
                total, sown = (shares * chosen(q, timesteps.actions)).sum(-1), jax.tree.map(mean, sown)
                stats = {"td_error_abs": mean(abs(total - returns[t])), "target_mean": mean(returns[t])}
                stats |= {"q_taken_mean": mean(total)} | logged(_LOGGED, critic=sown)
                return mean((total - returns[t]) ** 2) + sown.loss, stats

            params = {name: before.params[name] for name in ("critic", "mixer")}
            (loss, stats), grads = jax.value_and_grad(critic_loss, has_aux=True)(params)
            trained, norms = self.apply(before, grads, loss)
            stats |= {"critic_loss": loss, "critic_grad_norm": norms["grad_norm"]}
            return select(is_played[t], trained, before), stats

        learner, stats = batch.scan_rows(step, learner)
        return learner, jax.tree.map(lambda x: x.mean(where=is_played), stats)
