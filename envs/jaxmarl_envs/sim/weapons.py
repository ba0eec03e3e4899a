"""An attack's course: aiming, winding up, striking, and the missile or second blade that follows."""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.sim.battle import NOBODY, OFF, Battle, Units, length, pick, uniform
from jaxmarl_envs.smac.units import LOOPS_PER_SECOND

ARC_SLOP = 11.25  # degrees
RANDOM_DELAY = (-1.0, 2.0)  # added to each period


class Bearing(NamedTuple):
    """Where each unit's target is. All fields are [U, G]."""

    x: Array  # the target's place
    y: Array
    towards_x: Array  # a unit vector
    towards_y: Array
    gap: Array
    engaged: Array  # bool: it is within range, or the unit is busy with an attack on it


def mid_attack(units: Units, battle: Battle) -> Array:
    """bool[U, G]: who is winding up, or between two blades."""
    return (battle.windup != OFF) | ((battle.hit_due != OFF) & units.stat(lambda u: u.second_hit > 0))


def take_bearings(units: Units, battle: Battle) -> Bearing:
    x, y = pick(battle.x, battle.target), pick(battle.y, battle.target)
    distance = length(x - battle.x, y - battle.y)
    gap = distance - units.radius - pick(units.radius, battle.target)
    busy = mid_attack(units, battle) | (battle.backswing > 0)
    engaged = (battle.target != NOBODY) & (busy | (gap <= units.stat(lambda u: u.range)))
    return Bearing(x, y, (x - battle.x) / distance, (y - battle.y) / distance, gap, engaged)


def within_arc(units: Units, battle: Battle, bearing: Bearing) -> Array:
    """bool[U, G]: whose weapon points near enough to its target to fire."""
    aim = battle.aim_x * bearing.towards_x + battle.aim_y * bearing.towards_y
    return aim >= units.stat(lambda u: math.cos(math.radians(u.arc / 2 + ARC_SLOP)))


def turn(units: Units, battle: Battle, turning: Array, to_x: Array, to_y: Array) -> Battle:
    """Turns the weapons of the units that are `turning` towards a unit vector, for one loop."""
    cos = units.stat(lambda u: math.cos(math.radians(u.turn_rate / LOOPS_PER_SECOND)))
    sin = units.stat(lambda u: math.sin(math.radians(u.turn_rate / LOOPS_PER_SECOND)))
    x, y = battle.aim_x, battle.aim_y
    sin = jnp.where(x * to_y - y * to_x >= 0, sin, -sin)
    arrives = x * to_x + y * to_y >= cos
    return battle._replace(
        aim_x=jnp.where(turning, jnp.where(arrives, to_x, x * cos - y * sin), x),
        aim_y=jnp.where(turning, jnp.where(arrives, to_y, x * sin + y * cos), y),
    )


def attack(units: Units, battle: Battle, bearing: Bearing) -> tuple[Battle, Array]:
    """Advances every attack by one loop, and begins new ones. Also returns who strikes now: bool[U, G]."""
    reach = units.stat(lambda u: u.range)
    cooldown = jnp.maximum(battle.cooldown - 1, OFF)
    escaped = (battle.windup != OFF) & (bearing.gap > reach + units.stat(lambda u: u.range_slop))
    winding = (battle.windup != OFF) & ~escaped

    aimed = within_arc(units, battle, bearing)
    armed = units.stat(lambda u: u.damage > 0) & (battle.target != NOBODY)
    begins = armed & aimed & (bearing.gap <= reach) & (cooldown <= 0) & ~winding
    battle, draw = uniform(battle)
    delay = RANDOM_DELAY[0] + (RANDOM_DELAY[1] - RANDOM_DELAY[0]) * draw
    period, damage_point = _timing(units, bearing)
    # What is left of a loop carries over in continuous fire. An enemy loses it when it changes its target.
    carries = (cooldown > OFF) & (battle.has_attacked | ~units.is_scripted)
    cooldown = jnp.where(begins, period + delay + jnp.where(carries, cooldown, 0), cooldown)

    windup = jnp.where(begins, damage_point, jnp.where(winding, battle.windup - 1, OFF))
    strikes = windup == 0
    return battle._replace(
        has_attacked=battle.has_attacked | begins,
        cooldown=jnp.where(escaped, OFF, cooldown),
        windup=jnp.where(strikes, OFF, windup),
        backswing=jnp.where(strikes, units.stat(lambda u: u.backswing), battle.backswing - 1),
    ), strikes


def _timing(units: Units, bearing: Bearing) -> tuple[Array, Array]:
    """The period and the damage point, in whole loops, of the weapon that each unit would use now."""
    period, damage_point = units.stat(lambda u: u.period), units.stat(lambda u: u.damage_point)
    if units.any(lambda u: u.melee_range):
        close = _point_blank(units, bearing)
        period = jnp.where(close, units.stat(lambda u: u.melee_period), period)
        damage_point = jnp.where(close, units.stat(lambda u: u.melee_damage_point), damage_point)
    return period, jnp.ceil(damage_point)


def deliver(units: Units, battle: Battle, bearing: Bearing, strikes: Array) -> tuple[Battle, Array, Array]:
    """Launches and lands missiles and second blades.

    A missile homes in and lands even if its shooter dies, so it needs only a time of flight.

    Returns:
        The battle, whose instant hit lands now (bool[U, G]), and whom a delayed one hits (int[U, G]).
    """
    area = units.stat(lambda u: u.beams or u.blast_radius > 0)
    missile = units.stat(lambda u: u.missile_speed > 0) & ~_point_blank(units, bearing)
    instant = strikes & ~missile & ~area
    if not units.any(lambda u: u.missile_speed or u.second_hit):
        return battle, instant, jnp.full_like(battle.target, NOBODY)
    lands = battle.hit_due == 1
    flight = jnp.ceil(
        (bearing.gap + pick(units.radius, battle.target)) / units.stat(lambda u: u.missile_speed or 1.0)
    ).clip(min=1)
    blade = units.stat(lambda u: float(math.ceil(u.second_hit)))
    launches = strikes & (missile | (blade > 0))
    waiting = jnp.where(battle.hit_due > 1, battle.hit_due - 1, OFF)
    landed = jnp.where(lands, battle.hit_target, NOBODY)
    battle = battle._replace(
        hit_due=jnp.where(launches, jnp.where(missile, flight, blade), waiting),
        hit_target=jnp.where(launches, battle.target, battle.hit_target),
    )
    return battle, instant, landed


def _point_blank(units: Units, bearing: Bearing) -> Array:
    return units.stat(lambda u: u.melee_range > 0) & (bearing.gap <= units.stat(lambda u: u.melee_range))
