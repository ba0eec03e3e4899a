"""What every environment provides. Shapes: N agents, A actions."""

import dataclasses
from typing import Any, NamedTuple, Protocol

from jax import Array


@dataclasses.dataclass(frozen=True)
class EnvSpec:
    n_agents: int
    n_actions: int
    obs_size: int
    state_size: int
    episode_limit: int


class Step(NamedTuple):
    """The result of a reset or a step."""

    snapshot: Any  # the smallest pytree from which `observe` can rebuild the view
    reward: Array  # []
    terminated: Array  # bool[]: the episode is over, and nothing is worth bootstrapping from
    truncated: Array  # bool[]: the episode was cut short, and its last state still has a value
    won: Array  # bool[]
    info: dict[str, Array]  # scalars; their values at an episode's end are logged


class View(NamedTuple):
    """What the agents and a central critic see."""

    obs: Array  # [N, obs_size]
    state: Array  # [state_size]
    avail_actions: Array  # bool[N, A], never an empty row
    alive: Array  # bool[N]
    is_first: Array  # bool[N]: the agent's memory starts afresh here


class Environment(Protocol):
    """Pure functions of one episode, to be batched with `jax.vmap`."""

    name: str
    version: int  # changes when behaviour does
    spec: EnvSpec

    def reset(self, key: Array) -> tuple[Any, Step]: ...

    def step(self, state: Any, actions: Array) -> tuple[Any, Step]:
        """Plays `actions` (int32[N]). A finished episode stays as it is and pays nothing."""

    def observe(self, snapshot: Any) -> View: ...
