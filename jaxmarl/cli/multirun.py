"""A grid of runs, handed to one of Hydra's launchers. Each run has a folder of a fixed name."""

import contextlib
import itertools
import math
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException

from jaxmarl.cli.errors import FAILED, INTERRUPTED, guarded
from jaxmarl.cli.job import has_ended, run_job
from jaxmarl.cli.overrides import parse_choices
from jaxmarl.config.members import file_name
from jaxmarl.config.run_config import Config, resolve
from jaxmarl.runner.interrupts import WARNING_VARIABLE
from jaxmarl.runner.loading import with_rivals
from jaxmarl.runner.resume import require_resumable
from jaxmarl.storage.run_folder import RunFolder
from jaxmarl_common.errors import InputError, require, require_extra, unknown_name
from jaxmarl_envs.sim.options import listed
from jaxmarl_envs.smac.capability_config import with_changes

_LAUNCHERS: dict[str, tuple[str, ...]] = {
    "basic": (),
    "submitit_local": ("slurm", "submitit"),
    "submitit_slurm": ("slurm", "submitit"),
    "ray": ("ray", "ray"),
}
_RAY_INIT = "hydra.launcher.ray.init."
# Hydra's own default would requeue no job that runs out of time.
_TIMEOUTS, _MOST_TIMEOUTS = "hydra.launcher.max_num_timeout", 100
Jobs = dict[Path, dict[str, Any]]  # each run's folder and settings


def multirun(arguments: Sequence[str]) -> int:
    for_hydra = [a for a in arguments if a.lstrip("+~").startswith(("hydra/", "hydra."))]
    choices = parse_choices([a for a in arguments if a not in for_hydra])
    require("resume" not in choices, "a sweep resumes by itself: launch it again, without resume=")
    outs = choices.pop("out", ["results/sweep"])
    require(len(outs) == 1 and outs[0], "out names the one folder that holds a sweep's runs")
    root = Path(outs[0]).expanduser().absolute()
    jobs = _expand(choices, root)
    configs = {folder: _configure(folder, settings) for folder, settings in jobs.items()}
    for folder, config in configs.items():
        if config.resume:
            require_resumable(RunFolder.open(folder), config, config.make_envs())

    def unfinished() -> list[Path]:
        return [folder for folder, config in configs.items() if not has_ended(RunFolder(folder), config)]

    if due := unfinished():
        print(f"launching {len(due)} of {len(jobs)} runs", flush=True)
        _launch([(folder, jobs[folder]) for folder in due], root, for_hydra)
    left = [folder.name for folder in unfinished()]
    print(f"{len(jobs) - len(left)} of {len(jobs)} runs have finished, in {root}")
    if left:
        print(f"error: unfinished: {', '.join(left)}; the same command continues them", file=sys.stderr)
    diverged = [
        folder.name for folder in jobs if any(row.get("diverged") for row in RunFolder(folder).rows())
    ]
    if diverged:
        print(f"error: seeds diverged in {', '.join(diverged)}", file=sys.stderr)
    return FAILED if left or diverged else 0


def _expand(choices: dict[str, list[Any]], root: Path) -> Jobs:
    varied = [key for key, values in choices.items() if len(values) > 1 and key not in ("map", "algo")]
    jobs: Jobs = {}
    require(math.prod(map(len, choices.values())) <= 10**5, "a sweep has at most 100,000 runs")
    for values in itertools.product(*choices.values()):
        settings = dict(zip(choices, values, strict=True))
        parts = [
            *(Path(str(x)).name for x in listed(settings.get("map", settings.get("map_name", Config.map)))),
            settings.get("algo", settings.get("algorithm_name", "qmix")),
            *(f"{key}={settings[key]}" for key in varied),
        ]
        folder = root / file_name("_".join(map(str, parts)))
        require(folder not in jobs, f"the sweep has the run {folder.name} twice")
        jobs[folder] = settings
    return jobs


def _configure(folder: Path, settings: dict[str, Any]) -> Config:
    return resolve(with_rivals(settings) | {"resume" if (folder / "run.json").exists() else "out": folder})


def _launch(jobs: list[tuple[Path, dict[str, Any]]], root: Path, overrides: list[str]) -> None:
    """Hydra sweeps over the jobs' numbers, so that its grammar never sees a path or a label."""
    chosen = [a.partition("=")[2] for a in overrides if a.lstrip("+").startswith("hydra/launcher=")]
    launcher = chosen[-1] if chosen else "basic"
    if launcher not in _LAUNCHERS:
        raise unknown_name("launcher", launcher, _LAUNCHERS)
    if needs := _LAUNCHERS[launcher]:
        require_extra(*needs)
    if launcher.startswith("submitit") and not any(f"{_TIMEOUTS}=" in a for a in overrides):
        overrides = [*overrides, f"++{_TIMEOUTS}={_MOST_TIMEOUTS}"]

    def task(config: Any) -> None:
        folder, settings = jobs[config.job]
        if warning_s := HydraConfig.get().launcher.get("signal_delay_s"):
            os.environ[WARNING_VARIABLE] = str(warning_s)
        status = guarded(lambda: run_job(_configure(folder, settings), time.time(), str(root)))
        if status == INTERRUPTED:
            raise KeyboardInterrupt

    logs = {"sweep": {"dir": str(root / ".launcher").replace("${", r"\${")}, "output_subdir": None}
    quiet = [{"override hydra/job_logging": "none"}, {"override hydra/hydra_logging": "none"}]
    ConfigStore.instance().store("jaxmarl_sweep", {"defaults": ["_self_", *quiet], "job": 0, "hydra": logs})
    with (
        _ray_cluster(overrides) if launcher == "ray" else contextlib.nullcontext(),
        hydra.initialize(config_path=None, job_name="jaxmarl-run", version_base="1.3"),
    ):
        # `hydra.main` would do this after building a parser for the command line, which Python 3.14 refuses.
        sweep = GlobalHydra.instance().hydra
        assert sweep
        try:
            sweep.multirun("jaxmarl_sweep", task, [f"job=range({len(jobs)})", *overrides])
        except HydraException as error:
            raise InputError(f"the launcher refuses its settings: {error}") from None


def _ray_cluster(overrides: list[str]) -> contextlib.AbstractContextManager[None]:
    """Joins a running cluster, since Hydra's launcher would otherwise start one."""
    from jaxmarl_envs.pool.ray_link import connected

    given = [a.lstrip("+").removeprefix(_RAY_INIT) for a in overrides if a.lstrip("+").startswith(_RAY_INIT)]
    options = with_changes({}, {a.partition("=")[0]: yaml.safe_load(a.partition("=")[2]) for a in given})
    return connected(options.pop("address", None) or "auto", f"{_RAY_INIT}address", **options)
