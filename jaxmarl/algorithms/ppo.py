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

from jaxmarl.algorithms.actor_critic import PolicyStep
from jaxmarl.algorithms.base import default
from jaxmarl.algorithms.losses import checked_loss, with_sown
from jaxmarl.algorithms.moments import Moments, ValueNorm
from jaxmarl.algorithms.ppo_losses import clipped_policy_loss, clipped_value_loss
from jaxmarl.algorithms.ppo_returns import EPyMARLReturns, LambdaReturns, NStepReturns
from jaxmarl.algorithms.ppo_settings import PPOSettings
from jaxmarl.algorithms.state import Learner, LearnerState, Targets
from jaxmarl.data.batch import Batch
from jaxmarl.data.episodes import Timestep
from jaxmarl.data.minibatches import Minibatches
from jaxmarl.data.packing import Layout
from jaxmarl.data.passes import Recurrent
from jaxmarl.data.trees import Params, PyTree, Stats
from jaxmarl.networks.calling import NOTHING_SOWN, Sown
from jaxmarl.networks.controllers import Steps, blank_timestep
from jaxmarl.networks.mixing import chosen
from jaxmarl_common.errors import require
from jaxmarl_envs.contract import EnvSpec


class Rollout(NamedTuple):
    """What the weights that played make of their batch. All arrays begin with [S, R]."""

    logits: Array  # [N, A]
    value: Array | None  # [N], in the critic's own units; None if no setting needs it
    hidden: tuple[PyTree, PyTree]  # of the actors and of the critic, after each step; only chunks need it
    alive: Array  # bool[N]


class _Constants(NamedTuple):
    """What the loss of one step is given besides the networks' outputs."""

    targets: Targets
    old_logits: Array
    old_value: Array | None
    advantage: Array | None
    alive_weight: Array


@dataclasses.dataclass(frozen=True, kw_only=True)
class PPO(PPOSettings):
    """What IPPO and MAPPO share.

    `loss` is the sum of the actors' and the critic's. The learner's `extra` holds the rewards' moments, and
    with `use_valuenorm` it is a pair of those and the returns'.
    """

    @default
    def bootstrap(self, learner: Learner, timestep: Timestep) -> Array:
        weights = learner.target if self.use_target_critic else learner.params
        return self.criticise(learner.spec, weights, timestep)[:, 0]

    def loss(self, learner: Learner, step: PolicyStep, targets: Targets) -> tuple[Array, Stats]:
        assert step.value is not None and step.alive_weight is not None
        weight = step.alive_weight if self.use_value_active_masks else jnp.ones(())
        critic_loss, critic_stats = self.critic_loss(step.value, step.old_value, targets.returns, weight)
        actor_loss, actor_stats = self.actor_loss(step)
        return critic_loss + actor_loss, critic_stats | actor_stats

    def actor_loss(self, step: PolicyStep) -> tuple[Array, Stats]:
        assert step.advantage is not None and step.alive_weight is not None
        actions, available = step.timestep.actions, step.timestep.view.avail_actions
        pi, old_pi = (jnp.exp(self.log_policy(x, available)) for x in (step.logits, step.old_logits))
        ratio = (chosen(pi, actions) + 1e-10) / (chosen(old_pi, actions) + 1e-10)
        weight = step.alive_weight if self.use_policy_active_masks else 1
        entropy = (-(pi * jnp.log(pi + 1e-10)).sum(-1) * weight).mean()
        loss = (clipped_policy_loss(ratio, step.advantage, self.eps_clip) * weight).mean()
        loss -= self.entropy_coef * entropy
        stats = {"pg_loss": loss, "dist_entropy": entropy, "ratio": ratio}
        return loss, stats | {"advantage_mean": step.advantage, "pi_max": pi.max(-1)}

    def critic_loss(
        self, value: Array, old_value: Array | None, returns: Array, weight: Array
    ) -> tuple[Array, Stats]:
        """Of one step, times `value_loss_coef`. Its arguments are [N]."""
        losses = clipped_value_loss(
            value,
            value if old_value is None else old_value,
            returns,
            self.eps_clip if self.use_clipped_value_loss else None,
            self.huber_delta if self.use_huber_loss else None,
        )
        loss = (losses * weight).mean()
        stats = {"td_error_abs": abs(returns - value), "q_taken_mean": value, "target_mean": returns}
        return self.value_loss_coef * loss, stats | {"critic_loss": loss}

    def learn(self, learner: Learner, batch: Batch) -> tuple[Learner, Stats]:
        played, networks = self.replayed(learner, batch), self.networks(learner.spec)
        targets, advantage = self.targets(learner, batch, played)
        minibatches = Minibatches(batch, self.chunk_length(learner.spec))

        def one_step(learner: Learner, count: Array) -> tuple[Learner, Stats]:
            part = minibatches.part(self.num_mini_batch, count)
            learner, scaled = self.normalised(learner, part.batch, targets)
            alive_weight = part.batch.weights(played.alive)
            constants = _Constants(scaled, played.logits, played.value, advantage, alive_weight)
            # The critic's gradient comes from its loss alone, and the actor's too, so one pass serves both.
            loss = partial(self._whole_loss, learner)
            grads, stats = minibatches.gradient(
                part, networks, loss, learner.params, played.hidden, constants
            )
            grads, stats = self.add_batch_loss(learner, part.batch, grads, stats)
            learner, norms = self.apply(learner, grads, stats["loss"])
            return learner, stats | norms

        learner, stats = jax.lax.scan(one_step, learner, jnp.arange(self.epochs * self.num_mini_batch))
        return learner, jax.tree.map(lambda x: x[-self.num_mini_batch :], stats)  # of the last epoch

    def replayed(self, learner: Learner, batch: Batch) -> Rollout:
        """One pass along the whole episodes, with the random draws that played them."""
        needs_value = self.fixes_advantages or self.use_clipped_value_loss or not self.use_target_critic

        def of_step(timestep: Timestep, outputs: tuple[Steps, Steps | None]) -> Rollout:
            actors, critics = outputs
            hidden = (
                (actors.hidden, critics.hidden if critics else ()) if self.data_chunk_length else ((), ())
            )
            value = self.value(learner.spec, learner.params, timestep, outputs)[0] if needs_value else None
            return Rollout(actors.outputs, value, hidden, timestep.view.alive)

        return batch.unroll(self.networks(learner.spec), learner.params, of_step)

    def value(
        self, spec: EnvSpec, params: dict[str, Params], now: Timestep, outputs: tuple[Steps, Steps | None]
    ) -> tuple[Array, Sown]:
        """The values of one step, [N], and what the critic sowed, given the `outputs` of `networks`."""
        actors, critics = outputs
        if not self.has_critic:
            value = actors.extra.get("value") if isinstance(actors.extra, dict) else None
            require(
                getattr(value, "shape", None) == (spec.n_agents,),
                f"{self.class_name}'s controller must return the agents' values third, as {{'value': [N]}}",
            )
            return actors.extra["value"], NOTHING_SOWN
        critic = self.critic_team(spec)
        critics = critics or critic.step(params["critic"], critic.initial_hidden(), now)
        return critics.outputs[:, 0], critics.sown

    def criticise(self, spec: EnvSpec, params: dict[str, Params], timestep: Timestep) -> Array:
        if self.has_critic:
            return super().criticise(spec, params, timestep)
        agents = self.agents(spec)
        require(
            not jax.tree.leaves(agents.initial_hidden()),
            "a recurrent controller cannot value one step alone; in a loss, use step.value",
        )
        steps = agents.step(params["agent"], (), timestep, training=True)
        return self.value(spec, params, timestep, (steps, None))[0][:, None]

    def targets(self, learner: Learner, batch: Batch, played: Rollout) -> tuple[Targets, Array | None]:
        """Returns and bootstrap values in the rewards' units, and any fixed advantages, all [S, R, N]."""
        unscaled = learner.extra[1].denormalised if self.use_valuenorm else lambda values: values
        values = unscaled(self._bootstraps(learner, batch, played))
        targets = Targets(self.returns(learner, batch, values), values)
        if not self.fixes_advantages:
            return targets, None
        advantage = targets.returns - unscaled(played.value)
        if self.normalise_advantages:
            advantage = self.standardised(advantage, batch.mask[..., None] & played.alive)
        return targets, advantage

    def standardised(self, advantage: Array, counts: Array) -> Array:
        """By the mean and the standard deviation of those that count."""
        scaled = (advantage - advantage.mean(where=counts)) / (advantage.std(where=counts) + 1e-5)
        return jnp.where(counts.any(), scaled, 0)

    def init_params(self, spec: EnvSpec, key: Array) -> dict[str, Params]:
        return super().init_params(spec, key) if self.has_critic else {"agent": self.agents(spec).init(key)}

    def update_target(self, learner: Learner) -> Learner:
        if self.target_update_interval is None:
            return learner.with_target_moved(self.target_tau)
        updates = (learner.episode + self.batch_size_run) // self.batch_size
        return learner.with_synced_target(updates, self.target_update_interval)

    def init_learner(self, params: dict[str, Params]) -> LearnerState:
        extra = (Moments.initial(), ValueNorm.initial()) if self.use_valuenorm else Moments.initial()
        return super().init_learner(params)._replace(extra=extra)

    def prepare(self, learner: Learner, batch: Batch) -> tuple[Learner, Batch]:
        moments = (learner.extra[0] if self.use_valuenorm else learner.extra).merge(batch)
        learner = learner._replace(extra=(moments, learner.extra[1]) if self.use_valuenorm else moments)
        return learner, moments.standardised(batch) if self.standardise_rewards else batch

    def returns(self, learner: Learner, batch: Batch, values: Array) -> Array:
        """[S, R, N], from the bootstrap values."""
        if self.gae_lambda is not None:
            return LambdaReturns(self.gamma, self.gae_lambda)(batch, values)
        if self.epymarl_returns:
            bootstrap = partial(self.bootstrap, learner)
            return EPyMARLReturns(self.gamma, self.q_nstep, bootstrap, blank_timestep(learner.spec))(
                batch, values
            )
        return NStepReturns(self.gamma, self.q_nstep)(batch, values)

    def normalised(
        self, learner: Learner, batch: Batch, targets: Targets, weights: Array | int = 1
    ) -> tuple[Learner, Targets]:
        """The targets in the critic's own units, which first take in the returns of this minibatch."""
        if not self.use_valuenorm:
            return learner, targets
        moments, norm = learner.extra
        powers = weights * targets.returns, weights * targets.returns**2
        norm = norm.merge(*batch.mean([x.mean(-1) for x in powers]))
        return learner._replace(extra=(moments, norm)), jax.tree.map(norm.normalised, targets)

    def _bootstraps(self, learner: Learner, batch: Batch, played: Rollout) -> Array:
        critic = self.critic_team(learner.spec)
        if self.overrides("bootstrap") or (self.use_target_critic and not critic.is_recurrent):
            return self.bootstraps(learner, batch)
        if not self.use_target_critic:
            assert played.value is not None
            return played.value
        target_critic = Recurrent(critic.initial_hidden(), critic.unroll)
        return batch.unroll(target_critic, learner.target["critic"], lambda _, steps: steps.outputs[:, 0])

    def networks(self, spec: EnvSpec) -> Recurrent:
        """The actors and the critic. One without memory is left to `value`, so no pass keeps its work."""
        actors, critic = self.actors(spec), self.critic_team(spec)

        def unroll(
            params: PyTree, hidden: PyTree, timesteps: Timestep, layout: Layout
        ) -> tuple[PyTree, tuple[Steps, Steps | None]]:
            last, steps = actors.unroll(params, hidden[0], timesteps, layout)
            if not critic.is_recurrent:
                return (last, ()), (steps, None)
            critics_last, critics = critic.unroll(params["critic"], hidden[1], timesteps, layout)
            return (last, critics_last), (steps, critics)

        return Recurrent((actors.start, critic.initial_hidden() if critic.is_recurrent else ()), unroll)

    def _whole_loss(
        self, learner: Learner, params: PyTree, now: Timestep, outputs: PyTree, constants: _Constants
    ) -> tuple[Array, Stats]:
        actors, advantage = outputs[0], constants.advantage
        value, critics_sown = self.value(learner.spec, params, now, outputs)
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
            extra=actors.extra,
        )
        own = self.loss(learner._replace(params=params), step, constants.targets)
        own = checked_loss(own, f"{self.class_name}.loss")
        return with_sown(own, "loss", agent=actors.sown, critic=critics_sown)


@dataclasses.dataclass(frozen=True, kw_only=True)
class IPPO(PPO):
    """Each agent's critic sees its own observation."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class MAPPO(PPO):
    """The critic sees the global state, or each agent's part of a state that is by agent."""

    def critic_features(self, spec: EnvSpec, timestep: Timestep) -> Array:
        state = timestep.view.state
        return (
            state.reshape(spec.n_agents, -1)
            if spec.state_is_by_agent
            else jnp.tile(state, (spec.n_agents, 1))
        )
