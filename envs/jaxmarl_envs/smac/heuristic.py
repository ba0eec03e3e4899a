"""SMAC's scripted baseline: attack the nearest enemy until it dies."""

import math

import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.smac.actions import EAST, NO_OP, NORTH, SOUTH, WEST, available_actions
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.table import UnitTable, full_health, offsets, stat


def heuristic_actions(scenario: Scenario, flags: Flags, table: UnitTable, held: Array) -> tuple[Array, Array]:
    """Chooses for every agent, the dead included, as SMAC does.

    Args:
        held: int[N], each agent's target so far as an index into all units, or -1.

    Returns:
        The actions, which may attack from any distance, and the new targets.
    """
    n, agents = scenario.n_agents, jnp.arange(scenario.n_agents)
    heals, life = stat(table.kind, scenario.roster, "heals"), full_health(scenario, table)
    is_enemy = jnp.arange(len(table.kind)) >= n
    patient = ~is_enemy & ~heals & (table.health < life)
    wanted = jnp.where(heals[:n, None], patient, is_enemy) & (table.health > 0)  # [N, U]

    dx, dy, distance = offsets(table, n)
    candidate = wanted & (distance < math.hypot(*scenario.terrain.playable_size))
    nearest = jnp.where(candidate.any(1), jnp.where(candidate, distance, jnp.inf).argmin(1), -1)
    target = jnp.where((held >= 0) & wanted[agents, held], held, nearest)
    actions = flags.first_target + target - jnp.where(heals[:n], 0, n)
    if flags.heuristic_rest:
        dx, dy = dx[agents, target], dy[agents, target]
        towards = jnp.where(abs(dx) > abs(dy), jnp.where(dx > 0, EAST, WEST), jnp.where(dy > 0, NORTH, SOUTH))
        actions = jnp.where(available_actions(scenario, flags, table)[agents, actions], actions, towards)
    return jnp.where(target >= 0, actions, NO_OP), target
