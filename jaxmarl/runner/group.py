"""The members that train at once, from their start or checkpoint to the end: train, test, record, save."""

import contextlib
import copy
import dataclasses
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxmarl.acting.source import EpisodeSource
from jaxmarl.config.members import Member
from jaxmarl.config.run_config import Config
from jaxmarl.data.episodes import INVALID, Sums
from jaxmarl.data.trees import entry
from jaxmarl.runner.interrupts import Stop
from jaxmarl.runner.progress import Meter
from jaxmarl.runner.sinks import open_sinks
from jaxmarl.storage.checkpoints import Progress, ResumePoint, Weights
from jaxmarl.storage.metrics import Row, episode_stats, update_stats
from jaxmarl.storage.provenance import headline_metric, origin_of
from jaxmarl.storage.run_folder import SUPERSEDED, RunFolder
from jaxmarl.storage.steps import row_at
from jaxmarl.training.loop import Loop, TrainState
from jaxmarl.training.program import Program
from jaxmarl.training.trainer import Trainer, device_source, pool_source
from jaxmarl_envs.pool.pool import Pool

_SHARE_OF_SAVING = 0.04  # of the time. With the first and the last save, a long run stays within 5%


def wait_after_save(save_s: float, interval_s: float) -> float:
    """An interval of 0 asks for a save at every chance."""
    return interval_s and max(interval_s, save_s / _SHARE_OF_SAVING - save_s)


@dataclasses.dataclass
class Opened:
    """What a run has before it trains."""

    folder: RunFolder | None
    start: Weights | None  # from `checkpoint_path`
    rows: list[Row] = dataclasses.field(default_factory=list)  # of all groups; they add theirs
    resume_points: dict[int, ResumePoint] = dataclasses.field(default_factory=dict)  # by group
    provenance: dict[str, Any] | None = None  # a resumed run's next `run.json`, until it is written
    earlier_s: float = 0


class Run(NamedTuple):
    """What the groups share."""

    config: Config
    loop: Loop
    pool: Pool | None
    opened: Opened
    stop: Stop
    started: float  # the `time.time()` from which `wall_s` counts


class Group:
    def __init__(self, run: Run, index: int, members: Sequence[Member], start: Weights | None) -> None:
        self._run, self._members, config = run, members, run.config
        self._folder = run.opened.folder
        self._checkpoints = self._folder.checkpoints(index) if self._folder else None
        seeds, settings = [member.seed for member in members], [member.settings for member in members]
        self._program = program = Program(run.loop, seeds, config.deterministic, settings)
        self._point = run.opened.resume_points.get(index)
        if self._point:
            state, progress = self._point.restore(program), self._point.progress
        else:
            state, progress = program.init(), Progress()
            state = program.with_weights(state, *start) if start else state
        known = set(members)
        own = [row for row in run.opened.rows if Member.of(row) in known] if self._point else []
        self._rows, self._rows_ahead = own[: progress.rows], own[progress.rows :]
        self._latest_tests = {Member.of(row): row for row in self._rows if not row.get("diverged")}
        self._divergences = {Member.of(row): row for row in self._rows if row.get("diverged")}
        self._tested, self._was_stopped = progress.tested, False
        self._saved: Progress | None = None
        self._next_save = time.monotonic() + config.checkpoint_interval_s
        source: EpisodeSource = device_source(program)
        if run.pool:
            source = pool_source(program, state, run.pool, config.strict, run.stop)
        self._trainer = Trainer(program, state, source)

    def train(self, meter: Meter) -> Weights:
        run, trainer = self._run, self._trainer
        with open_sinks(run.config, self._folder, self._members, self._rows_ahead) as sinks:
            self._begin()
            sinks.begin(self._rows)
            try:
                while self._tested < run.config.last_point and not self._was_stopped:
                    until = self._next_point()
                    if not self._reach(until, meter) or (rows := self._test(until, meter)) is None:
                        break
                    sinks.send(rows)
                    t_env, diverged = self._counts()
                    self._tested = run.config.last_point if diverged.all() else until or int(t_env.max())
                    self._call_back(rows)
                    if until == 0 < run.config.last_point:  # so that the folder has weights from the start
                        self._save()
            except Exception:
                trainer.source.close()
                with contextlib.suppress(Exception):  # the failure may have taken the state along
                    self._save()
                raise
            finally:
                trainer.source.close()
        self._save()
        if self._tested < run.config.last_point and not (self._was_stopped or run.stop.ends_process):
            self._test(None, meter)  # after the checkpoint, so that a resumed run has no trace of it
        return Weights(*self._program.mesh.gather((trainer.state.learner.params, trainer.state.t_env)))

    def _call_back(self, new_rows: list[Row]) -> None:
        """It gets a row for every member. Only True stops the group: it may return whatever came last."""
        if not (new_rows and (callback := self._run.config.callback)):
            return
        steps, step = {Member.of(row): row["step"] for row in new_rows}, int(new_rows[0]["step"])
        rows = [
            row_at(steps.get(x, step), self._latest_tests.get(x, {}), self._divergences.get(x))
            for x in self._members
        ]
        answer = callback(copy.deepcopy(rows))
        self._was_stopped = (answer is True or getattr(answer, "dtype", None) == np.bool_) and bool(answer)

    def _next_point(self) -> int:
        """A test at once, at each later multiple of the interval, and at the end."""
        config = self._run.config
        return min((self._tested // config.test_interval + 1) * config.test_interval, config.last_point)

    def _reach(self, until: int, meter: Meter) -> bool:
        """Trains until every member is there. False if asked to stop first."""
        while not self._run.stop.is_set():
            if self._run.stop.has_unsaved_work and time.monotonic() >= self._next_save:
                self._save()
                continue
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
        """Does nothing if nothing has changed, as when a signal came during the last save."""
        stop, interval = self._run.stop, self._run.config.checkpoint_interval_s
        progress = Progress(self._tested, len(self._rows), was_stopped=self._was_stopped)
        if self._checkpoints and (stop.has_unsaved_work or progress != self._saved):
            wall_s = time.time() - self._run.started
            state, begun = jax.block_until_ready(self._trainer.state), time.monotonic()
            with stop.saving():
                self._checkpoints.save(self._program, state, progress._replace(wall_s=wall_s))
            interval = wait_after_save(time.monotonic() - begun, interval)
        self._saved, self._next_save, stop.has_unsaved_work = progress, time.monotonic() + interval, False

    def _begin(self) -> None:
        """The first writes, once nothing is left to refuse the run."""
        config, opened, folder = self._run.config, self._run.opened, self._folder
        if not (folder and self._checkpoints):
            return
        if self._point:
            self._point.set_damaged_aside()
        if self._rows_ahead:  # of the checkpoint: they will come again
            folder.append(self._rows_ahead, SUPERSEDED)
            ahead = set(map(id, self._rows_ahead))
            opened.rows = [row for row in opened.rows if id(row) not in ahead]
        if (
            opened.provenance or self._rows_ahead or not opened.rows
        ):  # this also drops a line that was cut off
            folder.replace_rows(opened.rows)
        if opened.provenance:
            folder.write_provenance(config, opened.provenance)
            folder.write_config(config)
            opened.provenance = None
        if not self._point:  # so that a run with rows always has a state to go on from
            self._checkpoints.save_state(self._program, self._trainer.state, Progress())

    def _test(self, step: int | None, meter: Meter) -> list[Row] | None:
        """Records a row for each member that has moved on, and starts the sums afresh.

        Args:
            step: at which the test was planned, or None where the run is interrupted.
            meter: shows the progress.
        """
        trainer, mesh, (t_env, diverged) = self._trainer, self._program.mesh, self._counts()
        due = [
            index
            for index, member in enumerate(self._members)
            if member not in self._divergences
            and self._latest_tests.get(member, {}).get("t_env") != t_env[index]
        ]
        if not due:
            return []
        if (tests := trainer.test()) is None:
            return None
        self._run.stop.has_unsaved_work = True
        small = mesh.gather(trainer.state._replace(learner=None, replay=None))  # type: ignore[arg-type]
        steps = np.full_like(t_env, step or t_env[~diverged].min(initial=t_env.max()))
        if step == 0:  # members that start from earlier weights may be far apart
            steps = np.maximum(steps, t_env - t_env % self._run.config.test_interval)
        rows = [self._row(index, int(steps[index]), *entry((tests, small), index)) for index in due]
        if self._folder:  # first, so that no checkpoint counts rows that the file lacks
            self._folder.append(rows)
        sums, diverged = mesh.spread(
            (jax.tree.map(np.zeros_like, small.sums), diverged | (tests[INVALID] > 0))
        )
        trainer.state = trainer.state._replace(sums=sums, diverged=diverged)
        self._rows += rows
        self._run.opened.rows += rows
        for row in rows:
            (self._divergences if row.get("diverged") else self._latest_tests)[Member.of(row)] = row
        self._announce(rows, meter)
        return rows

    def _row(self, index: int, step: int, test: Sums, own: TrainState) -> Row:
        row = self._members[index].fields | {
            "step": step,
            "t_env": int(own.t_env),
            "episode": int(own.episode),
        }
        row["wall_s"] = round(time.time() - self._run.started, 2)
        if own.sums[INVALID] or (test[INVALID] and not own.diverged):
            return row | {"diverged": True, "not_finite": ["explore" if own.sums[INVALID] else "exploit"]}
        if own.diverged:
            culprits = [name for name, value in own.stats.items() if not np.isfinite(value)]
            return row | {"diverged": True, "not_finite": culprits or ["weights"]}
        row |= self._run.loop.learning_stats(own) | episode_stats(own.sums) | episode_stats(test, "test_")
        row |= self._trainer.source.counts(index)
        return row | (update_stats(own.stats, taken=row) if own.updates else {})

    def _announce(self, rows: list[Row], meter: Meter) -> None:
        for row in rows:
            if culprits := ", ".join(row.get("not_finite", ())):
                what = f"an update's {culprits} became infinite or NaN"
                if culprits in ("explore", "exploit"):
                    what = f"{culprits} gave probabilities that are negative, infinite or NaN"
                print(f"{Member.of(row)} diverged at step {row['t_env']:,}: {what}. It has stopped.")
        if sound := [row for row in rows if not row.get("diverged")]:
            metric = headline_metric(origin_of(self._run.config, self._run.loop.env))
            meter.set_score(metric, float(np.median([row[metric] for row in self._latest_tests.values()])))
            meter.update([row["t_env"] for row in sound], tested=True)
