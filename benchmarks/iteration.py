"""Times training iterations (a rollout and an update, at the paper's settings) beside PyTorch PyMARL.

The peer is PyPI's pymarlzooplus, as one process for each core. Its episodes have the lengths that ours
have, and cost it nothing to simulate. `mappo` runs with `preset=yu`, beside `peers/mappo_iteration.py`.
"""

import argparse
import dataclasses
from pathlib import Path
from typing import Any

import harness
from workloads import Training

CASES = ["2s3z:qmix", "3m:qmix", "MMM2:qmix", "27m_vs_30m:qmix", "2s3z:coma", "2s3z:qtran", "2s3z:mappo"]
TURN_S = 0.7  # of ours


def measure(case: str, python: Path, args: argparse.Namespace) -> dict[str, Any]:
    map_name, algo = case.split(":")
    ours = Training(args.seeds, map=map_name, algo=algo, preset="yu" if algo == "mappo" else "paper")
    program, settings = ours.program, ours.loop.algo
    count = max(round(TURN_S / harness.seconds(lambda: ours.iterate(1))), 1)
    lengths = program.mesh.gather(ours.state.replay.episodes.length)
    setup = dataclasses.asdict(ours.loop.env.spec) | {"algo": algo, "iterations": count}
    setup |= {"games": settings.batch_size_run, "batch_size": settings.batch_size}
    setup |= {"lengths": lengths[lengths > 0].tolist()}
    setup |= {"epochs": getattr(settings, "epochs", None)}
    cores, script = len(program.mesh.devices), "mappo" if algo == "mappo" else "pymarl"
    with harness.peers(python, f"{script}_iteration.py", setup, cores) as peer:
        sides = (lambda: ours.iterate(count), count * args.seeds), (peer, count * cores)
        rates = harness.compare("iterations_per_s", args.rounds, *sides)
    return {
        "map": map_name,
        "algo": algo,
        "seeds": args.seeds,
        "compile_s": ours.compile_s,
    } | rates


def main() -> None:
    parser = harness.parser(__doc__, peer="pymarl")
    parser.add_argument(
        "cases", nargs="*", default=CASES, metavar="MAP:ALGO", help="qmix, coma, qtran, mappo"
    )
    parser.add_argument("--seeds", type=int, default=4)
    args = parser.parse_args()
    python = harness.peer_python(
        args.peer_env, ["torch==2.13.0", "numpy"], ["--no-deps", "pymarlzooplus==1.1.0"]
    )
    harness.record([measure(case, python, args) for case in args.cases], args.out)


if __name__ == "__main__":
    main()
