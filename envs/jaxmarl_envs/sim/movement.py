"""Walking: the way round walls, steering round other units, and bumping into them."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.sim.battle import K, NOBODY, Battle, Units, length
from jaxmarl_envs.sim.ground import Ground, confine_flier
from jaxmarl_envs.sim.weapons import Bearing, turn
from jaxmarl_envs.smac.units import LOOPS_PER_SECOND

SLACK = 0.0625  # how far units may overlap each other, or a wall
LOOK_AHEAD = 1.0


def move(units: Units, ground: Ground, battle: Battle, bearing: Bearing) -> Battle:
    """Moves every unit for one loop, and turns it towards its target or its way."""
    alive, has_target = battle.health > 0, battle.target != NOBODY
    strides, flies = units.stat(lambda u: u.strides), units.flies
    clearance = units.stat(lambda u: u.inner_radius) - SLACK

    def confine(x: Array, y: Array) -> tuple[Array, Array]:
        on_foot = ground.confine(x, y, clearance, strides)
        x, y = (jnp.where(flies, confine_flier(v, clearance), w) for v, w in zip((x, y), on_foot, strict=True))
        return x, y

    goal_x, goal_y = confine(battle.goal_x, battle.goal_y)
    to_x, to_y = jnp.where(has_target, bearing.x, goal_x), jnp.where(has_target, bearing.y, goal_y)
    remaining = length(to_x - battle.x, to_y - battle.y)
    way_x, way_y = ground.waypoint(battle.x, battle.y, to_x, to_y, strides)
    way_x, way_y = jnp.where(flies, to_x, way_x) - battle.x, jnp.where(flies, to_y, way_y) - battle.y
    way_x, way_y = way_x / length(way_x, way_y), way_y / length(way_x, way_y)

    top_speed = units.stat(lambda u: u.speed / LOOPS_PER_SECOND)
    walks = alive & (top_speed > 0) & jnp.where(has_target, ~bearing.engaged, battle.has_goal)
    holds = bearing.engaged | (top_speed == 0)
    solid = _solid(units, battle)
    way_x, way_y, detour = _steer(units, battle, solid, walks, holds, way_x, way_y, jnp.where(has_target, bearing.gap - units.stat(lambda u: u.range), remaining))
    acceleration = units.stat(lambda u: u.acceleration / LOOPS_PER_SECOND**2)
    wanted = jnp.where(walks, jnp.minimum(top_speed, jnp.sqrt(2 * acceleration * remaining)), 0)
    speed = jnp.minimum(jnp.clip(wanted, battle.speed - acceleration, battle.speed + acceleration), top_speed)
    stride = jnp.where(walks, jnp.minimum(speed, remaining), 0)
    x, y = confine(*_collide(units, battle, solid, walks, holds, way_x * stride, way_y * stride))

    tracks = has_target & (bearing.engaged | units.stat(lambda u: u.turret))
    aim_x, aim_y = jnp.where(tracks, bearing.towards_x, way_x), jnp.where(tracks, bearing.towards_y, way_y)
    battle = turn(units, battle, tracks | walks, aim_x, aim_y)
    arrived = ~has_target & (remaining <= speed + 1e-4)
    return battle._replace(
        x=jnp.where(alive, x, battle.x),
        y=jnp.where(alive, y, battle.y),
        speed=speed,
        detour=detour * walks,
        has_goal=battle.has_goal & ~arrived,
    )


def _solid(units: Units, battle: Battle) -> Array:
    """bool[U, U, G]: the pairs that cannot pass through each other."""
    alive = battle.health > 0
    same_layer = units.in_air[:, None] == units.in_air
    return alive[:, None] & alive & same_layer & ~np.eye(len(alive), dtype=bool)[..., None]


def _steer(
    units: Units, battle: Battle, solid: Array, walks: Array, holds: Array, way_x: Array, way_y: Array, remaining: Array
) -> tuple[Array, Array, Array]:
    """Bends each unit's way just enough to clear the units ahead that will not make room."""
    dx, dy = battle.x - battle.x[:, None], battle.y - battle.y[:, None]
    ahead, left = dx * way_x[:, None] + dy * way_y[:, None], dy * way_x[:, None] - dx * way_y[:, None]
    distance = length(dx, dy)
    apart = units.radius[:, None] + units.radius - SLACK + K.get("margin", -0.06)
    opposed = units.is_enemy[:, None] != units.is_enemy
    is_target = battle.target[:, None] == jnp.arange(len(dx))[:, None]
    oncoming = walks & (way_x[:, None] * way_x + way_y[:, None] * way_y < K.get("oncoming", -0.7))
    firm = (holds & (opposed | K.get("o_hold", True))) | (opposed & ~walks & K.get("o_idle", True)) | (opposed & walks & K.get("o_walk", False)) | (~opposed & ~walks & K.get("a_idle", False)) | (oncoming & (~opposed | K.get("o_onc", False)))
    firm &= ~opposed | K.get("o_any", False)
    near = (distance - apart < K.get("look", LOOK_AHEAD))
    obstacle = solid & firm & ~is_target & near & ~units.flies[:, None]

    # Angles from the way are measured as ±(1 - cos), which orders them without trigonometry.
    sin = jnp.minimum(apart / distance, 1)
    cos = jnp.sqrt(1 - sin * sin)
    ahead, left = ahead / distance, left / distance

    def edge(side: int) -> Array:
        x, y = ahead * cos - side * left * sin, left * cos + side * ahead * sin
        angle = jnp.where(y >= 0, 1 - x, x - 1)
        wrapped = (side * left > 0) & (side * y < 0)
        return jnp.where(wrapped, 2.0 * side, angle)

    low, high = edge(-1), edge(1)
    blocks = obstacle & (low < 0) & (high > 0) & (distance - apart < remaining[:, None] + K.get("beyond", 0))
    right_turn, left_turn = jnp.where(blocks, low, 0).min(1), jnp.where(blocks, high, 0).max(1)
    for i in range(1):
        blocks |= obstacle & (low < left_turn[:, None] - K.get("squeeze", 0.0)) & (high > right_turn[:, None] + K.get("squeeze", 0.0)) & (left_turn > 0)[:, None] & (i < K.get("npass", 1)) & (ahead > K.get("behind", -2.0))
        right_turn, left_turn = jnp.where(blocks, low, 0).min(1), jnp.where(blocks, high, 0).max(1)
    cheaper = jnp.where(left_turn + right_turn < K.get("hyst", 0.2) * battle.detour + K.get("face", 0.0) * (way_x * battle.aim_y - way_y * battle.aim_x) - 0.01, 1.0, -1.0)
    detour = cheaper * (left_turn > 0)
    cos = 1 - jnp.minimum(jnp.where(detour > 0, left_turn, -right_turn), K.get("maxturn", 1.0))
    sin = detour * jnp.sqrt(jnp.maximum(1 - cos * cos, 0))
    return way_x * cos - way_y * sin, way_x * sin + way_y * cos, detour


def _collide(
    units: Units, battle: Battle, solid: Array, walks: Array, holds: Array, step_x: Array, step_y: Array
) -> tuple[Array, Array]:
    """Takes the steps, then separates the units that overlap."""
    x, y = battle.x + step_x, battle.y + step_y
    index = np.arange(len(x), dtype=np.float32)
    opposed = units.is_enemy[:, None] != units.is_enemy
    apart = units.radius[:, None] + units.radius - SLACK
    for i in range(1):
        tie = (index[:, None] - index)[..., None] * 1e-5  # parts units that stand on one spot
        dx, dy = x[:, None] - x + tie, y[:, None] - y
        distance = length(dx, dy)
        overlap = jnp.where(solid, jnp.maximum(apart - distance, 0), 0)
        dx, dy = dx / distance, dy / distance
        mine = jnp.maximum(-(step_x[:, None] * dx + step_y[:, None] * dy), 0) + 1e-3
        theirs = jnp.maximum(step_x * dx + step_y * dy, 0) + 1e-3
        blame = mine / (mine + theirs)
        blame = 0.5 + K.get("oblame", 1.0) * (blame - 0.5) * (walks[:, None] & walks) + (blame - 0.5) * ~(walks[:, None] & walks)
        p = K.get("push", 1.0)
        friendly = jnp.where(walks[:, None] == walks, K.get("blame", 1) * (blame - 0.5) + 0.5, jnp.where(walks[:, None], 1 - p, p))
        share = jnp.where(holds[:, None], 0, jnp.where(holds, 1, jnp.where(opposed, blame, friendly)))
        push_x, push_y = (dx * overlap * share).sum(1), (dy * overlap * share).sum(1)
        scale = jnp.minimum(1, K.get("cap", 0.2) / length(push_x, push_y)) * (i < K.get("niter", 1))
        x, y = x + push_x * scale, y + push_y * scale
    return x, y
