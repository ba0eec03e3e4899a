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
_ACROSS_MAP = 50  # more than any distance
_RANK = 2 * _ACROSS_MAP


def choose_targets(units: Units, battle: Battle) -> Battle:
    """Drops dead targets, and lets each enemy pick its own."""
    n, alive = units.n, battle.health > 0
    target = jnp.where(alive & pick(alive, battle.target), battle.target, NOBODY)
    target_died = (target != battle.target)[n:]
    scans = (battle.scan_wait <= 0) | target_died | (battle.provoker != NOBODY)
    battle, heard = _call_for_help(units, battle)
    chosen = _choose_victim(units, battle, target[n:], scans, heard)
    chosen = jnp.where((chosen == NOBODY) & _answers_call(units, battle, heard), heard, chosen)
    chosen = jnp.where(mid_attack(units, battle)[n:] & ~target_died, target[n:], chosen)
    if units.any(lambda u: u.heals):
        heals = units.stat(lambda u: u.heals)
        can_go_on = pick(is_patient(units, battle), target) & (battle.energy > 0)
        target = jnp.where(heals & ~can_go_on, NOBODY, target)
        patient = jnp.where(target[n:] == NOBODY, _choose_patient(units, battle), target[n:])
        chosen = jnp.where(heals[n:], patient, chosen)
    agents, enemies = slice(0, n), slice(n, None)
    if units.scenario.agents_may_have("fires_unbidden"):
        target = target.at[:n].set(_with_unbidden(units, battle, target, agents, enemies))
    if units.commanded is not None:
        fires = units.scenario.enemies_may_have("fires_unbidden")
        ordered = _with_unbidden(units, battle, target, enemies, agents) if fires else target[n:]
        chosen = jnp.where(units.commanded, ordered, chosen)
    # An order ends when its target is gone, or when its destination is reached.
    obeys = battle.obeys & jnp.where(battle.target == NOBODY, battle.has_goal, target != NOBODY)[n:]
    target = jnp.concatenate([target[:n], jnp.where(alive[n:] & ~obeys, chosen, target[n:])])
    scan_wait = jnp.where(battle.scan_wait <= 0, SCAN_PERIOD, battle.scan_wait) - 1
    return retarget(units, battle._replace(obeys=obeys, scan_wait=scan_wait), target)


def _scan_range(units: Units) -> Array:
    """[M, G]."""
    return units.stat(lambda u: max(u.range + SCAN_MARGIN, MIN_SCAN_RANGE))[units.n :]


def _gaps(units: Units, battle: Battle, these: slice, others: slice) -> Array:
    """[these, others, G]: from edge to edge."""
    distance = length(battle.x[these, None] - battle.x[others], battle.y[these, None] - battle.y[others])
    return distance - units.radius[these, None] - units.radius[others]


def _remoteness(units: Units, battle: Battle, these: slice, others: slice, gap: Array) -> Array:
    """[these, others, G]: what decides between targets of one rank, which is their `gap`.

    A colossus prefers instead, of those in range, the one nearest to its last target.
    """
    last = battle.hit_target[these]
    x, y = pick(battle.x, last), pick(battle.y, last)
    from_last = length(x[:, None] - battle.x[others], y[:, None] - battle.y[others])
    from_last = jnp.where(gap <= units.stat(lambda u: u.range)[these, None], from_last, _ACROSS_MAP + gap)
    return jnp.where((units.stat(lambda u: u.beams)[these] & (last != NOBODY))[:, None], from_last, gap)


def best_of(score: Array) -> Array:
    """int[V, G]: the lowest of [V, candidates, G], or NOBODY where all are FAR."""
    lowest, last = score.min(1), score.shape[1] - 1
    first = last - highest_index(score == lowest[:, None], last - jnp.arange(last + 1)[:, None])
    return jnp.where(lowest < FAR, first, NOBODY)


def _choose_victim(units: Units, battle: Battle, current: Array, scans: Array, heard: Array) -> Array:
    """A threat comes first, then the agent that this unit has attacked, then the nearest.

    The agents are passive units, so most are a threat only to the enemy that they are told to attack. A call
    for help against one that is always a threat makes a unit look around again, and know of that agent.
    """
    n = units.n
    agents, enemies = jnp.arange(n)[None, :, None], jnp.arange(n, len(units.kind))[:, None, None]
    gap = _gaps(units, battle, slice(n, None), slice(n))
    reach = units.stat(lambda u: u.range)[n:, None]
    hittable = (battle.health[:n] > 0) & (units.stat(lambda u: u.hits_air)[n:, None] | ~units.flies[:n])
    is_current = agents == current[:, None]
    scan_range = _scan_range(units)[:, None]
    attacks = battle.target[:n] == enemies
    attacks &= gap <= jnp.maximum(scan_range, units.stat(lambda u: u.range)[:n])
    always_threatens = units.stat(lambda u: u.heals or u.fires_unbidden)[:n]
    known = (gap <= scan_range) | attacks | is_current | (agents == battle.provoker[:, None])
    known |= units.scenario.enemy_order == "hunt"
    if units.scenario.agents_may_have("fires_unbidden"):
        alarm = jnp.where(pick(always_threatens, heard), heard, NOBODY)
        known, scans = known | (agents == alarm[:, None]), scans | (alarm != NOBODY)
    rank = 2 * (attacks | always_threatens) + (is_current & battle.has_attacked[n:, None] & (gap <= reach))
    if units.any(lambda u: u.beams):
        gap = _remoteness(units, battle, slice(n, None), slice(n), gap)
    return jnp.where(scans, best_of(jnp.where(hittable & known, gap - _RANK * rank, FAR)), current)


def _with_unbidden(units: Units, battle: Battle, target: Array, these: slice, others: slice) -> Array:
    """The targets of `these` agents. An idle one that fires unbidden takes a ground unit within range."""
    alive, gap = battle.health > 0, _gaps(units, battle, these, others)
    idle = units.stat(lambda u: u.fires_unbidden) & alive & (target == NOBODY) & ~battle.has_goal
    in_range = (gap <= units.stat(lambda u: u.range)[these, None]) & alive[others] & ~units.flies[others]
    best = best_of(jnp.where(in_range, _remoteness(units, battle, these, others, gap), FAR))
    return jnp.where(idle[these], jnp.where(best == NOBODY, NOBODY, best + others.start), target[these])


def _call_for_help(units: Units, battle: Battle) -> tuple[Battle, Array]:
    """An enemy that is hit calls its neighbours. Also returns the attacker that each hears of: int[M, G]."""
    enemies = slice(units.n, None)
    calls = (battle.provoker != NOBODY) & (battle.call_wait <= 0)
    heard = highest_index(calls & (_gaps(units, battle, enemies, enemies) <= CALL_RADIUS), battle.provoker)
    return battle._replace(call_wait=jnp.where(calls, CALL_PERIOD, battle.call_wait - 1)), heard


def _answers_call(units: Units, battle: Battle, heard: Array) -> Array:
    """bool[M, G]: who takes on the attacker that it has `heard` of, if it has no other target.

    One that is on the march turns aside only for an attacker that is nearly within its scan range.
    """
    n = units.n
    can_hit = units.stat(lambda u: u.damage > 0)[n:] & (pick(battle.health, heard) > 0)
    distance = length(pick(battle.x, heard) - battle.x[n:], pick(battle.y, heard) - battle.y[n:])
    near = distance - units.radius[n:] - pick(units.radius, heard) <= _scan_range(units) + ANSWER_MARGIN
    return can_hit & (near | ~battle.has_goal[n:])


def _choose_patient(units: Units, battle: Battle) -> Array:
    """The lowest fraction of life, then the nearest."""
    n = units.n
    gap = _gaps(units, battle, slice(n, None), slice(n, None))
    eligible = is_patient(units, battle)[n:] & (gap <= AUTOCAST_RANGE)
    eligible &= battle.energy[n:, None] >= AUTOCAST_ENERGY
    fraction = (battle.health / units.stat(lambda u: u.life))[n:]
    best = best_of(jnp.where(eligible, fraction + 1e-5 * gap, FAR))
    return jnp.where(best == NOBODY, NOBODY, best + n)
