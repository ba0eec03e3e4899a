"""What one accelerator does with 2s3z: the simulator's rate, and QMIX's at the paper's settings.

It needs only JAX, Flax, Optax, Chex and what they bring. On a CPU, --small runs the accelerator's form of the
program at a small size. What would not fit in the time or the memory is skipped, and says so.
"""

import statistics
import time
from collections.abc import Callable
from typing import Any

import harness
import jax
import jax.numpy as jnp
import kernels
from peers.random_play import STEPS
from workloads import Training, random_play

from jaxmarl.algorithms.base import Clock
from jaxmarl.batch import SEEDS
from jaxmarl.training.layout import for_accelerator
from jaxmarl.training.memory import size_in_bytes
from jaxmarl.training.rollout import play

ROUNDS, ITERATIONS = 3, 5


def median_s(work: harness.Work) -> float:
    return statistics.median(harness.seconds(work) for _ in range(ROUNDS))


def simulator(games: int) -> dict[str, Any]:
    work = random_play("2s3z", games)
    compile_s = harness.seconds(work)
    return {
        "compile_s": harness.figure(compile_s),
        "steps_per_s": harness.figure(games * STEPS / median_s(work)),
    }


def training(seeds: int, split: bool, settings: dict[str, Any]) -> dict[str, Any]:
    run = Training(seeds, for_accelerator, map="2s3z", **settings)
    before = run.program.gather(run.state.t_env).sum()
    iteration_s = median_s(lambda: run.iterate(ITERATIONS)) / ITERATIONS
    steps = (run.program.gather(run.state.t_env).sum() - before) / ROUNDS / ITERATIONS
    memory = jax.local_devices()[0].memory_stats() or {}
    return {
        "compile_s": run.compile_s,
        "iteration_ms": harness.figure(1e3 * iteration_s),
        "steps_per_s": harness.figure(steps / iteration_s),
        "replay_mb": round(size_in_bytes(run.state.replay) / 1e6),
        "bytes_in_use": memory.get("bytes_in_use"),
        "peak_bytes_so_far": memory.get("peak_bytes_in_use"),
    } | ({"parts": parts(run)} if split else {})


def parts(run: Training) -> dict[str, Any]:
    """Each part of an iteration, compiled by itself."""
    loop, state, algo = run.loop, run.state, run.loop.algo
    lengths = run.program.gather(state.replay.episodes.length)
    rows, found = int(lengths.max()) + 1, {}

    def part(name: str, trips: float, function: Callable[..., Any], *args: Any) -> Any:
        compiled = jax.jit(jax.vmap(function, axis_name=SEEDS)).lower(*args).compile()
        result, loops = compiled(*args), kernels.loops(compiled.as_text() or "")
        counts = dict(
            zip(("kernels", "round_trips"), map(round, kernels.launches(loops, trips)), strict=True)
        )
        found[name] = {
            "ms": harness.figure(1e3 * median_s(lambda: jax.block_until_ready(compiled(*args))))
        } | counts
        return result

    agent, clock = state.learner.params["agent"], Clock(state.t_env, state.episode)
    part(
        "collection",
        rows,
        lambda params, key: play(loop.env, algo, params, key, algo.batch_size_run, jnp.ones(())),
        agent,
        state.key,
    )
    batch = part(
        "sampling", 0, lambda replay, key: replay.sample(key, algo.batch_size), state.replay, state.key
    )
    part(
        "update",
        -(-rows // for_accelerator(algo).block),
        loop.learn,
        state.settings,
        state.learner,
        batch,
        clock,
    )
    return found | {"longest_episode": rows - 1}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--minutes", type=float, default=8)
    args = parser.parse_args()
    deadline, longest = time.monotonic() + 60 * args.minutes, 0.0
    # The targets' sizes go first.
    games, seeds = (
        ([4 * jax.local_device_count()], [1]) if args.small else ([65_536, 4096, 256], [128, 1, 8, 32, 256])
    )
    settings = {"buffer_size": 32} if args.small else {}
    cases = [("seeds", seeds[0]), *(("games", n) for n in games), *(("seeds", n) for n in seeds[1:])]
    rows = []
    for kind, size in cases:
        start, row = time.monotonic(), dict[str, Any]({kind: size})
        try:
            if start + longest > deadline:
                row["skipped"] = "out of time"
            else:
                row |= simulator(size) if kind == "games" else training(size, size == seeds[0], settings)
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" not in str(error):
                raise
            row["skipped"] = "out of memory"
        longest = max(longest, time.monotonic() - start)
        rows.append(row)
    harness.record(rows, args.out)


if __name__ == "__main__":
    main()
