"""What the training loop needs of an algorithm, and the parts from which an update is made.

An algorithm is a frozen dataclass of settings, with pure methods written for one seed.
Shapes: N agents, A actions.
"""

import dataclasses
from collections.abc import Callable, Mapping
from functools import partial
from typing import ClassVar, TypeVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl.algorithms.common_settings import CommonSettings
from jaxmarl.algorithms.exploration import epsilon_greedy, log_softmax
from jaxmarl.algorithms.losses import PRIORITIES, checked_loss, with_sown
from jaxmarl.algorithms.optimisers import LearningRate, Optimisers
from jaxmarl.algorithms.state import Clock, Decision, Learner, LearnerState, Update
from jaxmarl.data.batch import Batch
from jaxmarl.data.episodes import Timestep, Transition
from jaxmarl.data.feeds import Feed, Fresh
from jaxmarl.data.padded import PaddedBatch
from jaxmarl.data.passes import Recurrent
from jaxmarl.data.trees import Params, PyTree, Stats, as_arrays, described
from jaxmarl.networks.agent_team import AgentTeam
from jaxmarl.networks.agents import FeedForwardAgent, RNNAgent
from jaxmarl.networks.calling import names_of_sown_losses
from jaxmarl.networks.controllers import Controller, ModuleController, Steps
from jaxmarl.networks.running import RUNNING, has_running
from jaxmarl_common.errors import require
from jaxmarl_envs.contract import EnvSpec

_OWN_NETWORKS, _OWN_STATE = 100, 101  # folded into a key, far from the numbers that `split` folds in
Method = TypeVar("Method", bound=Callable)
_DEFAULTS = set[Callable]()


def default(method: Method) -> Method:
    """Marks a method as a default, for which the library may take a shortcut. See `Algorithm.overrides`."""
    _DEFAULTS.add(method)
    return method


@dataclasses.dataclass(frozen=True, kw_only=True)
class Algorithm(CommonSettings):
    """The base of all algorithms. Most learners subclass a built-in one, such as `QMIX`.

    A direct subclass has agents and no other network, and learns from each `batch_size` fresh episodes by
    its `batch_loss`.
    """

    built_in_networks: ClassVar[tuple[str, ...]] = ("agent", "mixer", "critic")  # no subclass may add these
    one_optimiser: ClassVar[bool] = False  # for all networks together, with one norm to clip
    values_actions: ClassVar[bool] = False  # it learns the values of actions that were not played, too
    has_a_lane_for_each_episode: ClassVar[bool] = False  # so that a row of its batch is one time step

    # The update.

    def learn(self, learner: Learner, batch: Batch) -> tuple[Learner, Stats]:
        """One update of the weights. The target networks are updated afterwards.

        Returns:
            The learner that `apply` gave, and arrays by name, whose means are logged.
        """
        grads, stats = batch.add_up(partial(self.gradient, learner))
        grads, stats = self.add_batch_loss(learner, batch, grads, stats)
        learner, norms = self.apply(learner, grads, stats["loss"])
        return learner, stats | norms

    def gradient(self, learner: Learner, batch: Batch) -> tuple[dict[str, Params], Stats]:
        """The gradient of the mean loss of the batch's steps, by network, and the means of its statistics.

        It is called through `batch.add_up`, so `batch` may be a part of the update's. Here the loss is only
        what the agents sow.
        """

        def sown(params: PyTree, timestep: Timestep, steps: Steps, _: PyTree) -> tuple[Array, Stats]:
            return with_sown((jnp.zeros(()), {}), "loss", agent=steps.sown)

        grads, stats = batch.run(self.actors(learner.spec), learner.params)[0].gradient(sown)
        return grads, batch.means(stats)

    def add_batch_loss(
        self, learner: Learner, batch: Batch, grads: dict[str, Params], stats: Stats, name: str = "loss"
    ) -> tuple[dict[str, Params], Stats]:
        """Adds the gradient of `batch_loss` to `grads`, and its value to the statistic of that `name`."""
        if not self.overrides("batch_loss"):
            return grads, stats

        def loss(params: dict[str, Params], padded: PaddedBatch, steps: Steps) -> tuple[Array, Stats]:
            padded = padded._replace(hidden=steps.hidden, all_q=steps.outputs)
            result = self.batch_loss(learner._replace(params=learner.params | params), padded)
            return with_sown(checked_loss(result, f"{self.class_name}.batch_loss"), "batch_loss", stats)

        trained = {network: learner.params[network] for network in grads}
        more, own_stats = batch.padded_gradient(loss, self.actors(learner.spec), trained)
        total = {name: stats.get(name, 0) + own_stats["batch_loss"]}
        return jax.tree.map(jnp.add, grads, more), stats | jax.tree.map(jnp.mean, own_stats) | total

    def with_batch_statistics(
        self, gradient: Callable[[Learner], tuple[dict[str, Params], Stats]], learner: Learner, batch: Batch
    ) -> tuple[dict[str, Params], Stats]:
        """`gradient(learner)`, with the batch's own statistics in each batch normalisation of `encode`.

        The gradient flows through those statistics too. Any other layer uses its running ones.
        """
        agents = self.agents(learner.spec)
        if not (isinstance(agents, AgentTeam) and agents.is_staged and has_running(learner.params["agent"])):
            return gradient(learner)
        timesteps, counts = batch.all_timesteps()
        (weights, sown), pull_back = jax.vjp(
            lambda weights: agents.batch_statistics(weights, timesteps, counts), learner.params["agent"]
        )
        grads, stats = gradient(learner._replace(params=learner.params | {"agent": weights}))
        return grads | {"agent": pull_back((grads["agent"], jnp.ones(())))[0]}, stats | {
            f"agent_{RUNNING}": sown
        }

    def apply(
        self, learner: Learner, grads: dict[str, Params], loss: Array | None = None
    ) -> tuple[Learner, Stats]:
        """Clips the gradients, and takes an optimiser step for each network that has one.

        Args:
            learner: its `params` and its `optimiser` change.
            grads: by network.
            loss: its value, which a few optimisers read, such as Polyak's.

        Returns:
            The new learner, and the gradients' norms before clipping.
        """
        params, optimiser, norms = self.optimisers.step(learner.params, learner.optimiser, grads, loss)
        return learner._replace(params=params, optimiser=optimiser), norms

    def update_target(self, learner: Learner) -> Learner:
        """The learner with its target networks as they should be after an update. Here they are copies."""
        return learner.with_target_moved(1.0)

    # The other methods that a subclass may override. Each family adds its own `bootstrap` and `loss`.

    @default
    def batch_loss(self, learner: Learner, batch: PaddedBatch) -> tuple[Array, Stats]:
        """A loss of whole episodes, which is added to that of the single steps.

        Only a learner that defines it pays for computing the padding.

        Args:
            learner: the gradient is taken with respect to its `params`.
            batch: the update's episodes, with the online agents' `hidden` and `all_q`.

        Returns:
            A scalar, and arrays by name, whose means are logged.
        """
        return jnp.zeros(()), {}

    @default
    def reward(self, learner: Learner, transition: Transition) -> Array:
        """The reward to learn from, for one step. It is computed anew whenever the step is replayed.

        Logged returns are always the environment's. The mean of this one is logged as `training_reward`.

        Returns:
            A scalar. By default it is `transition.reward`.
        """
        return transition.reward

    @default
    def explore(self, learner: Learner, decision: Decision) -> Array:
        """How the agents act in training episodes.

        Args:
            learner: its `params` hold "agent" and the networks of `init_networks`, and it has no `target`.
            decision: the agents' outputs, and what they see.

        Returns:
            Each action's probability, [N, A]. Those of the available actions are scaled to add up to 1.
        """
        return jnp.exp(log_softmax(decision.outputs, decision.avail_actions))

    @default
    def exploit(self, decision: Decision) -> Array:
        """How the agents act in tests and evaluations: each action's probability, [N, A]."""
        return epsilon_greedy(decision.outputs, decision.avail_actions, 0.0)

    def init_networks(self, spec: EnvSpec, key: Array) -> dict[str, Params]:
        """The first weights of a subclass's own networks, by name.

        They join `learner.params`, are trained by the gradient of the losses, and are saved with the others.
        """
        return {}

    def init_state(self, spec: EnvSpec, key: Array) -> PyTree:
        """The first `learner.state`: any pytree of arrays that no gradient should change."""
        return ()

    def update_state(self, learner: Learner, batch: Batch, stats: Stats) -> PyTree:
        """The next `learner.state`, after an update.

        Args:
            learner: with the updated weights.
            batch: the episodes of the update.
            stats: the update's statistics, each a scalar.
        """
        return learner.state

    @property
    def pretraining_updates(self) -> int:
        """How often `pretrain` is called on a dataset, before the first update."""
        return 0

    def pretrain(self, learner: Learner, batch: Batch) -> Learner:
        """Learns from one batch before the run's clock starts, as CFCQL does to clone the data's policy."""
        return learner

    # The networks.

    def agents(self, spec: EnvSpec) -> Controller:
        if (module := self.controller_module) is not None:
            inputs = self.obs_last_action, self.obs_agent_id
            return ModuleController(module, spec, *inputs, may_choose=not self.values_actions)
        network = self.built_in_agent(spec) if self.agent is None else self.agent
        return AgentTeam(network, spec, self.obs_last_action, self.obs_agent_id, self.share_weights)

    def built_in_agent(self, spec: EnvSpec) -> nn.Module:
        return (RNNAgent if self.use_rnn else FeedForwardAgent)(self.rnn_hidden_dim, self.use_layer_norm)

    def actors(self, spec: EnvSpec, agent: Array | None = None) -> Recurrent:
        """The agents, or that one `agent`, for `batch.run`. A step has their `hidden` state and `outputs`."""
        agents = self.agents(spec)
        unroll: Callable[..., PyTree] = agents.unroll
        if agent is not None:
            assert isinstance(agents, AgentTeam)
            unroll = partial(agents.unroll_one, agent, is_alone=self.agent is None)
        return Recurrent(agents.initial_hidden(), lambda params, *rest: unroll(params["agent"], *rest))

    def init_params(self, spec: EnvSpec, key: Array) -> dict[str, Params]:
        """The first weights of the built-in networks."""
        return {"agent": self.agents(spec).init(key)}

    def init_learner(self, params: dict[str, Params]) -> LearnerState:
        return LearnerState(params, params, self.optimisers.init(params), jnp.int32(0))

    def learning_rate(self, network: str) -> LearningRate:
        return self.lr

    @property
    def optimisers(self) -> Optimisers:
        settings = self.optimizer, self.learning_rate, self.optim_alpha, self.optim_eps
        return Optimisers(*settings, self.grad_norm_clip, self.one_optimiser)

    # Which episodes it learns from.

    @property
    def feed(self) -> Feed:
        """Which episodes are kept, when an update is due, and which of them it gets."""
        return Fresh(self.batch_size)

    def chunk_length(self, spec: EnvSpec) -> int | None:
        """If it is set, an update cuts the episodes into chunks of that many steps."""
        return None

    def epsilon(self, t_env: Array) -> Array:
        """The chance of a random action after that many training steps."""
        return jnp.zeros(())

    # What the training loop calls.

    def init(self, spec: EnvSpec, key: Array) -> LearnerState:
        networks = self.init_networks(spec, jax.random.fold_in(key, _OWN_NETWORKS))
        require(
            isinstance(networks, dict) and "params" not in networks,
            f"{self.class_name}.init_networks must return a dict from each network's name to its weights",
        )
        for name, weights in networks.items():
            require(
                name not in self.built_in_networks and "@" not in str(name),
                f"{self.class_name} cannot call its own network {name!r}",
            )
            require(
                _is_weights({name: weights}),
                f"the weights of {name!r} must be floating-point arrays, or dicts of them by name;"
                " keep anything else in init_state",
            )
        own_state = as_arrays(self.init_state(spec, jax.random.fold_in(key, _OWN_STATE)))
        params = self.init_params(spec, key) | as_arrays(networks)
        return self.init_learner(params)._replace(own_state=own_state)

    def update(self, spec: EnvSpec, state: LearnerState, batch: Batch, clock: Clock) -> Update:
        """All that happens to one batch: its rewards, `learn`, the target networks, and `update_state`."""
        learner, stats = state.as_learner(spec, clock), {}
        if self.overrides("reward"):
            batch = batch.with_reward(batch.map_transitions(partial(self._reward, learner)))
            stats["training_reward"] = batch.mean(batch.reward)

        with names_of_sown_losses() as sown:
            result = self.learn(*self.prepare(learner, batch))
        learner, learnt = self._checked_update(result, sown)
        logged = [name for name in learnt if name != PRIORITIES and not name.endswith(RUNNING)]
        stats |= {name: jnp.mean(learnt[name]) for name in logged}
        learner = self.update_target(learner)

        own_state = as_arrays(self.update_state(learner, batch, stats))
        got, wanted = described(own_state), described(state.own_state)
        require(got == wanted, f"{self.class_name}.update_state must return {wanted} as at first, not {got}")
        priorities = learnt[PRIORITIES] if self.feed.needs_errors else None
        return Update(LearnerState.of(learner._replace(state=own_state)), stats, priorities)

    def prepare(self, learner: Learner, batch: Batch) -> tuple[Learner, Batch]:
        """What `learn` is given. A family standardises its rewards here."""
        return learner, batch

    def overrides(self, method: str) -> bool:
        """Whether the method is not marked as a `default`. Where its class lives makes no difference."""
        return getattr(type(self), method) not in _DEFAULTS

    def check(self) -> None:
        super().check()
        require(isinstance(self.feed, Feed), f"{self.class_name}.feed must be a property that gives a Feed")
        if self.learns:
            self.feed.check(self.batch_size_run)

    def _reward(self, learner: Learner, transition: Transition) -> Array:
        reward = jnp.asarray(self.reward(learner, transition), jnp.float32)
        require(reward.shape == (), f"{self.class_name}.reward must return a scalar, not {reward.shape}")
        return reward

    def _checked_update(self, result: tuple[Learner, Stats], sown: set[str]) -> tuple[Learner, Stats]:
        is_pair = isinstance(result, tuple) and len(result) == 2
        require(
            is_pair and isinstance(result[0], Learner) and isinstance(result[1], dict),
            f"{self.class_name}.learn must return the new learner and a dict of statistics",
        )
        require(
            "batch_loss" in result[1] or not self.overrides("batch_loss"),
            f"{self.class_name}.learn leaves out its batch_loss: call add_batch_loss",
        )
        require(
            not self.feed.needs_errors or jnp.shape(result[1].get(PRIORITIES, 0)) == (self.feed.batch_size,),
            f"with use_per, {self.class_name}.learn must give each episode's error as {PRIORITIES!r}",
        )
        for name in self.built_in_networks:
            require(
                not has_running(result[0].params.get(name)) or f"{name}_{RUNNING}" in result[1],
                f"{self.class_name} would never move the statistics of the {name}'s batch normalisation:"
                f" add what it sows to the loss, as in with_sown((loss, stats), 'loss', {name}=sown)",
            )
        for name in sorted(sown - {RUNNING}):
            require(
                any(key == name or key.endswith(f"_{name}") for key in result[1]),
                f"a module sows the loss {name!r}, which {self.class_name}'s update leaves out: train it, and"
                " return it among the statistics",
            )
        return result


def _is_weights(tree: object) -> bool:
    """Whether a checkpoint can store it by name, and a gradient can change it."""
    if isinstance(tree, Mapping):
        return all(isinstance(key, str) and "/" not in key and _is_weights(x) for key, x in tree.items())
    return isinstance(tree, Array | np.ndarray | float) and jnp.issubdtype(
        jnp.result_type(tree), jnp.floating
    )
