"""PPO's settings, which of them go together, and the networks that they choose. Shapes: N agents."""

import dataclasses
from functools import partial
from typing import ClassVar, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.algorithms.actor_critic import ActorCritic
from jaxmarl.algorithms.common_settings import idle_if, idle_with_own
from jaxmarl.algorithms.optimisers import LearningRate, Optimizer
from jaxmarl.algorithms.settings import coefficient, fraction, setting, size
from jaxmarl.data.episodes import Timestep
from jaxmarl.data.feeds import Feed, Fresh
from jaxmarl.networks.agent_team import AgentTeam
from jaxmarl.networks.controllers import blank_timestep
from jaxmarl.networks.critics import AgentCritic, AnyCritic, MLPCritic
from jaxmarl.networks.yu import YuNetwork
from jaxmarl_common.errors import require
from jaxmarl_envs.contract import EnvSpec


@dataclasses.dataclass(frozen=True, kw_only=True)
class PPOSettings(ActorCritic):
    """The names are EPyMARL's where it has the setting, and otherwise those of Yu et al.'s code."""

    default_t_max: ClassVar[int] = 20_050_000
    needs_own_episodes: ClassVar[bool] = True
    has_critic: ClassVar[bool] = True  # if not, the controller's third result has the values [N] as "value"

    optimizer: Optimizer = "adam"
    lr: LearningRate = 3e-4
    critic_lr: LearningRate | None = setting(None, sweep=True, low=0)  # noqa: RUF009 (by default `lr`)
    test_greedy: bool = False

    # The batch.
    batch_size: int = 10
    batch_size_run: int = 10
    batch_steps: int | None = setting(None, above=0)  # of an update, from at most `batch_size` episodes
    epochs: int = size(4)
    num_mini_batch: int = size(1)
    data_chunk_length: int | None = setting(None, above=0)  # the steps through which a gradient flows

    # The networks.
    network: Literal["epymarl", "yu"] = "epymarl"
    rnn_hidden_dim: int = 128  # the critic's width too
    obs_last_action: bool = False
    share_critic: bool = True  # if not, each agent has a critic of its own, which needs no index
    use_feature_normalization: bool = True  # this and the next three are of `network="yu"`
    use_orthogonal: bool = True
    gain: float = setting(0.01, above=0)
    stacked_frames: int = size(1)

    # The returns.
    standardise_rewards: bool = True
    q_nstep: int = size(5)
    epymarl_returns: bool = False  # reproduces its bug: bootstrapping from beyond an episode's end
    gae_lambda: float | None = setting(None, sweep=True, low=0, high=1)  # in place of n-step returns
    use_target_critic: bool = True
    target_tau: float = fraction(0.01)
    target_update_interval: int | None = setting(None, sweep=True, above=0)  # in updates, in place of that
    use_valuenorm: bool = False  # the critic learns returns that are standardised by their running moments
    normalise_advantages: bool = False

    # The losses.
    eps_clip: float = setting(0.2, sweep=True, above=0)
    entropy_coef: float = coefficient(0.001)
    value_loss_coef: float = coefficient(1.0)
    use_clipped_value_loss: bool = False
    use_huber_loss: bool = False
    huber_delta: float = setting(10.0, sweep=True, above=0)
    use_policy_active_masks: bool = False  # the actors' loss leaves out dead agents
    use_value_active_masks: bool = False  # and so does the critic's

    @property
    def fixes_advantages(self) -> bool:
        """If not, each epoch takes them anew, from the critic as it then stands."""
        return self.gae_lambda is not None or self.normalise_advantages

    @property
    def feed(self) -> Feed:
        return Fresh(self.batch_size, self.batch_steps)

    @property
    def layer_sizes(self) -> tuple[int, ...]:
        """The widths of the dense layers of `network="yu"`."""
        return self.rnn_hidden_dim, self.rnn_hidden_dim

    @property
    def values_the_team(self) -> bool:
        """Whether the built-in critic gives one value for the team, and not one for each agent."""
        return False

    def chunk_length(self, spec: EnvSpec) -> int | None:
        """Where no network is recurrent, single steps are shuffled."""
        is_recurrent = self.use_rnn or self.agent or (self.critic and self.critic_team(spec).is_recurrent)
        if self.controller_module is not None:
            has_memory = jax.tree.leaves(jax.eval_shape(self.agents(spec).initial_hidden))
            is_recurrent = bool(has_memory) or (self.has_critic and self.critic_team(spec).is_recurrent)
        return self.data_chunk_length and (
            min(self.data_chunk_length, spec.episode_limit) if is_recurrent else 1
        )

    def learning_rate(self, network: str) -> LearningRate:
        return self.critic_lr if network == "critic" and self.critic_lr is not None else self.lr

    def built_in_agent(self, spec: EnvSpec) -> nn.Module:
        if self.network == "epymarl":
            return super().built_in_agent(spec)
        inputs = spec.obs_size + self.obs_last_action * spec.n_actions + self.obs_agent_id * spec.n_agents
        return self._yus_network(inputs, self.gain)

    def built_in_critic(self, spec: EnvSpec) -> nn.Module:
        return MLPCritic(self.rnn_hidden_dim, 1, self.share_critic or self.values_the_team)

    def critic_team(self, spec: EnvSpec) -> AnyCritic:
        if self.network == "epymarl" or self.critic is not None:
            return super().critic_team(spec)
        inputs_of = partial(self.critic_inputs, spec)
        rows, inputs = jax.eval_shape(lambda: inputs_of(blank_timestep(spec))).shape
        sizes = EnvSpec(rows, 1, inputs, spec.state_size, spec.episode_limit)
        team = AgentTeam(self._yus_network(inputs, 1.0), sizes, False, False, self.share_critic)
        return AgentCritic(team, inputs_of, is_recurrent=self.use_rnn or self.stacked_frames > 1)

    def critic_inputs(self, spec: EnvSpec, timestep: Timestep) -> Array:
        if self.values_the_team:
            return timestep.view.state[None]
        ids = [jnp.eye(spec.n_agents)] * self.share_critic
        return jnp.concatenate([self.critic_features(spec, timestep), *ids], axis=-1)

    def critic_features(self, spec: EnvSpec, timestep: Timestep) -> Array:
        """What each agent's critic sees of the environment, [N, features]."""
        return timestep.view.obs

    def check(self) -> None:
        super().check()
        require(
            self.has_critic or not (self.critic or self.use_target_critic or self.network == "yu"),
            f"{self.class_name} has no critic, so it takes no critic, use_target_critic or network=yu",
        )
        for name in ("epymarl_returns", "target_update_interval"):
            require(
                not (getattr(self, name) and self.batch_steps),
                f"algo.{name} does not go with algo.batch_steps",
            )
        require(
            not (self.epymarl_returns and self.use_valuenorm),
            "algo.epymarl_returns needs use_valuenorm=false",
        )
        require(
            self.num_mini_batch <= self.batch_size,
            f"algo.num_mini_batch ({self.num_mini_batch}) exceeds algo.batch_size ({self.batch_size})",
        )

    def idle_settings(self) -> dict[str, str]:
        idle, is_yus = super().idle_settings(), self.network == "yu"
        if not self.has_critic:
            idle["rnn_hidden_dim"] = "with a controller"
        if is_yus and self.critic is None and self.has_critic:
            idle.pop("use_rnn", None)  # the critic has a GRU too
        has_own_networks = (self.agent or self.controller) is not None and self.critic is not None
        return (
            idle
            | idle_if(not self.has_critic, "without a critic", "critic_lr", "share_critic")
            | idle_with_own("agent", self.agent or self.controller, "gain")
            | idle_if(has_own_networks, "on an agent and a critic of your own", "network", *_OF_YUS_NETWORK)
            | idle_if(is_yus, "with algo.network=yu", "use_layer_norm")
            | idle_if(not is_yus, "without algo.network=yu", *_OF_YUS_NETWORK)
            | idle_if(self.gae_lambda is not None, "with algo.gae_lambda", "q_nstep", "epymarl_returns")
            | idle_if(not self.use_huber_loss, "without algo.use_huber_loss", "huber_delta")
            | idle_if(self.target_update_interval, "with algo.target_update_interval", "target_tau")
            | idle_if(
                not self.use_target_critic,
                "without algo.use_target_critic",
                "target_tau",
                "target_update_interval",
            )
        )

    def _yus_network(self, inputs: int, gain: float) -> YuNetwork:
        options = self.stacked_frames, self.use_feature_normalization, self.use_orthogonal
        *earlier, last = self.layer_sizes
        return YuNetwork(inputs, last, self.use_rnn, gain, *options, earlier_sizes=tuple(earlier))


_OF_YUS_NETWORK = ("use_feature_normalization", "use_orthogonal", "gain", "stacked_frames")
