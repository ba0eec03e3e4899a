"""What hits do to shields and life, and how both come back."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.sim.battle import NOBODY, OFF, Battle, Units, highest_index, pick, uniform
from jaxmarl_envs.sim.forms import received, within_teams
from jaxmarl_envs.smac.units import ENERGY_MAX, ENERGY_REGEN, LOOPS_PER_SECOND, SHIELD_DELAY, SHIELD_REGEN

HEAL_RATE = 9 / LOOPS_PER_SECOND
ENERGY_PER_LIFE = 0.33


class Hits(NamedTuple):
    """What each unit receives in one loop. All fields are [U, G]."""

    damage: Array  # in all, before armour
    number: Array
    source: Array  # int: one of the attackers, or NOBODY


def hit_damage(units: Units, attacker: Array, victim: Array) -> Array:
    """The damage of one hit before armour. The indices are int[V, G], and so is the result's shape."""
    damage = pick(units.stat(lambda u: u.damage), attacker)
    if units.any(lambda u: u.bonus_light):
        light = pick(units.stat(lambda u: u.light), victim)
        damage += light * pick(units.stat(lambda u: u.bonus_light), attacker)
    if units.any(lambda u: u.bonus_armored):
        armored = pick(units.stat(lambda u: u.armored), victim)
        damage += armored * pick(units.stat(lambda u: u.bonus_armored), attacker)
    return damage


def land_hits(units: Units, battle: Battle, instant: Array, delayed: Array) -> Battle:
    """Deals the hits on single targets.

    The game runs units one after another. So an instant weapon does not fire at a unit that an earlier
    one has just killed, nor when its owner has just died. Which side goes first is drawn each loop.

    Args:
        instant: bool[U, G], who strikes their target now.
        delayed: int[U, G], whom each unit's missile or second blade hits now, or NOBODY.
    """
    everyone = jnp.broadcast_to(jnp.arange(len(instant))[:, None], instant.shape)
    victim = jnp.where(instant, battle.target, delayed)
    damage = hit_damage(units, everyone, victim)
    # At least this much is taken, whether or not shields spare the hit from armour.
    certain = damage - pick(units.stat(lambda u: u.armour), victim)
    points = battle.health + battle.shield
    before = within_teams(_dealt_before, units.n, victim, certain)
    needless = before >= pick(points, victim)
    battle, draw = uniform(battle)
    incoming = received("add", certain, victim, 0)  # damage is whole, so its sums are exact
    too_late = (units.is_enemy == (draw[0] < 0.5)) & (incoming >= points)
    withheld = instant & (needless | too_late)
    victim = jnp.where(withheld, NOBODY, victim)
    battle = battle._replace(
        cooldown=jnp.where(withheld, OFF, battle.cooldown),
        backswing=jnp.where(withheld, 0, battle.backswing),
    )
    hits = Hits(
        damage=received("add", damage, victim, 0),
        number=received("add", jnp.ones_like(damage), victim, 0),
        source=received("max", everyone, victim, NOBODY),
    )
    return take_hits(units, battle, hits)


def _dealt_before(victim: Array, damage: Array) -> Array:
    """What the allies that come earlier in this loop deal to each unit's victim."""
    index = jnp.arange(len(victim))[:, None]
    earlier = (victim[:, None] == victim) & (index < index[:, None])
    return jnp.where(earlier, damage, 0).sum(1)


def take_hits(units: Units, battle: Battle, hits: Hits) -> Battle:
    """Shields absorb first. Armour is taken off each hit, or part of a hit, that gets through them."""
    absorbed = jnp.minimum(battle.shield, hits.damage)
    each = jnp.maximum(hits.damage / jnp.maximum(hits.number, 1), 1)
    through = hits.damage - absorbed
    whole = jnp.floor(through / each + 1e-4)
    armour = units.stat(lambda u: u.armour)
    loss = whole * (each - armour) + jnp.maximum(through - whole * each - armour, 0)
    loss = jnp.where(armour > 0, loss, through)
    source = hits.source[units.n :]
    return battle._replace(
        shield=battle.shield - absorbed,
        health=jnp.maximum(battle.health - loss, 0),
        shield_wait=jnp.where(hits.number > 0, SHIELD_DELAY, battle.shield_wait),
        provoker=jnp.where(source == NOBODY, battle.provoker, source),
    )


def area_hits(units: Units, attackers: Array, count: Array) -> Hits:
    """The hits from `attackers` (int[V, G]), each of which hits each unit `count` [V, U, G] times."""
    damage, light, armored = (
        pick(units.stat(read), attackers)[:, None]
        for read in (lambda u: u.damage, lambda u: u.bonus_light, lambda u: u.bonus_armored)
    )
    damage += light * units.stat(lambda u: u.light) + armored * units.stat(lambda u: u.armored)
    count = count.astype(jnp.float32)
    source = jnp.where(count > 0, attackers[:, None].astype(jnp.float32), NOBODY).max(
        0
    )  # see `highest_index`
    return Hits((damage * count).sum(0), count.sum(0), source.astype(jnp.int32))


def regenerate(units: Units, battle: Battle) -> Battle:
    alive = battle.health > 0
    health = jnp.minimum(battle.health + units.stat(lambda u: u.life_regen), units.stat(lambda u: u.life))
    shield = jnp.minimum(battle.shield + SHIELD_REGEN, units.stat(lambda u: u.shield))
    energy = jnp.minimum(battle.energy + ENERGY_REGEN, ENERGY_MAX * units.stat(lambda u: u.heals))
    return battle._replace(
        health=jnp.where(alive, health, battle.health),
        shield=jnp.where(alive & (battle.shield_wait <= 0), shield, battle.shield),
        energy=jnp.where(alive, energy, battle.energy),
        shield_wait=battle.shield_wait - 1,
    )


def heal(units: Units, battle: Battle, healing: Array) -> Battle:
    """The medivacs that are `healing` (bool[U, G]) restore their targets' life. One at a time serves each."""
    index = jnp.arange(len(healing))[:, None]
    serves = (index[:, None] == battle.target) & healing & (battle.health > 0)  # [patient, medivac, G]
    medivac = highest_index(serves, index)
    missing = (units.stat(lambda u: u.life) - battle.health) * (battle.health > 0)
    affordable = jnp.minimum(HEAL_RATE, pick(battle.energy, medivac) / ENERGY_PER_LIFE)
    gain = jnp.minimum(affordable, missing) * (medivac != NOBODY)
    cost = pick(gain, battle.target) * ENERGY_PER_LIFE * (pick(medivac, battle.target) == index)
    energy = jnp.where(battle.energy - cost < 1e-4, 0, battle.energy - cost)
    return battle._replace(health=battle.health + gain, energy=energy)
