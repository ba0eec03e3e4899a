"""The peak memory of an offline run on a million steps of 2s3z, with one seed and with 16."""

import math
import multiprocessing
import shutil
import tempfile
from pathlib import Path

import harness
from startup import measure

STEPS, EPISODES = 1_000_000, 500


def record(path: Path) -> int:
    """Writes copies of some random play until they have enough steps, and returns their number."""
    import jaxmarl

    episodes = jaxmarl.train(map="2s3z", t_max=0, progress=False).policy().collect(EPISODES, epsilon=1)
    first, steps = (
        jaxmarl.save_dataset(episodes, path / "part_0.h5"),
        int(episodes["filled"].sum()) - EPISODES,
    )
    parts = math.ceil(STEPS / steps)
    for part in range(1, parts):
        shutil.copy(first, path / f"part_{part}.h5")
    return parts * steps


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
