"""Value factorisation: IQL, VDN, QMIX, and the update that every algorithm of their kind shares.

Shapes: N agents, A actions, and a batch of S rows in R lanes.
"""

import dataclasses
from functools import partial
from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.algorithms.base import Algorithm
from jaxmarl.algorithms.exploration import annealed, epsilon_greedy, greedy
from jaxmarl.algorithms.moments import Moments
from jaxmarl.algorithms.returns import lambda_returns
from jaxmarl.algorithms.settings import fraction, setting, size
from jaxmarl.algorithms.state import Clock, Decision, Learner, LearnerState, Targets, Update
from jaxmarl.data.batch import Batch, Tape
from jaxmarl.data.episodes import MIXER_DRAWS, TARGET_DRAWS, Timestep
from jaxmarl.data.trees import Params, PyTree, Stats
from jaxmarl.networks import mixers
from jaxmarl.networks.calling import NOTHING_SOWN, Sown, is_built_in
from jaxmarl.networks.mixing import Team, blank_team, init_mixer, mix
from jaxmarl_envs.contract import EnvSpec
from jaxmarl_envs.errors import require


@dataclasses.dataclass(frozen=True, kw_only=True)
class ValueBased(Algorithm):
    """Regresses the team's value on the λ-returns of a bootstrap value."""

    buffer_size: int = size(5000)
    updates_per_episode: float = setting(1, low=0.0001, high=10_000)
    epsilon_start: float = fraction(1.0)
    epsilon_finish: float = fraction(0.05)
    epsilon_anneal_time: int = setting(50_000, sweep=True, above=0)
    td_lambda: float = fraction(0.0)
    double_q: bool = True
    target_update_interval: int = setting(200, sweep=True, above=0)  # episodes
    target_tau: float | None = setting(None, sweep=True, above=0, high=1)  # soft updates, in place of that
    standardise_rewards: bool = False  # by their running mean and variance, which `extra` then holds
    use_per: bool = False  # prioritised replay (Schaul et al., 2016), by each episode's mean TD error
    per_alpha: float = fraction(0.6)
    per_beta: float = fraction(0.4)  # it rises to 1
    per_beta_anneal_time: int = setting(2_000_000, sweep=True, above=0)

    def bootstrap(self, learner: Learner, team: Team, target_team: Team) -> Array:
        """The value of one step, from which the returns of earlier steps are built. It has no gradient.

        Args:
            learner: the online and the target weights.
            team: the step under the online agents.
            target_team: the step under the target agents.

        Returns:
            A value of the shape that `joint_value` gives. By default it is the target networks' value of
            `best_actions`.
        """
        best = target_team.with_actions(self.best_actions(team, target_team))
        return self.joint_value(learner.target, best)

    def loss(self, learner: Learner, team: Team, targets: Targets) -> tuple[Array, Stats]:
        """The loss of one step. An update descends its mean over the batch, and whatever the modules sow.

        Args:
            learner: the gradient is taken with respect to its `params`.
            team: the step under the online agents, with the actions that were played.
            targets: the step's return, and its own bootstrap value.

        Returns:
            A scalar, and arrays by name, whose means are logged.
        """
        raise NotImplementedError

    def explore(self, learner: Learner, decision: Decision) -> Array:
        return epsilon_greedy(decision.outputs, decision.avail_actions, self.epsilon(learner.t_env))

    def exploit(self, decision: Decision) -> Array:
        return epsilon_greedy(decision.outputs, decision.avail_actions, 0.0)

    def joint_value(self, params: dict[str, Params], team: Team) -> Array:
        """The value of `team.actions`: a scalar, or [N] in IQL.

        Args:
            params: `learner.params` or `learner.target`.
            team: one step. `team.with_actions(...)` asks about other actions.
        """
        raise NotImplementedError

    def best_actions(self, team: Team, target_team: Team) -> Array:
        """int[N]: the greedy actions of the online agents, or of the target ones without `double_q`."""
        return greedy((team if self.double_q else target_team).all_q, team.avail_actions)

    @property
    def capacity(self) -> int:
        return self.buffer_size

    @property
    def update_ratio(self) -> float:
        return self.updates_per_episode

    def check(self) -> None:
        super().check()
        for name, count in (("batch_size", self.batch_size), ("batch_size_run", self.batch_size_run)):
            require(
                count <= self.buffer_size,
                f"algo.{name} ({count}) exceeds algo.buffer_size ({self.buffer_size})",
            )
        for name in ("per_alpha", "per_beta", "per_beta_anneal_time"):
            is_used = self.use_per or getattr(self, name) == getattr(type(self), name)
            require(is_used, f"algo.{name} has no effect without algo.use_per=true")

    def epsilon(self, t_env: Array) -> Array:
        return annealed(self.epsilon_start, self.epsilon_finish, self.epsilon_anneal_time, t_env)

    def priority_exponents(self, t_env: Array) -> tuple[Array | float, Array | float]:
        return self.per_alpha, annealed(self.per_beta, 1, self.per_beta_anneal_time, t_env)

    def init_params(self, spec: EnvSpec, key: Array) -> dict[str, Params]:
        """The weights of the built-in networks."""
        raise NotImplementedError

    def init_learner(self, spec: EnvSpec, key: Array, own_networks: dict[str, Params]) -> LearnerState:
        params = self.init_params(spec, key) | own_networks
        moments = Moments.initial() if self.standardise_rewards else ()
        return LearnerState(params, params, self.init_optimiser(params, self.lr), jnp.int32(0), moments)

    def initial_hidden(self, spec: EnvSpec) -> PyTree:
        return self.agents(spec).initial_hidden()

    def unroll_teams(
        self, spec: EnvSpec, params: PyTree, hidden: PyTree, timesteps: Timestep, training: bool = True
    ) -> tuple[PyTree, Team]:
        """Runs the agents over a block. Returns their last recurrent state, and each timestep's team."""
        last, steps = self.agents(spec).unroll(params["agent"], hidden, timesteps, training)
        view = timesteps.view
        return last, Team(
            state=view.state,
            obs=view.obs,
            hidden=steps.hidden,
            actions=timesteps.actions,
            all_q=steps.outputs,
            avail_actions=view.avail_actions,
            alive=view.alive,
            key=timesteps.with_other_key(MIXER_DRAWS).key if training else None,
            sown=steps.sown,
        )

    def sown_by_mixer(self, params: dict[str, Params], team: Team) -> Sown:
        return NOTHING_SOWN

    def targets(self, learner: Learner, batch: Batch) -> tuple[Tape, Targets]:
        """The online agents' forward pass, and the targets of all timesteps, [S, R, ...]."""
        unroll, hidden = partial(self.unroll_teams, learner.spec), self.initial_hidden(learner.spec)

        def bootstraps(teams: Team, hidden: PyTree, timesteps: Timestep) -> tuple[PyTree, Array]:
            hidden, target_teams = unroll(learner.target, hidden, timesteps.with_other_key(TARGET_DRAWS))
            return hidden, batch.each(partial(self._bootstrap, learner))(teams, target_teams)

        tape, values = batch.forward(unroll, learner.params, hidden, bootstraps, hidden)
        return tape, Targets(lambda_returns(batch, values, self.gamma, self.td_lambda), values)

    def learn(self, spec: EnvSpec, state: LearnerState, batch: Batch, clock: Clock) -> Update:
        learner = state.as_learner(spec, clock.t_env)
        if self.standardise_rewards:
            state = state._replace(extra=state.extra.merge(batch))
            batch = state.extra.standardised(batch)

        def whole_loss(params: PyTree, _: Timestep, team: Team, targets: Targets) -> tuple[Array, PyTree]:
            sown = {"agent": team.sown, "mixer": self.sown_by_mixer(params, team)}
            if team.central and team.sown.losses:
                sown["central"] = Sown({"central_agent_loss": jnp.asarray(team.central.sown.loss)}, {})
            own = self.loss(learner._replace(params=params), team, targets)
            loss, stats = self.with_sown(own, "loss", (), **sown)
            error = abs(self.joint_value(params, team) - targets.returns) if self.use_per else None
            return loss, (stats, error)

        grads, (stats, errors) = batch.gradient(whole_loss, *self.targets(learner, batch))
        stats = batch.means(stats)
        params, optimiser, norm = self.descend(state.params, state.optimiser, grads, self.lr, stats["loss"])
        state = state._replace(params=params, optimiser=optimiser)
        if self.target_tau is None:
            state = state.with_synced_target(clock.episode, self.target_update_interval)
        else:
            state = state.with_target_moved(self.target_tau)
        return Update(
            state, stats | {"grad_norm": norm}, batch.episode_means(errors) if self.use_per else None
        )

    def td_error(self, value: Array, targets: Targets) -> Array:
        """`value - targets.returns`, which must have one shape. Broadcasting would hide a wrong bootstrap."""
        got, wanted = jnp.shape(targets.returns), jnp.shape(value)
        require(got == wanted, f"{self.class_name}.bootstrap must give {wanted}, not {got}")
        return value - targets.returns

    def _bootstrap(self, learner: Learner, team: Team, target_team: Team) -> Array:
        return jnp.asarray(self.bootstrap(learner, team, target_team), jnp.float32)


def td_stats(total: Array, returns: Array, n_agents: int) -> Stats:
    """PyMARL divides the two means by the number of agents, even for IQL."""
    error = abs(total - returns)
    return {"td_error_abs": error, "q_taken_mean": total / n_agents, "target_mean": returns / n_agents}


@dataclasses.dataclass(frozen=True, kw_only=True)
class VDN(ValueBased):
    """loss = (Mix(Q[a], s) - G)², with the sum as the mixer (Sunehag et al., 2018)."""

    mixer: nn.Module | None = None  # in place of the algorithm's own
    td_loss_scale: float = setting(1.0, sweep=True, above=0)  # pymarl2 halves the loss

    def built_in_mixer(self) -> nn.Module:
        return mixers.VDN()

    @property
    def mixer_module(self) -> nn.Module:
        return self.built_in_mixer() if self.mixer is None else self.mixer

    def init_params(self, spec: EnvSpec, key: Array) -> dict[str, Params]:
        agent_key, mixer_key = jax.random.split(key)
        agents = self.agents(spec)
        agent, team = agents.init(agent_key), blank_team(spec, agents.initial_hidden())
        is_scalar = not isinstance(self.mixer_module, mixers.Independent)
        mixer = init_mixer(self.mixer_module, mixer_key, team, is_scalar)
        return {"agent": agent, "mixer": mixer}

    def joint_value(self, params: dict[str, Params], team: Team) -> Array:
        return mix(self.mixer_module, params["mixer"], team)[0]

    def sown_by_mixer(self, params: dict[str, Params], team: Team) -> Sown:
        """This repeats the call in `loss`, with the same key, and the compiler merges the two."""
        if is_built_in(self.mixer_module):
            return NOTHING_SOWN
        return mix(self.mixer_module, params["mixer"], team)[1]

    def loss(self, learner: Learner, team: Team, targets: Targets) -> tuple[Array, Stats]:
        total = self.joint_value(learner.params, team)
        loss = self.td_loss_scale * (self.td_error(total, targets) ** 2).mean()
        return loss, td_stats(total, targets.returns, learner.spec.n_agents)


@dataclasses.dataclass(frozen=True, kw_only=True)
class IQL(VDN):
    """Each agent regresses its own value on its own return (Tan, 1993)."""

    def built_in_mixer(self) -> nn.Module:
        return mixers.Independent()


@dataclasses.dataclass(frozen=True, kw_only=True)
class QMIX(VDN):
    """The mixer is monotonic in the agents' values, with weights from the state (Rashid et al., 2018)."""

    mixing_embed_dim: int = size(32)
    hypernet_layers: Literal[1, 2] = 2
    hypernet_embed: int = size(64)

    def built_in_mixer(self) -> nn.Module:
        return mixers.QMIX(self.mixing_embed_dim, self.hypernet_layers, self.hypernet_embed)
