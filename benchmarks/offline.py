"""The peak memory of an offline run on a million steps of 2s3z, with one seed and with 16."""

import multiprocessing
import tempfile
from pathlib import Path

import harness
from startup import measure

STEPS = 1_000_000


def record(path: Path) -> int:
    """Writes parts of random play until they have enough steps, and returns their number."""
    import jaxmarl

    policy, steps = jaxmarl.train(map="2s3z", t_max=0, progress=False).policy(), 0
    while steps < STEPS:
        episodes = policy.collect(2000, seed=steps, epsilon=1)
        jaxmarl.save_dataset(episodes, path / f"part_{steps}.h5")
        steps += int(episodes["filled"].sum()) - 2000
    return steps


def main() -> None:
    args = harness.parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        with multiprocessing.get_context("spawn").Pool(
            1
        ) as pool:  # a child's peak would start from this one's
            steps = pool.apply(record, [root / "data"])
        settings = ["map=2s3z", "algo=qmix_cql", f"dataset={root / 'data'}", "updates=20"]
        runs = {n: measure(root / f"run_{n}", root / f"xla_{n}", *settings, f"seeds={n}") for n in (1, 16)}
    harness.record(
        [{"steps": steps, "seeds": n, "peak_mb": run["peak_mb"]} for n, run in runs.items()], args.out
    )


if __name__ == "__main__":
    main()
