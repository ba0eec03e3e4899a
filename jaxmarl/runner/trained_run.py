"""A run that has been trained or loaded: its settings, its metrics, and each member's weights."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from jaxmarl.acting.actor import ActingState
from jaxmarl.acting.evaluation import Evaluator
from jaxmarl.algorithms.base import Algorithm
from jaxmarl.config.members import Member
from jaxmarl.config.run_config import Config
from jaxmarl.data.trees import entry, stacked
from jaxmarl.storage import pymarl_checkpoint, yu_checkpoint
from jaxmarl.storage.checkpoints import Weights
from jaxmarl.storage.identity import Identity
from jaxmarl.storage.metrics import Row
from jaxmarl.storage.provenance import headline_metric
from jaxmarl.storage.run_folder import RunFolder
from jaxmarl.storage.run_record import RunRecord
from jaxmarl.storage.steps import Timeline, by_member
from jaxmarl.storage.stored_settings import plain
from jaxmarl_common.errors import require
from jaxmarl_envs.contract import AnyEnvironment


@dataclasses.dataclass(frozen=True)
class TrainedRun:
    config: Config
    env: AnyEnvironment  # where its policies play, which need not be where they were trained
    members: list[Member]  # those that have weights
    weights: Weights
    rows: list[Row]
    folder: Path | None
    identity: Identity
    origin: dict[str, Any]  # the map and the engine that it was trained on, as in `run.json`
    # Of a loaded run, the user's code that was not given again, with the folder's description of it.
    absent: dict[str, str] = dataclasses.field(default_factory=dict)
    can_act: bool = True  # false if its tests need a learner's class that is absent

    @property
    def headline(self) -> str:
        """The metric to show by default."""
        return headline_metric(self.origin)

    @property
    def aligned_rows(self) -> list[Row]:
        """A row for each member and step."""
        return Timeline(by_member(self.rows), self.config.test_interval, self.config.last_point).rows()

    @property
    def record(self) -> RunRecord:
        if self.folder and (self.folder / "run.json").exists():
            return RunFolder(self.folder).record(self.rows)
        provenance = {"identity": self.identity} | self.origin
        source = f"the result of {self.config.label} on {self.origin['map']}"
        return RunRecord(source, plain(self.config), provenance, self.identity, self.rows)

    def only(self, members: Sequence[Member]) -> Self:
        kept = set(members)
        return self._part(
            list(map(self.members.index, members)), [r for r in self.rows if Member.of(r) in kept]
        )

    def by_variant(self) -> list[Self]:
        parts = {member.variant: (list[int](), list[Row]()) for member in self.members}
        for index, member in enumerate(self.members):
            parts[member.variant][0].append(index)
        for row in self.rows:
            if part := parts.get(Member.of(row).variant):
                part[1].append(row)
        return [self._part(*part) for part in parts.values()]

    def _part(self, indices: list[int], rows: list[Row]) -> Self:
        members, weights = [self.members[index] for index in indices], entry(self.weights, np.array(indices))
        return dataclasses.replace(self, members=members, weights=weights, rows=rows)

    def require_code(self, *keys: str) -> None:
        for key in self.absent.keys() & keys:
            require(False, f"this needs the run's {key}: load it with {key}=, which was {self.absent[key]}")

    def algo_of(self, member: Member) -> Algorithm:
        return self.config.algo.with_settings(self._settings_of(member))

    def acting(self) -> ActingState:
        """What the members' tests read, with a leading axis of members."""
        if not self.can_act:
            self.require_code("algo")
        algo = self.config.algo
        settings = stacked([algo.traced_values(self._settings_of(member)) for member in self.members])
        return ActingState.of(algo, settings, self.weights.params, (), self.weights.t_env)

    def evaluator(self) -> Evaluator:
        return Evaluator(self.env, self.config.algo, self.acting(), self.config.pool)

    def export_pymarl(self, member: Member, folder: Path) -> Path:
        """Writes `<folder>/<step>/agent.th` and the rest, and returns the folder that holds them."""
        params, step = entry(self.weights, self.members.index(member))
        algo = self.algo_of(member)
        pymarl_checkpoint.write(folder / str(step), algo, params)
        if yu_checkpoint.fits(algo):
            yu_checkpoint.write(folder / str(step), params)
        return folder / str(step)

    def _settings_of(self, member: Member) -> dict[str, float]:
        """Its swept values, without those of absent code."""
        fields = {field.name for field in dataclasses.fields(self.config.algo)} - self.absent.keys()
        return {name: value for name, value in member.settings.items() if name.partition(".")[0] in fields}
