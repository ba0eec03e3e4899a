"""HAPPO (Kuba et al., 2022), as HARL trains it (Zhong et al., 2024).

Shapes: a batch of S rows in R lanes, N agents.
"""

import dataclasses
from functools import partial
from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.algorithms.actor_critic import PolicyStep
from jaxmarl.algorithms.common_settings import idle_if
from jaxmarl.algorithms.losses import checked_loss, with_sown
from jaxmarl.algorithms.ppo import MAPPO, Rollout
from jaxmarl.algorithms.settings import size
from jaxmarl.algorithms.state import Learner, LearnerState, Targets
from jaxmarl.data.batch import Batch
from jaxmarl.data.episodes import Timestep
from jaxmarl.data.minibatches import Minibatches
from jaxmarl.data.trees import Params, PyTree, Stats, select
from jaxmarl.networks.controllers import Steps
from jaxmarl.networks.mixing import chosen
from jaxmarl_common.errors import require


@dataclasses.dataclass(frozen=True, kw_only=True)
class HAPPO(MAPPO):
    """Trains one agent after another. Each one's advantage is scaled by the ratios of those before it.

    `loss` is one actor's alone, and sees a team of that one agent. The authors' settings are those of
    `preset=paper`.
    """

    share_weights: bool = False
    state_type: Literal["EP", "FP"] = "FP"  # the critic reads one state for the team, or one for each agent
    num_layers: int = size(3)  # the dense layers of each network, each `rnn_hidden_dim` wide
    hidden_sizes: tuple[int, ...] | None = None  # their widths, in place of those two settings
    critic_epoch: int = size(5)
    critic_num_mini_batch: int = size(1)
    fixed_order: bool = False
    use_proper_time_limits: bool = True  # the last step of an episode that is cut short has no advantage
    use_death_masks: bool = True  # if not, every agent counts as alive

    def learn(self, learner: Learner, batch: Batch) -> tuple[Learner, Stats]:
        played = self.replayed(learner, batch)
        targets, advantage = self.targets(learner, batch, played)
        assert advantage is not None
        minibatches = Minibatches(batch, self.chunk_length(learner.spec))

        def next_agent(carry: tuple[Learner, Array], agent: Array) -> tuple[tuple[Learner, Array], Stats]:
            learner, factor = carry
            trained, stats = self.train_actor(
                learner, minibatches, played, targets, factor * advantage, agent
            )
            trained = select((batch.mask & played.alive[..., agent]).any(), trained, learner)
            before, after = (self.log_probabilities(each, batch, agent) for each in (learner, trained))
            return (trained, factor * jnp.exp(after - before)), stats

        start = learner, jnp.ones((*batch.mask.shape, 1))
        (learner, _), stats = jax.lax.scan(next_agent, start, self.order(learner, batch))
        learner, critic_stats = self.train_critic(learner, minibatches, played, targets)
        return learner, critic_stats | stats

    def order(self, learner: Learner, batch: Batch) -> Array:
        """int[N]: the agents, from the first that is trained to the last."""
        agents = jnp.arange(learner.spec.n_agents)
        return agents if self.fixed_order else jax.random.permutation(batch.key, agents)

    def loss(self, learner: Learner, step: PolicyStep, targets: Targets) -> tuple[Array, Stats]:
        return self.actor_loss(step)

    def train_actor(
        self,
        learner: Learner,
        minibatches: Minibatches,
        played: Rollout,
        targets: Targets,
        advantage: Array,
        agent: Array,
    ) -> tuple[Learner, Stats]:
        """All the epochs of one agent."""
        actor, alive = self.actors(learner.spec, agent), played.alive[:, :, agent, None]
        own = jax.tree.map(lambda x: x[:, :, agent, None], (targets, played.logits, played.value, advantage))

        def whole_loss(
            learner: Learner, params: PyTree, now: Timestep, steps: Steps, constants: PyTree
        ) -> tuple[Array, Stats]:
            targets, old_logits, value, advantage, weight = constants
            step = PolicyStep(
                now.of_agent(agent), steps.outputs, old_logits, steps.hidden, value, value, advantage, weight
            )
            result = self.loss(learner._replace(params=params), step, targets)
            return with_sown(checked_loss(result, f"{self.class_name}.loss"), "loss", agent=steps.sown)

        def one_step(learner: Learner, count: Array) -> tuple[Learner, Stats]:
            part = minibatches.part(self.num_mini_batch, count, shuffle=agent)
            constants, loss = (*own, part.batch.weights(alive)), partial(whole_loss, learner)
            grads, stats = minibatches.gradient(
                part, actor, loss, learner.params, played.hidden[0], constants
            )
            grads.pop("critic")
            grads, stats = self.add_batch_loss(learner, part.batch, grads, stats)
            if self.share_weights:
                learner, norms = self.apply(learner, grads, stats["loss"])
            else:
                grads["agent"] = jax.tree.map(lambda x: x[agent], grads["agent"])
                stepped, norms = self.apply(learner.of_agent(agent), grads, stats["loss"])
                learner = learner.with_agent(agent, stepped)
            return learner, stats | norms

        return jax.lax.scan(one_step, learner, jnp.arange(self.epochs * self.num_mini_batch))

    def train_critic(
        self, learner: Learner, minibatches: Minibatches, played: Rollout, targets: Targets
    ) -> tuple[Learner, Stats]:
        spec, parts = learner.spec, self.critic_num_mini_batch
        # Where each agent has a value of its own, each agent's steps are dealt separately.
        shuffles = spec.n_agents + jnp.arange(spec.n_agents if parts > 1 and not self.values_the_team else 1)

        def whole_loss(
            params: PyTree, now: Timestep, outputs: PyTree, constants: PyTree
        ) -> tuple[Array, Stats]:
            value, sown = self.value(spec, params, now, outputs)
            loss, stats = self.critic_loss(value, *constants)
            loss, of_module = with_sown((loss, {}), "critic_loss", stats, critic=sown)
            return loss, of_module | stats

        def one_step(learner: Learner, count: Array) -> tuple[Learner, Stats]:
            dealt = jax.vmap(lambda x: minibatches.part(parts, count, x).batch.mask, out_axes=-1)(shuffles)
            part = minibatches.of(dealt.any(-1))
            learner, scaled = self.normalised(learner, part.batch, targets, part.batch.weights(dealt))
            weights = part.batch.weights(dealt & played.alive if self.use_value_active_masks else dealt)
            constants = played.value, scaled.returns, weights
            grads, stats = minibatches.gradient(
                part, self.networks(spec), whole_loss, learner.params, played.hidden, constants
            )
            learner, norms = self.apply(learner, {"critic": grads["critic"]}, stats["critic_loss"])
            return learner, stats | norms

        return jax.lax.scan(one_step, learner, jnp.arange(self.critic_epoch * parts))

    def log_probabilities(self, learner: Learner, batch: Batch, agent: Array) -> Array:
        """[S, R, 1]: of one agent's actions, from a pass along the whole episodes."""

        def of_step(now: Timestep, steps: Steps) -> Array:
            own = now.of_agent(agent)
            return chosen(self.log_policy(steps.outputs, own.view.avail_actions), own.actions)

        values = batch.unroll(self.actors(learner.spec, agent), learner.params, of_step)
        return jnp.where(batch.mask[..., None], values, 0)

    def replayed(self, learner: Learner, batch: Batch) -> Rollout:
        played = super().replayed(learner, batch)
        return played._replace(alive=played.alive | (not self.use_death_masks))

    def returns(self, learner: Learner, batch: Batch, values: Array) -> Array:
        is_cut = batch.discount & (batch.t == batch.episodes.length[batch.episode] - 1)
        counted = batch.with_mask(batch.mask & ~is_cut) if self.use_proper_time_limits else batch
        return super().returns(learner, counted, values)

    def standardised(self, advantage: Array, counts: Array) -> Array:
        if not self.values_the_team:
            return super().standardised(advantage, counts)
        return jax.vmap(super().standardised, -1, -1)(advantage, counts)

    def init_learner(self, params: dict[str, Params]) -> LearnerState:
        state = super().init_learner(params)
        if self.share_weights:
            return state
        each = jax.vmap(lambda own: self.optimisers.init(params | {"agent": own})["agent"])(params["agent"])
        return state._replace(optimiser=state.optimiser | {"agent": each})

    @property
    def values_the_team(self) -> bool:
        return self.state_type == "EP"

    @property
    def layer_sizes(self) -> tuple[int, ...]:
        return self.hidden_sizes or (self.rnn_hidden_dim,) * self.num_layers

    def smac_flags(self, has_fixed_armies: bool) -> dict[str, bool]:
        features = {"obs_mappo": True, "state_happo" if self.values_the_team else "use_state_agent": True}
        return (features if has_fixed_armies else {}) | {"continuing_episode": self.use_proper_time_limits}

    def check(self) -> None:
        super().check()
        require(
            self.controller is None, "HAPPO trains one agent at a time, so it takes agent= and no controller="
        )
        require(
            self.critic_num_mini_batch <= self.batch_size,
            f"algo.critic_num_mini_batch exceeds algo.batch_size ({self.batch_size})",
        )
        require(self.fixes_advantages, "HAPPO needs algo.gae_lambda or algo.normalise_advantages")
        require(
            self.hidden_sizes != () and all(type(x) is int and x > 0 for x in self.layer_sizes),
            f"algo.hidden_sizes must be positive whole numbers, not {self.hidden_sizes}",
        )

    def idle_settings(self) -> dict[str, str]:
        return (
            super().idle_settings()
            | idle_if(self.hidden_sizes, "with algo.hidden_sizes", "rnn_hidden_dim", "num_layers")
            | idle_if(self.network != "yu", "without algo.network=yu", "hidden_sizes", "num_layers")
            | idle_if(self.agent and self.critic, "on networks of your own", "hidden_sizes", "num_layers")
            | idle_if(self.values_the_team, "with algo.state_type=EP", "share_critic")
        )
