"""The script of SMACv2's map: twice a game second, each enemy without an order is sent at the nearest agent.

The script was read from the map. What the game makes of its orders was inferred from the outcomes of
policies that were trained there (see docs/smacv2.md).
"""

import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.sim.battle import FAR, NOBODY, Battle, Script, Units, length, pick
from jaxmarl_envs.sim.targeting import best_of

SCRIPT_PERIOD = 8


def run_script(units: Units, battle: Battle, script: Script) -> Battle:
    """Gives the orders that are due in this loop. Each holds until its agent dies.

    A target that an enemy chose for itself counts as an order. An enemy that cannot hit the nearest agent
    stays idle. A medivac follows that agent instead, and stops to heal whenever it can.
    """
    n, alive = units.n, battle.health > 0

    def of_all(values: Array, of_enemies: Array) -> Array:
        return jnp.concatenate([values[:n], of_enemies])

    distance = length(battle.x[n:, None] - battle.x[:n], battle.y[n:, None] - battle.y[:n])
    nearest = best_of(jnp.where(alive[:n], distance, FAR))
    is_idle = (alive & (battle.target == NOBODY) & ~battle.has_goal)[n:] & (script.followed == NOBODY)
    is_sent = (script.wait <= 0) & is_idle & (nearest != NOBODY)
    if units.commanded is not None:
        is_sent &= ~units.commanded
    can_hit = units.stat(lambda u: u.hits_air)[n:] | ~pick(units.flies, nearest)
    attacks = is_sent & can_hit & units.stat(lambda u: u.damage > 0)[n:]
    battle = battle._replace(
        target=of_all(battle.target, jnp.where(attacks, nearest, battle.target[n:])),
        obeys=battle.obeys | attacks,
    )
    followed = script.followed
    if units.any(lambda u: u.heals):
        followed = jnp.where(is_sent & units.stat(lambda u: u.heals)[n:], nearest, followed)
        follows, goes_on = followed != NOBODY, pick(alive, followed)
        battle = battle._replace(
            goal_x=of_all(battle.goal_x, jnp.where(follows, pick(battle.x, followed), battle.goal_x[n:])),
            goal_y=of_all(battle.goal_y, jnp.where(follows, pick(battle.y, followed), battle.goal_y[n:])),
            has_goal=of_all(battle.has_goal, jnp.where(follows, goes_on, battle.has_goal[n:])),
        )
        followed = jnp.where(goes_on, followed, NOBODY)
    return battle._replace(
        script=Script(jnp.where(script.wait <= 0, SCRIPT_PERIOD, script.wait) - 1, followed)
    )
