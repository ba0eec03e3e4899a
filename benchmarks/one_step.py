"""Plays single recorded steps on the simulator, each from the recorded state, so that no error adds up.

Shapes: E episodes, T steps, S samples, C copies of a battle, U units, of which the first N are agents.
"""

import functools
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from recordings import LOOPS, Recording, is_held_out, marine_orders

from jaxmarl_envs.sim.battle import NOBODY, OFF, Battle
from jaxmarl_envs.sim.env import SimEnv
from jaxmarl_envs.sim.spawn import new_battle
from jaxmarl_envs.smac.actions import DIRECTIONS, MOVE_ABILITY, NO_ABILITY, NORTH, STOP_ABILITY, Orders
from jaxmarl_envs.smac.units import KIND, UNIT_TYPES

COPIES = 256
CONTACT = 8  # between centres, in cells
PLACE_NOISE = 0.3  # how far, in cells, a copy's enemy may be from its recorded place and still be credible
WRONG_HEALTH = 1.5  # what each agent with the wrong health takes from a copy's log-weight
ATTACKS, UNCLEAR = (
    -3,
    -2,
)  # in a recording of the allies; the second is a stop, or a move in an unknown direction
CLOSE = 1  # the gap to an ally, in cells, within which it can get in a walker's way


class Fights(NamedTuple):
    steps: int  # those in contact
    unexplained: float  # the share in which no copy deals the recorded damage to each agent
    hits: float  # the damage to agents, ours over the game's
    walking: float  # the distance that enemies cover, ours over the game's


def fights(env: SimEnv, recording: Recording) -> Fights:
    """Follows full episodes with a particle filter over what they do not show of the enemy.

    Before each step, every copy is given the recorded places, health and agents' cooldowns, and keeps its
    own enemy targets, cooldowns and scan timers. After it, the copies are drawn again by how well they
    match the next record.
    """
    n, places, health = env.spec.n_agents, recording.places, recording.health
    assert health is not None, "only full episodes can be followed"
    keys = jax.random.split(jax.random.key(0), len(places))
    episodes = keys, recording.start, recording.orders, places, health, recording.cooldown
    follow = functools.partial(_follow, env, recording.kind)
    explained, damage, walked = jax.jit(lambda x: jax.lax.map(lambda e: follow(*e), x))(episodes)
    apart = np.linalg.norm(places[:, :, :n, None] - places[:, :, None, n:], axis=-1)
    in_contact = (apart[:, :-1] <= CONTACT).any((2, 3)) & (health[:, 1:] > 0).any(-1)
    real_damage = (health[:, :-1] - health[:, 1:])[..., :n].sum(-1)
    real_walk = np.nansum(np.linalg.norm(np.diff(places[:, :, n:], axis=1), axis=-1), -1)
    return Fights(
        int(in_contact.sum()),
        float(1 - explained[in_contact].mean()),
        float(damage[in_contact].sum() / real_damage[in_contact].sum()),
        float(walked[in_contact].sum() / real_walk[in_contact].sum()),
    )


def _follow(
    env: SimEnv,
    kind: np.ndarray,
    key: Array,
    start: Array,
    orders: Orders,
    places: Array,
    health: Array,
    cooldown: Array,
) -> tuple[Array, Array, Array]:
    """For each step of one episode: whether a copy explains it, and the copies' mean damage and walk."""
    n = env.spec.n_agents

    def play(battle: Battle, t: Array) -> Battle:
        x, y = jnp.nan_to_num(places[t]).T
        # The game shows no cooldown until the damage lands, so a copy's own wind-up may stand.
        shown, own = cooldown[t] > 0, battle.cooldown[:n]
        hidden = jnp.where((battle.windup[:n] != OFF) | (own <= 0), own, OFF)
        battle = battle._replace(
            x=x,
            y=y,
            health=health[t],
            cooldown=battle.cooldown.at[:n].set(jnp.where(shown, cooldown[t], hidden)),
            windup=battle.windup.at[:n].set(jnp.where(shown, OFF, battle.windup[:n])),
        )
        return env.run_loops(battle, jax.tree.map(lambda field: field[t], orders), LOOPS)

    def step(copies: Battle, t: Array) -> tuple[Battle, tuple[Array, Array, Array]]:
        copies = jax.vmap(play, (0, None))(copies, t)
        wrong = abs(copies.health - health[t + 1])[:, :n] > 0.5  # [C, N]
        ends = jnp.stack([copies.x, copies.y], -1)[:, n:]
        misplaced = jnp.linalg.norm(ends - places[t + 1, n:], axis=-1)  # NaN for the dead
        walk = jnp.where(jnp.isnan(misplaced), 0, jnp.linalg.norm(ends - places[t, n:], axis=-1))
        log_weight = -WRONG_HEALTH * wrong.sum(1) - jnp.nansum(misplaced, 1) / PLACE_NOISE
        comb = (jnp.arange(COPIES) + jax.random.uniform(jax.random.fold_in(key, t))) / COPIES
        drawn = jnp.searchsorted(jax.nn.softmax(log_weight).cumsum(), comb).clip(max=COPIES - 1)
        damage = (health[t] - copies.health)[:, :n].sum(1)
        # Each copy keeps its own generator, so that two draws of one copy part again.
        survivors = jax.tree.map(lambda field: field[drawn], copies)._replace(random=copies.random)
        return survivors, ((~wrong).all(1).any(), damage.mean(), walk.sum(1).mean())

    def begin(key: Array) -> Battle:
        battle = new_battle(env.scenario, jnp.asarray(kind), start[:, 0], start[:, 1], key)
        return env.run_loops(battle, jax.tree.map(lambda field: jnp.zeros_like(field[0]), orders), 1)

    copies = jax.vmap(begin)(jax.random.split(key, COPIES))
    return jax.lax.scan(step, copies, jnp.arange(len(places) - 1))[1]


class Walks(NamedTuple):
    error: np.ndarray  # [S, N]: from where a unit ends to where it did in the game; NaN where unknown
    weight: np.ndarray  # [S]: it grows with how often the situation occurred
    held_out: np.ndarray  # bool[S]: no rule and no constant was chosen by its error

    def mean(self, among: np.ndarray, weighted: bool = True) -> float:
        weights = np.isfinite(self.error) * (among * (self.weight if weighted else 1))[:, None]
        return float(np.average(np.nan_to_num(self.error), weights=weights))


def walks(env: SimEnv, path: Path) -> Walks:
    """Plays steps in which allied marines walk different ways, far from any enemy."""
    data, n = np.load(path), env.spec.n_agents
    present = np.arange(n) < data["count"][:, None]
    before = np.where(present[..., None], data["before"], 16)

    def play(start: Array, present: Array, orders: Orders) -> Array:
        x, y = jnp.pad(start, ((0, env.scenario.n_enemies), (0, 0)), constant_values=16).T
        battle = new_battle(env.scenario, jnp.full(len(x), KIND["marine"]), x, y, jax.random.key(0))
        battle = battle._replace(health=battle.health * jnp.pad(present, (0, env.scenario.n_enemies)))
        battle = env.run_loops(battle, orders, LOOPS)
        return jnp.stack([battle.x, battle.y], -1)[:n]

    after = jax.jit(jax.vmap(play))(before, present, marine_orders(data["action"].astype(int), before))
    error = np.where(present, np.linalg.norm(after - data["after"], axis=-1), np.nan)
    return Walks(error, data["weight"], held_out=data["case"] % 3 == 0)


def allies(env: SimEnv, path: Path) -> Walks:
    """Plays the moves of a recording of the allies alone. It scores those on the ground and close to an ally.

    The enemies were not recorded, and are left out. An ally that attacks stands firm, unless it walked. An
    unclear order is tried as a stop and as each move, and counts by the best of the five.
    """
    data, n, m = np.load(path), env.spec.n_agents, env.scenario.n_enemies
    types = [UNIT_TYPES[KIND[name]] for name in data["unit_types"]]
    kind = jnp.array([KIND[unit.name] for unit in (*types, *env.scenario.enemy_types)])
    episode, t = np.nonzero(np.arange(1, data["actions"].shape[1]) < data["length"][:, None])
    before, after = data["position"][episode, t], data["position"][episode, t + 1]
    actions, alive = data["actions"][episode, t], data["health"][episode, t + 1] > 0
    walked = np.linalg.norm(after - before, axis=-1, keepdims=True)
    firm = (actions == ATTACKS) & (walked[..., 0] < 0.05)

    def play(start: Array, alive: Array, firm: Array, stride: Array) -> Array:
        x, y = jnp.pad(start, ((0, m), (0, 0)), constant_values=16).T
        battle = new_battle(env.scenario, kind, x, y, jax.random.key(0))
        health, backswing = battle.health * jnp.pad(alive, (0, m)), 2.0 * LOOPS * jnp.pad(firm, (0, m))
        ability = jnp.select([firm, (stride != 0).any(-1)], [NO_ABILITY, MOVE_ABILITY], STOP_ABILITY)
        orders = Orders(ability, jnp.full(n, NOBODY), *(start + 2 * stride).T)
        battle = env.run_loops(battle._replace(health=health, backswing=backswing), orders, LOOPS)
        return jnp.stack([battle.x, battle.y], -1)[:n]

    known = np.where(
        (actions >= NORTH)[..., None],
        DIRECTIONS[(actions - NORTH).clip(0, 3)],
        (after - before) / np.maximum(walked, 0.05),
    )
    play_all, guesses = jax.jit(jax.vmap(play)), (np.zeros(2), *DIRECTIONS)
    ends = [
        play_all(before, alive, firm, np.where((actions == UNCLEAR)[..., None], x, known)) for x in guesses
    ]
    error = np.linalg.norm(np.array(ends) - after, axis=-1).min(0)
    radius, grounded = np.array([unit.radius for unit in types]), alive & [not unit.flies for unit in types]
    gap = np.linalg.norm(before[:, :, None] - before[:, None], axis=-1) - radius[:, None] - radius
    is_close = ((gap < CLOSE) & grounded[:, None] & ~np.eye(n, dtype=bool)).any(-1)
    scored = grounded & is_close & (actions != ATTACKS) & (walked[..., 0] > 0)
    return Walks(np.where(scored, error, np.nan), np.ones(len(t)), is_held_out(episode))
