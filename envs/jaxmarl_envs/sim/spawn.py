"""The start of a battle. These functions are of one game, so their arrays have no games axis."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_envs.sim.battle import NOBODY, OFF, Battle, Beams, Script, length
from jaxmarl_envs.sim.ground import Ground
from jaxmarl_envs.sim.placement import place
from jaxmarl_envs.sim.script import SCRIPT_PERIOD
from jaxmarl_envs.sim.targeting import SCAN_PERIOD
from jaxmarl_envs.smac.draws import Creation
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.table import agent_order, sided_stat, stat
from jaxmarl_envs.smac.units import KIND

FORMATION_DIAMETER = 6  # a wider group converges on its goal


def create(scenario: Scenario, formations: ArrayLike, ground: Ground, key: Array) -> Creation:
    """Draws the armies, and puts each unit in its place. Fixed ones take from `formations` [F, U, 2]."""
    if scenario.draws:
        uniform = jax.random.uniform(jax.random.fold_in(key, 3), scenario.draws.uniform_shape)
        creation = scenario.draws.creation(uniform)
        return Creation(creation.kind, *place(scenario, ground, creation))
    n, formations = scenario.n_agents, jnp.asarray(formations)
    sample = formations[(_draws(scenario, key)[:2] * len(formations)).astype(int)]
    kind = jnp.array([KIND[unit.name] for unit in scenario.ally_types + scenario.enemy_types])
    return Creation(kind, *jnp.concatenate([sample[0, :n], sample[1, n:]]).T)


def slot_order(scenario: Scenario, units: Creation, key: Array) -> Array:
    """int[U]: the unit in each slot of the table. The agents are sorted, and the enemies' order is drawn."""
    n, m = scenario.n_agents, scenario.n_enemies
    # The game lists the enemies as if each, the last created first, had gone to the front or the back.
    rank = m - jnp.arange(m)
    listing = jnp.argsort(jnp.where(_draws(scenario, key)[2:] < 0.5, -rank, rank))
    return jnp.concatenate([agent_order(*(field[:n] for field in units)), n + listing])


def spawn(scenario: Scenario, units: Creation, key: Array) -> Battle:
    order = slot_order(scenario, units, key)
    return new_battle(scenario, units.kind[order], units.x[order], units.y[order], jax.random.split(key)[1])


def _draws(scenario: Scenario, key: Array) -> Array:
    """[2 + M]: for each side's formation, and for each enemy's slot."""
    return jax.random.uniform(jax.random.split(key)[0], (2 + scenario.n_enemies,))


def new_battle(scenario: Scenario, kind: Array, x: Array, y: Array, key: Array) -> Battle:
    """Fresh units at the given places, all [U], with the enemy's order just given."""
    n, units = scenario.n_agents, len(kind)
    bits = jax.random.bits(key, (units + 2,))
    along, scan = bits[-2] / 2.0**32, bits[n:units] >> 16
    start, end = np.array(scenario.enemy_goal)
    goal = start + (end - start) * along
    offset_x, offset_y = x - x[n:].mean(), y - y[n:].mean()
    keeps_shape = jnp.maximum(jnp.ptp(x[n:]), jnp.ptp(y[n:])) <= FORMATION_DIAMETER
    goal_x, goal_y = goal[0] + offset_x * keeps_shape, goal[1] + offset_y * keeps_shape
    marches = (jnp.arange(units) >= n) & (scenario.enemy_order == "attack_move")
    # Each side starts out facing the other.
    towards = jnp.where(jnp.arange(units) < n, 1, -1)
    aim_x, aim_y = (towards * (v[n:].mean() - v[:n].mean()) + 1e-4 for v in (x, y))
    zero, off, nobody = (
        jnp.zeros(units),
        jnp.full(units, OFF, jnp.float32),
        jnp.full(units, NOBODY, jnp.int32),
    )
    colossi = sum(unit.beams for unit in scenario.ally_types + scenario.enemy_types)
    sweep = jnp.zeros(units * scenario.agents_may_have("beams") if scenario.draws else colossi)
    script_wait = (bits[-1:] % SCRIPT_PERIOD).astype(jnp.float32)  # its timer runs from the map's start
    return Battle(
        kind=kind.astype(jnp.int32),
        x=x,
        y=y,
        health=sided_stat(scenario, kind, "life"),
        shield=stat(kind, scenario.roster, "shield"),
        energy=stat(kind, scenario.roster, "energy"),
        shield_wait=zero,
        target=nobody,
        has_attacked=jnp.zeros(units, bool),
        goal_x=goal_x,
        goal_y=goal_y,
        has_goal=marches,
        aim_x=aim_x / length(aim_x, aim_y),
        aim_y=aim_y / length(aim_x, aim_y),
        speed=zero,
        detour=zero,
        cooldown=off,
        windup=off,
        backswing=zero,
        hit_due=off,
        hit_target=nobody,
        beams=Beams(sweep + OFF, sweep, sweep, jnp.zeros((2, len(sweep), max(n, units - n)))),
        obeys=jnp.zeros(units - n, bool),
        scan_wait=(scan % SCAN_PERIOD).astype(jnp.float32),
        call_wait=zero[n:],
        provoker=nobody[n:],
        random=bits[:units],
        script=Script(script_wait, nobody[n:]) if scenario.enemy_order == "chase" else None,
    )
