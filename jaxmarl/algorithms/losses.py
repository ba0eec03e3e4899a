"""Checks what a learner's loss returned, adds what its modules sowed, and names the statistics."""

from collections.abc import Iterable

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl.data.trees import Stats
from jaxmarl.networks.calling import Sown, logged
from jaxmarl_common.errors import require

PRIORITIES = "priorities"  # of the batch's episodes. Among an update's statistics, it goes to the replay
_NORMS = ("grad_norm", "agent_grad_norm", "critic_grad_norm")


def checked_loss(result: tuple[Array, Stats], method: str) -> tuple[Array, Stats]:
    """Refuses anything but a scalar and a dict of arrays."""
    is_pair = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)
    require(is_pair, f"{method} must return the loss and a dict of statistics")
    loss, stats = result
    require(jnp.shape(loss) == (), f"{method} must give a scalar, not {jnp.shape(loss)}")
    for key, value in stats.items():
        is_array = isinstance(key, str) and isinstance(value, (Array, np.ndarray, np.generic, int, float))
        require(is_array, f"the statistics of {method} must be named arrays; {key!r} is not")
    return jnp.asarray(loss, float), stats


def with_sown(
    result: tuple[Array, Stats], name: str, taken: Iterable[str] = (), **sown: Sown
) -> tuple[Array, Stats]:
    """Adds what the modules sowed to a loss and its statistics. The sum is logged as `name`.

    A statistic gets a prefix if its name is `taken` by one that the update logs elsewhere.
    """
    loss, own_stats = result
    loss += sum(module.loss for module in sown.values())
    taken = [name, "training_reward", "batch_loss", PRIORITIES, *taken]
    stats = {
        f"learner_{key}" if key in taken or key.endswith("grad_norm") else key: value
        for key, value in own_stats.items()
    }
    return loss, stats | {name: loss} | logged([*stats, *taken, *_NORMS], **sown)
