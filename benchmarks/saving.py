"""Times a checkpoint of QMIX on 2s3z with full replays, and gives the share of a run that saving takes."""

import argparse
import tempfile
from pathlib import Path

import harness
from workloads import Training, full_replay

from jaxmarl.config.run_config import Config
from jaxmarl.data.trees import size_in_bytes
from jaxmarl.runner.group import wait_after_save
from jaxmarl.storage.checkpoints import Checkpoints, Progress


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=32)
    parser.add_argument("--out", type=Path)
    args = parser.parse_args()
    training = Training(args.seeds, map="2s3z", algo="qmix")
    state = full_replay(training.state, training.loop.algo)
    with tempfile.TemporaryDirectory(dir=".") as folder:
        seconds = harness.seconds(
            lambda: Checkpoints(Path(folder)).save([(training.program, state)], Progress())
        )
        size = sum(file.stat().st_size for file in Path(folder).iterdir())
    wait = wait_after_save(seconds, Config.checkpoint_interval_s)
    figures = {"replay_gb": size_in_bytes(state.replay) / 1e9, "checkpoint_gb": size / 1e9, "save_s": seconds}
    figures["share_of_run"] = seconds / (seconds + wait)
    harness.record({name: harness.figure(value) for name, value in figures.items()}, args.out)


if __name__ == "__main__":
    main()
