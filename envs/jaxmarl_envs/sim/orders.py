"""What an order does to a unit of either side."""

import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.sim.battle import NOBODY, OFF, Battle, Units, pick
from jaxmarl_envs.sim.splash import cut_sweeps
from jaxmarl_envs.sim.weapons import take_bearings, within_arc
from jaxmarl_envs.smac.actions import Orders
from jaxmarl_envs.smac.units import ATTACK_ABILITY, HEAL_ABILITY, MOVE_ABILITY, STOP_ABILITY


def give_orders(units: Units, battle: Battle, orders: Orders) -> Battle:
    """Replaces the units' orders. The game refuses what cannot be done, and the last order goes on.

    Args:
        orders: [U, G], or [N, G] if only the agents get any.
    """
    missing = len(units.kind) - len(orders.ability)
    ability, target, x, y = (jnp.pad(field, ((0, missing), (0, 0))) for field in orders)
    can_hit = units.stat(lambda u: u.hits_air) | (
        units.stat(lambda u: u.damage > 0) & ~pick(units.flies, target)
    )
    can_heal = units.stat(lambda u: u.heals) & pick(is_patient(units, battle), target)
    targeted = ((ability == ATTACK_ABILITY) & can_hit) | ((ability == HEAL_ABILITY) & can_heal)
    targeted &= (target != NOBODY) & (pick(battle.health, target) > 0)
    moves, stops = ability == MOVE_ABILITY, ability == STOP_ABILITY
    marches = (ability == ATTACK_ABILITY) & (target == NOBODY)  # an attack-move, which does not end a fight
    interrupts, n = targeted | moves | stops, units.n
    if units.any(lambda u: u.beams):
        aimed = within_arc(units, battle, take_bearings(units, battle._replace(target=target)))
        battle = cut_sweeps(units, battle, targeted & ~aimed)
    battle = battle._replace(
        goal_x=jnp.where(moves | marches, x, battle.goal_x),
        goal_y=jnp.where(moves | marches, y, battle.goal_y),
        has_goal=jnp.where(interrupts, moves, battle.has_goal | marches),
        backswing=jnp.where(interrupts, 0, battle.backswing),
        obeys=jnp.where((interrupts | marches)[n:], (targeted | moves)[n:], battle.obeys),
    )
    if battle.script:
        followed = jnp.where((interrupts | marches)[n:], NOBODY, battle.script.followed)
        battle = battle._replace(script=battle.script._replace(followed=followed))
    return retarget(units, battle, jnp.where(interrupts, target, battle.target))


def retarget(units: Units, battle: Battle, target: Array) -> Battle:
    """A change of target abandons an attack that has not struck, at no cost, and a second blade."""
    changed = target != battle.target
    abandoned = changed & (battle.windup != OFF)
    return battle._replace(
        target=target,
        has_attacked=battle.has_attacked & ~changed,
        cooldown=jnp.where(abandoned, OFF, battle.cooldown),
        windup=jnp.where(abandoned, OFF, battle.windup),
        hit_due=jnp.where(changed & units.stat(lambda u: u.second_hit > 0), OFF, battle.hit_due),
    )


def is_patient(units: Units, battle: Battle) -> Array:
    """bool[U, G]: whom a medivac can heal."""
    hurt = (battle.health > 0) & (battle.health < units.stat(lambda u: u.life))
    return hurt & units.stat(lambda u: u.biological and u.speed > 0)
