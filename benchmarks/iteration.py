"""Times training iterations (a rollout and an update, at the paper's settings) beside PyTorch PyMARL.

The peer is PyPI's pymarlzooplus, as one process for each core. Its episodes have the lengths that ours
have, and cost it nothing to simulate.
"""

import argparse
import dataclasses
from pathlib import Path
from typing import Any

import harness
import jax

from jaxmarl.config import resolve
from jaxmarl.training.loop import Loop
from jaxmarl.training.program import Program

CASES = ["2s3z:qmix", "3m:qmix", "MMM2:qmix", "27m_vs_30m:qmix", "2s3z:coma", "2s3z:qtran"]
TURN_S = 0.7  # of ours


def measure(case: str, python: Path, args: argparse.Namespace) -> dict[str, Any]:
    map_name, algo = case.split(":")
    config = resolve({"map": map_name, "algo": algo})
    env, games = config.make_env(), config.algo.batch_size_run
    program = Program(Loop(env, config.algo, config.test_nepisode), range(args.seeds))
    state = program.init()

    def ours(iterations: int) -> None:
        nonlocal state
        state = jax.block_until_ready(program.advance(state, 2**30, iterations))

    compile_s = harness.seconds(lambda: ours(0))
    ours(config.algo.batch_size // games)
    count = max(round(TURN_S / harness.seconds(lambda: ours(1))), 1)
    lengths = program.gather(state.replay.episodes.length)
    setup = dataclasses.asdict(env.spec) | {"algo": algo, "games": games, "iterations": count}
    setup |= {"batch_size": config.algo.batch_size, "lengths": lengths[lengths > 0].tolist()}
    cores = len(program.devices)
    with harness.peers(python, "pymarl_iteration.py", setup, cores) as peer:
        sides = (lambda: ours(count), count * args.seeds), (peer, count * cores)
        rates = harness.compare("iterations_per_s", args.rounds, *sides)
    return {
        "map": map_name,
        "algo": algo,
        "seeds": args.seeds,
        "compile_s": harness.figure(compile_s),
    } | rates


def main() -> None:
    parser = harness.parser(__doc__, peer="pymarl")
    parser.add_argument("cases", nargs="*", default=CASES, metavar="MAP:ALGO", help="qmix, coma or qtran")
    parser.add_argument("--seeds", type=int, default=4)
    args = parser.parse_args()
    python = harness.peer_python(
        args.peer_env, ["torch==2.13.0", "numpy"], ["--no-deps", "pymarlzooplus==1.1.0"]
    )
    harness.record([measure(case, python, args) for case in args.cases], args.out)


if __name__ == "__main__":
    main()
