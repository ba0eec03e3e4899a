"""How a walker bends its way for its allies: round those that stand firm, and aside from those that walk.

The game's data says nothing of this. The rules and their constants are those that best follow the recorded
positions (see docs/fidelity.md). Pair arrays are [U, U, G], the acting unit first. An angle from a unit's
way is written as 1 - cos, positive to the left.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.sim.battle import FAR, NOBODY, Battle, Units, length
from jaxmarl_envs.sim.crowd import SLACK, Crowd, solid
from jaxmarl_envs.sim.forms import within_teams
from jaxmarl_envs.smac.units import LOOPS_PER_SECOND

# Going round allies that stand firm.
LOOK_AHEAD = 2.0  # the gap at which a walker begins to steer, in cells
GRAZE = 0.1875  # how far inside their sum of radii it aims to pass, in cells
NARROWEST_GAP = 0.1  # the angle between two of them that it takes for a way through
KEEP_RIGHT = 0.02  # the angle by which the way to the left must be shorter
PERSISTENCE = 0.7  # the angle by which the other way must be shorter, once it has taken a side
TOUCH = 0.01  # the gap at which it has reached one that stands on its destination, in cells

# Swerving from allies that walk.
SWERVE = 0.5  # radians
FORESIGHT = 5.3  # how many loops ahead a walker sees a collision
ANTICIPATION = 0.9  # the share of the other's velocity that it reckons with
CORE = 0.6  # the share of their sum of radii within which two centres are on course to collide
# It swerves to the right unless the other would pass on that side by more than these shares of the core.
LEFT_IF_HEAD_ON, LEFT_IF_CROSSING = 0.3, 0.95
_MORE_THAN_VOTES = 1024.0


class Way(NamedTuple):
    """All fields are [U, G]."""

    x: Array  # a unit vector
    y: Array
    pace: Array  # the share of its speed at which the unit walks
    detour: Array  # the side on which it passes allies that stand firm: 1 left, -1 right, 0 none
    arrives: Array  # bool: it has run into an ally that stands firm on its destination


class _Walkers(NamedTuple):
    """All fields are [V, G]."""

    x: Array
    y: Array
    way_x: Array
    way_y: Array
    to_walk: Array
    to_goal: Array  # the same, or FAR if it walks towards a target
    speed: Array  # per loop
    radius: Array
    alive: Array
    flies: Array
    in_air: Array
    motion: Array  # 1 if it walks, -1 if it stands firm; as two fields, a CPU would not vectorise their use


def steer(units: Units, battle: Battle, crowd: Crowd, way_x: Array, way_y: Array, to_walk: Array) -> Way:
    """Bends the unit vector along which each unit would walk `to_walk` cells. Going round comes first.

    Walkers keep right. A second team of agents sees the map in a mirror, and so keeps right there.
    """
    if units.commanded is None:
        return _steer(units, battle, crowd, way_x, way_y, to_walk)
    mirror = jnp.where(units.is_enemy & units.commanded, -1.0, 1.0)
    way = _steer(units, battle._replace(y=battle.y * mirror), crowd, way_x, way_y * mirror, to_walk)
    return way._replace(y=way.y * mirror)


def _steer(units: Units, battle: Battle, crowd: Crowd, way_x: Array, way_y: Array, to_walk: Array) -> Way:
    speed = units.stat(lambda u: u.speed / LOOPS_PER_SECOND)
    bodies = units.radius, battle.health > 0, units.flies, units.in_air
    motion = crowd.walks.astype(jnp.float32) - crowd.holds
    to_goal = jnp.where(battle.target == NOBODY, to_walk, FAR)
    walkers = _Walkers(battle.x, battle.y, way_x, way_y, to_walk, to_goal, speed, *bodies, motion)
    to_right, to_left, votes, touches = within_teams(_look_around, units.n, *walkers)
    blocked = to_left > 0
    detour = jnp.where(to_left + to_right < PERSISTENCE * battle.detour - KEEP_RIGHT, 1.0, -1.0) * blocked
    going_round = 1 - jnp.minimum(jnp.where(detour > 0, to_left, -to_right), 1)  # a right angle at most
    pace = jnp.where(~blocked & (votes != 0), math.cos(SWERVE), 1)
    forward = jnp.where(blocked, going_round, pace)
    aside = jnp.where(blocked, detour, jnp.sign(votes)) * jnp.sqrt(1 - forward * forward)
    way_x, way_y = way_x * forward - way_y * aside, way_x * aside + way_y * forward
    return Way(way_x, way_y, pace * (touches == 0), detour, touches > 0)


def _look_around(*fields: Array) -> tuple[Array, Array, Array, Array]:
    unit = _Walkers(*fields)
    dx, dy = unit.x - unit.x[:, None], unit.y - unit.y[:, None]
    minded = solid(unit.alive, unit.in_air) & ~unit.flies[:, None]
    firm, walking = minded & (unit.motion < 0), minded & (unit.motion > 0)
    # There is no way round an ally that stands on the destination, so a walker goes straight up to it.
    apart = unit.radius[:, None] + unit.radius - SLACK
    off_x, off_y = dx - (unit.way_x * unit.to_goal)[:, None], dy - (unit.way_y * unit.to_goal)[:, None]
    on_goal = firm & (off_x * off_x + off_y * off_y < apart * apart)
    touches = on_goal & (dx * dx + dy * dy < (apart + TOUCH) ** 2)
    # One sum gives both counts, which spares a pass over the pairs.
    both = jnp.where(touches, _MORE_THAN_VOTES, _swerves(unit, walking, dx, dy)).sum(1)
    touched = jnp.round(both / _MORE_THAN_VOTES)
    return *_hidden_angles(unit, firm & ~on_goal, dx, dy), both - _MORE_THAN_VOTES * touched, touched


def _hidden_angles(unit: _Walkers, firm: Array, dx: Array, dy: Array) -> tuple[Array, Array]:
    """How far to the right and to the left of each unit's way the `firm` ones block it; 0 if none does."""
    distance, apart = length(dx, dy), unit.radius[:, None] + unit.radius - GRAZE
    obstacle = firm & (distance - apart < LOOK_AHEAD)

    # Each obstacle hides a range of directions.
    ahead = (dx * unit.way_x[:, None] + dy * unit.way_y[:, None]) / distance
    left = (dy * unit.way_x[:, None] - dx * unit.way_y[:, None]) / distance
    sin = jnp.minimum(apart / distance, 1)
    cos = jnp.sqrt(1 - sin * sin)

    def edge(side: int) -> Array:
        x, y = ahead * cos - side * left * sin, left * cos + side * ahead * sin
        wraps = (side * left > 0) & (side * y < 0)
        return jnp.where(wraps, 2.0 * side, jnp.where(y >= 0, 1 - x, x - 1))

    def hidden(blocks: Array) -> tuple[Array, Array]:
        return jnp.where(blocks, low, 0).min(1), jnp.where(blocks, high, 0).max(1)

    low, high = edge(-1), edge(1)
    to_right, to_left = hidden(obstacle & (low < 0) & (high > 0) & (distance - apart < unit.to_walk[:, None]))
    blocked = to_left > 0
    # Neighbours of the units in the way widen the wall.
    adjoins = (low < to_left[:, None] + NARROWEST_GAP) & (high > to_right[:, None] - NARROWEST_GAP)
    return hidden(obstacle & adjoins & blocked[:, None])


def _swerves(unit: _Walkers, walking: Array, dx: Array, dy: Array) -> Array:
    """For each unit, a vote for each of the `walking` ones that it is about to hit: 1 is left, -1 right."""
    closing_x, closing_y = (
        (way * unit.speed)[:, None] - ANTICIPATION * way * unit.speed for way in (unit.way_x, unit.way_y)
    )
    # Lengths along and across the closing velocity are scaled by its size, which spares a root.
    scale = closing_x * closing_x + closing_y * closing_y
    along, across = dx * closing_x + dy * closing_y, dy * closing_x - dx * closing_y
    core = (CORE * (unit.radius[:, None] + unit.radius)) ** 2 * scale
    short = jnp.maximum(along - FORESIGHT * scale, 0)
    collides = walking & (along > 0) & (short * short + across * across < core)
    crossing = abs(unit.way_x[:, None] * unit.way_y - unit.way_y[:, None] * unit.way_x)
    margin = LEFT_IF_HEAD_ON + (LEFT_IF_CROSSING - LEFT_IF_HEAD_ON) * crossing
    goes_left = (across < 0) & (across * across > margin * margin * core)
    return jnp.where(collides, jnp.where(goes_left, 1.0, -1.0), 0)
