"""SMAC's rewards and endings, from the table before and after a step."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.contract import Step
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.scenario import Scenario
from jaxmarl_envs.smac.table import UnitTable, full_health, full_shield, stat


def max_reward(scenario: Scenario, flags: Flags, table: UnitTable | None = None) -> Array | float:
    """What a win pays before scaling. With drawn teams it is that of the episode's own `table`."""
    if scenario.draws:
        assert table is not None
        full = (full_health(scenario, table) + full_shield(scenario, table))[scenario.n_agents :]
        return (full + flags.reward_death_value).sum() + flags.reward_win
    points = sum(unit.life + unit.shield + flags.reward_death_value for unit in scenario.enemy_types)
    return points + flags.reward_win


def judge(scenario: Scenario, flags: Flags, before: UnitTable, after: UnitTable) -> Step:
    """The step from `before` to `after`. Judging a table against itself pays nothing mid-battle."""
    n, alive = scenario.n_agents, after.health > 0
    fighters = alive & ~stat(after.kind, scenario.roster, "heals")
    allies_stand, enemies_stand = fighters[:n].any(), fighters[n:].any()
    # SMAC knows no draw on a map with medivacs: losing the last fighter loses, whatever became of the enemy.
    lost = ~allies_stand & (enemies_stand | any(unit.heals for unit in scenario.roster))
    won = allies_stand & ~enemies_stand
    decided = ~allies_stand | ~enemies_stand
    timed_out = ~decided & (after.t >= scenario.episode_limit)

    if flags.reward_sparse:
        reward = won.astype(jnp.float32) - lost
    else:
        reward = battle_reward(scenario, flags, before, after)
        reward = reward + won * flags.reward_win + lost * flags.reward_defeat
    if flags.reward_scale:
        reward *= flags.reward_scale_rate / max_reward(scenario, flags, after)
    truncated = timed_out & flags.continuing_episode
    info = {"dead_allies": (~alive[:n]).sum(), "dead_enemies": (~alive[n:]).sum(), "episode_limit": timed_out}
    return Step(after, reward, (decided | timed_out) & ~truncated, truncated, won, info)


def battle_reward(scenario: Scenario, flags: Any, before: UnitTable, after: UnitTable) -> Array:
    """The unscaled reward for damage and deaths. SMAC's class passes NumPy tables, and itself as flags."""
    xp = after.health.__array_namespace__()
    drop = (before.health - after.health) + (before.shield - after.shield)
    loss = xp.where(after.health > 0, drop, before.health + before.shield + flags.reward_death_value)
    loss = xp.where(before.health > 0, loss, 0)
    dealt, taken = loss[scenario.n_agents :].sum(), loss[: scenario.n_agents].sum()
    if not flags.reward_only_positive:
        return dealt - flags.reward_negative_scale * taken
    return abs(dealt) if flags.reward_regeneration and not scenario.draws else xp.maximum(dealt, 0)
