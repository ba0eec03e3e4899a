"""Walking: where each unit heads, and how far it gets."""

import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.sim.battle import NOBODY, Battle, Units, length
from jaxmarl_envs.sim.crowd import SLACK, Crowd, collide
from jaxmarl_envs.sim.ground import Ground, confine_flier
from jaxmarl_envs.sim.steering import steer
from jaxmarl_envs.sim.weapons import Bearing, turn
from jaxmarl_envs.smac.units import LOOPS_PER_SECOND

HELD_UP = 0.3  # the share of its speed below which a walker counts as standing still


def move(units: Units, ground: Ground, battle: Battle, bearing: Bearing) -> Battle:
    """Moves every unit for one loop, and turns it towards its target or its way."""
    alive, has_target = battle.health > 0, battle.target != NOBODY
    strides, flies = units.stat(lambda u: u.strides), units.flies
    clearance = units.stat(lambda u: u.inner_radius) - SLACK

    def confine(x: Array, y: Array) -> tuple[Array, Array]:
        on_foot = ground.confine(x, y, clearance, strides)
        x, y = (
            jnp.where(flies, confine_flier(v, clearance), w) for v, w in zip((x, y), on_foot, strict=True)
        )
        return x, y

    # A goal in a wall, or a target on a cliff, is approached from the nearest open ground.
    to_x, to_y = confine(
        jnp.where(has_target, bearing.x, battle.goal_x), jnp.where(has_target, bearing.y, battle.goal_y)
    )
    remaining = length(to_x - battle.x, to_y - battle.y)
    way_x, way_y = ground.waypoint(battle.x, battle.y, to_x, to_y, strides)
    way_x, way_y = jnp.where(flies, to_x, way_x) - battle.x, jnp.where(flies, to_y, way_y) - battle.y
    way_x, way_y = way_x / length(way_x, way_y), way_y / length(way_x, way_y)

    top_speed = units.stat(lambda u: u.speed / LOOPS_PER_SECOND)
    holds = bearing.engaged | (battle.backswing > 0) | (top_speed == 0)
    walks = alive & ~holds & (has_target | battle.has_goal)
    crowd = Crowd(walks, holds)
    to_walk = jnp.where(has_target, bearing.gap - units.stat(lambda u: u.range), remaining)
    way_x, way_y, pace, detour, arrives = steer(units, battle, crowd, way_x, way_y, to_walk)
    acceleration = units.stat(lambda u: u.acceleration / LOOPS_PER_SECOND**2)
    wanted = jnp.where(walks, jnp.minimum(top_speed, jnp.sqrt(2 * acceleration * remaining)), 0)
    speed = jnp.minimum(jnp.clip(wanted, battle.speed - acceleration, battle.speed + acceleration), top_speed)
    stride = jnp.where(walks, jnp.minimum(speed, remaining) * pace, 0)
    x, y = confine(*collide(units, battle, crowd, way_x * stride, way_y * stride))

    tracks = has_target & (bearing.engaged | units.stat(lambda u: u.turret))
    aim_x, aim_y = jnp.where(tracks, bearing.towards_x, way_x), jnp.where(tracks, bearing.towards_y, way_y)
    battle = turn(units, battle, tracks | walks, aim_x, aim_y)
    arrives |= remaining <= speed + 1e-4
    if units.any(lambda u: u.fires_unbidden):  # it fires as soon as anything holds it up
        progress = (x - battle.x) * way_x + (y - battle.y) * way_y
        arrives |= units.stat(lambda u: u.fires_unbidden) & (progress < HELD_UP * speed)
    return battle._replace(
        x=jnp.where(alive, x, battle.x),
        y=jnp.where(alive, y, battle.y),
        speed=speed,
        detour=(detour * walks).astype(jnp.float32),
        has_goal=battle.has_goal & ~(arrives & walks & ~has_target),
    )
