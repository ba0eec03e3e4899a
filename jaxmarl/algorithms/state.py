"""What an algorithm keeps between updates, and what its methods are given. Shapes: N agents, A actions."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxmarl.data.trees import Params, PyTree, Stats, entry, select
from jaxmarl_envs.contract import EnvSpec, View


class Learner(NamedTuple):
    """One seed's learner, as the methods that a subclass overrides see it."""

    spec: EnvSpec  # the map's sizes
    params: dict[str, Params]  # by network: "agent", "mixer" or "critic", and those of `init_networks`
    target: dict[str, Params]  # the target networks' weights
    state: PyTree  # from `init_state` and `update_state`
    t_env: Array  # int[]: the training steps played before the latest rollout
    episode: Array | int = 0  # int[]: the training episodes played before it
    optimiser: PyTree = ()  # its state, which `apply` advances
    last_sync: Array | int = 0  # int[]: when the target networks were last copied
    extra: PyTree = ()  # whatever else a built-in algorithm keeps

    def with_synced_target(self, now: Array | int, interval: int) -> "Learner":
        """Copies the networks that have a target, once `interval` has passed."""
        is_due = jnp.asarray(now - self.last_sync >= interval)
        target = select(is_due, {name: self.params[name] for name in self.target}, self.target)
        return self._replace(target=target, last_sync=jnp.where(is_due, now, self.last_sync))

    def with_target_moved(self, tau: float) -> "Learner":
        """A soft update: each target network moves that share of the way to its online one."""
        online = {name: self.params[name] for name in self.target}
        return self._replace(target=optax.incremental_update(online, self.target, tau))

    def of_agent(self, agent: Array) -> "Learner":
        """With one agent's weights and optimiser state, where each agent has its own. `apply` can step it."""
        params, optimiser = (x | {"agent": entry(x["agent"], agent)} for x in (self.params, self.optimiser))
        return self._replace(params=params, optimiser=optimiser)

    def with_agent(self, agent: Array, stepped: "Learner") -> "Learner":
        """The inverse of `of_agent`: all of `stepped`, with the other agents as they are here."""

        def merged(team: PyTree, own: PyTree) -> PyTree:
            return own | {
                "agent": jax.tree.map(lambda all, x: all.at[agent].set(x), team["agent"], own["agent"])
            }

        params, optimiser = merged(self.params, stepped.params), merged(self.optimiser, stepped.optimiser)
        return stepped._replace(params=params, optimiser=optimiser)


class Targets(NamedTuple):
    """What a loss compares with, at one step. No gradient flows through it."""

    returns: Array  # the λ-return or the n-step return
    value: Array  # this step's own bootstrap value


class Decision(NamedTuple):
    """The moment at which the agents choose their actions."""

    outputs: Array  # [N, A]: the agents' values or logits
    view: View  # what they see
    key: Array  # uint32[2]: a random key for this step

    @property
    def avail_actions(self) -> Array:
        """bool[N, A]."""
        return self.view.avail_actions


class Clock(NamedTuple):
    """The counts of training steps and episodes before the latest rollout."""

    t_env: Array  # int[]
    episode: Array  # int[]


class LearnerState(NamedTuple):
    """All that one seed has learnt. Checkpoints hold it."""

    params: dict[str, Params]
    target: dict[str, Params]
    optimiser: PyTree
    last_sync: Array  # int[]: when the target networks were last copied
    extra: PyTree = ()  # whatever else a built-in algorithm keeps
    own_state: PyTree = ()  # a subclass's

    @classmethod
    def of(cls, learner: Learner) -> "LearnerState":
        last_sync = jnp.asarray(learner.last_sync, jnp.int32)
        return cls(learner.params, learner.target, learner.optimiser, last_sync, learner.extra, learner.state)

    def as_learner(self, spec: EnvSpec, clock: Clock) -> Learner:
        kept = self.optimiser, self.last_sync, self.extra
        return Learner(spec, self.params, self.target, self.own_state, clock.t_env, clock.episode, *kept)


class Update(NamedTuple):
    """The result of one update."""

    learner: LearnerState
    stats: Stats  # scalars
    errors: Array | None = None  # [episodes]: each one's mean absolute TD error, for a prioritised replay
