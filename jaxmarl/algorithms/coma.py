"""COMA (Foerster et al., 2018), as PyMARL trains it. Shapes: S timesteps, B episodes, N agents, A actions."""

import dataclasses
from functools import partial
from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.algorithms.actor_critic import ActorCritic, PolicyStep
from jaxmarl.algorithms.exploration import annealed, log_softmax_with_epsilon
from jaxmarl.algorithms.losses import checked_loss, with_sown
from jaxmarl.algorithms.optimisers import LearningRate
from jaxmarl.algorithms.returns import lambda_returns
from jaxmarl.algorithms.settings import coefficient, fraction, setting
from jaxmarl.algorithms.state import Learner, LearnerState, Targets
from jaxmarl.data.batch import Batch
from jaxmarl.data.episodes import Timestep
from jaxmarl.data.trees import Params, PyTree, Stats, select
from jaxmarl.networks.calling import logged
from jaxmarl.networks.controllers import Steps
from jaxmarl.networks.critics import MLPCritic
from jaxmarl.networks.mixing import chosen
from jaxmarl_envs.contract import EnvSpec

_LOGGED = ("critic_loss", "critic_grad_norm", "td_error_abs", "q_taken_mean", "target_mean", "coma_loss")


@dataclasses.dataclass(frozen=True, kw_only=True)
class COMA(ActorCritic):
    """Each actor's advantage is the joint action's value, less its mean over that actor's own actions.

    The critic is trained first, so `loss` is the actors' alone. Its `targets.value`, [N, A], holds the
    critic's value of each action. The learner's `extra` counts critic steps.
    """

    env_defaults: ClassVar[dict[str, bool]] = {"state_last_action": False}
    needs_own_episodes: ClassVar[bool] = True
    values_actions: ClassVar[bool] = True
    has_a_lane_for_each_episode: ClassVar[bool] = True  # the critic learns from one time step at a time

    batch_size: int = 8
    batch_size_run: int = 8
    epsilon_start: float = fraction(0.5)
    epsilon_finish: float = fraction(0.01)
    epsilon_anneal_time: int = setting(100_000, sweep=True, above=0)
    critic_lr: LearningRate = coefficient(5e-4)
    td_lambda: float = fraction(0.8)
    mask_before_softmax: bool = False
    target_update_interval: int = setting(200, sweep=True, above=0)  # critic steps

    def bootstrap(self, learner: Learner, timestep: Timestep) -> Array:
        return chosen(self.criticise(learner.spec, learner.target, timestep), timestep.actions)

    def loss(self, learner: Learner, step: PolicyStep, targets: Targets) -> tuple[Array, Stats]:
        q, actions = targets.value, step.timestep.actions
        log_pi = self.log_policy(step.logits, step.timestep.view.avail_actions, self.epsilon(learner.t_env))
        advantage = jax.lax.stop_gradient(chosen(q, actions) - (jnp.exp(log_pi) * q).sum(-1))
        loss = -(advantage * chosen(log_pi, actions)).mean()
        return loss, {"advantage_mean": advantage, "pi_max": jnp.exp(log_pi.max(-1))}

    def epsilon(self, t_env: Array) -> Array:
        return annealed(self.epsilon_start, self.epsilon_finish, self.epsilon_anneal_time, t_env)

    def learning_rate(self, network: str) -> LearningRate:
        return self.critic_lr if network == "critic" else self.lr

    def init_learner(self, params: dict[str, Params]) -> LearnerState:
        return super().init_learner(params)._replace(extra=jnp.int32(0))

    def built_in_critic(self, spec: EnvSpec) -> nn.Module:
        return MLPCritic(128, spec.n_actions)

    def critic_inputs(self, spec: EnvSpec, timestep: Timestep) -> Array:
        n, own = spec.n_agents, jnp.eye(spec.n_agents)
        actions, last = (jax.nn.one_hot(a, spec.n_actions) for a in (timestep.actions, timestep.last_actions))
        others = ((1 - own)[..., None] * actions).reshape(n, -1)
        state, last = (jnp.tile(x.ravel(), (n, 1)) for x in (timestep.view.state, last))
        return jnp.concatenate([state, timestep.view.obs, others, last, own], axis=-1)

    def log_policy(self, logits: Array, available: Array, epsilon: Array | float = 0.0) -> Array:
        return log_softmax_with_epsilon(logits, available, epsilon, self.mask_before_softmax)

    def returns(self, learner: Learner, batch: Batch) -> Array:
        """[S, B, N]."""
        values = self.bootstraps(learner, batch)
        return lambda_returns(batch.reward, self.gamma * batch.discount, values, self.td_lambda, batch.mask)

    def learn(self, learner: Learner, batch: Batch) -> tuple[Learner, Stats]:
        returns = self.returns(learner, batch)
        learner, q, critic_stats = self._train_critic(learner, batch, returns)

        def whole_loss(params: PyTree, now: Timestep, steps: Steps, targets: Targets) -> tuple[Array, Stats]:
            step = PolicyStep(
                now, steps.outputs, jax.lax.stop_gradient(steps.outputs), steps.hidden, extra=steps.extra
            )
            own = self.loss(learner._replace(params=learner.params | params), step, targets)
            own = checked_loss(own, f"{self.class_name}.loss")
            return with_sown(own, "coma_loss", critic_stats, agent=steps.sown)

        trained = {name: params for name, params in learner.params.items() if name != "critic"}
        actors = batch.run(self.actors(learner.spec), trained)[0]
        grads, stats = actors.gradient(whole_loss, Targets(returns, q))
        grads, stats = self.add_batch_loss(
            learner, batch, grads, critic_stats | batch.means(stats), "coma_loss"
        )
        learner, norms = self.apply(learner, grads, stats["coma_loss"])
        return learner, stats | norms

    def update_target(self, learner: Learner) -> Learner:
        return learner.with_synced_target(learner.extra, self.target_update_interval)

    def _train_critic(self, learner: Learner, batch: Batch, returns: Array) -> tuple[Learner, Array, Stats]:
        """One optimiser step for each time step, from the last to the first.

        Also returns the values [S, B, N, A] that the critic gave just before each step, for the actors.
        """
        is_played, critic = batch.mask.any(1), self.critic_team(learner.spec)

        def step(before: Learner, t: Array) -> tuple[Learner, tuple[Array, Stats]]:
            timesteps, mask = batch.row(t), batch.mask[t]

            def mean(values: Array) -> Array:
                return jnp.where(mask, values.mean(-1), 0).sum() / jnp.maximum(mask.sum(), 1)

            def critic_loss(params: PyTree) -> tuple[Array, tuple[Array, Stats]]:
                _, q, sown, _ = jax.vmap(partial(critic.step, params["critic"], ()))(timesteps)
                sown = jax.tree.map(lambda values: mean(values[:, None]), sown)
                loss = mean((chosen(q, timesteps.actions) - returns[t]) ** 2) + sown.loss
                return loss, (q, logged(_LOGGED, critic=sown))

            (loss, (q, sown)), grads = jax.value_and_grad(critic_loss, has_aux=True)(
                {"critic": before.params["critic"]}
            )
            trained, stats = self.apply(before, grads, loss)
            taken = chosen(q, timesteps.actions)
            stats |= sown | {"critic_loss": loss, "td_error_abs": mean(abs(taken - returns[t]))}
            stats |= {"q_taken_mean": mean(taken), "target_mean": mean(returns[t])}
            return select(is_played[t], trained._replace(extra=before.extra + 1), before), (q, stats)

        learner, (q, stats) = batch.scan_rows(step, learner, reverse=True)
        return learner, q, jax.tree.map(lambda x: x.mean(where=is_played), stats)
