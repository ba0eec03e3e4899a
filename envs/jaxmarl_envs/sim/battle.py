"""The engine's state, and what it knows of each unit.

Every array ends in an axis of G games, so that the arithmetic runs over contiguous games. Other shapes:
U units, of which the first N are agents and the last M enemies; C colossi, or U if the teams are drawn.
Times are in game loops.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.table import by_kind
from jaxmarl_envs.smac.units import UnitType

NOBODY = -1
OFF = -1.0  # a timer that is not running
FAR = 1e6


class Beams(NamedTuple):
    """Each colossus's latest sweep."""

    age: Array  # [C, G], or OFF when the sweep is over
    along_x: Array  # [C, G]: the direction of the swept line
    along_y: Array  # [C, G]
    due: Array  # [2, C, max(N, M), G]: time until each beam hurts each opponent; 0 if untouched, then OFF


class Script(NamedTuple):
    """The state of SMACv2's enemy script."""

    wait: Array  # [1, G]: time until it next gives orders
    followed: Array  # int[M, G]: the agent at which a medivac was sent, or NOBODY


class Battle(NamedTuple):
    """All fields are [U, G], unless they say otherwise."""

    kind: Array  # int
    x: Array
    y: Array
    health: Array
    shield: Array
    energy: Array
    shield_wait: Array  # time until shields regenerate

    target: Array  # int: the unit to attack or heal, or NOBODY
    has_attacked: Array  # bool: it has begun an attack on its present target
    goal_x: Array  # where to go when there is no target
    goal_y: Array
    has_goal: Array  # bool
    aim_x: Array  # the unit vector along which the weapon points
    aim_y: Array
    speed: Array  # per loop
    detour: Array  # the side on which an obstacle is being passed: 1 left, -1 right, 0 none

    cooldown: Array
    windup: Array  # time until the attack under way strikes, or OFF
    backswing: Array  # time until the unit may walk again, unless it gets a new order
    hit_due: Array  # time until a missile or a second blade lands, or OFF
    hit_target: Array  # int: of its latest missile, second blade or sweep, or NOBODY
    beams: Beams

    obeys: Array  # bool[M, G]: the enemy has an order to move or a given target, and chooses no other
    scan_wait: Array  # [M, G]: time until the enemy next looks around
    call_wait: Array  # [M, G]: time until it may call for help again
    provoker: Array  # int[M, G]: the agent that hit it in the last loop, or NOBODY
    random: Array  # uint32: each unit's own generator
    script: Script | None = None  # where the enemy's order is to chase
    # Where two teams may play, bool[1, G]: the enemies are agents too, with the agents' rules and bodies.
    commanded: Array | None = None


@dataclasses.dataclass(frozen=True)
class Units:
    """Looks up unit statistics by the kinds in a battle, which are data."""

    scenario: Scenario
    kind: Array  # int[U, G]
    commanded: Array | None = None

    @classmethod
    def of(cls, scenario: Scenario, battle: Battle) -> "Units":
        return cls(scenario, battle.kind, battle.commanded)

    def stat(self, read: Callable[[UnitType], float | bool]) -> Array:
        """[U, G]."""
        roster = self.scenario.roster
        of_agents, of_enemies = [read(unit) for unit in roster], [read(u) for u in self.scenario.enemy_roster]
        values = by_kind(self.kind, roster, of_agents)
        if of_enemies == of_agents:
            return values
        return jnp.where(self.is_scripted, by_kind(self.kind, roster, of_enemies), values)

    def any(self, read: Callable[[UnitType], float | bool]) -> bool:
        """Whether the scenario can need a mechanic. The others are left out of the compiled step."""
        return any(read(unit) for unit in self.scenario.roster)

    @property
    def n(self) -> int:
        return self.scenario.n_agents

    @property
    def is_enemy(self) -> Array:
        """bool[U, 1]."""
        return jnp.arange(len(self.kind))[:, None] >= self.n

    @property
    def is_scripted(self) -> Array:
        """bool[U, 1 or G]: the enemies that are the game's own units, with their reflexes."""
        return self.is_enemy if self.commanded is None else self.is_enemy & ~self.commanded

    @property
    def radius(self) -> Array:
        return self.stat(lambda unit: unit.radius)

    @property
    def in_air(self) -> Array:
        """Who can be hit by anti-air weapons, and bumps into fliers."""
        return self.stat(lambda unit: unit.flies or unit.strides)

    @property
    def flies(self) -> Array:
        return self.stat(lambda unit: unit.flies)


def pick(values: Array, index: Array) -> Array:
    """`values[index]` in each game: [U, G] and int[V, G] give [V, G]. NOBODY reads unit 0."""
    games = values.shape[1]
    return (
        values.ravel()
        .at[jnp.maximum(index, 0) * games + jnp.arange(games)]
        .get(mode="promise_in_bounds", wrap_negative_indices=False)
    )


def highest_index(chosen: Array, index: Array) -> Array:
    """int[V, G]: the highest `index` where `chosen` [V, W, G] holds, or NOBODY.

    It goes through floats, since XLA vectorises only their reductions on a CPU.
    """
    return jnp.where(chosen, index.astype(jnp.float32), NOBODY).max(1).astype(jnp.int32)


def length(x: Array, y: Array) -> Array:
    """Never zero, so that it can be divided by."""
    return jnp.sqrt(x * x + y * y + 1e-12)


def uniform(battle: Battle) -> tuple[Battle, Array]:
    """A draw from [0, 1) for each unit: the high bits of a linear congruential generator."""
    random = battle.random * jnp.uint32(747796405) + jnp.uint32(2891336453)
    return battle._replace(random=random), (random >> 8).astype(jnp.float32) / 2**24
