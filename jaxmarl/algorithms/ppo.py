"""IPPO (de Witt et al., 2020) and MAPPO (Yu et al., 2022), as EPyMARL trains them.

Shapes: S timesteps, B episodes, N agents.
"""

import dataclasses
from functools import partial
from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.algorithms.actor_critic import ActorCritic, PolicyStep, blank_timestep
from jaxmarl.algorithms.moments import Moments
from jaxmarl.algorithms.optimisers import LearningRate, Optimizer
from jaxmarl.algorithms.returns import n_step_returns
from jaxmarl.algorithms.settings import coefficient, fraction, setting, size
from jaxmarl.algorithms.state import Clock, Learner, LearnerState, Targets, Update
from jaxmarl.data.batch import Batch
from jaxmarl.data.episodes import Timestep
from jaxmarl.data.trees import Params, PyTree, Stats
from jaxmarl.networks.agent_team import Steps
from jaxmarl.networks.layers import Critic
from jaxmarl.networks.mixing import chosen
from jaxmarl_envs.contract import EnvSpec
from jaxmarl_envs.errors import require


@dataclasses.dataclass(frozen=True, kw_only=True)
class IPPO(ActorCritic):
    """Each agent's critic sees its own observation.

    `loss` is the sum of the actors' and the critic's. The learner's `extra` holds the rewards' moments.
    """

    default_t_max: ClassVar[int] = 20_050_000

    optimizer: Optimizer = "adam"
    lr: LearningRate = 3e-4
    batch_size: int = 10
    batch_size_run: int = 10
    rnn_hidden_dim: int = 128  # the critic's width too
    obs_last_action: bool = False
    test_greedy: bool = False
    epochs: int = size(4)
    eps_clip: float = setting(0.2, sweep=True, above=0)
    entropy_coef: float = coefficient(0.001)
    q_nstep: int = size(5)
    target_tau: float = fraction(0.01)
    target_update_interval: int | None = setting(None, above=0)  # updates between copies, in place of that
    share_critic: bool = True  # if not, each agent has a critic of its own, which needs no index
    standardise_rewards: bool = True
    epymarl_returns: bool = False  # reproduces its bug: bootstrapping from beyond an episode's end

    def bootstrap(self, learner: Learner, timestep: Timestep) -> Array:
        return self.criticise(learner.spec, learner.target, timestep)[:, 0]

    def loss(self, learner: Learner, step: PolicyStep, targets: Targets) -> tuple[Array, Stats]:
        returns, actions, available = targets.returns, step.timestep.actions, step.timestep.view.avail_actions
        value = self.criticise(learner.spec, learner.params, step.timestep)[:, 0]
        advantage, critic_loss = jax.lax.stop_gradient(returns - value), ((returns - value) ** 2).mean()

        pi, old_pi = (jnp.exp(self.log_policy(x, available)) for x in (step.logits, step.old_logits))
        ratio = (chosen(pi, actions) + 1e-10) / (chosen(old_pi, actions) + 1e-10)
        clipped = ratio.clip(1 - self.eps_clip, 1 + self.eps_clip)
        entropy = -(pi * jnp.log(pi + 1e-10)).sum(-1)
        pg_loss = -(jnp.minimum(ratio * advantage, clipped * advantage) + self.entropy_coef * entropy).mean()
        return critic_loss + pg_loss, {
            "critic_loss": critic_loss,
            "td_error_abs": abs(advantage),
            "q_taken_mean": value,
            "target_mean": returns,
            "advantage_mean": advantage,
            "pg_loss": pg_loss,
            "pi_max": pi.max(-1),
        }

    def init_learner(self, spec: EnvSpec, key: Array, own_networks: dict[str, Params]) -> LearnerState:
        state = super().init_learner(spec, key, own_networks)
        return state._replace(extra=Moments.initial())

    def critic(self, spec: EnvSpec) -> nn.Module:
        one_for_each_agent = nn.vmap(Critic, variable_axes={"params": 0}, split_rngs={"params": True})
        return (Critic if self.share_critic else one_for_each_agent)(self.rnn_hidden_dim, 1)

    def critic_inputs(self, spec: EnvSpec, timestep: Timestep) -> Array:
        ids = [jnp.eye(spec.n_agents)] * self.share_critic
        return jnp.concatenate([self.critic_view(spec, timestep), *ids], axis=-1)

    def critic_view(self, spec: EnvSpec, timestep: Timestep) -> Array:
        """What each agent's critic sees of the environment, [N, features]."""
        return timestep.view.obs

    def targets(self, learner: Learner, batch: Batch, moments: Moments) -> Targets:
        """Each [S, B, N], from rewards that are standardised by the `moments`."""
        values = self.bootstraps(learner, batch)
        reward = (moments.standardised(batch) if self.standardise_rewards else batch).reward
        if not self.epymarl_returns:
            return Targets(n_step_returns(batch, reward, values, self.gamma, self.q_nstep), values)
        # Within n steps of the longest episode's end, each episode bootstraps from whatever it holds there.
        longest, padding = batch.episodes.length.max(), self.bootstrap(learner, blank_timestep(learner.spec))
        endings = jax.vmap(lambda timestep: self.bootstrap(learner, timestep))(batch.endings())
        last = jnp.where((batch.episodes.length == longest)[:, None], endings, padding)
        left = (longest - jnp.arange(len(reward)))[:, None, None]
        returns = n_step_returns(batch, reward, values * batch.mask[..., None], self.gamma, self.q_nstep)
        beyond = jnp.where(left <= self.q_nstep, self.gamma ** jnp.maximum(left, 0) * last, 0)
        return Targets(returns + beyond, values)

    def learn(self, spec: EnvSpec, state: LearnerState, batch: Batch, clock: Clock) -> Update:
        learner, moments = state.as_learner(spec, clock.t_env), state.extra.merge(batch)
        targets = self.targets(learner, batch, moments)

        def epoch(carry: tuple[LearnerState, Array], is_first: Array) -> tuple[PyTree, Stats]:
            state, old_logits = carry
            tape, logits = self.unroll_actors(spec, state.params, batch)
            old_logits = jnp.where(is_first, logits, old_logits)
            # The critic's gradient comes from its loss alone, and the actor's too, so one pass serves both.
            grads, stats = batch.gradient(partial(self._whole_loss, learner), tape, (targets, old_logits))
            stats = batch.means(stats)
            state, norms = self.train_networks(state, grads, stats["loss"])
            return (state, old_logits), stats | norms

        carry = state, jnp.zeros((*targets.returns.shape, spec.n_actions))
        (state, _), stats = jax.lax.scan(epoch, carry, jnp.arange(self.epochs) == 0)
        if self.target_update_interval is None:
            state = state.with_target_moved(self.target_tau)
        else:
            updates = (clock.episode + self.batch_size_run) // self.batch_size
            state = state.with_synced_target(updates, self.target_update_interval)
        return Update(state._replace(extra=moments), jax.tree.map(lambda x: x[-1], stats))

    def check(self) -> None:
        super().check()
        require(
            self.target_update_interval is None or self.target_tau == type(self).target_tau,
            "algo.target_tau has no effect with algo.target_update_interval; give one of them",
        )

    def _whole_loss(
        self, learner: Learner, params: PyTree, now: Timestep, steps: Steps, constants: tuple[Targets, Array]
    ) -> tuple[Array, Stats]:
        targets, old_logits = constants
        step = PolicyStep(now, steps.outputs, old_logits, steps.hidden)
        own = self.loss(learner._replace(params=params), step, targets)
        return self.with_sown(own, "loss", agent=steps.sown)


@dataclasses.dataclass(frozen=True, kw_only=True)
class MAPPO(IPPO):
    """The critic sees the global state."""

    def critic_view(self, spec: EnvSpec, timestep: Timestep) -> Array:
        return jnp.tile(timestep.view.state, (spec.n_agents, 1))
