"""The update that all Q-learners share. Shapes: N agents, A actions."""

import dataclasses
from functools import partial
from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from jaxmarl.algorithms.base import Algorithm, default
from jaxmarl.algorithms.common_settings import idle_if
from jaxmarl.algorithms.exploration import annealed, epsilon_greedy, greedy
from jaxmarl.algorithms.losses import PRIORITIES, checked_loss, with_sown
from jaxmarl.algorithms.moments import Moments
from jaxmarl.algorithms.returns import lambda_returns
from jaxmarl.algorithms.settings import fraction, setting, size
from jaxmarl.algorithms.state import Decision, Learner, LearnerState, Targets
from jaxmarl.data.batch import Batch
from jaxmarl.data.episodes import MIXER_DRAWS, Timestep
from jaxmarl.data.feeds import Feed, Prioritised, Replay
from jaxmarl.data.packing import Layout
from jaxmarl.data.passes import Recurrent
from jaxmarl.data.trees import Params, PyTree, Stats
from jaxmarl.networks.calling import Sown
from jaxmarl.networks.mixing import Team
from jaxmarl_common.errors import require
from jaxmarl_envs.contract import EnvSpec


@dataclasses.dataclass(frozen=True, kw_only=True)
class ValueBased(Algorithm):
    """Regresses the team's value on the λ-returns of a bootstrap value.

    A direct subclass has no mixer: each agent learns its own value, unless it overrides `joint_value`.
    """

    values_actions: ClassVar[bool] = True
    one_optimiser: ClassVar[bool] = True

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

    def gradient(self, learner: Learner, batch: Batch) -> tuple[dict[str, Params], Stats]:
        online, values = batch.run(
            self.teams(learner.spec),
            learner.params,
            learner.target or None,
            partial(self._bootstrap, learner),
        )
        returns = lambda_returns(
            batch.reward, self.gamma * batch.discount, values, self.td_lambda, batch.mask
        )
        targets = self._with_constants(learner, batch, Targets(returns, values))
        grads, stats = online.gradient(partial(self._whole_loss, learner), targets)
        priorities = {PRIORITIES: batch.episode_means(stats.pop(PRIORITIES))} if PRIORITIES in stats else {}
        return grads, batch.means(stats) | priorities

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
        total = self.joint_value(learner.params, team)
        loss = (self.td_error(total, targets) ** 2).mean()
        return loss, td_stats(total, targets.returns, learner.spec.n_agents)

    def update_target(self, learner: Learner) -> Learner:
        if self.target_tau is None:
            return learner.with_synced_target(learner.episode, self.target_update_interval)
        return learner.with_target_moved(self.target_tau)

    @default
    def explore(self, learner: Learner, decision: Decision) -> Array:
        return epsilon_greedy(decision.outputs, decision.avail_actions, self.epsilon(learner.t_env))

    def joint_value(self, params: dict[str, Params], team: Team) -> Array:
        """The value of `team.actions`: a scalar, or [N] in IQL.

        Args:
            params: `learner.params` or `learner.target`.
            team: one step. `team.with_actions(...)` asks about other actions.
        """
        return team.q

    def best_actions(self, team: Team, target_team: Team) -> Array:
        """int[N]: the greedy actions of the online agents, or of the target ones without `double_q`."""
        return greedy((team if self.double_q else target_team).all_q, team.avail_actions)

    def td_error(self, value: Array, targets: Targets) -> Array:
        """`value - targets.returns`, which must have one shape. Broadcasting would hide a wrong bootstrap."""
        got, wanted = jnp.shape(targets.returns), jnp.shape(value)
        require(got == wanted, f"{self.class_name}.bootstrap must give {wanted}, not {got}")
        return value - targets.returns

    def teams(self, spec: EnvSpec, training: bool = True) -> Recurrent:
        """The agents, for `batch.run`. Each step's output is a `Team`."""
        agents = self.agents(spec)

        def unroll(
            params: PyTree, hidden: PyTree, timesteps: Timestep, layout: Layout
        ) -> tuple[PyTree, Team]:
            last, steps = agents.unroll(params["agent"], hidden, timesteps, layout, training)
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
                extra=steps.extra,
            )

        return Recurrent(agents.initial_hidden(), unroll)

    def sown(self, params: dict[str, Params], team: Team) -> dict[str, Sown]:
        """What the modules sow at one step, by their role."""
        return {"agent": team.sown}

    def init_learner(self, params: dict[str, Params]) -> LearnerState:
        return (
            super().init_learner(params)._replace(extra=Moments.initial() if self.standardise_rewards else ())
        )

    def prepare(self, learner: Learner, batch: Batch) -> tuple[Learner, Batch]:
        if not self.standardise_rewards:
            return learner, batch
        moments = learner.extra.merge(batch)
        return learner._replace(extra=moments), moments.standardised(batch)

    @property
    def feed(self) -> Feed:
        sizes = self.buffer_size, self.batch_size, self.updates_per_episode
        if self.use_per:
            return Prioritised(*sizes, self.per_alpha, self.per_beta, self.per_beta_anneal_time)
        return Replay(*sizes)

    def idle_settings(self) -> dict[str, str]:
        return (
            super().idle_settings()
            | idle_if(
                not self.use_per, "without algo.use_per=true", "per_alpha", "per_beta", "per_beta_anneal_time"
            )
            | idle_if(self.target_tau is not None, "with algo.target_tau", "target_update_interval")
        )

    def epsilon(self, t_env: Array) -> Array:
        return annealed(self.epsilon_start, self.epsilon_finish, self.epsilon_anneal_time, t_env)

    def _with_constants(self, learner: Learner, batch: Batch, targets: Targets) -> PyTree:
        """What `loss` gets as its `targets`, [S, R, ...]."""
        return targets

    def _bootstrap(self, learner: Learner, _: Timestep, team: Team, target_team: Team | None = None) -> Array:
        if target_team is None:  # without target networks, the online ones take their place
            learner, target_team = learner._replace(target=learner.params), team
        return jnp.asarray(self.bootstrap(learner, team, target_team), jnp.float32)

    def _whole_loss(
        self, learner: Learner, params: PyTree, _: Timestep, team: Team, targets: Targets
    ) -> tuple[Array, Stats]:
        """`loss`, with what the modules sow, and with the error by which a prioritised replay draws."""
        own = checked_loss(
            self.loss(learner._replace(params=params), team, targets), f"{self.class_name}.loss"
        )
        loss, stats = with_sown(own, "loss", (), **self.sown(params, team))
        if self.feed.needs_errors:
            stats[PRIORITIES] = abs(self.joint_value(params, team) - targets.returns)
        return loss, stats


def td_stats(total: Array, returns: Array, n_agents: int) -> Stats:
    """PyMARL divides the two means by the number of agents, even for IQL."""
    error = abs(total - returns)
    return {"td_error_abs": error, "q_taken_mean": total / n_agents, "target_mean": returns / n_agents}
