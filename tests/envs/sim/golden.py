"""Golden episodes: random play, recorded under one version of the simulator.

After raising `SIMULATOR_VERSION`, record them again with `python -m tests.envs.sim.golden`.
"""

import functools
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import jaxmarl_envs

FOLDER = Path(__file__).parents[2] / "data" / "golden_episodes"
# Between them: every unit type, and every terrain with a wall that is not the map's edge.
MAPS = [
    "3m",
    "MMM2",
    "1c3s5z",
    "2s_vs_1sc",
    "6h_vs_8z",
    "corridor",
    "so_many_baneling",
    "bane_vs_bane",
    "2c_vs_64zg",
]
# Each case is a map and its arguments: those maps, SMACv2's races, the other opponents, and the older data.
CASES = {name: (name, {}) for name in (*MAPS, "protoss_5_vs_5", "terran_5_vs_5", "zerg_5_vs_5")}
CASES |= {f"2s3z_{name}": ("2s3z", {"opponent": name}) for name in ("nearest", "weakest", "kiting")}
CASES |= {f"{name}_4.6": (name, {"game_version": "4.6"}) for name in ("1c3s5z", "6h_vs_8z")}
GAMES, STEPS, TOLERANCE = 4, 45, 2e-2
AT_RANDOM = -1
make = functools.cache(jaxmarl_envs.make)


def env_of(case):
    map_name, arguments = CASES[case]
    return make(map_name, **arguments)


@functools.cache
def _compiled(env):
    def game(key, actions, nudges):
        def advance(state, inputs):
            key, actions, nudge = inputs
            available = env.observe(state.last.snapshot).avail_actions
            drawn = jax.random.categorical(key, jnp.where(available, 0.0, -jnp.inf))
            actions = jnp.where(actions == AT_RANDOM, drawn, actions)
            battle = state.battle._replace(x=state.battle.x * nudge[0], y=state.battle.y * nudge[1])
            return env.step(state._replace(battle=battle), actions)[0], (state.last, available, actions)

        return jax.lax.scan(advance, env.reset(key)[0], (jax.random.split(key, STEPS + 1), actions, nudges))[
            1
        ]

    return jax.jit(jax.vmap(game))


def play(env, actions=AT_RANDOM, nudges=1):
    """The steps, masks and actions of a map's games, each [GAMES, STEPS + 1, ...]."""
    scenario = env.scenario
    given = np.full((GAMES, STEPS + 1, scenario.n_agents), AT_RANDOM, np.int32)
    given[:, :STEPS] = actions
    factors = nudges * np.ones((GAMES, STEPS + 1, 2, scenario.n_agents + scenario.n_enemies))
    keys = jax.random.split(jax.random.PRNGKey(0), GAMES)
    return jax.device_get(_compiled(env)(keys, given, factors.astype(np.float32)))


def fields(step):
    table = step.snapshot
    return {"reward": step.reward} | {
        name: getattr(table, name) for name in ("x", "y", "health", "shield", "charge")
    }


def record(name):
    """A fight magnifies rounding. Only the steps that survive a change in the last bit are compared."""
    step, _, actions = play(env := env_of(name))
    actions, stable, random = actions[:, :STEPS], np.full(GAMES, STEPS + 1), np.random.default_rng(0)
    for _ in range(32):
        bits = random.integers(-1, 2, (GAMES, STEPS + 1, 2, step.snapshot.x.shape[-1]))
        nudged = fields(play(env, actions, 1 + bits * np.finfo(np.float32).eps)[0])
        for key, values in fields(step).items():
            apart = (abs(nudged[key] - values) > TOLERANCE / 10).reshape(GAMES, STEPS + 1, -1).any(-1)
            stable = np.minimum(stable, np.where(apart.any(1), apart.argmax(1), STEPS + 1))
    notes = {"version": env.version, "actions": actions.astype(np.int8), "stable_steps": stable}
    np.savez_compressed(FOLDER / f"{name}.npz", **notes, **fields(step))


if __name__ == "__main__":
    for name in CASES:
        record(name)
