"""Weapons that hit an area: the baneling's blast and the colossus's beams. Neither hurts its own side."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.sim.battle import NOBODY, OFF, Battle, Beams, Units, length, pick
from jaxmarl_envs.sim.damage import Hits, area_hits, take_hits
from jaxmarl_envs.sim.weapons import Bearing

# Two beams sweep a line across the line of fire, from opposite ends. The line moves with the target.
BEAM_HALF_LENGTH = 1.25
BEAM_RADIUS = 0.15
BEAM_SPEED = 0.25 / 0.36  # per loop
BEAM_DELAY = 4  # from touching a unit to hurting it
# The recorded times of deaths give these two, which count from the strike.
SWEEP_DELAY = 1  # until the beams set out
TARGET_DELAY = 6  # until the target itself is hurt


def explode(units: Units, battle: Battle, strikes: Array, was_alive: Array) -> Battle:
    """Sets off the banelings that strike or have just died, and those that they kill in turn."""
    blast = units.stat(lambda u: u.blast_radius)
    everyone = jnp.broadcast_to(jnp.arange(len(blast))[:, None], blast.shape)
    distance = length(battle.x[:, None] - battle.x, battle.y[:, None] - battle.y)
    within = (distance <= blast[:, None] + units.radius) & ~units.flies
    within &= units.is_enemy[:, None] != units.is_enemy
    armed = was_alive & (blast > 0)

    def burst(carry: tuple[Battle, Array]) -> tuple[Battle, Array]:
        battle, armed = carry
        bursts = armed & (battle.health <= 0)
        hits = area_hits(units, everyone, within & bursts[:, None])
        return take_hits(units, battle, hits), armed & ~bursts

    battle = battle._replace(health=jnp.where(armed & strikes, 0, battle.health))
    return jax.lax.while_loop(lambda c: (c[1] & (c[0].health <= 0)).any(), burst, (battle, armed))[0]


def cut_sweeps(units: Units, battle: Battle, turns_away: Array) -> Battle:
    """Ends the sweeps of those that turn away (bool[U, G]). What a beam has touched is still hurt."""
    beams, owner = battle.beams, _owners(units, battle)
    cut = pick(turns_away, owner)
    spared = cut[:, None] & _is_target(units, battle, owner)
    beams = beams._replace(age=jnp.where(cut, OFF, beams.age), due=jnp.where(spared, OFF, beams.due))
    return battle._replace(beams=beams)


def _is_target(units: Units, battle: Battle, owner: Array) -> Array:
    """bool[C, V, G]: the unit of the other side at which each sweep is aimed."""
    target = pick(battle.hit_target, owner) - units.n * (owner < units.n)
    return target[:, None] == jnp.arange(battle.beams.due.shape[2])[:, None]


def _owners(units: Units, battle: Battle) -> Array:
    """int[C, G]: the unit to which each sweep belongs."""
    has_beams, index = units.stat(lambda u: u.beams), jnp.arange(len(units.kind))[:, None]
    if len(battle.beams.age) == len(index):
        return jnp.broadcast_to(index, has_beams.shape)
    rank = jnp.arange(1, len(battle.beams.age) + 1)[:, None, None]
    return jnp.where(has_beams & (has_beams.cumsum(0) == rank), index, 0).max(1)


def sweep(units: Units, battle: Battle, bearing: Bearing, strikes: Array) -> Battle:
    """Advances the beams by one loop, and starts those of the colossi that strike."""
    beams, owner, strikes = battle.beams, _owners(units, battle), strikes & units.stat(lambda u: u.beams)
    battle = battle._replace(hit_target=jnp.where(strikes, battle.target, battle.hit_target))
    begins, target = pick(strikes, owner), pick(battle.hit_target, owner)
    running = (
        (beams.age != OFF)
        & (beams.age < SWEEP_DELAY + 2 * BEAM_HALF_LENGTH / BEAM_SPEED)
        & (pick(battle.health, owner) > 0)
    )
    age = jnp.where(begins, 0, jnp.where(running, beams.age + 1, OFF))
    x, y = pick(battle.x, target), pick(battle.y, target)
    along_x = jnp.where(begins, -pick(bearing.towards_y, owner), beams.along_x)
    along_y = jnp.where(begins, pick(bearing.towards_x, owner), beams.along_y)
    due = jnp.where(begins[:, None], 0, beams.due)

    def opposite(values: Array) -> Array:
        """[C, V, G]: of `values` [U, G], those of the side that each sweep can hurt."""
        agents, enemies = (_padded(side, due.shape[2]) for side in (values[: units.n], values[units.n :]))
        return jnp.where(is_enemys[:, None], agents, enemies)

    is_enemys = owner >= units.n
    dx, dy = opposite(battle.x) - x[:, None], opposite(battle.y) - y[:, None]
    along = (dx * along_x[:, None] + dy * along_y[:, None]) * np.array([1, -1])[:, None, None, None]
    across = dx * along_y[:, None] - dy * along_x[:, None]
    front = ((age - SWEEP_DELAY) * BEAM_SPEED - BEAM_HALF_LENGTH)[:, None]
    short = along - jnp.clip(along, jnp.maximum(front - BEAM_SPEED / 2, -BEAM_HALF_LENGTH), front)
    reach = opposite(jnp.where(units.flies, 0, BEAM_RADIUS + units.radius))
    touched = (short * short + across * across < reach * reach) & (age >= SWEEP_DELAY)[:, None]
    primary = begins[:, None] & _is_target(units, battle, owner)
    landed = (due[0] == 1).astype(jnp.float32) + (due[1] == 1)
    due = jnp.where(due == 1, OFF, jnp.where(due > 1, due - 1, due))
    due = jnp.where(primary, TARGET_DELAY, jnp.where(touched & (due == 0), BEAM_DELAY, due))
    battle = battle._replace(beams=Beams(age, along_x, along_y, due))
    return take_hits(units, battle, _beam_hits(units, owner, landed))


def _beam_hits(units: Units, owner: Array, landed: Array) -> Hits:
    """From the number of each sweep's beams that hurt each unit of the other side now, [C, V, G]."""
    n, m, is_enemys = units.n, len(units.kind) - units.n, (owner >= units.n)[:, None]
    on_agents, on_enemies = jnp.where(is_enemys, landed, 0)[:, :n], jnp.where(is_enemys, 0, landed)[:, :m]
    number = jnp.concatenate([on_agents.sum(0), on_enemies.sum(0)])
    # Only an enemy minds who hit it.
    source = jnp.where(on_enemies > 0, owner.astype(jnp.float32)[:, None], NOBODY).max(0).astype(jnp.int32)
    colossus = units.scenario.unit_type("colossus")
    damage = units.stat(
        lambda u: colossus.damage + colossus.bonus_light * u.light + colossus.bonus_armored * u.armored
    )
    return Hits(damage * number, number, jnp.pad(source, ((n, 0), (0, 0)), constant_values=NOBODY))


def _padded(values: Array, size: int) -> Array:
    return jnp.pad(values, ((0, size - len(values)), (0, 0)))
