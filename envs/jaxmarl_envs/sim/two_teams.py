"""SMAC with agents on both sides. Shapes: U units, of which N are the first team's and M the second's.

The second team plays a scenario of its own: the same map in a mirror, with the armies exchanged. Its table of
units is the battle seen in that mirror, so SMAC's features, masks and rewards serve it unchanged.
"""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_common.errors import require
from jaxmarl_envs.contract import Step, View
from jaxmarl_envs.sim.battle import NOBODY, Battle
from jaxmarl_envs.sim.env import SimEnv, SimState, prepare, unless_over
from jaxmarl_envs.sim.opponents import default
from jaxmarl_envs.sim.options import SimOptions
from jaxmarl_envs.sim.spawn import create, slot_order, spawn
from jaxmarl_envs.smac.actions import Orders
from jaxmarl_envs.smac.capabilities import doomed, first_frame, next_frame
from jaxmarl_envs.smac.draws import Creation
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.interface import SmacInterface
from jaxmarl_envs.smac.outcome import judge
from jaxmarl_envs.smac.scenario import Group, Scenario
from jaxmarl_envs.smac.table import UnitTable, stat
from jaxmarl_envs.smac.terrain import MAP_SIZE, Terrain

_THEIR_DRAWS, _SIDES_DRAW = 5, 6  # folded into an episode's key


class TheirTable(UnitTable):
    """A snapshot of the second team, on a map where it does not have the first team's scenario."""


class SecondTeam(NamedTuple):
    last: Step
    slots: Array  # int[U]: the battle's index of each unit in its table
    heuristic_target: Array  # int[M]
    memory: Any = None  # of whatever plays it


class Mirror(NamedTuple):
    """It reverses the axis along which the armies start further apart."""

    axis: int

    @classmethod
    def of(cls, scenario: Scenario) -> "Mirror":
        if scenario.draws:
            return cls(0)
        ours, theirs = (np.mean([x.at for x in army], 0) for army in (scenario.allies, scenario.enemies))
        return cls(int(abs(ours - theirs).argmax()))

    def points(self, x: Any, y: Any) -> tuple[Any, Any]:
        return (x, MAP_SIZE - y) if self.axis else (MAP_SIZE - x, y)

    def units(self, units: Creation, n: int) -> Creation:
        """With those after the first `n` in front."""
        return Creation(*(jnp.roll(field, -n) for field in (units.kind, *self.points(units.x, units.y))))

    def scenario(self, scenario: Scenario) -> Scenario:
        def army(groups: tuple[Group, ...]) -> tuple[Group, ...]:
            return tuple(dataclasses.replace(group, at=self.points(*group.at)) for group in groups)

        ground, draws = scenario.terrain, scenario.draws
        grids = (np.flip(grid, self.axis) for grid in (ground.walkable, ground.height, ground.cliffs))
        return dataclasses.replace(
            scenario,
            terrain=Terrain(*grids),  # type: ignore[arg-type]
            allies=army(scenario.enemies),
            enemies=army(scenario.allies),
            draws=draws and dataclasses.replace(draws, n_agents=draws.n_enemies, n_enemies=draws.n_agents),
        )


class Duel(SimEnv):
    """A simulator in which each episode's enemies are either `commanded` as a second team, or scripted."""

    def __init__(self, scenario: Scenario, flags: Flags, options: SimOptions | None = None) -> None:
        super().__init__(scenario, flags, options)
        for unit in self.scenario.enemy_types:
            require(unit.speed, f"the enemy on {self.name} has a {unit.name}, which cannot be an agent")
        self._mirror = Mirror.of(self.scenario)
        self.theirs = SmacInterface(self._mirror.scenario(self.scenario), flags)
        self.their_spec = self.theirs.spec
        self._commanded_formations = self.formations.copy()
        if not scenario.draws:  # the second team forms up as the first would in its place
            own = prepare(self.theirs.scenario, self.code)[0][:, : self.their_spec.n_agents]
            self._commanded_formations[:, self.spec.n_agents :] = np.stack(self._mirror.points(*own.T)).T

    @property
    def has_equal_armies(self) -> bool:
        ours, theirs = (sorted(x.name for x in side.scenario.ally_types) for side in (self, self.theirs))
        return ours == theirs and self.spec == self.their_spec

    def observe(self, snapshot: UnitTable) -> View:  # type: ignore[override]
        """What the team whose snapshot it is sees."""
        return (
            self.theirs.observe(snapshot) if isinstance(snapshot, TheirTable) else super().observe(snapshot)
        )

    def begin(self, key: Array, commanded: Array) -> SimState:
        scenario, theirs, n = self.scenario, self.theirs.scenario, self.spec.n_agents
        formations = jnp.where(commanded, self._commanded_formations, self.formations)
        units = create(scenario, formations, self._engine.ground, key)
        if scenario.draws and self.has_equal_armies:  # so that either team is as likely to be surrounded
            swaps = commanded & jax.random.bernoulli(jax.random.fold_in(key, _SIDES_DRAW))
            units = jax.tree.map(functools.partial(jnp.where, swaps), self._mirror.units(units, n), units)
        battle = spawn(scenario, units, key)
        battle = battle._replace(
            commanded=commanded[None],
            has_goal=battle.has_goal & ~commanded,
            health=jnp.where(commanded, stat(battle.kind, scenario.roster, "life"), battle.health),
        )
        state, their_key = self._begin(battle, key), jax.random.fold_in(key, _THEIR_DRAWS)
        created = (slot_order(theirs, self._mirror.units(units, n), their_key) + n) % len(units.kind)
        slots = jnp.argsort(slot_order(scenario, units, key))[created]
        nothing = jnp.full(theirs.n_agents, NOBODY, jnp.int32)
        table = (UnitTable if theirs == scenario else TheirTable)(
            **self._read_as_theirs(state.battle, slots),
            last_actions=nothing.astype(jnp.int16),
            t=state.last.snapshot.t,
        )
        table = first_frame(theirs, self.flags, table, jax.random.fold_in(their_key, 4))
        return state._replace(theirs=SecondTeam(judge(theirs, self.flags, table, table), slots, nothing))

    def advance(self, state: SimState, actions: Array, their_actions: Array, memory: Any = None) -> SimState:
        """The second team's actions count only where it is commanded. The `memory` is its player's."""
        team, theirs, n = state.theirs, self.theirs, self.spec.n_agents
        before, their_actions = team.last.snapshot, jnp.asarray(their_actions, jnp.int32)
        orders, played, heuristic_target = theirs.decide(before, their_actions, team.heuristic_target)
        target = jnp.where(orders.target == NOBODY, NOBODY, team.slots[orders.target])
        orders = Orders(orders.ability, target, *self._mirror.points(orders.x, orders.y))
        orders = jax.tree.map(lambda field: field[jnp.argsort(team.slots)[n:]], orders)
        scripted = Orders.none() if self.opponents == (default,) else self._enemy_orders(state)
        after = self._advance(state, actions, orders.where(_is_commanded(state.battle), scripted))
        table = before._replace(
            **self._read_as_theirs(after.battle, team.slots),
            last_actions=their_actions.astype(jnp.int16),
            t=before.t + 1,
        )
        step = judge(
            theirs.scenario, self.flags, before, next_frame(theirs.scenario, self.flags, table, played)
        )
        return unless_over(
            state, after._replace(theirs=SecondTeam(step, team.slots, heuristic_target, memory))
        )

    def _doomed(self, state: SimState) -> Array:
        team = state.theirs
        theirs = doomed(self.theirs.scenario, team.last.snapshot) & _is_commanded(state.battle)
        return super()._doomed(state).at[team.slots[: len(theirs)]].set(theirs)

    def _read(self, battle: Battle) -> dict[str, Any]:
        """Where the game's own unit has another life than an agent, the table says which it is."""
        fields, (roster, scripted) = super()._read(battle), (self.scenario.roster, self.scenario.enemy_roster)
        if [unit.life for unit in roster] != [unit.life for unit in scripted]:
            is_agent = (jnp.arange(len(battle.kind)) < self.spec.n_agents) | _is_commanded(battle)
            fields["max_health"] = jnp.where(
                is_agent, *(stat(battle.kind, x, "life") for x in (roster, scripted))
            )
        return fields

    def _read_as_theirs(self, battle: Battle, slots: Array) -> dict[str, Any]:
        fields = {name: x[slots] for name, x in self._read(battle).items() if name != "charge"}
        fields["x"], fields["y"] = self._mirror.points(fields["x"], fields["y"])
        return fields | {"charge": self._charge(battle)[slots[: self.their_spec.n_agents]]}


def _is_commanded(battle: Battle) -> Array:
    assert battle.commanded is not None
    return battle.commanded[0]


class TwoTeams(Duel):
    """Made by `jaxmarl_envs.two_teams`. Its functions are pure, and of one episode.

    Attributes:
        spec: the first team's sizes.
        their_spec: the second team's.
    """

    @functools.partial(jax.jit, static_argnums=0)
    def reset(self, key: Array) -> tuple[SimState, tuple[Step, Step]]:  # type: ignore[override]
        """Starts an episode, and returns its state and each team's first step."""
        state = self.begin(key, jnp.bool_(True))
        return state, (state.last, state.theirs.last)

    @functools.partial(jax.jit, static_argnums=0)
    def step(self, state: SimState, actions: tuple[Array, Array]) -> tuple[SimState, tuple[Step, Step]]:  # type: ignore[override]
        """Plays both teams' actions, int[N] and int[M]."""
        shapes, wanted = (
            [jnp.shape(x) for x in actions],
            [(x.n_agents,) for x in (self.spec, self.their_spec)],
        )
        require(
            shapes == wanted, f"step takes a pair of the teams' actions, of shapes {wanted}, not {shapes}"
        )
        state = self.advance(state, *actions)
        return state, (state.last, state.theirs.last)
