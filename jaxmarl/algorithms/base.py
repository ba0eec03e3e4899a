"""What the training loop needs of an algorithm, and the settings that all of them share.

An algorithm is a frozen dataclass of settings, with pure methods written for one seed.
Shapes: N agents, A actions.
"""

import contextlib
import dataclasses
import functools
import numbers
import operator
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Literal, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxmarl.algorithms.optimisers import (
    LearningRate,
    Optimizer,
    clipped_step,
    is_transformation,
    transformation,
)
from jaxmarl.algorithms.settings import coefficient, fraction, limits_of, setting, size
from jaxmarl.algorithms.state import Clock, Decision, Learner, LearnerState, Update
from jaxmarl.data.batch import Batch
from jaxmarl.data.episodes import Transition
from jaxmarl.data.trees import Params, PyTree, Stats, as_arrays, described
from jaxmarl.networks.agent_team import AgentTeam
from jaxmarl.networks.agents import FeedForwardAgent, RNNAgent
from jaxmarl.networks.calling import Sown, logged
from jaxmarl_envs.contract import EnvSpec
from jaxmarl_envs.errors import require

LEARNING_RATES = ("lr", "critic_lr")
BUILT_IN_NETWORKS = ("agent", "mixer", "critic", "central_agent", "central_mixer")
_OWN_NETWORKS, _OWN_STATE = 100, 101  # folded into a key, far from the numbers that `split` folds in


@dataclasses.dataclass(frozen=True, kw_only=True)
class Algorithm:
    """The base of all algorithms. To write a learner, subclass a built-in one such as `QMIX`."""

    on_policy: ClassVar[bool] = False
    learns: ClassVar[bool] = True
    env_defaults: ClassVar[dict[str, bool]] = {}
    default_t_max: ClassVar[int] = 2_050_000

    gamma: float = fraction(0.99)
    lr: LearningRate = coefficient(5e-4)
    optimizer: Optimizer = "rmsprop"
    optim_alpha: float = setting(0.99, low=0, high=1)
    optim_eps: float | None = setting(None, above=0)  # 1e-5 for RMSprop and 1e-8 for Adam
    grad_norm_clip: float = setting(10, sweep=True, above=0)

    batch_size: int = size(32)
    batch_size_run: int = size(1)

    agent: nn.Module | None = None  # in place of RNNAgent
    rnn_hidden_dim: int = size(64)
    use_rnn: bool = True  # if not, a dense layer takes the GRU's place, as in EPyMARL
    use_layer_norm: bool = False  # before the output layer, as in pymarl2
    obs_last_action: bool = True
    obs_agent_id: bool = True
    share_weights: bool = True
    # JAX's own default would be tensorfloat32 on a GPU and bfloat16 on a TPU. A CPU always uses float32.
    matmul_precision: Literal["float32", "tensorfloat32", "bfloat16"] = "float32"

    def __new__(cls, *args: object, **fields: object) -> Self:
        """Remembers which settings were given, since those take precedence over a preset's."""
        self = super().__new__(cls)
        positional = [field.name for field in dataclasses.fields(cls) if not field.kw_only][: len(args)]
        vars(self)["_given"] = (*positional, *fields)
        return self

    # The methods that a subclass may override. Each family adds its own `bootstrap` and `loss`.

    def reward(self, learner: Learner, transition: Transition) -> Array:
        """The reward to learn from, for one step. It is computed anew whenever the step is replayed.

        Logged returns are always the environment's. The mean of this one is logged as `training_reward`.

        Returns:
            A scalar. By default it is `transition.reward`.
        """
        return transition.reward

    def explore(self, learner: Learner, decision: Decision) -> Array:
        """How the agents act in training episodes.

        Args:
            learner: its `params` hold "agent" and the networks of `init_networks`, and it has no `target`.
            decision: the agents' outputs, and what they see.

        Returns:
            Each action's probability, [N, A]. Those of the available actions are scaled to add up to 1.
        """
        raise NotImplementedError

    def exploit(self, decision: Decision) -> Array:
        """How the agents act in tests and evaluations: each action's probability, [N, A]."""
        raise NotImplementedError

    def init_networks(self, spec: EnvSpec, key: Array) -> dict[str, Params]:
        """The first weights of a subclass's own networks, by name.

        They join `learner.params`, are trained by the gradient of `loss`, and are saved with the others.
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

    # What each family of algorithms supplies.

    @property
    def capacity(self) -> int:
        """The episodes that the replay keeps."""
        raise NotImplementedError

    @property
    def update_ratio(self) -> float:
        """Updates for each episode collected."""
        raise NotImplementedError

    @property
    def steps_per_update(self) -> int | None:
        """If it is set, a rollout goes on until it has that many steps, and earns one update."""
        return None

    @property
    def rollout_size(self) -> int:
        """The most episodes of a rollout."""
        return self.batch_size if self.steps_per_update else self.batch_size_run

    def init_learner(self, spec: EnvSpec, key: Array, own_networks: dict[str, Params]) -> LearnerState:
        raise NotImplementedError

    def learn(self, spec: EnvSpec, state: LearnerState, batch: Batch, clock: Clock) -> Update:
        raise NotImplementedError

    def epsilon(self, t_env: Array) -> Array:
        """The chance of a random action after that many training steps."""
        return jnp.zeros(())

    def priority_exponents(self, t_env: Array) -> tuple[Array | float, Array | float]:
        """α and β of the prioritised replay, which an algorithm has if its updates give `errors`."""
        raise NotImplementedError

    # What the training loop calls.

    def init(self, spec: EnvSpec, key: Array) -> LearnerState:
        if not self.overrides("init_networks", "init_state"):
            return self.init_learner(spec, key, {})
        networks = self.init_networks(spec, jax.random.fold_in(key, _OWN_NETWORKS))
        require(
            isinstance(networks, dict) and "params" not in networks,
            f"{self.class_name}.init_networks must return a dict from each network's name to its weights",
        )
        for name, weights in networks.items():
            require(name not in BUILT_IN_NETWORKS, f"{self.class_name} cannot call its own network {name!r}")
            require(
                _is_weights({name: weights}),
                f"the weights of {name!r} must be floating-point arrays, or dicts of them by name;"
                " keep anything else in init_state",
            )
        own_state = as_arrays(self.init_state(spec, jax.random.fold_in(key, _OWN_STATE)))
        return self.init_learner(spec, key, as_arrays(networks))._replace(own_state=own_state)

    def update(self, spec: EnvSpec, state: LearnerState, batch: Batch, clock: Clock) -> Update:
        """One update on one batch."""
        stats = {}
        if self.overrides("reward"):
            reward = batch.map_transitions(
                functools.partial(self._reward, state.as_learner(spec, clock.t_env))
            )
            batch, stats = batch.with_reward(reward), {"training_reward": batch.mean(reward)}
        update = self.learn(spec, state, batch, clock)
        stats |= update.stats
        own_state = as_arrays(self.update_state(update.learner.as_learner(spec, clock.t_env), batch, stats))
        got, wanted = described(own_state), described(state.own_state)
        require(got == wanted, f"{self.class_name}.update_state must return {wanted} as at first, not {got}")
        return Update(update.learner._replace(own_state=own_state), stats, update.errors)

    def agents(self, spec: EnvSpec) -> AgentTeam:
        network = self.built_in_agent(spec) if self.agent is None else self.agent
        return AgentTeam(network, spec, self.obs_last_action, self.obs_agent_id, self.share_weights)

    def built_in_agent(self, spec: EnvSpec) -> nn.Module:
        return (RNNAgent if self.use_rnn else FeedForwardAgent)(self.rnn_hidden_dim, self.use_layer_norm)

    def precision(self) -> contextlib.AbstractContextManager[None]:
        """The context in which to trace anything that multiplies matrices."""
        return jax.default_matmul_precision(self.matmul_precision)

    # Settings.

    @property
    def class_name(self) -> str:
        return type(self).__name__

    def overrides(self, *methods: str) -> bool:
        """Whether any of these methods comes from a class that is not built in."""
        own = [cls for cls in type(self).__mro__ if cls.__module__.partition(".")[0] != "jaxmarl"]
        return any(method in vars(cls) for cls in own for method in methods)

    def given_settings(self) -> dict[str, object]:
        """The settings that were passed to the constructor."""
        return {name: getattr(self, name) for name in vars(self)["_given"]}

    def traced_settings(self) -> dict[str, float]:
        """The settings that can be swept. They are arguments of the compiled programs, and not constants."""
        unused = LEARNING_RATES if is_transformation(self.optimizer) else ()
        names = [
            name for name, limits in limits_of(type(self)).items() if limits.sweep and name not in unused
        ]
        values = {name: getattr(self, name) for name in names if self.learns}
        return {name: value for name, value in values.items() if value is not None and not callable(value)}

    def traced_values(self, swept: Mapping[str, float]) -> dict[str, np.number]:
        """The traced settings of a member with those `swept` values, each of its declared type."""
        whole = [field.name for field in dataclasses.fields(self) if field.type in (int, "int")]
        values = self.traced_settings() | dict(swept)
        return {name: (np.int32 if name in whole else np.float32)(value) for name, value in values.items()}

    def value_of(self, name: str) -> float:
        """The setting of a name such as `lr` or `mixer.reg`."""
        return operator.attrgetter(name)(self)

    def with_settings(self, settings: Mapping[str, object]) -> Self:
        """A copy with other settings. A name such as `mixer.reg` is that of a field of a module."""
        changes: dict[str, Any] = {name: value for name, value in settings.items() if "." not in name}
        for name, value in settings.items():
            module, _, field = name.partition(".")
            if field:
                changes[module] = changes.get(module, getattr(self, module)).clone(**{field: value})
        return dataclasses.replace(self, **changes)

    def check(self) -> None:
        """Refuses settings that are out of range."""
        for name, limits in limits_of(type(self)).items():
            value = getattr(self, name)
            if isinstance(value, numbers.Real) and not isinstance(value, bool):
                limits.check(f"algo.{name}", value)  # type: ignore[arg-type]
        unused: tuple[str, ...] = () if isinstance(self.optimizer, str) else ("optim_alpha", "optim_eps")
        for name in unused + LEARNING_RATES * is_transformation(self.optimizer):
            require(
                getattr(self, name, None) == getattr(type(self), name, None),
                f"algo.{name} has no effect on an optimiser of your own; give it to Optax instead",
            )
        require(
            self._uses_built_in_layers or (self.use_rnn and not self.use_layer_norm),
            "algo.use_rnn and algo.use_layer_norm change the built-in agent, and not your own",
        )
        require(
            self.agent is None or hasattr(self.agent, "hidden_dim") or hasattr(self.agent, "initial_hidden"),
            "the agent module needs a hidden_dim, or a method initial_hidden",
        )

    # Helpers for `learn`.

    @property
    def optimiser_eps(self) -> float:
        return self.optim_eps or (1e-8 if self.optimizer == "adam" else 1e-5)

    def init_optimiser(self, params: PyTree, lr: LearningRate) -> PyTree:
        return as_arrays(self._transformation(lr).init(params))

    def descend(
        self, params: PyTree, optimiser: PyTree, grads: PyTree, lr: LearningRate, loss: Array
    ) -> tuple[PyTree, PyTree, Array]:
        """The new weights, the optimiser's new state, and the gradient's norm before clipping."""
        return clipped_step(self._transformation(lr), params, optimiser, grads, self.grad_norm_clip, loss)

    def with_sown(
        self, result: tuple[Array, Stats], name: str, taken: Iterable[str] = (), **sown: Sown
    ) -> tuple[Array, Stats]:
        """Checks what `loss` returned, and adds what the modules sowed. The sum is logged as `name`.

        A statistic gets a prefix if its name is `taken` by one that the update logs elsewhere.
        """
        is_pair = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)
        require(is_pair, f"{self.class_name}.loss must return the loss and a dict of statistics")
        loss, stats = result
        require(jnp.shape(loss) == (), f"{self.class_name}.loss must give a scalar, not {jnp.shape(loss)}")
        for key, value in stats.items():
            is_array = isinstance(key, str) and isinstance(value, (Array, np.ndarray, np.generic, int, float))
            require(
                is_array, f"the statistics of {self.class_name}.loss must be named arrays; {key!r} is not"
            )
        loss += sum(module.loss for module in sown.values())
        taken = [name, "training_reward", *taken]
        stats = {
            "learner_" * (key in taken or key.endswith("grad_norm")) + key: x for key, x in stats.items()
        }
        norms = ("grad_norm", "agent_grad_norm", "critic_grad_norm")
        return loss, stats | {name: loss} | logged([*stats, *taken, *norms], **sown)

    @property
    def _uses_built_in_layers(self) -> bool:
        return self.agent is None

    def _reward(self, learner: Learner, transition: Transition) -> Array:
        reward = jnp.asarray(self.reward(learner, transition), jnp.float32)
        require(reward.shape == (), f"{self.class_name}.reward must return a scalar, not {reward.shape}")
        return reward

    def _transformation(self, lr: LearningRate) -> optax.GradientTransformation:
        return transformation(self.optimizer, lr, self.optim_alpha, self.optimiser_eps)


def _is_weights(tree: object) -> bool:
    """Whether a checkpoint can store it by name, and a gradient can change it."""
    if isinstance(tree, Mapping):
        return all(isinstance(key, str) and "/" not in key and _is_weights(x) for key, x in tree.items())
    return isinstance(tree, Array | np.ndarray | float) and jnp.issubdtype(
        jnp.result_type(tree), jnp.floating
    )
