"""Shows that the cost of metrics is linear in their rows: in training, in plots and in reports.

The game and the policy cost next to nothing, and there is a test after every step.
"""

import contextlib
import io
import tempfile
import time
from pathlib import Path

import harness
import numpy as np
from matplotlib.figure import Figure

import jaxmarl


def uses(result: jaxmarl.Result, folder: Path) -> dict[str, float]:
    work: dict[str, harness.Work] = {
        "data_frame_s": result.to_pandas,
        "plot_s": lambda: result.plot(ax=Figure().subplots(), smooth=5),
        "report_s": lambda: jaxmarl.report(result, folder, smooth=5),
    }
    with contextlib.redirect_stdout(io.StringIO()):
        return {name: harness.figure(harness.seconds(each)) for name, each in work.items()}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=128)
    parser.add_argument("--tests", type=int, default=2000)
    args, times, results = parser.parse_args(), list[float](), []
    with tempfile.TemporaryDirectory() as folder:
        result = jaxmarl.train(
            "matrix",
            "vdn",
            seeds=args.seeds,
            t_max=args.tests,
            test_interval=1,
            test_nepisode=1,
            callback=lambda rows: times.append(time.perf_counter()),
            out=Path(folder, "run"),
            progress=False,
            rnn_hidden_dim=1,
            batch_size=1,
            buffer_size=1,
        )
        rows = result.metrics
        uses(
            jaxmarl.train("matrix", "random", t_max=0, progress=False), Path(folder, "report")
        )  # for the imports
        for tests in (args.tests // 4, args.tests):
            result.metrics = [row for row in rows if row["step"] <= tests]
            test_ms = harness.figure(1000 * float(np.median(np.diff(times[tests - 50 : tests]))))
            results.append({"tests": tests, "test_ms": test_ms} | uses(result, Path(folder, "report")))
    harness.record(results, args.out)


if __name__ == "__main__":
    main()
