"""Win rates on 3m, also with the agents put where recorded episodes had them after their first step.

The difference shows how much of a gap to the game comes from the simulator's first step.
"""

import argparse
import functools
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

import jaxmarl
from jaxmarl.storage.datasets import load_dataset

EPISODES = 512


def is_won(policy: jaxmarl.Policy, key: Array, recorded: Array, moves: Array) -> Array:
    """`recorded` is the game's state after the first step."""
    env: Any = policy.env
    ground = env.scenario.terrain
    places = {
        axis: ground.walkable.shape[i] / 2
        + ground.playable_size[i]
        * recorded[jnp.array([env.state_names.index(f"ally_{n}_rel_{axis}") for n in range(3)])]
        for i, axis in enumerate("xy")
    }

    def advance(carry: Any, is_moved: Array) -> tuple[Any, None]:
        def moved(units: Any) -> Any:
            old = {axis: getattr(units, axis) for axis in places}
            return units._replace(
                **{k: jnp.where(is_moved, x.at[:3].set(places[k]), x) for k, x in old.items()}
            )

        state, memory = carry
        view = env.observe(state.last.snapshot)
        memory, actions = policy.apply(memory, view.obs, view.avail_actions, key)
        state, step = env.step(state, actions)
        step = step._replace(snapshot=moved(step.snapshot))
        return (state._replace(battle=moved(state.battle), last=step), memory), None

    is_moved = moves & (jnp.arange(env.spec.episode_limit) == 0)
    return jax.lax.scan(advance, (env.reset(key)[0], policy.initial_state()), is_moved)[0][0].last.won


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("runs", nargs="+", type=Path)
    args = parser.parse_args()
    keys = jax.random.split(jax.random.key(0), EPISODES)
    for run in map(jaxmarl.load, args.runs):
        episodes, views = load_dataset(args.dataset, run.policy().env)
        recorded = views.state[episodes.snapshot[:EPISODES, 1]]
        for policy in map(run.policy, run.seeds):
            play = jax.jit(jax.vmap(functools.partial(is_won, policy), (0, 0, None)))
            usual, moved = (play(keys, recorded, moves).mean() for moves in (False, True))
            print(f"{policy.name}: {usual:.0%} as it is, {moved:.0%} after the game's first step")


if __name__ == "__main__":
    main()
