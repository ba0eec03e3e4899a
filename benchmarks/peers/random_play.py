"""Uniform random play, written once for our simulator and for SMAX. As a script, it is the SMAX peer."""

import json
import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

STEPS = 40  # from a fresh start, which is made beforehand


def compiled_play(
    reset: Callable[[Array], tuple[Any, Any, Array]],
    step: Callable[[Array, Any, Array], tuple[Any, Any, Array]],
    games: int,
    options: dict[str, Any] | None = None,
) -> Callable[[], object]:
    """`reset(key)` and `step(key, state, actions)` give the state, what a learner reads, and masks."""
    devices = np.array(jax.local_devices())
    by_game = jax.NamedSharding(jax.sharding.Mesh(devices, ("games",)), jax.P("games"))

    def play(key: Array, start: Any) -> Any:
        def advance(game: Any, random: tuple[Array, Array]) -> tuple[Any, None]:
            ranks = game[2].cumsum(-1)
            actions = (ranks <= random[1][:, None] * ranks[:, -1:]).sum(-1)
            return step(random[0], game[0], actions), None

        random = jax.random.split(key, STEPS), jax.random.uniform(key, (STEPS, len(start[2])))
        return jax.lax.scan(advance, start, random)[0]

    def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
        each = jax.shard_map(
            jax.vmap(function),
            mesh=by_game.mesh,
            in_specs=by_game.spec,
            out_specs=by_game.spec,
            check_vma=False,
        )
        return jax.jit(each, compiler_options=options)

    keys = jax.device_put(jax.random.split(jax.random.PRNGKey(0), games), by_game)
    start, run = compiled(reset)(keys), compiled(play)
    return lambda: jax.block_until_ready(run(keys, start))


def _smax(setup: dict[str, Any]) -> Callable[[], object]:
    from jaxmarl.environments.smax import HeuristicEnemySMAX, map_name_to_scenario  # type: ignore[attr-defined]

    env = HeuristicEnemySMAX(scenario=map_name_to_scenario(setup["map"]))

    def game(state: Any, *seen: Any) -> tuple[Any, Any, Array]:
        masks = env.get_avail_actions(state)
        return state, seen, jnp.stack([masks[agent] for agent in env.agents]).astype(bool)

    def reset(key: Array) -> tuple[Any, Any, Array]:
        obs, state = env.reset(key)
        return game(state, obs, jnp.zeros(()))

    def step(key: Array, state: Any, actions: Array) -> tuple[Any, Any, Array]:
        obs, state, rewards, *_ = env.step_env(key, state, dict(zip(env.agents, actions, strict=True)))
        return game(state, obs, rewards[env.agents[0]])

    return compiled_play(reset, step, setup["games"], setup["options"])


if __name__ == "__main__":
    setup = json.loads(sys.argv[1])
    jax.config.update("jax_num_cpu_devices", setup["devices"])
    if jax.default_backend() != setup["platform"]:
        sys.exit(f"the peer's JAX cannot use the {setup['platform']}: delete {sys.prefix}, and run again")
    turn = _smax(setup)
    turn()
    print("done", flush=True)
    for _ in sys.stdin:
        turn()
        print("done", flush=True)
