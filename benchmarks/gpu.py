"""Training on an accelerator: measured on a card, or counted from its compiler without one.

With --compile-for, it compiles the programs of a training run and reports the kernels, the round trips to the
host, the bytes moved and the memory of each. These are counts, not times.

Otherwise it times the simulator and training on the device at hand. That needs only JAX, Flax, Optax, Chex
and what they bring. What would not fit in the time or the memory is skipped, and says so.
"""

import argparse
import os
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import gpu_compiler
import gpu_counts
import harness
import jax
from peers.random_play import STEPS
from workloads import Training, random_play

from jaxmarl.config.run_config import resolve
from jaxmarl.data.trees import size_in_bytes
from jaxmarl_common.errors import InputError

ROUNDS, ITERATIONS = 3, 5


def median_s(work: harness.Work) -> float:
    return statistics.median(harness.seconds(work) for _ in range(ROUNDS))


def simulator(map_name: str, games: int) -> dict[str, Any]:
    work = random_play(map_name, games)
    compile_s = harness.seconds(work)
    return {
        "compile_s": harness.figure(compile_s),
        "steps_per_s": harness.figure(games * STEPS / median_s(work)),
    }


def training(seeds: int, settings: dict[str, Any]) -> dict[str, Any]:
    run = Training(seeds, for_accelerator=True, **settings)
    before = run.program.mesh.gather(run.state.t_env).sum()
    iteration_s = median_s(lambda: run.iterate(ITERATIONS)) / ITERATIONS
    steps = (run.program.mesh.gather(run.state.t_env).sum() - before) / ROUNDS / ITERATIONS
    memory = jax.local_devices()[0].memory_stats() or {}
    return {
        "compile_s": run.compile_s,
        "iteration_ms": harness.figure(1e3 * iteration_s),
        "steps_per_s": harness.figure(steps / iteration_s),
        "replay_mb": round(size_in_bytes(run.state.replay) / 1e6),
        "bytes_in_use": memory.get("bytes_in_use"),
        "peak_bytes_so_far": memory.get("peak_bytes_in_use"),
    }


def measure(args: argparse.Namespace, settings: dict[str, Any]) -> list[dict[str, Any]]:
    deadline, longest = time.monotonic() + 60 * args.minutes, 0.0
    # The targets' sizes go first.
    games = [4 * jax.local_device_count()] if args.small else [65_536, 4096, 256]
    seeds = [1] if args.small else [args.seeds, *(n for n in (1, 8, 32, 256) if n != args.seeds)]
    cases = [("seeds", seeds[0]), *(("games", n) for n in games), *(("seeds", n) for n in seeds[1:])]
    rows = []
    for kind, size in cases:
        start, row = time.monotonic(), dict[str, Any]({kind: size})
        try:
            if start + longest > deadline:
                row["skipped"] = "out of time"
            else:
                row |= simulator(settings["map"], size) if kind == "games" else training(size, settings)
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" not in str(error):
                raise
            row["skipped"] = "out of memory"
        longest = max(longest, time.monotonic() - start)
        rows.append(row)
    return rows


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("settings", nargs="*", metavar="key=value", help="as for a run; by default map=2s3z")
    parser.add_argument("--seeds", type=int, default=128)
    timing, counting = parser.add_argument_group("timing"), parser.add_argument_group("counting")
    timing.add_argument("--small", action="store_true", help="one seed and a few games, as a CPU can manage")
    timing.add_argument("--minutes", type=float, default=8)
    counting.add_argument("--compile-for", choices=gpu_compiler.CARDS)
    counting.add_argument("--longest", type=int, default=86, help="the steps of the longest episode")
    counting.add_argument(
        "--compiler-env", type=Path, default=harness.HERE.parent / ".venv-cuda", help="made if missing"
    )
    sys.path.append(os.getcwd())  # for a user's own modules
    args, settings = parser.parse_intermixed_args(), dict[str, Any](map="2s3z")
    try:
        if args.settings:
            from jaxmarl.cli.overrides import parse_overrides  # it needs Hydra

            settings |= parse_overrides(args.settings)
        args.seeds = settings.pop("seeds", args.seeds)
        config = resolve(settings | {"seeds": args.seeds})
        if not (config.backend == "sim" and config.algo.learns and args.longest > 0):
            parser.error("this needs an algorithm that learns, a simulated map, and a positive --longest")
        if args.compile_for:
            gpu_compiler.install(args.compiler_env)
            device = gpu_compiler.device(args.compile_for)
            results: Any = {"card": args.compile_for} | gpu_counts.counts(config, device, args.longest)
        else:
            results = measure(args, settings)
    except InputError as error:
        parser.error(str(error))
    harness.record(results, args.out)


if __name__ == "__main__":
    main()
