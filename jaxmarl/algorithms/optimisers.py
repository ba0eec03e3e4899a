"""From the settings `optimizer` and `lr` to Optax transformations, and clipped steps of them."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias

import jax.numpy as jnp
import optax
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxmarl.data.trees import Params, PyTree, Stats, as_arrays
from jaxmarl.networks.running import RUNNING, advanced, has_running, without_running
from jaxmarl_common.errors import require, unknown_name

Schedule: TypeAlias = Callable[[Array], Array | float]  # from the count of optimiser steps
LearningRate: TypeAlias = float | Schedule
# A name, a ready transformation, or a function that makes one from the learning rate, such as `optax.adamw`.
OneOptimizer: TypeAlias = (
    Literal["rmsprop", "adam", "radam"]
    | optax.GradientTransformation
    | Callable[..., optax.GradientTransformation]
)
Optimizer: TypeAlias = OneOptimizer | Mapping[str, OneOptimizer]  # one for all networks, or by network
OTHER_NETWORKS = "default"  # its key for the networks that a mapping does not name
DEFAULT_EPS = {"adam": 1e-8, "radam": 1e-8, "rmsprop": 1e-5}
Networks: TypeAlias = dict[str, Params]


def is_transformation(value: object) -> bool:
    return isinstance(value, optax.GradientTransformation)


def by_network(optimizer: Optimizer) -> Mapping[str, OneOptimizer]:
    """The same optimiser, with a state for each network."""
    return optimizer if isinstance(optimizer, Mapping) else {OTHER_NETWORKS: optimizer}


def unwrapped(value: Any) -> Any:
    """`optax.MultiSteps` holds a transformation, and is not one itself."""
    return value.gradient_transformation() if isinstance(value, optax.MultiSteps) else value


def transformation(
    optimizer: OneOptimizer, lr: LearningRate, alpha: float, eps: float | None
) -> optax.GradientTransformation:
    """The named optimisers follow PyTorch, whose RMSprop adds `eps` outside the square root."""
    if not isinstance(optimizer, str):
        made = unwrapped(optimizer(lr)) if callable(optimizer) else optimizer
        require(is_transformation(made), f"algo.optimizer must give an Optax transformation, not {made!r}")
        return made
    eps = eps or DEFAULT_EPS[optimizer]
    if optimizer == "rmsprop":
        scaling = optax.scale_by_rms(alpha, eps, eps_in_sqrt=False)
    else:
        scaling = (optax.scale_by_adam if optimizer == "adam" else optax.scale_by_radam)(eps=eps)
    if callable(lr):
        return optax.chain(scaling, optax.scale_by_learning_rate(lr))

    def update(grads: PyTree, state: PyTree, params: PyTree = None) -> tuple[PyTree, PyTree]:
        steps, state = scaling.update(grads, state)
        return optax.tree.scale(-lr, steps), state

    return optax.GradientTransformation(scaling.init, update)  # checkpoints hold this state, with no chain


@dataclasses.dataclass(frozen=True)
class Optimisers:
    """A learner's optimisers. Their state is by network, unless all networks share one optimiser."""

    optimizer: Optimizer
    learning_rate: Callable[[str], LearningRate]  # of a network
    alpha: float
    eps: float | None
    clip: float
    together: bool  # the gradients are clipped by their joint norm, and one `optimizer` is shared

    def init(self, params: Networks) -> PyTree:
        params = _trained(params)
        if self._is_shared:
            return as_arrays(self._rule("agent").init(params))
        for name in self.optimizer if isinstance(self.optimizer, Mapping) else ():
            if name not in (*params, OTHER_NETWORKS):
                raise unknown_name("network in algo.optimizer", name, params)
        return {name: as_arrays(self._rule(name).init(weights)) for name, weights in params.items()}

    def step(
        self, params: Networks, state: PyTree, grads: Networks, loss: Array | None
    ) -> tuple[Networks, PyTree, Stats]:
        """The new weights and state, and the norms of the gradients before clipping."""
        require(
            isinstance(grads, Mapping) and grads.keys() <= params.keys(),
            f"the gradients must be a dict by network, like learner.params, which has {', '.join(params)}",
        )
        stepped, state, norms = self._step_weights(_trained(params), state, _trained(grads), loss)
        for name in filter(lambda name: has_running(params[name]), params):
            statistics = params[name][RUNNING]
            stepped[name][RUNNING] = (
                advanced(statistics, grads[name][RUNNING]) if name in grads else statistics
            )
        return stepped, state, norms

    def _step_weights(
        self, params: Networks, state: PyTree, grads: Networks, loss: Array | None
    ) -> tuple[Networks, PyTree, Stats]:
        grads, norms = self._clipped(grads)
        if self._is_shared:
            require(
                grads.keys() == params.keys(),
                "a Q-learner's networks share one optimiser, so each needs a gradient; to step them apart,"
                " set one_optimiser = False in its class",
            )
            return *_stepped(self._rule("agent"), params, state, grads, loss), norms
        params, state = dict(params), dict(state)
        for name, own in grads.items():
            params[name], state[name] = _stepped(self._rule(name), params[name], state[name], own, loss)
        return params, state, norms

    @property
    def _is_shared(self) -> bool:
        return self.together and not isinstance(self.optimizer, Mapping)

    def _rule(self, network: str) -> optax.GradientTransformation:
        chosen = self.optimizer
        if isinstance(chosen, Mapping):
            chosen = chosen[network if network in chosen else OTHER_NETWORKS]
        return transformation(chosen, self.learning_rate(network), self.alpha, self.eps)

    def _clipped(self, grads: Networks) -> tuple[Networks, Stats]:
        if self.together:
            grads, norm = _clipped(grads, self.clip)
            return grads, {"grad_norm": norm}
        clipped, norms = {}, {}
        for name, own in grads.items():
            clipped[name], norms[f"{name}_grad_norm"] = _clipped(own, self.clip)
        return clipped, norms


def _trained(networks: Networks) -> Networks:
    return {name: without_running(weights) for name, weights in networks.items()}


def _clipped(grads: PyTree, most: float) -> tuple[PyTree, Array]:
    """The gradient, clipped as PyTorch clips it, and its norm before that."""
    norm = jnp.linalg.norm(ravel_pytree(grads)[0])  # one kernel, and not one for each array
    return optax.tree.scale(jnp.minimum(1, most / (norm + 1e-6)), grads), norm


def _stepped(
    rule: optax.GradientTransformation, params: PyTree, state: PyTree, grads: PyTree, loss: Array | None
) -> tuple[PyTree, PyTree]:
    extra = {} if loss is None else {"value": loss}
    steps, state = optax.with_extra_args_support(rule).update(grads, state, params, **extra)
    return optax.apply_updates(params, steps), as_arrays(state)
