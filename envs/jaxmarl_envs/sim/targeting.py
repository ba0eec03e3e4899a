"""Who attacks or heals whom: the agents' orders, and the enemy's own choices."""

import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.sim.battle import K, FAR, NOBODY, OFF, Battle, Units, length, pick
from jaxmarl_envs.smac.actions import ATTACK_ABILITY, HEAL_ABILITY, MOVE_ABILITY, STOP_ABILITY, Orders
from jaxmarl_envs.smac.units import LOOPS_PER_SECOND

SCAN_PERIOD = 6
MIN_SCAN_RANGE = 5
CALL_RADIUS = 4
CALL_PERIOD = 2 * LOOPS_PER_SECOND
AUTOCAST_RANGE = 6
AUTOCAST_ENERGY = 5


def give_orders(units: Units, battle: Battle, orders: Orders) -> Battle:
    """Replaces the agents' orders, all [N, G]. The game refuses what cannot be done, and the last goes on."""
    ability, target, x, y = (jnp.pad(field, ((0, len(units.kind) - units.n), (0, 0))) for field in orders)
    can_hit = units.stat(lambda u: u.hits_air) | ~pick(units.flies, target)
    can_heal = pick(_is_patient(units, battle), target)
    targeted = ((ability == ATTACK_ABILITY) & can_hit) | ((ability == HEAL_ABILITY) & can_heal)
    targeted &= pick(battle.health, target) > 0
    moves = ability == MOVE_ABILITY
    accepted = targeted | moves | (ability == STOP_ABILITY)
    battle = battle._replace(
        goal_x=jnp.where(moves, x, battle.goal_x),
        goal_y=jnp.where(moves, y, battle.goal_y),
        has_goal=jnp.where(accepted, moves, battle.has_goal),
    )
    new = jnp.where(accepted, target, battle.target)
    renewed = accepted & ((new != battle.target) | K.get("renew", True))
    battle = battle._replace(backswing=jnp.where(renewed, 0, battle.backswing))
    return retarget(units, battle, new)


def retarget(units: Units, battle: Battle, target: Array) -> Battle:
    """A change of target abandons an attack that has not struck, at no cost, and a second blade."""
    changed = target != battle.target
    abandoned = changed & (battle.windup != OFF)
    return battle._replace(
        target=target,
        cooldown=jnp.where(abandoned, OFF, battle.cooldown),
        windup=jnp.where(abandoned, OFF, battle.windup),
        hit_due=jnp.where(changed & K.get("blade", True) & units.stat(lambda u: u.second_hit > 0), OFF, battle.hit_due),
    )


def choose_targets(units: Units, battle: Battle) -> Battle:
    """Drops dead targets, and lets each enemy pick its own."""
    n, alive = units.n, battle.health > 0
    target = jnp.where(alive & pick(alive, battle.target), battle.target, NOBODY)
    bereaved = (target != battle.target)[n:]
    scans = (battle.scan_wait <= 0) | (bereaved & K.get("bereaved", True))
    scans |= (battle.provoker >= 0) & K.get("hitscan", True)
    chosen = _choose_victim(units, battle, target[n:], scans)
    battle, chosen = _answer_calls(units, battle, chosen)
    busy = (battle.windup != OFF) | ((battle.hit_due != OFF) & units.stat(lambda u: u.second_hit > 0))
    chosen = jnp.where(busy[n:] & ~bereaved, target[n:], chosen)
    if units.any(lambda u: u.heals):
        heals = units.stat(lambda u: u.heals)
        can_go_on = pick(_is_patient(units, battle), target) & (battle.energy > 0)
        target = jnp.where(heals & ~can_go_on, NOBODY, target)
        patient = jnp.where(target[n:] == NOBODY, _choose_patient(units, battle), target[n:])
        chosen = jnp.where(heals[n:], patient, chosen)
    target = jnp.concatenate([target[:n], jnp.where(alive[n:], chosen, NOBODY)])
    scan_wait = jnp.where(battle.scan_wait <= 0, K.get("scan", SCAN_PERIOD), battle.scan_wait) - 1
    return retarget(units, battle._replace(scan_wait=scan_wait), target)


def _gaps(units: Units, battle: Battle, others: slice) -> Array:
    """[M, others, G]: from each enemy's edge to the edges of `others`."""
    n, radius = units.n, units.radius
    distance = length(battle.x[n:, None] - battle.x[others], battle.y[n:, None] - battle.y[others])
    return distance - radius[n:, None] - radius[others]


def _best(score: Array) -> Array:
    """int[M, G]: the lowest of [M, candidates, G], or NOBODY where all are FAR."""
    return jnp.where(score.min(1) < FAR, score.argmin(1), NOBODY)


def _choose_victim(units: Units, battle: Battle, current: Array, scans: Array) -> Array:
    """An agent that attacks this very unit comes first, then the current target, then the nearest."""
    n = units.n
    agents, enemies = jnp.arange(n)[None, :, None], jnp.arange(n, len(units.kind))[:, None, None]
    gap = _gaps(units, battle, slice(0, n))
    reach = units.stat(lambda u: u.range)[n:, None]
    hittable = (battle.health[:n] > 0) & (units.stat(lambda u: u.hits_air)[n:, None] | ~units.flies[:n])
    is_current = agents == current[:, None]
    in_range, in_sight = gap <= reach, gap <= jnp.maximum(reach, MIN_SCAN_RANGE)
    attacks = battle.target[:n] == enemies
    attacks &= (gap <= units.stat(lambda u: u.range)[:n] + K.get("areach", 99.0))
    threat = attacks | (units.stat(lambda u: u.heals)[:n] & K.get("medthreat", True))
    hunts = units.scenario.enemy_order == "hunt"
    known = (gap <= jnp.maximum(reach + K.get("scanplus", 0.0), MIN_SCAN_RANGE)) | (attacks & K.get("knowatt", True)) | (is_current & (gap < K.get("drop", 99.0))) | (agents == battle.provoker[:, None]) | hunts
    score = gap - K.get("w_cur", 100) * (is_current & (gap <= reach + K.get("curslop", 0.0))) - K.get("w_threat", 200) * threat * (gap <= jnp.maximum(reach + K.get("tsight", 9.0), MIN_SCAN_RANGE)) * (in_range | K.get("tmelee", True)) - K.get("w_range", 0) * in_range
    best = _best(jnp.where(hittable & known, score, FAR))
    return jnp.where(scans, best, current)


def _answer_calls(units: Units, battle: Battle, chosen: Array) -> tuple[Battle, Array]:
    """A unit that is hit calls its neighbours, and those without a target take on its attacker."""
    n = units.n
    calls = (battle.provoker != NOBODY) & (battle.call_wait <= 0)
    gap = _gaps(units, battle, slice(n, None))
    heard = jnp.where(calls & (gap <= CALL_RADIUS) & K.get("call", True), battle.provoker, NOBODY).max(1)
    can_hit = units.stat(lambda u: u.damage > 0)[n:] & (pick(battle.health, heard) > 0)
    call_wait = jnp.where(calls, CALL_PERIOD, battle.call_wait - 1)
    return battle._replace(call_wait=call_wait), jnp.where((chosen == NOBODY) & can_hit, heard, chosen)


def _is_patient(units: Units, battle: Battle) -> Array:
    hurt = (battle.health > 0) & (battle.health < units.stat(lambda u: u.life))
    return hurt & units.stat(lambda u: u.biological and u.speed > 0)


def _choose_patient(units: Units, battle: Battle) -> Array:
    """The lowest fraction of life, then the nearest."""
    n = units.n
    gap = _gaps(units, battle, slice(n, None))
    eligible = _is_patient(units, battle)[n:] & (gap <= AUTOCAST_RANGE)
    eligible &= battle.energy[n:, None] >= AUTOCAST_ENERGY
    fraction = (battle.health / units.stat(lambda u: u.life))[n:]
    best = _best(jnp.where(eligible, fraction + 1e-5 * gap, FAR))
    return jnp.where(best == NOBODY, NOBODY, best + n)
