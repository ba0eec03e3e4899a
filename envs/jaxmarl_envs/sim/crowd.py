"""Units in each other's way: steering round them, and bumping into them.

The game's data says nothing of this. The rules and their constants are those that best follow the
recorded positions, over all recorded maps together. Pair arrays are [U, U, G], the acting unit first.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.sim.battle import Battle, Units, length
from jaxmarl_envs.sim.forms import within_teams

SLACK = 0.0625  # how far units may overlap each other, or a wall
LOOK_AHEAD = 1.5  # the gap at which a unit begins to steer round another
ONCOMING = -0.7  # the cosine between two ways that makes them opposite
PERSISTENCE = 1.0  # how much shorter the other way round must be for a unit to change sides, as 1 - cos
MAX_PUSH = 0.2  # in one loop


class Crowd(NamedTuple):
    walks: Array  # bool[U, G]
    holds: Array  # bool[U, G]: it is attacking or rooted, and cannot be pushed


def steer(
    units: Units, battle: Battle, crowd: Crowd, way_x: Array, way_y: Array, to_walk: Array
) -> tuple[Array, Array, Array]:
    """Bends each unit's way to the nearest gap between the allies that hold their ground or come at it.

    Returns the new way, and the side that it takes: 1 left, -1 right, 0 straight on.
    """
    fields = battle.x, battle.y, battle.health > 0, units.flies, units.radius, units.in_air, *crowd
    to_right, to_left = within_teams(_hidden_angles, units.n, *fields, way_x, way_y, to_walk)
    # On a tie, as when two meet head on, both keep to their right.
    side = jnp.where(to_left + to_right < PERSISTENCE * battle.detour - 0.01, 1.0, -1.0) * (to_left > 0)
    forward = 1 - jnp.minimum(jnp.where(side > 0, to_left, -to_right), 1)  # a right angle at most
    aside = side * jnp.sqrt(1 - forward * forward)
    return way_x * forward - way_y * aside, way_x * aside + way_y * forward, side


def _hidden_angles(
    allied: Array,
    x: Array,
    y: Array,
    alive: Array,
    flies: Array,
    radius: Array,
    in_air: Array,
    walks: Array,
    holds: Array,
    way_x: Array,
    way_y: Array,
    to_walk: Array,
) -> tuple[Array, Array]:
    """How far to the right and to the left of each unit's way its allies block it; 0 if none does."""
    dx, dy = x - x[:, None], y - y[:, None]
    distance, apart = length(dx, dy), radius[:, None] + radius - 2 * SLACK
    oncoming = walks & (way_x[:, None] * way_x + way_y[:, None] * way_y < ONCOMING)
    obstacle = allied & _solid(alive, in_air) & (holds | oncoming) & (distance - apart < LOOK_AHEAD)
    obstacle &= ~flies[:, None]

    # Each obstacle hides a range of directions. Angles from the way are ±(1 - cos).
    ahead = (dx * way_x[:, None] + dy * way_y[:, None]) / distance
    left = (dy * way_x[:, None] - dx * way_y[:, None]) / distance
    sin = jnp.minimum(apart / distance, 1)
    cos = jnp.sqrt(1 - sin * sin)

    def edge(side: int) -> Array:
        x, y = ahead * cos - side * left * sin, left * cos + side * ahead * sin
        wraps = (side * left > 0) & (side * y < 0)
        return jnp.where(wraps, 2.0 * side, jnp.where(y >= 0, 1 - x, x - 1))

    def hidden(blocks: Array) -> tuple[Array, Array]:
        return jnp.where(blocks, low, 0).min(1), jnp.where(blocks, high, 0).max(1)

    low, high = edge(-1), edge(1)
    to_right, to_left = hidden(obstacle & (low < 0) & (high > 0) & (distance - apart < to_walk[:, None]))
    blocked = to_left > 0
    # Neighbours of the units in the way widen the wall.
    return hidden(obstacle & (low < to_left[:, None]) & (high > to_right[:, None]) & blocked[:, None])


def _solid(alive: Array, in_air: Array) -> Array:
    """The pairs that cannot pass through each other."""
    index = jnp.arange(len(alive))[:, None]
    return alive[:, None] & alive & (in_air[:, None] == in_air) & (index[:, None] != index)


def collide(units: Units, battle: Battle, crowd: Crowd, step_x: Array, step_y: Array) -> tuple[Array, Array]:
    """Takes the steps, and parts the units that then overlap.

    Each gives way as far as it ran into the other, but of two walkers the one that was run into takes a
    quarter. An idle unit makes room for an ally, and one that holds its ground never moves. No push
    makes a walker faster than it is.
    """
    x, y, index = battle.x + step_x, battle.y + step_y, np.arange(len(step_x), dtype=np.float32)
    tie = (index[:, None] - index)[..., None] * 1e-5  # parts units that stand on one spot
    dx, dy = x[:, None] - x + tie, y[:, None] - y
    distance = length(dx, dy)
    overlap = jnp.where(
        _solid(battle.health > 0, units.in_air),
        jnp.maximum(units.radius[:, None] + units.radius - SLACK - distance, 0),
        0,
    )

    # A unit's share of the overlap is `own / both`. It is one division with the distance's, which is costly.
    own = jnp.maximum(-(step_x[:, None] * dx + step_y[:, None] * dy), 0) + 1e-3 * distance
    both = own + jnp.maximum(step_x * dx + step_y * dy, 0) + 1e-3 * distance
    shoved = (units.is_enemy[:, None] == units.is_enemy) & (crowd.walks[:, None] != crowd.walks)
    own = jnp.where(crowd.walks[:, None] & crowd.walks, both / 4 + own / 2, own)
    own = jnp.where(shoved, crowd.walks * both, own)
    own = jnp.where(crowd.holds[:, None], 0, jnp.where(crowd.holds, both, own))
    push = overlap * own / (both * distance)
    push_x, push_y = (jnp.where(push > 0, away * push, 0).sum(1) for away in (dx, dy))
    scale = jnp.minimum(1, MAX_PUSH / length(push_x, push_y))
    moved_x, moved_y = step_x + push_x * scale, step_y + push_y * scale
    scale = jnp.where(crowd.walks, jnp.minimum(1, length(step_x, step_y) / length(moved_x, moved_y)), 1)
    return battle.x + moved_x * scale, battle.y + moved_y * scale
