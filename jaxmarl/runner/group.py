"""The members that train at once, from their start or checkpoint to the end: train, test, record, save."""

import contextlib
import copy
import dataclasses
import time
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxmarl.acting.source import EpisodeSource
from jaxmarl.config.members import Member
from jaxmarl.config.run_config import Config
from jaxmarl.data.trees import entry
from jaxmarl.runner.interrupts import Stop
from jaxmarl.runner.progress import Meter
from jaxmarl.runner.sinks import open_sinks
from jaxmarl.storage.checkpoints import Progress, ResumePoint, Weights
from jaxmarl.storage.metrics import Row, episode_stats, headline_metric, update_stats
from jaxmarl.storage.provenance import counts_wins, origin_of
from jaxmarl.storage.run_folder import RunFolder
from jaxmarl.training.loop import Loop
from jaxmarl.training.program import Program
from jaxmarl.training.trainer import Trainer, device_source, pool_source
from jaxmarl_envs.pool.pool import Pool


@dataclasses.dataclass
class Run:
    """What the groups share."""

    config: Config
    loop: Loop
    pool: Pool | None
    folder: RunFolder | None
    stop: Stop
    started: float  # the `time.time()` from which `wall_s` counts
    rows: list[Row]
    resume_points: dict[int, ResumePoint]  # by group
    resumed: dict[str, Any] = dataclasses.field(default_factory=dict)  # for `run.json`, until it is written
    was_stopped: bool = False  # by the callback, and not by a signal


class Group:
    def __init__(self, run: Run, index: int, members: Sequence[Member], start: Weights | None) -> None:
        self._run, self._members, config = run, members, run.config
        self._checkpoints = run.folder.checkpoints(index) if run.folder else None
        seeds, settings = [member.seed for member in members], [member.settings for member in members]
        self._program = program = Program(run.loop, seeds, config.deterministic, settings)
        if not run.pool:  # each compiles while the next is traced
            program.prepare("test", *(("absorb", "collect") if config.last_point else ()))
        self._point = run.resume_points.get(index)
        if self._point:
            state, progress = self._point.restore(program), self._point.progress
        else:
            state, progress = program.init(), Progress()
            state = program.with_weights(state, *start) if start else state
        known = set(members)
        own = [row for row in run.rows if Member.of(row) in known]
        self._rows, self._rows_ahead = own[: progress.rows], own[progress.rows :]
        self._tested, self._saved_at = progress.tested, time.monotonic()
        source: EpisodeSource = device_source(program)
        if run.pool:
            source = pool_source(program, state, run.pool, config.strict, run.stop)
        self._trainer = Trainer(program, state, source)

    def train(self, meter: Meter) -> Weights:
        run, trainer = self._run, self._trainer
        with open_sinks(run.config, run.folder, self._members) as sinks:
            self._begin()
            sinks.begin(self._rows)
            try:
                while self._tested < run.config.last_point:
                    until = self._next_point()
                    if not self._reach(until, meter) or (rows := self._test(meter)) is None:
                        break
                    sinks.send(rows)
                    t_env, diverged = self._counts()
                    self._tested = run.config.last_point if diverged.all() else until or int(t_env.max())
                    self._call_back(rows)
                    if (
                        until == 0 < run.config.last_point
                    ):  # a signal need not wait for the learner to compile
                        self._save()
            except Exception:
                trainer.source.close()
                with contextlib.suppress(Exception):  # the failure may have taken the state along
                    self._save()
                raise
            finally:
                trainer.source.close()
        self._save()
        if self._tested < run.config.last_point and not (run.was_stopped or run.stop.ends_process):
            self._test(meter)  # after the checkpoint, so that a resumed run has no trace of it
        return Weights(*self._program.mesh.gather((trainer.state.learner.params, trainer.state.t_env)))

    def _call_back(self, rows: list[Row]) -> None:
        """Only True stops the run: a callback may return whatever its last call happened to give."""
        callback = self._run.config.callback
        answer = callback(copy.deepcopy(rows)) if callback and rows else None
        if (answer is True or getattr(answer, "dtype", None) == np.bool_) and answer:
            self._run.was_stopped = True
            self._run.stop.set()

    def _next_point(self) -> int:
        """A test at once, at each later multiple of the interval, and at the end."""
        config = self._run.config
        return min((self._tested // config.test_interval + 1) * config.test_interval, config.last_point)

    def _reach(self, until: int, meter: Meter) -> bool:
        """Trains until every member is there. False if asked to stop first."""
        while not self._run.stop.is_set():
            if time.monotonic() - self._saved_at >= self._run.config.checkpoint_interval_s:
                self._save()
            t_env, diverged = self._counts()
            if ((t_env >= until) | diverged).all():
                return True
            self._trainer.advance(until)
            self._run.stop.has_unsaved_work = True
            meter.update(self._counts()[0][~diverged].tolist(), tested=False)
        return False

    def _counts(self) -> tuple[np.ndarray, np.ndarray]:
        return self._program.mesh.gather((self._trainer.state.t_env, self._trainer.state.diverged))

    def _save(self) -> None:
        if self._checkpoints:
            progress = Progress(
                self._tested, len(self._rows), time.time() - self._run.started, self._run.was_stopped
            )
            self._checkpoints.save(self._program, self._trainer.state, progress)
        self._saved_at, self._run.stop.has_unsaved_work = time.monotonic(), False

    def _begin(self) -> None:
        """The first writes, once nothing is left to refuse the run."""
        run, folder = self._run, self._run.folder
        if not (folder and self._checkpoints):
            return
        if run.resumed:
            folder.write_provenance(run.config, folder.provenance() | run.resumed)
            folder.write_config(run.config)
            run.resumed = {}
        if self._point:
            self._point.set_damaged_aside()
        if self._rows_ahead:  # of the checkpoint: they will come again
            folder.append(self._rows_ahead, "superseded_metrics.jsonl")
            ahead = set(map(id, self._rows_ahead))
            run.rows = [row for row in run.rows if id(row) not in ahead]
        folder.replace_rows(run.rows)
        if not self._point:  # so that a run with rows always has a state to go on from
            self._checkpoints.save_state(self._program, self._trainer.state, Progress())

    def _test(self, meter: Meter) -> list[Row] | None:
        """Records a row for each member that has moved on, and starts the sums afresh."""
        run, trainer, program = self._run, self._trainer, self._program
        if (tests := trainer.test()) is None:
            return None
        run.stop.has_unsaved_work = True
        small = program.mesh.gather(trainer.state._replace(learner=None, replay=None))  # type: ignore[arg-type]
        latest = {Member.of(row): row for row in self._rows}
        rows = []
        for index, member in enumerate(self._members):
            test, own = entry((tests, small), index)
            if member in latest and latest[member]["t_env"] == own.t_env:
                continue  # it has stopped, or passed this point already
            row = member.fields | {"t_env": int(own.t_env), "episode": int(own.episode)}
            row["wall_s"] = round(time.time() - run.started, 2)
            if own.diverged:
                culprits = [name for name, value in own.stats.items() if not np.isfinite(value)]
                row |= {"diverged": True, "not_finite": culprits or ["weights"]}
            else:
                row |= run.loop.learning_stats(own) | episode_stats(own.sums) | episode_stats(test, "test_")
                row |= trainer.source.counts(index)
                row |= update_stats(own.stats, taken=row) if own.updates else {}
            rows.append(row)
        if run.folder:  # first, so that no checkpoint counts rows that the file lacks
            run.folder.append(rows)
        trainer.state = trainer.state._replace(
            sums=program.mesh.spread(jax.tree.map(np.zeros_like, small.sums))
        )
        self._rows += rows
        run.rows += rows
        self._announce(rows, meter)
        return rows

    def _announce(self, rows: list[Row], meter: Meter) -> None:
        for row in rows:
            if row.get("diverged"):
                what = f"an update's {', '.join(row['not_finite'])} became infinite or NaN"
                print(f"{Member.of(row)} diverged at step {row['t_env']:,}: {what}. It has stopped.")
        if sound := [row for row in rows if not row.get("diverged")]:
            metric = headline_metric(counts_wins(origin_of(self._run.config, self._run.loop.env)), self._rows)
            latest = {Member.of(row): row[metric] for row in self._rows if metric in row}  # the diverged too
            meter.set_score(metric, float(np.median(list(latest.values()))))
            meter.update([row["t_env"] for row in sound], tested=True)
