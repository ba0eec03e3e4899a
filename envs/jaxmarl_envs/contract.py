"""What every environment provides. Shapes: N agents, A actions."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from jax import Array, ShapeDtypeStruct, eval_shape
from jax.tree_util import register_pytree_node

from jaxmarl_common.errors import InputError
from jaxmarl_envs.pool.games import Description, Launcher


class Rows(NamedTuple):
    """A stretch of an observation that holds one row of features for each of several units."""

    start: int
    number: int  # of rows
    size: int  # of a row


class EntityLayout(NamedTuple):
    """Where an observation describes other units. The rest of it describes the observer."""

    allies: Rows
    enemies: Rows


@dataclasses.dataclass(frozen=True)
class EnvSpec:
    """An environment's five sizes. If its observations are made of entities, `entities` says how.

    If `state_is_by_agent`, the state is one equal part for each agent, of which MAPPO's critic reads its own.
    `healer_feature` is the index of the feature of an observation that is 1 for an agent that targets allies.
    """

    n_agents: int
    n_actions: int
    obs_size: int
    state_size: int
    episode_limit: int
    if TYPE_CHECKING:
        entities: EntityLayout | None = None
        state_is_by_agent: bool = False
        healer_feature: int | None = None
    else:  # they are not fields, so that `dataclasses.astuple` gives the five sizes
        entities: dataclasses.InitVar[EntityLayout | None] = None
        state_is_by_agent: dataclasses.InitVar[bool] = False
        healer_feature: dataclasses.InitVar[int | None] = None

        def __post_init__(
            self, entities: EntityLayout | None, state_is_by_agent: bool, healer_feature: int | None
        ) -> None:
            object.__setattr__(self, "state_is_by_agent", state_is_by_agent)
            object.__setattr__(self, "entities", entities)
            if healer_feature is not None:  # any attribute is in the digest of a user's environment
                object.__setattr__(self, "healer_feature", healer_feature)


# It holds no arrays, so a record that contains it can be the state of a loop.
register_pytree_node(
    EnvSpec,
    lambda spec: (
        (),
        (*dataclasses.astuple(spec), spec.entities, spec.state_is_by_agent, spec.healer_feature),
    ),
    lambda fields, _: EnvSpec(*fields),
)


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

    def reset(self, key: Array) -> tuple[Any, Step]:
        """Starts an episode, and returns its state and its first step."""

    def step(self, state: Any, actions: Array) -> tuple[Any, Step]:
        """Plays `actions` (int32[N]). In the built-in ones, a finished episode stays and pays nothing."""

    def observe(self, snapshot: Any) -> View:
        """What the agents and the mixer see of a step's snapshot."""


class HostEnvironment:
    """The parent's side of games that run in a pool. Its methods of arrays are pure, and of one episode."""

    name: str
    backend: str
    spec: EnvSpec
    launcher: Launcher
    provenance: Mapping[str, Any] = {}  # for `run.json`: which engine this is

    def adopt(self, description: Description) -> None:
        """Takes in what a launched game says of itself. This comes before anything is compiled."""
        kind = description.record_type
        self.record_shapes = {n: ShapeDtypeStruct(kind[n].shape, kind[n].base) for n in kind.names or ()}

    def begin(self, record: dict[str, Array]) -> tuple[Any, Step]:
        """From the record that a game gave on a reset."""
        raise NotImplementedError

    def command(self, state: Any, actions: Array) -> tuple[Any, dict[str, Array]]:
        """What to send the game for `actions` (int32[N])."""
        raise NotImplementedError

    def follow(self, state: Any, record: dict[str, Array]) -> tuple[Any, Step]:
        """From the record that answered a command. The episode must end by `spec.episode_limit`."""
        raise NotImplementedError

    def observe(self, snapshot: Any) -> View:
        raise NotImplementedError

    def animation(self, snapshots: Sequence[Any]) -> Any:
        """An `Animation` of an episode."""
        raise InputError(f"{self.name} cannot be drawn")


AnyEnvironment = Environment | HostEnvironment


def first_step_shapes(env: AnyEnvironment) -> Step:
    """Of a host environment, they are known once its games have started."""
    if isinstance(env, HostEnvironment):
        return eval_shape(env.begin, env.record_shapes)[1]
    return eval_shape(env.reset, ShapeDtypeStruct((2,), "uint32"))[1]
