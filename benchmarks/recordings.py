"""Plays the orders of recorded games on the simulator, and measures how far it drifts from them.

Shapes: E episodes, T steps, U units, of which the first N are agents.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxmarl_envs.sim.battle import Battle
from jaxmarl_envs.sim.env import SimEnv
from jaxmarl_envs.sim.spawn import new_battle
from jaxmarl_envs.smac import actions as smac
from jaxmarl_envs.smac.flags import Flags
from jaxmarl_envs.smac.units import KIND, UNIT_TYPES

LOOPS = 8  # to a step


class Recording(NamedTuple):
    kind: np.ndarray  # int[U]
    start: np.ndarray  # [E, U, 2]: where the units were created
    orders: smac.Orders  # [E, T, N]
    places: np.ndarray  # [E, T, U, 2], before each step; NaN where the recording does not say
    deaths: np.ndarray  # [E, U]: the game loop, or infinity
    health: np.ndarray | None = None  # [E, T, U], before each step; a replay has none
    cooldown: np.ndarray | None = None  # [E, T, N]


def is_held_out(episode: np.ndarray) -> np.ndarray:
    """Every third episode of a recording is kept out of the comparisons by which rules are chosen."""
    return episode % 3 == 2


def _orders(kind: np.ndarray, actions: np.ndarray, points: np.ndarray) -> smac.Orders:
    """Action -1 is an order that the game refused, and -2 a move in an unknown direction."""
    n = actions.shape[-1]
    heals = np.array([UNIT_TYPES[k].heals for k in kind[:n]])
    targeted = actions >= Flags().first_target
    ability = np.select(
        [
            actions == -1,
            np.isin(actions, (smac.NO_OP, smac.STOP)),
            ~targeted,
            np.broadcast_to(heals, actions.shape),
        ],
        [smac.NO_ABILITY, smac.STOP_ABILITY, smac.MOVE_ABILITY, smac.HEAL_ABILITY],
        smac.ATTACK_ABILITY,
    )
    target = np.where(targeted, actions - Flags().first_target + n * ~heals, -1)
    return smac.Orders(*map(jnp.asarray, (ability, target, *np.moveaxis(np.nan_to_num(points), -1, 0))))


def _strides(actions: np.ndarray) -> np.ndarray:
    """[..., 2]: from a unit to its move's destination; NaN for other actions."""
    moves = (actions >= smac.NORTH) & (actions <= smac.WEST)
    return np.where(moves[..., None], 2 * smac.DIRECTIONS[(actions - smac.NORTH).clip(0, 3)], np.nan)


def marine_orders(actions: np.ndarray, places: np.ndarray) -> smac.Orders:
    """The orders for `actions` [..., N] of marines that stand at `places` [..., N, 2]."""
    return _orders(np.full(actions.shape[-1], KIND["marine"]), actions, places + _strides(actions))


def read_replay(path: Path, env: SimEnv) -> Recording:
    """A decoded replay shows a unit's place when it is told to move, and when it is made a target."""
    replay, n = json.loads(path.read_bytes()), env.spec.n_agents
    kind = np.array([KIND[name.removesuffix("_RL").lower()] for name in replay["unit_types"]])
    episodes = replay["episodes"][1:]  # in the first after a launch, the enemy has had longer to walk
    shape = len(episodes), max(episode["n_steps"] for episode in episodes)
    actions, points = np.zeros((*shape, n), int), np.full((*shape, n, 2), np.nan)
    start, deaths = np.zeros((shape[0], len(kind), 2)), np.full((shape[0], len(kind)), np.inf)
    for e, episode in enumerate(episodes):
        steps = episode["n_steps"]
        actions[e, :steps] = episode["actions"]
        points[e, :steps] = [[xy or (np.nan,) * 2 for xy in row] for row in episode["order_xy"]]
        start[e] = _closest_formation(env.formations, episode)
        for loop, unit, *_ in episode["deaths"]:
            deaths[e, unit] = loop
    points /= 4096
    orders = _orders(kind, actions, points)
    places = np.full((*shape, len(kind), 2), np.nan)
    places[:, :, :n] = points - _strides(actions)
    aimed = np.nonzero(actions >= Flags().first_target)
    places[aimed[0], aimed[1], np.asarray(orders.target)[aimed]] = points[aimed]
    return Recording(kind, start, orders, places, deaths)


def _closest_formation(formations: np.ndarray, episode: dict) -> np.ndarray:
    """[U, 2]: exact places where the replay has them, and else our formation that best fits its cells."""
    n, cells = len(episode["ally_start_xy"]), np.array(episode["birth_cell"])
    candidates = formations[:, np.argsort(np.argsort(episode["birth_rank"]))]
    misfit = abs(candidates - cells - 0.5).sum(-1) * (candidates.astype(int) != cells).any(-1)
    start = np.concatenate(
        [candidates[misfit[:, side].sum(1).argmin(), side] for side in (slice(n), slice(n, None))]
    )
    for agent, xy in enumerate(episode["ally_start_xy"]):
        start[agent] = np.array(xy) / 4096 if xy else start[agent]
    return start


def read_trajectories(path: Path, env: SimEnv, episodes: int | None = None) -> Recording:
    """Full episodes of a map with marines alone. They time a death only to its step, taken at the middle."""
    data, n, m = np.load(path), env.spec.n_agents, env.scenario.n_enemies
    state, actions = data["state"][:episodes], data["actions"][:episodes].astype(int)
    allies = state[..., : 4 * n].reshape(*state.shape[:2], n, 4)
    enemies = state[..., 4 * n : 4 * n + 3 * m].reshape(*state.shape[:2], m, 3)
    units, marine = np.concatenate([allies[..., [0, 2, 3]], enemies], axis=2), UNIT_TYPES[KIND["marine"]]
    alive = units[..., 0] > 0
    places = np.where(alive[..., None], 16 + 28 * units[..., 1:], np.nan)[:, :-1]
    start = places[:, 0].copy()
    spots = env.formations[0, n:]  # the enemies have walked for a loop already
    start[:, n:] = spots[np.linalg.norm(start[:, n:, None] - spots, axis=-1).argmin(-1)]
    deaths = np.where(alive.sum(1) <= data["length"][:episodes, None], LOOPS * (alive.sum(1) - 0.5), np.inf)
    return Recording(
        np.full(n + m, KIND["marine"]),
        start,
        marine_orders(actions, places[:, :, :n]),
        places,
        deaths,
        health=(units[:, :-1, :, 0] * marine.life).round(),
        cooldown=allies[:, :-1, :, 1] * marine.cooldown_scale,
    )


def simulate(env: SimEnv, recording: Recording) -> tuple[jax.Array, jax.Array]:
    """The simulator's own `places` and `deaths` under the recorded orders."""

    def episode(key: jax.Array, start: jax.Array, orders: smac.Orders) -> tuple[jax.Array, jax.Array]:
        def loop(battle: Battle, due: smac.Orders) -> tuple[Battle, Any]:
            return env.run_loops(battle, due, 1), (jnp.stack([battle.x, battle.y], -1), battle.health > 0)

        # One loop passes before the first order, and each order comes in its step's first loop.
        due = jax.tree.map(
            lambda x: jnp.zeros((1 + LOOPS * len(x), x.shape[1]), x.dtype).at[1::LOOPS].set(x), orders
        )
        battle = new_battle(env.scenario, jnp.asarray(recording.kind), start[:, 0], start[:, 1], key)
        battle, history = jax.lax.scan(loop, battle, due)
        places, alive = history
        places = jnp.where(alive[..., None], places, jnp.nan)[1::LOOPS]
        return places, jnp.where(battle.health > 0, jnp.inf, alive.sum(0) - 2)

    keys = jax.random.split(jax.random.key(0), len(recording.start))
    return jax.vmap(episode)(keys, jnp.asarray(recording.start), recording.orders)


def drift(
    recording: Recording, places: np.ndarray, deaths: np.ndarray, windows: list[slice]
) -> dict[str, list[float]]:
    """The mean position error in each window of steps, and the first death's time in loops.

    For the death: the game's median, the median difference, and the median absolute difference.
    """
    error = np.linalg.norm(places - recording.places, axis=-1)
    held_out = error[is_held_out(np.arange(len(error)))]
    real = recording.deaths.min(1)
    late = (np.minimum(deaths.min(1), LOOPS * places.shape[1]) - real)[np.isfinite(real)]
    return {
        "position": [float(np.nanmean(error[:, window])) for window in windows],
        "held_out": [float(np.nanmean(held_out[:, window])) for window in windows],
        "first_death": [float(np.median(x)) for x in (real[np.isfinite(real)], late, abs(late))],
    }
