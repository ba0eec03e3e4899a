"""Batch normalisation in modules that are written for one step, and its running statistics.

The statistics lie among a network's weights, under `RUNNING`, so they are saved and copied with those. Each
layer also has an array `sums`, which is always zero, and sows its product with the input's moments as a loss.
That adds nothing to the loss, but the gradient of `sums` is then the mean of the moments over exactly the
steps that are trained. An optimiser step moves the statistics by that, and leaves them out of its own rule.
"""

import contextlib
import contextvars
from collections.abc import Callable, Iterator
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict
from jax import Array

from jaxmarl.data.trees import Params

RUNNING = "running_statistics"  # the key among the weights, and the name of that loss
COLLECTION = "batch_stats"  # Flax's name for them
Average = Callable[[Array], Array]
_batch_average = contextvars.ContextVar[Average | None]("batch_average", default=None)


def without_running(params: Params) -> Params:
    return {name: x for name, x in params.items() if name != RUNNING} if has_running(params) else params


def has_running(params: object) -> bool:
    return isinstance(params, dict) and RUNNING in params


def wants_moments(params: Params) -> bool:
    """Whether any layer sows. One whose statistics are a batch's does not, and has empty `sums`."""
    return has_running(params) and any(
        x.size for path, x in flatten_dict(params[RUNNING]).items() if path[-1] == "sums"
    )


def advanced(statistics: Params, grads: Params) -> Params:
    """running ← momentum · running + (1 - momentum) · batch, in each layer that was used."""
    if "sums" not in statistics:
        return {name: advanced(own, grads[name]) for name, own in statistics.items()}
    weight, *sums = jnp.unstack(grads["sums"], axis=-1)
    mean, square, rate = (x / jnp.where(weight > 0, weight, 1) for x in sums)
    batch = {"mean": mean, "var": jnp.maximum(square - mean**2, 0)}
    return statistics | {name: statistics[name] + rate * (x - statistics[name]) for name, x in batch.items()}


@contextlib.contextmanager
def batch_statistics(average: Average) -> Iterator[None]:
    """Within it, a layer replaces its running statistics by the `average` of its input's moments."""
    token = _batch_average.set(average)
    try:
        yield
    finally:
        _batch_average.reset(token)


def collections_that_change() -> tuple[str, ...]:
    return (COLLECTION,) if _batch_average.get() else ()


def normalise(layer: nn.BatchNorm, method: Callable[..., Array], x: Array, mask: Array | None) -> Array:
    """Takes the place of a call of the layer, whose own `method` it uses."""
    if not layer.is_initializing():
        _record_moments(layer, x, mask)
    own = layer.use_running_average
    object.__setattr__(layer, "use_running_average", None)  # Flax refuses it as both a field and an argument
    try:
        result = method(x, use_running_average=True)
    finally:
        object.__setattr__(layer, "use_running_average", own)
    if layer.is_initializing():
        layer.put_variable(COLLECTION, "sums", jnp.zeros((*layer.get_variable(COLLECTION, "mean").shape, 4)))
    return result


def _record_moments(layer: nn.BatchNorm, x: Array, mask: Array | None) -> None:
    features: Any = layer.axis
    kept = {axis % x.ndim for axis in (features if isinstance(features, tuple | list) else [features])}
    others = [axis for axis in range(x.ndim) if axis not in kept]
    mean, square = (power.mean(others, where=mask) for power in (x, x**2))
    sums: Array = layer.get_variable(COLLECTION, "sums")
    if not sums.size:
        return
    if average := _batch_average.get():
        mean, square = average(mean), average(square)
        batch = {"mean": mean, "var": jnp.maximum(square - mean**2, 0), "sums": jnp.zeros(0)}
        for name, value in batch.items():
            layer.put_variable(COLLECTION, name, value)
    moments = jnp.stack(jnp.broadcast_arrays(1.0, mean, square, 1 - layer.momentum), axis=-1)
    layer.sow("losses", RUNNING, (sums * jax.lax.stop_gradient(moments)).sum())
