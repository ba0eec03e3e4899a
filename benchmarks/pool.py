"""The share of its games' combined rate that the pool delivers, for games that take a fixed time a step.

The games sleep, so they need no cores. They have 2s3z's sizes and episodes of 30 to 70 steps, and a QMIX
agent chooses every action.
"""

import argparse
import statistics
import threading
import time
from typing import Any

import harness
import numpy as np


class Sleeper:
    def __init__(self, seed: int, step_s: float) -> None:
        self._random, self._step_s = np.random.default_rng(seed), step_s
        self._obs, self._state = self._random.random((5, 80)), self._random.random(120)

    def get_env_info(self) -> dict[str, int]:
        return {"n_agents": 5, "n_actions": 11, "obs_shape": 80, "state_shape": 120, "episode_limit": 120}

    def reset(self) -> None:
        self._left = self._random.integers(30, 71)

    def step(self, actions: list[int]) -> tuple[float, bool, dict[str, Any]]:
        time.sleep(self._step_s)
        self._left -= 1
        return 0.1, not self._left, {}

    def get_obs(self) -> np.ndarray:
        return self._obs

    def get_state(self) -> np.ndarray:
        return self._state

    def get_avail_actions(self) -> np.ndarray:
        return np.ones((5, 11))

    def close(self) -> None:
        pass


def measure(games: int, args: argparse.Namespace) -> dict[str, Any]:
    """Steps are counted as the learner takes them in, so this includes the replay and any updates."""
    # Workers import this file, and must not get JAX with it.
    from jaxmarl.acting.pool_launch import open_pool
    from jaxmarl.config.run_config import resolve
    from jaxmarl.training.loop import Loop
    from jaxmarl.training.program import Program
    from jaxmarl.training.trainer import Trainer, pool_source

    settings = {"map": "pool:Sleeper", "env_args.step_s": args.step_ms / 1e3, "pool.games": games}
    config = resolve(settings | {"updates_per_episode": args.updates_per_episode, "buffer_size": 200})
    env = config.make_env()
    with open_pool(env, config.pool, games, [0]) as pool:  # type: ignore[arg-type]
        program = Program(Loop(env, config.algo, 1), range(args.seeds))
        state = program.init()
        trainer = Trainer(program, state, pool_source(program, state, pool, False, threading.Event()))

        def rate(seconds: float) -> float:
            start, steps = time.perf_counter(), program.mesh.gather(trainer.state.t_env).sum()
            while time.perf_counter() < start + seconds:
                trainer.advance(2**30)
            return (program.mesh.gather(trainer.state.t_env).sum() - steps) / (time.perf_counter() - start)

        while program.mesh.gather(trainer.state.episode).min() < 2 * config.algo.batch_size:
            rate(1)
        updates = program.mesh.gather(trainer.state.updates).sum()
        rates = [rate(args.seconds) for _ in range(3)]
    return {
        "games": games,
        "steps_per_s": round(statistics.median(rates)),
        "share": round(statistics.median(rates) * args.step_ms / 1e3 / games, 3),
        "updates": int(program.mesh.gather(trainer.state.updates).sum() - updates),
    }


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--games", type=int, nargs="+", default=[8, 32])
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--step-ms", type=float, default=10)
    parser.add_argument("--updates-per-episode", type=float, default=1e-4, help="by default, next to none")
    parser.add_argument("--seconds", type=float, default=10, help="for each of three measurements")
    args = parser.parse_args()
    harness.record([measure(games, args) for games in args.games], args.out)


if __name__ == "__main__":
    main()
