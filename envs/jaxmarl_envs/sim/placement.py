"""Where units land that are created one by one at drawn points. It is of one game, and runs on the device.

As in `formation.py`, each takes the nearest free site of a lattice whose pitch is its radius. A point outside
the playable area is first moved to the nearest open ground. Shapes: U units, S sites.
"""

import math
import statistics

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.sim.crowd import SLACK
from jaxmarl_envs.sim.formation import SPAWN_SLACK, lattice
from jaxmarl_envs.sim.ground import Ground, confine_flier
from jaxmarl_envs.smac.draws import Creation
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.table import stat


def place(scenario: Scenario, ground: Ground, creation: Creation) -> tuple[Array, Array]:
    """The units' x and y, both [U]. If no site is free, a unit takes the one with most room."""
    radius, inner_radius, flies, strides = (
        stat(creation.kind, scenario.roster, field)
        for field in ("radius", "inner_radius", "flies", "strides")
    )
    in_air, index = flies | strides, jnp.arange(len(radius))
    across, along = lattice(_sites_needed(scenario)).T.astype("float32")

    def confine(x: Array, y: Array, units: Array) -> tuple[Array, Array]:
        clearance = inner_radius[units] - SLACK
        on_foot = ground.confine(x, y, clearance, jnp.array(False))
        x, y = (
            jnp.where(flies[units], confine_flier(v, clearance), w)
            for v, w in zip((x, y), on_foot, strict=True)
        )
        return x, y

    def place_one(unit: Array, places: tuple[Array, Array]) -> tuple[Array, Array]:
        x, y = places
        site_x, site_y = x[unit] + across * radius[unit], y[unit] + along * radius[unit]
        apart = jnp.where((index < unit) & (in_air == in_air[unit]), radius + radius[unit] - SPAWN_SLACK, 0)
        room = ((site_x - x[:, None]) ** 2 + (site_y - y[:, None]) ** 2 - apart[:, None] ** 2).min(0)  # [S]
        open_x, open_y = confine(site_x, site_y, unit)
        is_open = abs(open_x - site_x) + abs(open_y - site_y) < 1e-3
        best = jnp.where(is_open, jnp.minimum(room, 0), -jnp.inf).argmax()
        return jnp.where(index == unit, open_x[best], x), jnp.where(index == unit, open_y[best], y)

    return jax.lax.fori_loop(0, len(index), place_one, confine(creation.x, creation.y, index))


def _sites_needed(scenario: Scenario) -> int:
    """Enough for a whole army in a corner, where three quarters of the lattice are outside the map."""
    radii = [unit.radius for unit in scenario.roster]
    sites_for_a_unit = (2 * statistics.mean(radii) / min(radii)) ** 2
    return math.ceil(5 * sites_for_a_unit * max(scenario.n_agents, scenario.n_enemies))
