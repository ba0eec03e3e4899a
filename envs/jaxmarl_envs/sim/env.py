"""SMAC on the simulator, as pure functions of one episode."""

import dataclasses
import functools
from collections.abc import Hashable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_common.loaded_code import loaded_code
from jaxmarl_envs.contract import Step
from jaxmarl_envs.sim.batching import games_last
from jaxmarl_envs.sim.battle import NOBODY, OFF, Battle
from jaxmarl_envs.sim.engine import Engine
from jaxmarl_envs.sim.formation import formations
from jaxmarl_envs.sim.opponents import OPPONENTS, default, orders_of, table_for_opponent
from jaxmarl_envs.sim.options import SimOptions, describe
from jaxmarl_envs.sim.spawn import create, spawn
from jaxmarl_envs.smac.actions import NO_OP, Orders
from jaxmarl_envs.smac.capabilities import doomed, first_frame, next_frame
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.interface import SmacInterface
from jaxmarl_envs.smac.outcome import judge
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.table import UnitTable, stat
from jaxmarl_envs.smac.units import DEFAULT_GAME_VERSION

SIMULATOR_VERSION = 3
USUAL_OPTIONS = {"game_version": DEFAULT_GAME_VERSION, "opponent": "default"}
_FORMATION_SAMPLES = 32


class SimState(NamedTuple):
    battle: Battle
    last: Step
    played: Array  # int[N]: the actions carried out, which are the heuristic's when that is on
    heuristic_target: Array  # int[N]
    opponent: Array  # int[]: which of the environment's opponents plays this episode
    theirs: Any = None  # what a second team of agents has of its own


def unless_over(before: SimState, after: SimState) -> SimState:
    """A finished episode stays as it is, and pays nothing."""

    def unpaid(part: Any) -> Any:
        return part._replace(reward=jnp.zeros(())) if isinstance(part, Step) else part

    frozen = jax.tree.map(unpaid, before, is_leaf=lambda part: isinstance(part, Step))
    return jax.tree.map(
        functools.partial(jnp.where, before.last.terminated | before.last.truncated), frozen, after
    )


def simulator_code() -> Hashable:
    parts: tuple[str, ...] = (
        "actions",
        "capabilities",
        "draws",
        "features",
        "heuristic",
        "interface",
        "outcome",
    )
    parts += ("mappo_features", "races", "ranges", "scenario", "table", "units")
    return loaded_code("jaxmarl_envs.sim.", *(f"jaxmarl_envs.smac.{name}" for name in parts))


@functools.lru_cache(32)
def prepare(scenario: Scenario, code: Hashable) -> tuple[np.ndarray, Engine]:
    """These take seconds to work out and to trace, so environments of one scenario share them."""
    return formations(scenario, 0 if scenario.draws else _FORMATION_SAMPLES), Engine(scenario)


class SimEnv(SmacInterface):
    """Made by `jaxmarl_envs.make`."""

    version, caption = SIMULATOR_VERSION, "simulated"

    def __init__(self, scenario: Scenario, flags: Flags, options: SimOptions | None = None) -> None:
        options = options or SimOptions()
        scenario = dataclasses.replace(scenario, game_version=options.data_version)
        super().__init__(scenario, flags)
        self.opponents = options.opponents()
        # What results are labelled with. It is taken now, before tracing can change the user's variables.
        self.provenance = {
            "simulator_version": self.version,
            "game_version": options.data_version,
            "opponent": describe(self.opponents),
        }
        self.code = simulator_code()
        shared, self._engine = prepare(scenario, self.code)
        self.formations = shared.copy()

    def __getstate__(self) -> dict[str, Any]:
        """What has been traced is left out."""
        return {key: value for key, value in vars(self).items() if key not in ("code", "_engine")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, code=simulator_code())
        self._engine = prepare(self.scenario, self.code)[1]

    @property
    def content(self) -> dict[str, object]:
        """What sets this environment apart, for the digest of a user's wrapper around it."""
        options = {k: v for k, v in self.provenance.items() if v != USUAL_OPTIONS.get(k, v)}
        return {"scenario": self.scenario.digest, "version": self.version, **self.flags.changed, **options}

    @property
    def has_own_opponent(self) -> bool:
        return any(opponent not in OPPONENTS.values() for opponent in self.opponents)

    @functools.partial(jax.jit, static_argnums=0)
    def reset(self, key: Array) -> tuple[SimState, Step]:
        units = create(self.scenario, self.formations, self._engine.ground, key)
        state = self._begin(spawn(self.scenario, units, key), key)
        return state, state.last

    @functools.partial(jax.jit, static_argnums=0)
    def step(self, state: SimState, actions: Array) -> tuple[SimState, Step]:
        enemy_orders = None if self.opponents == (default,) else self._enemy_orders(state)
        state = unless_over(state, self._advance(state, actions, enemy_orders))
        return state, state.last

    def _advance(self, state: SimState, actions: Array, enemy_orders: Orders | None) -> SimState:
        before, actions = state.last.snapshot, jnp.asarray(actions, jnp.int32)
        orders, played, target = self.decide(before, actions, state.heuristic_target)
        if enemy_orders is not None:
            orders = jax.tree.map(jnp.append, orders, enemy_orders)
        battle = self._run_step(state, orders)
        after = before._replace(**self._read(battle), last_actions=actions.astype(jnp.int16), t=before.t + 1)
        step = judge(self.scenario, self.flags, before, next_frame(self.scenario, self.flags, after, played))
        return state._replace(battle=battle, last=step, played=played, heuristic_target=target)

    def _run_step(self, state: SimState, orders: Orders) -> Battle:
        """With the capability `health`, the agents below their level are killed shortly before its end."""
        if state.last.snapshot.health_level is None:
            return self.run_loops(state.battle, orders, self.flags.step_mul)
        battle = self.run_loops(state.battle, orders, self.flags.step_mul - self.flags.kill_unit_step_mul)
        battle = battle._replace(health=jnp.where(self._doomed(state), 0, battle.health))
        return self.run_loops(
            battle, orders.where(jnp.array(False), Orders.none()), self.flags.kill_unit_step_mul
        )

    def _doomed(self, state: SimState) -> Array:
        """bool[U]."""
        return jnp.pad(doomed(self.scenario, state.last.snapshot), (0, self.scenario.n_enemies))

    def _enemy_orders(self, state: SimState) -> Orders:
        table = table_for_opponent(self.scenario, state.battle, state.last.snapshot.t)
        orders = [orders_of(opponent, table) for opponent in self.opponents]
        return jax.tree.map(lambda *fields: jnp.stack(fields)[state.opponent], *orders)

    def _begin(self, battle: Battle, key: Array) -> SimState:
        """The game's first observation comes one loop after the armies appear."""
        nothing, zero = jnp.full(self.spec.n_agents, NOBODY, jnp.int32), jnp.zeros(self.spec.n_agents)
        idle = jnp.full_like(nothing, NO_OP)
        # A new battle is mostly constants, and XLA would spend seconds on its first loop while compiling.
        battle = jax.lax.optimization_barrier(battle)
        battle = self.run_loops(battle, Orders(idle, nothing, zero, zero), loops=1)
        table = UnitTable(
            **self._read(battle), last_actions=nothing.astype(jnp.int16), t=jnp.zeros((), jnp.int16)
        )
        table = first_frame(self.scenario, self.flags, table, jax.random.fold_in(key, 4))
        opponent = jnp.zeros((), jnp.int32)
        if len(self.opponents) > 1:
            opponent = jax.random.randint(jax.random.fold_in(key, 2), (), 0, len(self.opponents), jnp.int32)
        return SimState(battle, judge(self.scenario, self.flags, table, table), idle, nothing, opponent)

    def run_loops(self, battle: Battle, orders: Orders, loops: int) -> Battle:
        return games_last(functools.partial(self._engine.play, loops))(battle, orders)

    def _read(self, battle: Battle) -> dict[str, Any]:
        """The fields of `UnitTable` that a game reports."""
        shared = {name: getattr(battle, name) for name in ("x", "y", "health", "shield")}
        return shared | {
            "kind": battle.kind.astype(jnp.int8),
            "charge": self._charge(battle)[: self.spec.n_agents],
        }

    def _charge(self, battle: Battle) -> Array:
        """[U]."""
        cooldown = jnp.where(battle.windup == OFF, jnp.maximum(battle.cooldown, 0), 0)  # 0 until it strikes
        return jnp.where(stat(battle.kind, self.scenario.roster, "heals"), battle.energy, cooldown)
