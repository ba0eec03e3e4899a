"""One run, as the command line carries it out."""

from jaxmarl.api.result import Result
from jaxmarl.cli.errors import FAILED, INTERRUPTED
from jaxmarl.config.run_config import Config
from jaxmarl.runner.run import run
from jaxmarl.storage.run_folder import RunFolder


def has_ended(folder: RunFolder, config: Config) -> bool:
    return folder.is_finished(config, or_stopped=True)


def run_job(config: Config, started: float, results_dir: str) -> int:
    """Trains, draws the curve, prints the summary, and returns the exit status."""
    result = Result(run(config, started, progress=True, results_dir=results_dir))
    assert result.folder
    if result.metrics:
        from matplotlib.figure import Figure

        figure, picture = Figure(figsize=(6, 4), layout="constrained"), result.folder / "curve.png"
        result.plot(ax=figure.subplots())
        figure.savefig(picture, dpi=150)
        print(f"{result}\nlearning curve: {picture}\nrun folder: {result.folder}")
    if not has_ended(RunFolder(result.folder), config):
        return INTERRUPTED
    return FAILED if any(row.get("diverged") for row in result.metrics) else 0
