"""IPPO (de Witt et al., 2020) and MAPPO (Yu et al., 2022): one PPO, with the settings of two originals.

The defaults are EPyMARL's, and `preset=yu` gives those of Yu et al.
Shapes: a batch of S rows in R lanes, N agents.
"""

import dataclasses
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.algorithms.actor_critic import PolicyStep, blank_timestep
from jaxmarl.algorithms.moments import Moments, ValueNorm
from jaxmarl.algorithms.ppo_losses import clipped_policy_loss, clipped_value_loss
from jaxmarl.algorithms.ppo_settings import PPOSettings
from jaxmarl.algorithms.returns import gae, n_step_returns
from jaxmarl.algorithms.state import Clock, Learner, LearnerState, Targets, Update
from jaxmarl.data.batch import Batch
from jaxmarl.data.episodes import Timestep
from jaxmarl.data.minibatches import Minibatches
from jaxmarl.data.trees import Params, PyTree, Stats
from jaxmarl.networks.agent_team import Steps
from jaxmarl.networks.mixing import chosen
from jaxmarl_envs.contract import EnvSpec


class Rollout(NamedTuple):
    """What the weights that played make of their batch. All arrays begin with [S, R]."""

    logits: Array  # [N, A]
    value: Array | None  # [N], in the critic's own units; None if no setting needs it
    hidden: PyTree  # of the actors and the critic, after each step; only chunks need it
    alive: Array  # bool[N]


class _Constants(NamedTuple):
    """What the loss of one step is given besides the networks' outputs."""

    targets: Targets
    old_logits: Array
    old_value: Array | None
    advantage: Array | None
    alive_weight: Array


@dataclasses.dataclass(frozen=True, kw_only=True)
class IPPO(PPOSettings):
    """Each agent's critic sees its own observation.

    `loss` is the sum of the actors' and the critic's. The learner's `extra` holds the rewards' moments, and
    with `use_valuenorm` it is a pair of those and the returns'.
    """

    def bootstrap(self, learner: Learner, timestep: Timestep) -> Array:
        return self.criticise(learner.spec, self._bootstrap_weights(learner), timestep)[:, 0]

    def loss(self, learner: Learner, step: PolicyStep, targets: Targets) -> tuple[Array, Stats]:
        assert step.value is not None and step.advantage is not None and step.alive_weight is not None
        actions, available = step.timestep.actions, step.timestep.view.avail_actions
        critic_loss = clipped_value_loss(
            step.value,
            step.value if step.old_value is None else step.old_value,
            targets.returns,
            self.eps_clip if self.use_clipped_value_loss else None,
            self.huber_delta if self.use_huber_loss else None,
        )
        critic_loss = (critic_loss * (step.alive_weight if self.use_value_active_masks else 1)).mean()

        pi, old_pi = (jnp.exp(self.log_policy(x, available)) for x in (step.logits, step.old_logits))
        ratio = (chosen(pi, actions) + 1e-10) / (chosen(old_pi, actions) + 1e-10)
        weight = step.alive_weight if self.use_policy_active_masks else 1
        entropy = (-(pi * jnp.log(pi + 1e-10)).sum(-1) * weight).mean()
        pg_loss = (clipped_policy_loss(ratio, step.advantage, self.eps_clip) * weight).mean()
        pg_loss -= self.entropy_coef * entropy
        return self.value_loss_coef * critic_loss + pg_loss, {
            "critic_loss": critic_loss,
            "td_error_abs": abs(targets.returns - step.value),
            "q_taken_mean": step.value,
            "target_mean": targets.returns,
            "advantage_mean": step.advantage,
            "pg_loss": pg_loss,
            "pi_max": pi.max(-1),
            "dist_entropy": entropy,
            "ratio": ratio,
        }

    def init_learner(self, spec: EnvSpec, key: Array, own_networks: dict[str, Params]) -> LearnerState:
        state = super().init_learner(spec, key, own_networks)
        return self._with_statistics(state, Moments.initial(), ValueNorm.initial())

    def learn(self, spec: EnvSpec, state: LearnerState, batch: Batch, clock: Clock) -> Update:
        learner, (moments, norm) = state.as_learner(spec, clock.t_env), self._statistics(state)
        moments, played = moments.merge(batch), self.replayed(learner, batch)
        targets, advantage = self.targets(learner, batch, played, moments, norm)
        parts = Minibatches(batch, self.chunk_length(spec), self.num_mini_batch)
        hidden = played.hidden if self.data_chunk_length else self._initial_hidden(spec)

        def one_step(carry: tuple[LearnerState, ValueNorm], count: Array) -> tuple[PyTree, Stats]:
            (state, norm), part = carry, parts.part(*jnp.divmod(count, self.num_mini_batch))
            own, scaled = batch.with_mask(part.mask), targets
            if self.use_valuenorm:
                norm = norm.merge(own.mean(targets.returns), own.mean(targets.returns**2))
                scaled = jax.tree.map(norm.normalised, targets)
            alive_weight = played.alive / jnp.maximum(own.mean(played.alive), 1e-6)
            constants = _Constants(scaled, played.logits, played.value, advantage, alive_weight)
            # The critic's gradient comes from its loss alone, and the actor's too, so one pass serves both.
            network, loss = partial(self._unroll, spec), partial(self._whole_loss, learner)
            grads, stats = parts.gradient(part, network, loss, state.params, hidden, constants)
            state, norms = self.train_networks(state, grads, stats["loss"])
            return (state, norm), stats | norms

        (state, norm), stats = jax.lax.scan(
            one_step, (state, norm), jnp.arange(self.epochs * self.num_mini_batch)
        )
        if self.target_update_interval is None:
            state = state.with_target_moved(self.target_tau)
        else:
            updates = (clock.episode + self.batch_size_run) // self.batch_size
            state = state.with_synced_target(updates, self.target_update_interval)
        last_epoch = jax.tree.map(lambda x: x[-self.num_mini_batch :].mean(), stats)
        return Update(self._with_statistics(state, moments, norm), last_epoch)

    def replayed(self, learner: Learner, batch: Batch) -> Rollout:
        """One pass along the whole episodes."""
        spec, critic = learner.spec, self.critic_team(learner.spec)
        needs_value = self.fixes_advantages or self.use_clipped_value_loss or not self.use_target_critic

        def block(hidden: PyTree, timesteps: Timestep) -> tuple[PyTree, Rollout]:
            hidden, (actors, critics) = self._unroll(spec, learner.params, hidden, timesteps)
            kept = (actors.hidden, critics.hidden if critics else ()) if self.data_chunk_length else ()
            if needs_value and not critics:
                criticise = partial(critic.step, learner.params["critic"], critic.initial_hidden())
                critics = batch.each(criticise)(timesteps)
            value = critics.outputs[..., 0] if needs_value and critics else None
            return hidden, Rollout(actors.outputs, value, kept, timesteps.view.alive)

        return batch.unroll(block, self._initial_hidden(spec))

    def targets(
        self, learner: Learner, batch: Batch, played: Rollout, moments: Moments, norm: ValueNorm
    ) -> tuple[Targets, Array | None]:
        """Returns and bootstrap values in the rewards' units, and any fixed advantages, all [S, R, N]."""
        unscaled = norm.denormalised if self.use_valuenorm else lambda values: values
        values = unscaled(self._bootstraps(learner, batch, played))
        reward = (moments.standardised(batch) if self.standardise_rewards else batch).reward
        if self.gae_lambda is not None:
            mask, ahead = batch.mask[..., None], jnp.concatenate([values, values[:1]])
            discounts = self.gamma * batch.discount[..., None]
            returns = values + gae(reward[..., None], discounts, ahead, self.gae_lambda, mask)
        elif self.epymarl_returns:
            returns = self._epymarl_returns(learner, batch, reward, values)
        else:
            returns = n_step_returns(batch, reward, values, self.gamma, self.q_nstep)
        if not self.fixes_advantages:
            return Targets(returns, values), None
        assert played.value is not None
        advantage = returns - unscaled(played.value)
        if self.normalise_advantages:
            counts = batch.mask[..., None] & played.alive
            advantage = (advantage - advantage.mean(where=counts)) / (advantage.std(where=counts) + 1e-5)
        return Targets(returns, values), advantage

    def _bootstraps(self, learner: Learner, batch: Batch, played: Rollout) -> Array:
        critic = self.critic_team(learner.spec)
        if self.overrides("bootstrap") or (self.use_target_critic and not critic.is_recurrent):
            return self.bootstraps(learner, batch)
        if not self.use_target_critic:
            assert played.value is not None
            return played.value
        unroll = partial(critic.unroll, learner.target["critic"])
        return batch.unroll(unroll, critic.initial_hidden()).outputs[..., 0]

    def _bootstrap_weights(self, learner: Learner) -> dict[str, Params]:
        return learner.target if self.use_target_critic else learner.params

    def _epymarl_returns(self, learner: Learner, batch: Batch, reward: Array, values: Array) -> Array:
        """Within n steps of the longest episode's end, each bootstraps from whatever it holds there."""
        longest, padding = batch.episodes.length.max(), self.bootstrap(learner, blank_timestep(learner.spec))
        endings = jax.vmap(lambda timestep: self.bootstrap(learner, timestep))(batch.endings())
        last = jnp.where((batch.episodes.length == longest)[:, None], endings, padding)
        left = (longest - jnp.arange(len(reward)))[:, None, None]
        returns = n_step_returns(batch, reward, values * batch.mask[..., None], self.gamma, self.q_nstep)
        return returns + jnp.where(left <= self.q_nstep, self.gamma ** jnp.maximum(left, 0) * last, 0)

    def _initial_hidden(self, spec: EnvSpec) -> PyTree:
        critic = self.critic_team(spec)
        return self.agents(spec).initial_hidden(), critic.initial_hidden() if critic.is_recurrent else ()

    def _unroll(
        self, spec: EnvSpec, params: PyTree, hidden: PyTree, timesteps: Timestep
    ) -> tuple[PyTree, tuple[Steps, Steps | None]]:
        """A critic without memory is left to the loss, so that no forward pass keeps its activations."""
        last, actors = self.agents(spec).unroll(params["agent"], hidden[0], timesteps)
        if not (critic := self.critic_team(spec)).is_recurrent:
            return (last, ()), (actors, None)
        critics_last, critics = critic.unroll(params["critic"], hidden[1], timesteps)
        return (last, critics_last), (actors, critics)

    def _whole_loss(
        self, learner: Learner, params: PyTree, now: Timestep, outputs: PyTree, constants: _Constants
    ) -> tuple[Array, Stats]:
        (actors, critics), critic = outputs, self.critic_team(learner.spec)
        critics = critics or critic.step(params["critic"], critic.initial_hidden(), now)
        value, advantage = critics.outputs[:, 0], constants.advantage
        if advantage is None:
            advantage = jax.lax.stop_gradient(constants.targets.returns - value)
        step = PolicyStep(
            timestep=now,
            logits=actors.outputs,
            old_logits=constants.old_logits,
            hidden=actors.hidden,
            value=value,
            old_value=constants.old_value,
            advantage=advantage,
            alive_weight=constants.alive_weight,
        )
        own = self.loss(learner._replace(params=params), step, constants.targets)
        return self.with_sown(own, "loss", agent=actors.sown, critic=critics.sown)

    def _statistics(self, state: LearnerState) -> tuple[Moments, ValueNorm]:
        return state.extra if self.use_valuenorm else (state.extra, ValueNorm.initial())

    def _with_statistics(self, state: LearnerState, moments: Moments, norm: ValueNorm) -> LearnerState:
        return state._replace(extra=(moments, norm) if self.use_valuenorm else moments)


@dataclasses.dataclass(frozen=True, kw_only=True)
class MAPPO(IPPO):
    """The critic sees the global state, or each agent's part of a state that is by agent."""

    def critic_features(self, spec: EnvSpec, timestep: Timestep) -> Array:
        state = timestep.view.state
        return (
            state.reshape(spec.n_agents, -1)
            if spec.state_is_by_agent
            else jnp.tile(state, (spec.n_agents, 1))
        )
