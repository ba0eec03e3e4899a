"""What SMACv2 adds to the table of units: each agent's capabilities, and who is shown which enemy.

Everything random is drawn here and written into the table, so that observing a table is a pure function.
On SMAC's own maps these functions change nothing. Shapes: N agents, M enemies.
"""

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.smac.draws import Uniform
from jaxmarl_envs.smac.flags import FIRST_TURN, Flags
from jaxmarl_envs.smac.ranges import in_sight
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.table import Sightings, UnitTable, full_health

_NOBODY = -1
_CAPABILITIES, _LOOK_IN_RESET, _LOOK, _ATTACK = range(4)  # the uses of an episode's key


def first_frame(scenario: Scenario, flags: Flags, table: UnitTable, key: Array) -> UnitTable:
    """Completes the table with which an episode begins."""
    draws, n, m = scenario.draws, scenario.n_agents, scenario.n_enemies
    if draws is None:
        return table
    table = table._replace(key=jax.random.bits(key, (2,)))
    uniform = _uniform(table, _CAPABILITIES, (n, 2 + m))

    def between(bounds: Uniform | None, uniform: Array) -> Array | None:
        return None if bounds is None else bounds.low + (bounds.high - bounds.low) * uniform

    table = table._replace(
        facing=jnp.zeros(n, jnp.int16) if flags.conic_fov else None,
        attack_probability=between(draws.attack, uniform[:, 0]),
        health_level=between(draws.health, uniform[:, 1]),
        enemy_mask=None if draws.p_unmasked is None else uniform[:, 2:] >= draws.p_unmasked,
    )
    if flags.prob_obs_enemy == 1 and not flags.obs_blanking_bug:
        return table if draws.attack else table._replace(key=None)
    # SMACv2 observes once within its reset, and PyMARL then observes the same frame again.
    table = _look_at_random(scenario, flags, table._replace(sightings=no_sightings(n, m)), _LOOK_IN_RESET)
    return _look_at_random(scenario, flags, table, _LOOK)


def next_frame(scenario: Scenario, flags: Flags, table: UnitTable, played: Array) -> UnitTable:
    """Completes a table whose units have just moved on from the actions `played` (int[N])."""
    if table.facing is not None:
        turns = (played >= FIRST_TURN) & (played < flags.first_target)
        table = table._replace(facing=jnp.where(turns, played - FIRST_TURN, table.facing).astype(jnp.int16))
    if table.sightings is not None:
        table = _look_at_random(scenario, flags, forget(table), _LOOK)
    return table


def attack_draws(table: UnitTable) -> Array | None:
    """[N]: an attack or a heal fails if its draw exceeds the agent's `attack_probability`."""
    chance = table.attack_probability
    return None if chance is None else _uniform(table, _ATTACK, chance.shape)


def doomed(scenario: Scenario, table: UnitTable) -> Array:
    """bool[N]: the agents whose health is below their level, and who are killed during the next step."""
    assert table.health_level is not None
    fraction = (table.health / full_health(scenario, table))[: scenario.n_agents]
    return (fraction > 0) & (fraction < table.health_level)


def no_sightings(n: int, m: int) -> Sightings:
    return Sightings(jnp.full(m, _NOBODY, jnp.int8), jnp.zeros((n, m), bool), jnp.zeros((n, m), bool))


def look(scenario: Scenario, flags: Flags, table: UnitTable, turn: Array, draws: Array) -> UnitTable:
    """The agents observe one after another, and the first to see an enemy becomes its spotter.

    The spotter is cleared to see that enemy, and each other agent with the chance `prob_obs_enemy`.

    Args:
        turn: [N]; the agent with the lowest value observes first.
        draws: [N, M], uniform.
    """
    n, before = scenario.n_agents, table.sightings
    assert before is not None
    spots = (
        in_sight(scenario, flags, table)[:, n:] & (table.health[:n, None] > 0) & (before.spotter == _NOBODY)
    )
    turns = jnp.where(spots, turn[:, None], jnp.inf)
    is_new, spotter = spots.any(0), turns.argmin(0)
    newly_cleared = is_new & ((jnp.arange(n)[:, None] == spotter) | (draws < flags.prob_obs_enemy))
    hidden = ~before.cleared & ~(newly_cleared & (turn[:, None] >= turns.min(0)))
    if flags.obs_blanking_bug:  # hiding an enemy hides all those of lower index too
        hidden = jnp.cumsum(hidden[:, ::-1], axis=1)[:, ::-1] > 0
    spotter = jnp.where(is_new, spotter, before.spotter).astype(jnp.int8)
    return table._replace(sightings=Sightings(spotter, before.cleared | newly_cleared, hidden))


def forget(table: UnitTable) -> UnitTable:
    """An enemy that is dead, or whose spotter is, must be spotted again."""
    assert table.sightings is not None
    (spotter, cleared, hidden), alive = table.sightings, table.health > 0
    lasts = alive[len(cleared) :] & alive[spotter]
    return table._replace(sightings=Sightings(jnp.where(lasts, spotter, _NOBODY), cleared & lasts, hidden))


def _look_at_random(scenario: Scenario, flags: Flags, table: UnitTable, use: int) -> UnitTable:
    uniform = _uniform(table, use, (scenario.n_agents, 1 + scenario.n_enemies))
    return look(scenario, flags, table, uniform[:, 0], uniform[:, 1:])


def _uniform(table: UnitTable, use: int, shape: tuple[int, ...]) -> Array:
    assert table.key is not None
    return jax.random.uniform(jax.random.fold_in(table.key, 4 * table.t.astype(jnp.int32) + use), shape)
