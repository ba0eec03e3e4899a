"""Value factorisation: IQL, VDN, QMIX, and the update that every algorithm of their kind shares."""

import dataclasses
from functools import partial
from typing import Any, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl.algorithms.base import Algorithm, Clock, Learner, Stats, sync_target
from jaxmarl.algorithms.exploration import annealed, epsilon_greedy, greedy
from jaxmarl.algorithms.returns import lambda_returns
from jaxmarl.batch import Batch, Slot, Tape, each_slot
from jaxmarl.networks import mixers
from jaxmarl.networks.agents import Params
from jaxmarl.networks.mixers import Team, blank_team, init_mixer, mix
from jaxmarl_envs import EnvSpec
from jaxmarl_envs.errors import require


@dataclasses.dataclass(frozen=True, kw_only=True)
class ValueBased(Algorithm):
    """Regresses on λ-returns of a bootstrap value. A subclass gives that value and the loss, for one slot."""

    buffer_size: int = 5000
    updates_per_episode: float = 1
    epsilon_start: float = 1.0
    epsilon_finish: float = 0.05
    epsilon_anneal_time: int = 50_000
    td_lambda: float = 0.0
    double_q: bool = True
    target_update_interval: int = 200  # episodes

    @property
    def capacity(self) -> int:
        return self.buffer_size

    @property
    def update_ratio(self) -> float:
        return self.updates_per_episode

    def check(self) -> None:
        super().check()
        require(
            1e-4 <= self.updates_per_episode <= 1e4, "algo.updates_per_episode must be from 0.0001 to 10000"
        )
        for name, size in (("batch_size", self.batch_size), ("batch_size_run", self.batch_size_run)):
            require(
                size <= self.buffer_size,
                f"algo.{name} ({size}) exceeds algo.buffer_size ({self.buffer_size})",
            )

    def epsilon(self, t_env: Array) -> Array:
        return annealed(self.epsilon_start, self.epsilon_finish, self.epsilon_anneal_time, t_env)

    def probabilities(self, outputs: Array, available: Array, epsilon: Array | None) -> Array:
        return epsilon_greedy(outputs, available, 0.0 if epsilon is None else epsilon)

    def init_params(self, spec: EnvSpec, key: Array) -> dict[str, Params]:
        raise NotImplementedError

    def init(self, spec: EnvSpec, key: Array) -> Learner:
        params = self.init_params(spec, key)
        return Learner(params, params, self.init_optimiser(params), jnp.int32(0))

    def initial_hidden(self, spec: EnvSpec) -> Any:
        return self.agents(spec).initial_hidden()

    def read(self, spec: EnvSpec, params: Params, hidden: Any, slots: Slot) -> tuple[Any, Any]:
        """Runs the recurrent networks over a block. Returns their last state, and each slot's team."""
        last, (states, q, losses) = self.agents(spec).unroll(params["agent"], hidden, slots)
        view = slots.view
        return last, Team(
            view.state, view.obs, states, slots.actions, q, view.avail_actions, view.alive, losses.mean(-1)
        )

    def joint_value(self, params: Params, team: Team) -> Array:
        """The value of `team.actions`."""
        raise NotImplementedError

    def bootstrap(self, target: Params, team: Any, target_team: Any) -> Array:
        """The slot's value under the target networks."""
        return self.joint_value(target, target_team._replace(actions=self.best_actions(team, target_team)))

    def loss(self, params: Params, team: Any, returns: Array, value: Array) -> tuple[Array, Stats]:
        """The loss at a slot, given its target and its own bootstrap value."""
        raise NotImplementedError

    def best_actions(self, team: Team, target_team: Team) -> Array:
        return greedy((team if self.double_q else target_team).all_q, team.avail_actions)

    def targets(self, spec: EnvSpec, learner: Learner, batch: Batch) -> tuple[Tape, Array, Array]:
        """The online networks' forward pass, and each slot's return and bootstrap value, [S, R, ...]."""

        def bootstraps(teams: Any, hidden: Any, slots: Slot) -> tuple[Any, Array]:
            hidden, target_teams = self.read(spec, learner.target, hidden, slots)
            return hidden, each_slot(partial(self.bootstrap, learner.target))(teams, target_teams)

        hidden = self.initial_hidden(spec)
        tape, values = batch.forward(partial(self.read, spec), learner.params, hidden, bootstraps, hidden)
        return tape, lambda_returns(batch, values, self.gamma, self.td_lambda), values

    def update(self, spec: EnvSpec, learner: Learner, batch: Batch, clock: Clock) -> tuple[Learner, Stats]:
        def slot_loss(params: Params, _: Slot, team: Any, data: tuple[Array, Array]) -> tuple[Array, Stats]:
            loss, stats = self.loss(params, team, *data)
            loss += sum(each.agent_loss for each in jax.tree.leaves(team, lambda x: isinstance(x, Team)))
            return loss, {"loss": loss, **stats}

        tape, returns, values = self.targets(spec, learner, batch)
        grads, stats = batch.gradient(slot_loss, tape, (returns, values))
        params, optimiser, norm = self.descend(learner.params, learner.optimiser, grads, self.lr)
        learner = learner._replace(params=params, optimiser=optimiser)
        return sync_target(learner, clock.episode, self.target_update_interval), {**stats, "grad_norm": norm}


def td_stats(total: Array, returns: Array, n_agents: int) -> Stats:
    """PyMARL divides the two means by the number of agents, even for IQL."""
    error = abs(total - returns)
    return {"td_error_abs": error, "q_taken_mean": total / n_agents, "target_mean": returns / n_agents}


@dataclasses.dataclass(frozen=True, kw_only=True)
class VDN(ValueBased):
    """loss = (Mix(Q[a], s) - G)², with the sum as the mixer."""

    mixer: Any = None  # a Flax module in place of the algorithm's own
    td_loss_scale: float = 1.0  # pymarl2 halves the loss

    def own_mixer(self) -> nn.Module:
        return mixers.VDN()

    @property
    def mixer_module(self) -> nn.Module:
        return self.own_mixer() if self.mixer is None else self.mixer

    def init_params(self, spec: EnvSpec, key: Array) -> dict[str, Params]:
        agent_key, mixer_key = jax.random.split(key)
        agents = self.agents(spec)
        team = blank_team(spec, agents.network.hidden_dim)
        return {"agent": agents.init(agent_key), "mixer": init_mixer(self.mixer_module, mixer_key, team)}

    def joint_value(self, params: Params, team: Team) -> Array:
        return mix(self.mixer_module, params["mixer"], team)[0]

    def loss(self, params: Params, team: Team, returns: Array, value: Array) -> tuple[Array, Stats]:
        total, sown = mix(self.mixer_module, params["mixer"], team)
        loss = self.td_loss_scale * ((total - returns) ** 2).mean() + sown
        return loss, td_stats(total, returns, len(team.actions))


@dataclasses.dataclass(frozen=True, kw_only=True)
class IQL(VDN):
    def own_mixer(self) -> nn.Module:
        return mixers.Independent()


@dataclasses.dataclass(frozen=True, kw_only=True)
class QMIX(VDN):
    mixing_embed_dim: int = 32
    hypernet_layers: Literal[1, 2] = 2
    hypernet_embed: int = 64

    def own_mixer(self) -> nn.Module:
        return mixers.QMIX(self.mixing_embed_dim, self.hypernet_layers, self.hypernet_embed)
