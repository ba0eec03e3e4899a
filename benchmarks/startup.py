"""The command's time from its start to its first update, and its peak memory, checkpoints included.

Each run ends after a few updates, with a test and a checkpoint. The time is that of the last test's row.
"""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import harness

RUN = [sys.executable, str(harness.HERE.parent / "experiments" / "run.py")]


def measure(folder: Path, cache: Path, *settings: str) -> dict[str, Any]:
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache)}
    with subprocess.Popen(
        [*RUN, *settings, f"out={folder}"], env=environment, stdout=subprocess.DEVNULL
    ) as run:
        _, status, usage = os.wait4(run.pid, 0)
    if status:
        raise RuntimeError("the run failed; its error is above")
    last = json.loads((folder / "metrics.jsonl").read_bytes().splitlines()[-1])
    return {
        "wall_s": last["wall_s"],
        "updates": last["updates"],
        "peak_mb": round(usage.ru_maxrss * 1024 / 1e6),
    }


def with_full_replay(folder: Path) -> int:
    """Rewrites a run's last checkpoint as if its replay were full. Returns the replay's size in MB."""
    from workloads import full_replay

    from jaxmarl.data.trees import size_in_bytes
    from jaxmarl.runner.configuring import configure
    from jaxmarl.storage.run_folder import RunFolder
    from jaxmarl.training.loop import Loop
    from jaxmarl.training.program import Program

    config, checkpoints = configure({"resume": folder}), RunFolder(folder).checkpoints(0)
    program = Program(Loop(config.make_env(), config.algo, config.test_nepisode), config.seed_list)
    point = checkpoints.resume_point([program.loop.shapes], config.seeds) or sys.exit(
        "there is no checkpoint"
    )
    state = point.restore(program)
    checkpoints.save([(program, full_replay(state, config.algo))], point.progress)
    return round(size_in_bytes(state.replay) / 1e6)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--memory-seeds", type=int, default=16, help="for the run with a large replay")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        root, short = Path(name), ["map=2s3z", "t_max=2000"]
        rows = [
            {"cache": kind} | measure(root / kind, root / "xla", *short, "seeds=2")
            for kind in ("cold", "warm")
        ]
        measure(root / "large", root / "xla", *short, f"seeds={args.memory_seeds}")
        # In a process of its own: a child's peak would start from this one's.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            replays = {run: pool.apply(with_full_replay, [root / run]) for run in ("warm", "large")}
        for run, size in replays.items():
            resumed = measure(root / run, root / "xla", f"resume={root / run}", "t_max=2200")
            rows.append({"full_replay_mb": size, "peak_mb_resuming_and_saving": resumed["peak_mb"]})
    harness.record(rows, args.out)


if __name__ == "__main__":
    main()
