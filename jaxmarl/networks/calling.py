"""Calls an agent or a mixer: gives it random streams, and collects the losses and statistics it sows."""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict
from jax import Array

from jaxmarl.data.trees import Params, PyTree, Stats
from jaxmarl.networks import running
from jaxmarl_common.errors import require

STREAMS = ("noise", "dropout")
COLLECTIONS = ("losses", "metrics")
_WHERE_TO_SOW = "only 'losses' is trained, and 'metrics' logged"
_sown_losses = contextvars.ContextVar[set[str]]("sown_losses")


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
    """The module's result, and what it sowed. Under `running.batch_statistics`, the result is those.

    In a test, the module has neither stream, which is how Flax modules usually tell. If it draws
    nevertheless, Flax falls back on the stream "params".
    """
    streams = _streams(key) if training else {"params": key}
    variables = {"params": running.without_running(params)}
    if running.has_running(params):
        variables[running.COLLECTION] = params[running.RUNNING]
    mutable = *COLLECTIONS, *running.collections_that_change()
    with _layers_in_mode(training), _nothing_dropped(training):
        result, sown = module.apply(variables, *inputs, method=method, rngs=streams, mutable=mutable)
    losses, metrics = (_by_name(sown.get(collection, {})) for collection in COLLECTIONS)
    _sown_losses.get(set()).update(losses)
    if running.collections_that_change():
        result = sown[running.COLLECTION]
    return result, Sown({n: x.sum() for n, x in losses.items()}, {n: x.mean() for n, x in metrics.items()})


def initialise(
    module: nn.Module, role: str, key: Array, *inputs: PyTree, to_train: bool = True
) -> tuple[PyTree, Params]:
    """The module's result and its weights, from a call as in training."""
    with _layers_in_mode(training=True), _nothing_dropped(to_train):
        result, variables = module.init_with_output({"params": key, **_streams(key)}, *inputs)
    params, statistics = variables.get("params", {}), variables.get(running.COLLECTION, {})
    is_batch_norm = {path[:-1] for path in flatten_dict(statistics) if path[-1] == "sums"}
    require(
        all(path[:-1] in is_batch_norm for path in flatten_dict(statistics)),
        f"the {role} keeps variables of its own in {running.COLLECTION!r}; only nn.BatchNorm's are updated",
    )
    others = sorted(variables.keys() - {"params", running.COLLECTION, *COLLECTIONS})
    require(
        not (to_train and others), f"the {role} sows in {others}, or keeps variables there; {_WHERE_TO_SOW}"
    )
    return result, params | {running.RUNNING: statistics} if statistics else params


@contextlib.contextmanager
def names_of_sown_losses() -> Iterator[set[str]]:
    """A set that gains the name of each loss that a module sows while it is traced."""
    token = _sown_losses.set(set())
    try:
        yield _sown_losses.get()
    finally:
        _sown_losses.reset(token)


def logged(taken: Collection[str], **sown: Sown) -> Stats:
    """The statistics that the modules sowed. A name that is in use gets its module's role as a prefix."""
    stats = {role: own.stats for role, own in sown.items()}
    names = [*taken, *(name for own in stats.values() for name in own)]
    return {
        name if names.count(name) == 1 and name != running.RUNNING else f"{role}_{name}": value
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


def _nothing_dropped(is_checked: bool) -> contextlib.AbstractContextManager[None]:
    """Refuses what Flax would ignore: sowing where nothing is collected, and a stream that is not there."""

    def intercept(method: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        module = context.module
        if module.scope is not None:
            checks: dict[str, Callable[..., Any]] = {"sow": _sow, "has_rng": _has_rng, "make_rng": _make_rng}
            for name, checked in checks.items():
                object.__setattr__(module, name, functools.partial(checked, module))
        return method(*args, **kwargs)

    return nn.intercept_methods(intercept) if is_checked else contextlib.nullcontext()


def _sow(module: nn.Module, col: str, name: str, *rest: Any, **options: Any) -> bool:
    is_kept = type(module).sow(module, col, name, *rest, **options)
    advice = _WHERE_TO_SOW
    if col in COLLECTIONS:
        advice = f"add {col!r}: 0 to the variable_axes of the nn.vmap or nn.scan around it"
    require(
        is_kept or col == "intermediates", f"{type(module).__name__}'s {name!r} in {col!r} is lost: {advice}"
    )
    return is_kept


def _has_rng(module: nn.Module, name: str) -> bool:
    """Outside Flax's transformations, one of our streams is missing only if the user applies a module."""
    is_transformed = any("(" in part for part in module.scope.debug_path)  # type: ignore[union-attr]
    if is_transformed or name not in STREAMS:
        _require_stream(module, name)
    return type(module).has_rng(module, name)


def _make_rng(module: nn.Module, name: str = "params") -> Array:
    _require_stream(module, name)
    return type(module).make_rng(module, name)


def _require_stream(module: nn.Module, name: str) -> None:
    advice = "the streams are 'noise' and 'dropout'"
    if name in STREAMS:
        advice = f"add {name!r}: True to the split_rngs of the nn.vmap or nn.scan around it"
    is_there = name == "params" or type(module).has_rng(module, name)
    require(is_there, f"{type(module).__name__} has no random stream {name!r}: {advice}")


def _swept_dropout(layer: nn.Dropout, inputs: Array, key: Array | None) -> Array:
    """Flax's own compares its rate in Python, which it cannot do with a swept one."""
    shape = np.array(inputs.shape)
    shape[list(layer.broadcast_dims)] = 1
    key = layer.make_rng(layer.rng_collection) if key is None else key
    is_kept = jax.random.bernoulli(key, 1 - layer.rate, shape.tolist())
    return jnp.where(is_kept, inputs / jnp.maximum(1 - layer.rate, 1e-6), 0)


@contextlib.contextmanager
def _layers_in_mode(training: bool) -> Iterator[None]:
    """Runs batch normalisation. Dropout is off in tests, and otherwise on unless it is turned off."""

    def intercept(method: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        layer = context.module
        if context.method_name == "__call__" and isinstance(layer, nn.BatchNorm):
            return running.normalise(layer, method, args[0] if args else kwargs["x"], kwargs.get("mask"))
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
