"""Who attacks or heals whom: the choices that units make by themselves."""

import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.sim.battle import FAR, NOBODY, Battle, Units, highest_index, length, pick
from jaxmarl_envs.sim.orders import is_patient, retarget
from jaxmarl_envs.sim.weapons import mid_attack
from jaxmarl_envs.smac.units import LOOPS_PER_SECOND

SCAN_PERIOD = 8  # with the margin, enemies then open fire up to 6 loops late, as recorded
SCAN_MARGIN = 0.5  # beyond a weapon's range
MIN_SCAN_RANGE = 5
CALL_RADIUS = 4
ANSWER_MARGIN = 0.5  # beyond the scan range
CALL_PERIOD = 2 * LOOPS_PER_SECOND
AUTOCAST_RANGE = 6
AUTOCAST_ENERGY = 5
_RANK = 100  # more than any distance


def choose_targets(units: Units, battle: Battle) -> Battle:
    """Drops dead targets, and lets each enemy pick its own."""
    n, alive = units.n, battle.health > 0
    target = jnp.where(alive & pick(alive, battle.target), battle.target, NOBODY)
    target_died = (target != battle.target)[n:]
    scans = (battle.scan_wait <= 0) | target_died | (battle.provoker != NOBODY)
    chosen = _choose_victim(units, battle, target[n:], scans)
    battle, chosen = _answer_calls(units, battle, chosen)
    chosen = jnp.where(mid_attack(units, battle)[n:] & ~target_died, target[n:], chosen)
    if units.any(lambda u: u.heals):
        heals = units.stat(lambda u: u.heals)
        can_go_on = pick(is_patient(units, battle), target) & (battle.energy > 0)
        target = jnp.where(heals & ~can_go_on, NOBODY, target)
        patient = jnp.where(target[n:] == NOBODY, _choose_patient(units, battle), target[n:])
        chosen = jnp.where(heals[n:], patient, chosen)
    if units.scenario.agents_may_have("fires_unbidden"):
        idle = units.stat(lambda u: u.fires_unbidden) & alive & (target == NOBODY) & ~battle.has_goal
        target = target.at[:n].set(jnp.where(idle[:n], _nearest_in_range(units, battle), target[:n]))
    # An order ends when its target is gone, or when its destination is reached.
    obeys = battle.obeys & jnp.where(battle.target == NOBODY, battle.has_goal, target != NOBODY)[n:]
    target = jnp.concatenate([target[:n], jnp.where(alive[n:] & ~obeys, chosen, target[n:])])
    scan_wait = jnp.where(battle.scan_wait <= 0, SCAN_PERIOD, battle.scan_wait) - 1
    return retarget(units, battle._replace(obeys=obeys, scan_wait=scan_wait), target)


def _scan_range(units: Units) -> Array:
    """[M, G]."""
    return units.stat(lambda u: max(u.range + SCAN_MARGIN, MIN_SCAN_RANGE))[units.n :]


def _gaps(units: Units, battle: Battle, others: slice) -> Array:
    """[M, others, G]: from each enemy's edge to the edges of `others`."""
    n, radius = units.n, units.radius
    distance = length(battle.x[n:, None] - battle.x[others], battle.y[n:, None] - battle.y[others])
    return distance - radius[n:, None] - radius[others]


def best_of(score: Array) -> Array:
    """int[V, G]: the lowest of [V, candidates, G], or NOBODY where all are FAR."""
    lowest, last = score.min(1), score.shape[1] - 1
    first = last - highest_index(score == lowest[:, None], last - jnp.arange(last + 1)[:, None])
    return jnp.where(lowest < FAR, first, NOBODY)


def _choose_victim(units: Units, battle: Battle, current: Array, scans: Array) -> Array:
    """An agent that attacks this very unit comes first, then the one it has attacked, then the nearest."""
    n = units.n
    agents, enemies = jnp.arange(n)[None, :, None], jnp.arange(n, len(units.kind))[:, None, None]
    gap = _gaps(units, battle, slice(0, n))
    reach = units.stat(lambda u: u.range)[n:, None]
    hittable = (battle.health[:n] > 0) & (units.stat(lambda u: u.hits_air)[n:, None] | ~units.flies[:n])
    is_current = agents == current[:, None]
    scan_range = _scan_range(units)[:, None]
    attacks = battle.target[:n] == enemies
    attacks &= gap <= jnp.maximum(scan_range, units.stat(lambda u: u.range)[:n])
    threat = attacks | units.stat(lambda u: u.heals)[:n]  # the agents' medivac is flagged as always being one
    known = (gap <= scan_range) | attacks | is_current | (agents == battle.provoker[:, None])
    known |= units.scenario.enemy_order == "hunt"
    score = gap - _RANK * (2 * threat + (is_current & battle.has_attacked[n:, None] & (gap <= reach)))
    return jnp.where(scans, best_of(jnp.where(hittable & known, score, FAR)), current)


def _nearest_in_range(units: Units, battle: Battle) -> Array:
    """int[N, G]: for each agent, an enemy on the ground."""
    n = units.n
    gap = _gaps(units, battle, slice(0, n)).swapaxes(0, 1)
    in_range = (gap <= units.stat(lambda u: u.range)[:n, None]) & (battle.health[n:] > 0) & ~units.flies[n:]
    best = best_of(jnp.where(in_range, gap, FAR))
    return jnp.where(best == NOBODY, NOBODY, best + n)


def _answer_calls(units: Units, battle: Battle, chosen: Array) -> tuple[Battle, Array]:
    """A unit that is hit calls its neighbours, and those without a target take on its attacker.

    One that is on the march turns aside only for an attacker that is nearly within its scan range.
    """
    n = units.n
    calls = (battle.provoker != NOBODY) & (battle.call_wait <= 0)
    gap = _gaps(units, battle, slice(n, None))
    heard = highest_index(calls & (gap <= CALL_RADIUS), battle.provoker)
    can_hit = units.stat(lambda u: u.damage > 0)[n:] & (pick(battle.health, heard) > 0)
    distance = length(pick(battle.x, heard) - battle.x[n:], pick(battle.y, heard) - battle.y[n:])
    near = distance - units.radius[n:] - pick(units.radius, heard) <= _scan_range(units) + ANSWER_MARGIN
    answers = (chosen == NOBODY) & can_hit & (near | ~battle.has_goal[n:])
    call_wait = jnp.where(calls, CALL_PERIOD, battle.call_wait - 1)
    return battle._replace(call_wait=call_wait), jnp.where(answers, heard, chosen)


def _choose_patient(units: Units, battle: Battle) -> Array:
    """The lowest fraction of life, then the nearest."""
    n = units.n
    gap = _gaps(units, battle, slice(n, None))
    eligible = is_patient(units, battle)[n:] & (gap <= AUTOCAST_RANGE)
    eligible &= battle.energy[n:, None] >= AUTOCAST_ENERGY
    fraction = (battle.health / units.stat(lambda u: u.life))[n:]
    best = best_of(jnp.where(eligible, fraction + 1e-5 * gap, FAR))
    return jnp.where(best == NOBODY, NOBODY, best + n)
