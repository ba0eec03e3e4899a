"""Where a stored run goes on from. Nothing is written until nothing is left that could refuse it."""

import collections
import contextlib
import os
from typing import Any

from jaxmarl.acting.pool_launch import learn_sizes
from jaxmarl.config.members import Member
from jaxmarl.config.run_config import Config
from jaxmarl.runner.group import Opened
from jaxmarl.runner.same_run import changed_code, changed_engine, require_same_settings
from jaxmarl.runner.warm_start import warm_start
from jaxmarl.storage.checkpoints import ResumePoint
from jaxmarl.storage.datasets import dataset_digest, load_dataset
from jaxmarl.storage.provenance import machine, origin_of
from jaxmarl.storage.run_folder import RunFolder
from jaxmarl.training.loop import Loop
from jaxmarl_common.errors import require
from jaxmarl_envs.contract import AnyEnvironment


class Resumption:
    """It has the members of `NewRun`."""

    def __init__(self, config: Config, envs: list[AnyEnvironment], stack: contextlib.ExitStack) -> None:
        assert config.resume
        self._config, self.folder = config, RunFolder.open(config.resume)
        self._old_code = require_resumable(self.folder, config, envs)  # first, since a lock leaves a file
        stack.enter_context(self.folder.locked())
        require_same_settings(self.folder, config)
        self.has_finished = self.folder.is_finished(config)
        self.launches = 1 + len(self.folder.provenance().get("resumes", []))

    def check_engine(self, env: AnyEnvironment) -> None:
        self._old_engine = changed_engine(self.folder, self._config, env)

    def give_up(self, folder: RunFolder) -> None:
        """Nothing has been written."""

    def open(self, loops: list[Loop], identity: dict[str, Any]) -> Opened:
        config, folder, loop = self._config, self.folder, loops[0]
        _require_digests(folder, identity["identity"].get("dataset", {}))
        saved = [folder.checkpoints(index).progress() for index in range(len(config.groups))]
        start = warm_start(config, loops) if saved[-1].tested < 0 else None
        points, rows, stored = _resume_points(folder, config, loops), folder.rows(), folder.provenance()

        launch = machine() | {"cpu_kernels": loop.kernel.instruction_set}
        provenance = stored | origin_of(config, loop.env) | identity
        provenance["resumes"] = [*stored.get("resumes", []), launch]
        # For each group, the last test that is kept.
        steps = {max((points[i].progress if i in points else own).tested, 0) for i, own in enumerate(saved)}
        for key, old in (("earlier_engines", self._old_engine), ("earlier_code", self._old_code)):
            if old:
                provenance[key] = [*stored.get(key, ()), old | {"until_steps": sorted(steps)}]
        earlier_s = max([each.wall_s for each in saved] + [row["wall_s"] for row in rows])
        return Opened(folder, start, rows, points, provenance, earlier_s)


def require_resumable(folder: RunFolder, config: Config, envs: list[AnyEnvironment]) -> dict[str, Any]:
    """The checks that need nothing compiled. Returns the digests of any code whose change is accepted."""
    require_same_settings(folder, config)
    _require_states(folder, config)
    for env in envs:
        learn_sizes(env, config.pool)
    if folder.is_finished(config):  # any other run reads its datasets later. This one may have lost them
        sources = [
            (x, env)
            for x, env in zip(config.dataset, envs, strict=False)
            if not isinstance(x, str) or os.path.exists(x)
        ]
        _require_digests(folder, {env.name: dataset_digest(load_dataset(x, env)) for x, env in sources})
    return changed_code(folder, config, envs)


def _require_digests(folder: RunFolder, of_datasets: dict[str, str]) -> None:
    require(
        of_datasets.items() <= folder.identity().get("dataset", {}).items(),
        f"the dataset differs from the one that {folder.path} was run with;"
        " checkpoint_path= with another out= starts a new run from its weights",
    )


def _require_states(folder: RunFolder, config: Config) -> None:
    """A group that has begun and is to go on needs a state. Starting it again would discard what it has."""
    begun = {Member.of(row) for row in folder.rows()}
    for index, members in enumerate(config.groups):
        checkpoints = folder.checkpoints(index)
        tested = checkpoints.progress().tested
        if tested < config.last_point and not checkpoints.states():
            require(
                tested < 0,
                f"{checkpoints.folder} has weights but no state to resume; "
                "checkpoint_path= starts a new run from them",
            )
            require(
                begun.isdisjoint(members),
                f"{folder.path} has metrics but no checkpoint, so it cannot be resumed; use another out=",
            )


def _resume_points(folder: RunFolder, config: Config, loops: list[Loop]) -> dict[int, ResumePoint]:
    """Where each unfinished group that has begun will go on from. This only reads."""
    points, rows = {}, collections.Counter(map(Member.of, folder.rows()))
    for index, members in enumerate(config.groups):
        checkpoints = folder.checkpoints(index)
        if checkpoints.progress().tested < config.last_point and (
            point := checkpoints.resume_point([loop.shapes for loop in loops], len(members))
        ):
            lost = point.progress.rows - sum(rows[member] for member in members)
            require(lost <= 0, f"metrics.jsonl has lost {lost} rows since the checkpoint")
            points[index] = point
    return points
