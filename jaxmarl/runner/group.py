"""The members that train at once, from their start or checkpoint to the end: train, test, record, save."""

import contextlib
import copy
import dataclasses
import itertools
import time
from collections.abc import Iterator, Sequence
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
from jaxmarl.runner.tasks import Task
from jaxmarl.storage.checkpoints import Kept, Progress, ResumePoint, Weights
from jaxmarl.storage.metrics import Row, episode_stats, update_stats
from jaxmarl.storage.provenance import headline_metric, origin_of
from jaxmarl.storage.run_folder import SUPERSEDED, RunFolder
from jaxmarl.storage.steps import clock_of, row_at
from jaxmarl.training.loop import TrainState
from jaxmarl.training.program import Program
from jaxmarl.training.rotation import Rotation
from jaxmarl.training.trainer import Trainer, device_source, pool_source

_Whose = tuple[Member, str | None]  # and on which map, where a run has several
_SHARE_OF_SAVING = 0.04  # of the time. With the first and the last save, a long run stays within 5%


def wait_after_save(save_s: float, interval_s: float) -> float:
    """An interval of 0 asks for a save at every chance."""
    return interval_s and max(interval_s, save_s / _SHARE_OF_SAVING - save_s)


@dataclasses.dataclass
class Opened:
    """What a run has before it trains."""

    folder: RunFolder | None
    start: list[Weights] | None  # from `checkpoint_path`, for each trained map
    rows: list[Row] = dataclasses.field(default_factory=list)  # of all groups; they add theirs
    resume_points: dict[int, ResumePoint] = dataclasses.field(default_factory=dict)  # by group
    provenance: dict[str, Any] | None = None  # a resumed run's next `run.json`, until it is written
    earlier_s: float = 0
    kept: Kept = dataclasses.field(default_factory=dict)


class Run(NamedTuple):
    """What the groups share."""

    config: Config
    tasks: list[Task]
    opened: Opened
    stop: Stop
    started: float  # the `time.time()` from which `wall_s` counts


class Group:
    def __init__(self, run: Run, index: int, members: Sequence[Member], start: list[Weights] | None) -> None:
        self._run, self._index, self._members, self._folder = run, index, members, run.opened.folder
        self._checkpoints = self._folder.checkpoints(index) if self._folder else None
        self._point = run.opened.resume_points.get(index)
        progress, known = self._point.progress if self._point else Progress(), set(members)
        own = [row for row in run.opened.rows if Member.of(row) in known] if self._point else []
        self._rows, self._rows_ahead = own[: progress.rows], own[progress.rows :]
        self._maps = [task.loop.env.name for task in run.tasks] if len(run.tasks) > 1 else [None]
        self._latest_tests, self._divergences = dict[_Whose, Row](), dict[_Whose, Row]()
        self._remember(self._rows)
        self._tested, self._kept, self._was_stopped = progress.tested, progress.kept, False
        self._saved: Progress | None = None
        self._next_save = time.monotonic() + run.config.checkpoint_interval_s
        self._rotation = self._start(start)

    def _start(self, start: list[Weights] | None) -> Rotation:
        run, trainers, only_tested = self._run, list[Trainer](), list[EpisodeSource]()
        seeds, settings = [x.seed for x in self._members], [x.settings for x in self._members]
        for map, task in enumerate(run.tasks):
            program = Program(task.loop, seeds, run.config.deterministic, settings)
            if not task.is_trained:
                state = trainers[0].state
            elif self._point:
                state = self._point.restore(program, map)
            else:
                state = program.init(map)
                state = program.with_weights(state, *start[map]) if start else state
            source: EpisodeSource = device_source(program)
            if task.pool:
                explores = task.is_trained and not task.loop.dataset
                source = pool_source(program, state, task.pool, run.config.strict, run.stop, explores)
            if task.is_trained:
                trainers.append(Trainer(program, state, source))
            else:
                only_tested.append(source)
        return Rotation(trainers, only_tested)

    def train(self, meter: Meter) -> Weights:
        run, rotation = self._run, self._rotation
        with open_sinks(run.config, self._folder, self._members, self._rows_ahead) as sinks:
            self._begin()
            sinks.begin(self._rows)
            try:
                while self._tested < run.config.last_point and not self._was_stopped:
                    until = self._next_point()
                    is_there = self._keep_weights(until, meter) and self._reach(until, meter)
                    if not is_there or (rows := self._test(until, meter)) is None:
                        break
                    sinks.send(rows)
                    clock, diverged = rotation.counts()
                    self._tested = run.config.last_point if diverged.all() else until or int(clock.max())
                    self._call_back(rows)
                    if until == 0 < run.config.last_point:  # so that the folder has weights from the start
                        self._save()
            except Exception:
                rotation.close()
                with contextlib.suppress(Exception):  # the failure may have taken the state along
                    self._save()
                raise
            finally:
                rotation.close()
        self._save()
        if self._tested < run.config.last_point and not (self._was_stopped or run.stop.ends_process):
            self._test(None, meter)  # after the checkpoint, so that a resumed run has no trace of it
        return Weights.of(rotation.states)

    def _keep_weights(self, until: int, meter: Meter) -> bool:
        """At each multiple of `save_model_interval` up to `until`. False if asked to stop first."""
        interval = self._run.config.save_model_interval
        while interval and (step := (max(self._kept, self._tested, 0) // interval + 1) * interval) <= until:
            if not self._reach(step, meter):
                return False
            weights = Weights.of(self._rotation.states)
            kept = self._checkpoints.keep(step, weights) if self._checkpoints else weights
            self._run.opened.kept[self._index, step], self._kept = kept, step
        return True

    def _call_back(self, new_rows: list[Row]) -> None:
        """It gets a row for each member and map. Only True stops: it may return whatever came last."""
        if not (new_rows and (callback := self._run.config.callback)):
            return
        steps, step = {Member.of(row): row["step"] for row in new_rows}, int(new_rows[0]["step"])
        rows = [
            row_at(steps.get(x[0], step), self._latest_tests.get(x, {}), self._divergences.get(x))
            for x in itertools.product(self._members, self._maps)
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
            clock, diverged = self._rotation.counts()
            if ((clock >= until) | diverged).all():
                return True
            self._rotation.advance(until)
            self._run.stop.has_unsaved_work = True
            meter.update(self._rotation.counts()[0][~diverged].tolist(), tested=False)
        return False

    def _save(self) -> None:
        """Does nothing if nothing has changed, as when a signal came during the last save."""
        stop, interval = self._run.stop, self._run.config.checkpoint_interval_s
        progress = Progress(self._tested, len(self._rows), was_stopped=self._was_stopped, kept=self._kept)
        if self._checkpoints and (stop.has_unsaved_work or progress != self._saved):
            wall_s = time.time() - self._run.started
            jax.block_until_ready([state for _, state in self._rotation.states])
            begun = time.monotonic()
            with stop.saving():
                self._checkpoints.save(self._rotation.states, progress._replace(wall_s=wall_s))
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
            self._checkpoints.save_state(self._rotation.states, Progress())

    def _test(self, step: int | None, meter: Meter) -> list[Row] | None:
        """Records a row for each map of each member that has moved on, and starts the sums afresh.

        Args:
            step: at which the test was planned, or None where the run is interrupted.
            meter: shows the progress.
        """
        rotation, (clock, diverged), first = self._rotation, self._rotation.counts(), self._maps[0]
        latest = {member: clock_of(row) for (member, _), row in self._latest_tests.items()}
        due = [
            index
            for index, member in enumerate(self._members)
            if (member, first) not in self._divergences and latest.get(member) != clock[index]
        ]
        if not due:
            return []
        if (tests := rotation.test()) is None:
            return None
        self._run.stop.has_unsaved_work = True
        large: dict[str, Any] = dict.fromkeys(("learner", "replay", "league"))
        small = rotation.mesh.gather([state._replace(**large) for _, state in rotation.states])
        steps = np.full_like(clock, step or clock[~diverged].min(initial=clock.max()))
        if step == 0:  # members that start from earlier weights may be far apart
            steps = np.maximum(steps, clock - clock % self._run.config.test_interval)
        rows = [row for i in due for row in self._rows_of(i, int(steps[i]), *entry((tests, small), i))]
        if self._folder:  # first, so that no checkpoint counts rows that the file lacks
            self._folder.append(rows)
        rotation.start_sums_afresh(diverged | np.any([test[INVALID] > 0 for test in tests], axis=0))
        self._rows += rows
        self._run.opened.rows += rows
        self._remember(rows)
        self._announce(rows, meter)
        return rows

    def _rows_of(self, index: int, step: int, tests: list[Sums], states: list[TrainState]) -> Iterator[Row]:
        """One member's, from its tests on each map and its state on each trained one."""
        clock, has_dataset = int(states[0].t_env), bool(self._run.config.dataset)
        counters = {"t_env": 0, "updates": clock} if has_dataset else {"t_env": clock}
        wall_s, culprits = round(time.time() - self._run.started, 2), _not_finite(tests, states)
        for map, (name, task, test) in enumerate(zip(self._maps, self._run.tasks, tests, strict=True)):
            own = states[map] if task.is_trained else None
            row = self._members[index].fields | ({"map": name} if name else {}) | {"step": step} | counters
            row |= {"episode": int(own.episode) if own and not has_dataset else 0, "wall_s": wall_s}
            if culprits:
                yield row | {"diverged": True, "not_finite": culprits}
                continue
            row |= task.loop.learning_stats(own) | episode_stats(own.sums) if own else {}
            row |= episode_stats(test, "test_") | self._rotation.sources[map].counts(index)
            has_learnt = own and own.updates > task.loop.algo.pretraining_updates
            yield row | (update_stats(own.stats, taken=row) if own and has_learnt else {})

    def _remember(self, rows: list[Row]) -> None:
        for row in rows:
            (self._divergences if row.get("diverged") else self._latest_tests)[
                Member.of(row), row.get("map")
            ] = row

    def _announce(self, rows: list[Row], meter: Meter) -> None:
        for row in rows[:: len(self._maps)]:
            if culprits := ", ".join(row.get("not_finite", ())):
                what = f"an update's {culprits} became infinite or NaN"
                if culprits in ("explore", "exploit"):
                    what = f"{culprits} gave probabilities that are negative, infinite or NaN"
                print(f"{Member.of(row)} diverged at step {clock_of(row):,}: {what}. It has stopped.")
        if sound := [row for row in rows[:: len(self._maps)] if not row.get("diverged")]:
            metric = headline_metric(origin_of(self._run.config, self._run.tasks[0].loop.env))
            trained = self._maps[: len(self._rotation.trainers)]
            scores = [row[metric] for (_, map), row in self._latest_tests.items() if map in trained]
            meter.set_score(metric, float(np.median(scores)))
            meter.update([clock_of(row) for row in sound], tested=True)


def _not_finite(tests: list[Sums], states: list[TrainState]) -> list[str]:
    """What has stopped a member, if anything has."""
    if any(state.sums[INVALID] for state in states):
        return ["explore"]
    if not states[0].diverged:
        return ["exploit"] * any(test[INVALID] for test in tests)
    names = (name for state in states for name, value in state.stats.items() if not np.isfinite(value))
    return list(dict.fromkeys(names)) or ["weights"]
