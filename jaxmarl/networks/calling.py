"""Calls an agent or a mixer: gives it random streams, and collects the losses and statistics it sows."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict
from jax import Array

from jaxmarl.data.trees import Params, PyTree, Stats

STREAMS = ("noise", "dropout")
COLLECTIONS = ("losses", "metrics")


class Sown(NamedTuple):
    """What a module sowed at one timestep, as a scalar for each name."""

    losses: Stats  # the sum of all that was sown under the name
    metrics: Stats  # the mean

    @property
    def loss(self) -> Array | int:
        return sum(self.losses.values())

    @property
    def stats(self) -> Stats:
        return self.losses | {name + "_metric" * (name in self.losses): x for name, x in self.metrics.items()}

    def then(self, later: "Sown") -> "Sown":
        """Joins it to what another stage of the same step sowed."""
        losses = later.losses | {name: x + later.losses.get(name, 0) for name, x in self.losses.items()}
        metrics = {name: (x + later.metrics.get(name, x)) / 2 for name, x in self.metrics.items()}
        return Sown(losses, later.metrics | metrics)


NOTHING_SOWN = Sown({}, {})


def is_training(module: nn.Module) -> bool:
    """Whether an agent or a mixer is being called for training, and not for a test.

    Args:
        module: `self`, in any method of the module or of its submodules.

    Returns:
        A Python `bool`: true in updates and in training episodes, and false in tests and evaluations.
    """
    return module.has_rng("noise")


def call(
    module: nn.Module, params: Params, key: Array, training: bool, *inputs: PyTree, method: str = "__call__"
) -> tuple[PyTree, Sown]:
    """The module's result, and what it sowed.

    In a test, the module has neither stream, which is how Flax modules usually tell. If it draws
    nevertheless, Flax falls back on the stream "params".
    """
    streams = _streams(key) if training else {"params": key}
    with _dropout(training):
        result, sown = module.apply(
            {"params": params}, *inputs, method=method, rngs=streams, mutable=COLLECTIONS
        )
    losses, metrics = (_by_name(sown.get(collection, {})) for collection in COLLECTIONS)
    return result, Sown({n: x.sum() for n, x in losses.items()}, {n: x.mean() for n, x in metrics.items()})


def initialise(module: nn.Module, key: Array, *inputs: PyTree) -> tuple[PyTree, dict[str, Any]]:
    """The module's result and its variables, from a call as in training."""
    with _dropout(training=True):
        result, variables = module.init_with_output({"params": key, **_streams(key)}, *inputs)
    return result, dict(variables)


def logged(taken: Collection[str], **sown: Sown) -> Stats:
    """The statistics that the modules sowed. A name that is in use gets its module's role as a prefix."""
    stats = {role: own.stats for role, own in sown.items()}
    names = [*taken, *(name for own in stats.values() for name in own)]
    return {
        name if names.count(name) == 1 else f"{role}_{name}": value
        for role, own in stats.items()
        for name, value in own.items()
    }


def _streams(key: Array) -> dict[str, Array]:
    return dict(zip(STREAMS, jax.random.split(key), strict=True))


def _by_name(collection: Mapping[str, Any]) -> Stats:
    """All the values under each name, from whichever submodules, in one flat array."""
    parts: dict[str, list[Array]] = {}
    for path, values in flatten_dict(dict(collection)).items():
        parts.setdefault(path[-1], []).extend(jnp.ravel(jnp.float32(x)) for x in jax.tree.leaves(values))
    return {name: jnp.concatenate(values) for name, values in parts.items()}


def _swept_dropout(layer: nn.Dropout, inputs: Array, key: Array | None) -> Array:
    """Flax's own compares its rate in Python, which it cannot do with a swept one."""
    shape = np.array(inputs.shape)
    shape[list(layer.broadcast_dims)] = 1
    key = layer.make_rng(layer.rng_collection) if key is None else key
    is_kept = jax.random.bernoulli(key, 1 - layer.rate, shape.tolist())
    return jnp.where(is_kept, inputs / jnp.maximum(1 - layer.rate, 1e-6), 0)


@contextlib.contextmanager
def _dropout(training: bool) -> Iterator[None]:
    """Turns Flax's dropout off in tests. In training it is on, unless the caller has turned it off."""

    def intercept(method: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        layer = context.module
        if context.method_name != "__call__" or not isinstance(
            layer, nn.Dropout | nn.MultiHeadDotProductAttention
        ):
            return method(*args, **kwargs)
        if isinstance(layer, nn.Dropout):
            args, kwargs = args[:1], dict(zip(("deterministic", "rng"), args[1:], strict=False)) | kwargs
        own = layer.deterministic
        is_off = not training or bool(own or kwargs.get("deterministic"))
        if isinstance(layer, nn.Dropout) and isinstance(layer.rate, Array):
            inputs = args[0] if args else kwargs["inputs"]
            return inputs if is_off else _swept_dropout(layer, inputs, kwargs.get("rng"))
        object.__setattr__(layer, "deterministic", None)  # Flax refuses it as both a field and an argument
        try:
            return method(*args, **kwargs | {"deterministic": is_off})
        finally:
            object.__setattr__(layer, "deterministic", own)

    with nn.intercept_methods(intercept):
        yield
