"""How an update's work is laid out. That depends on the platform, and changes only rounding."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax

from jaxmarl.algorithms import Algorithm
from jaxmarl.batch import SEEDS

_CPU_ROWS = 80  # agents to a row of slots: fewer waste a core's matrix units, and more waste padding
_BLOCK = 16


class Layout(NamedTuple):
    lanes: int
    block: int  # rows for which all but the agents' recurrence is done at once
    in_turn: bool  # seeds that share a device update one after another


def for_cpu(algo: Algorithm, n_agents: int) -> Layout:
    """A core pays for padding, and for whatever leaves its cache. On-policy learners cannot pack."""
    lanes = min(algo.batch_size, max(_CPU_ROWS // n_agents, algo.batch_size // 4))
    return Layout(algo.batch_size if algo.on_policy else lanes, block=1, in_turn=True)


def for_accelerator(algo: Algorithm) -> Layout:
    """It pays for each kernel in the sequence."""
    return Layout(algo.batch_size, _BLOCK, in_turn=False)


def default_layout(algo: Algorithm, n_agents: int) -> Layout:
    return for_cpu(algo, n_agents) if jax.default_backend() == "cpu" else for_accelerator(algo)


def in_turn(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes the seeds' `vmap` loop over a function. Each seed then has its own loop bounds too."""

    @jax.custom_batching.sequential_vmap
    def alone(*args: Any) -> Any:
        return jax.tree.map(lambda x: x[0], jax.vmap(lambda: function(*args), axis_size=1, axis_name=SEEDS)())

    return alone
