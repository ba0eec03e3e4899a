"""How an iteration's time grows with the seeds and with the replay: QMIX on 2s3z, at the paper's settings."""

import functools
import statistics

import harness
from workloads import Training, full_replay

from jaxmarl.data.trees import size_in_bytes

CASES = ["1:500", "2:500", "8:500", "32:500", "128:500", "2:5000"]


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, metavar="SEEDS:EPISODES")
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    cases = [tuple(map(int, case.split(":"))) for case in args.cases]
    trainings = [Training(seeds, map="2s3z", buffer_size=size) for seeds, size in cases]
    sides = []
    for (seeds, _), training in zip(cases, trainings, strict=True):
        training.state = full_replay(training.state, training.loop.algo)
        count = max(32 // seeds, 1)
        sides.append((functools.partial(training.iterate, count), count * seeds))
    rows = [
        {
            "seeds": seeds,
            "buffer_size": size,
            "replay_mb_per_seed": round(size_in_bytes(training.loop.shapes.replay) / 1e6),
            "ms_per_seed": harness.figure(1e3 / statistics.median(rates)),
        }
        for (seeds, size), training, rates in zip(
            cases, trainings, harness.by_turns(args.rounds, *sides), strict=True
        )
    ]
    harness.record(rows, args.out)


if __name__ == "__main__":
    main()
