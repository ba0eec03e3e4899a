"""What a run leaves: its metrics and each seed's weights."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from jaxmarl.acting.evaluation import require_fit
from jaxmarl.acting.pool_launch import learn_sizes
from jaxmarl.algorithms.value_based import ValueBased
from jaxmarl.api.game_table import GameTable, learnt_table
from jaxmarl.api.policy import Policy
from jaxmarl.config.fork_keys import our_name
from jaxmarl.config.members import Member
from jaxmarl.config.presets import METHOD_FLAGS
from jaxmarl.data.trees import Params, entry
from jaxmarl.reporting.smoothing import checked_smoothing
from jaxmarl.runner.loading import load_run
from jaxmarl.runner.trained_run import TrainedRun
from jaxmarl.storage.metrics import RETURN, WIN_RATE, Row, metric_name
from jaxmarl.storage.provenance import map_names, place_of, plays_smac
from jaxmarl.storage.run_record import RunRecord
from jaxmarl.storage.steps import clock_of
from jaxmarl.storage.stored_settings import comparable
from jaxmarl.training.debugging import eager_update
from jaxmarl_common.code_digest import digest
from jaxmarl_common.errors import InputError, require, unknown_name
from jaxmarl_envs.contract import AnyEnvironment
from jaxmarl_envs.games import StagedGame
from jaxmarl_envs.identity import smacs_task_arguments
from jaxmarl_envs.smac.task import is_task_key

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes


class Result:
    """Made by `train` and `load`. Where a method takes a seed, the default is the run's first.

    Attributes:
        metrics: the rows of `metrics.jsonl`.
        folder: the run folder, if there is one.
    """

    def __init__(self, run: TrainedRun) -> None:
        self._trained, self._headline = run, run.headline
        self.metrics: list[Row] = run.rows
        self.folder: Path | None = run.folder

    @property
    def seeds(self) -> list[int]:
        """The seeds that were trained, in ascending order."""
        return sorted({member.seed for member in self._trained.members})

    @property
    def variants(self) -> list[dict[str, float]]:
        """A sweep's combinations of values, or one empty one."""
        return [
            dict(each) for each in dict.fromkeys(tuple(m.settings.items()) for m in self._trained.members)
        ]

    @property
    def maps(self) -> list[str]:
        """The names of the trained maps, and then of those that were only tested."""
        return map_names(self._trained.origin)

    @property
    def kept_steps(self) -> list[int]:
        """The steps at which `save_model_interval` has kept the weights."""
        return self._trained.kept_steps()

    @property
    def record(self) -> RunRecord:
        """The settings, provenance and metrics, as `jaxmarl.report` reads them."""
        return self._run.record

    def variant(self, values: Mapping[str, float] | None = None, /, **named: float) -> "Result":
        """The part of a sweep with some values, as in `variant(lr=1e-3)` or `variant({"mixer.reg": 0.1})`."""
        cls = type(self._trained.config.algo)
        wanted = {our_name(key, cls): value for key, value in {**(values or {}), **named}.items()}
        parts = [
            part for part in map(Result, self._run.by_variant()) if wanted.items() <= part.variants[0].items()
        ]
        require(len(parts) == 1, f"{wanted} must pick one of the variants {self.variants}")
        return parts[0]

    def on(self, map: str) -> "Result":
        """The part of one of `maps`: its metrics and its networks, with policies that play there."""
        if map not in self.maps:
            raise unknown_name("map of this run", map, self.maps)
        run, config = self._run, self._run.config.without_self_play()
        part = run.by_map()[self.maps.index(map)]
        given = {env.name: each for env, each in zip(config.make_envs(), config.maps, strict=True)}
        return Result(part if run.env.name == map else part.playing(given.get(map, map)))

    def final(self, metric: str | None = None) -> dict[int, float]:
        """Each seed's last value of a metric. With several maps, that is its mean over the trained ones.

        Args:
            metric: by default the win rate, or in an environment of your own the return.
        """
        metric = metric or self._headline
        self._require_one_variant()
        self._require_metric(metric)
        rows = [
            row for row in self.metrics if row.get("map") not in self._trained.origin.get("test_maps", ())
        ]
        last = {(row["seed"], row.get("map")): row[metric] for row in rows if metric in row}
        by_seed = dict[int, list[float]]()
        for (seed, _), value in last.items():
            by_seed.setdefault(seed, []).append(value)
        return {seed: float(np.mean(values)) for seed, values in by_seed.items()}

    def to_pandas(self) -> "pandas.DataFrame":
        """The metrics, with a row for each seed, test and map, and a column for each swept setting.

        The column `step` is the same for all seeds, so it is the one to group by, and `t_env` is the step
        at which a seed was really tested. A seed that has `diverged` keeps the values of its last test.
        """
        import pandas

        logged, rows = set().union(*self.metrics), []
        for row in self._run.aligned_rows:
            swept = Member.of(row).settings
            first = {"seed": row["seed"]} | {f"algo.{x}" if x in logged else x: swept[x] for x in swept}
            values = {key: value for key, value in row.items() if key not in ("variant", "not_finite")}
            rows.append(first | {"step": row["step"]} | values | {"diverged": bool(row.get("diverged"))})
        return pandas.DataFrame(rows)

    def params(self, seed: int | None = None, *, step: int | None = None) -> dict[str, Params]:
        """A seed's weights by network ("agent", "mixer" and so on), each as Flax's `params` collection.

        Args:
            seed: one of `seeds`.
            step: one of `kept_steps`. By default the weights are the latest.
        """
        return entry(self._one(seed, step).own_weights.params, 0)

    def policy(
        self,
        seed: int | None = None,
        map: str | os.PathLike[str] | AnyEnvironment | None = None,
        *,
        step: int | None = None,
    ) -> Policy:
        """A seed's trained agents.

        Args:
            seed: one of `seeds`.
            map: where they are to play, if not on the run's own map. Their weights must fit it.
            step: one of `kept_steps`. By default they have the latest weights.
        """
        run = self._one(seed, step)
        return Policy(run if map is None else run.playing(map))

    def debug(self, seed: int | None = None) -> dict[str, float]:
        """Like `jaxmarl.debug`, with a seed's trained weights as both the online and the target ones.

        A result holds weights only, so `learner.state` is that of `init_state`, and the episode is a new one.
        """
        run, member = self._trained, self._member(seed)
        run.require_code(*run.absent.keys() - {"optimizer", "lr", "critic_lr"})
        params, t_env = entry(run.own_weights, run.members.index(member))
        learn_sizes(run.env, run.config.pool)
        return eager_update(run.env, run.algo_of(member), run.config.pool, member.seed, params, int(t_env))

    def table(self, seed: int | None = None) -> GameTable:
        """A Q-learner's value of each joint action, on "matrix" or "two_step". It prints as a table."""
        env, algo = self._trained.env, self._trained.algo_of(self._member(seed))
        if not (isinstance(env, StagedGame) and isinstance(algo, ValueBased)):
            raise InputError('a table needs a Q-learner, trained on "matrix" or "two_step"')
        self._trained.require_code("algo", "mixer")
        require_fit(env, algo, self.params(seed)["agent"])
        return learnt_table(env, algo, self.params(seed))

    def export_pymarl(self, folder: str | os.PathLike[str], seed: int | None = None) -> Path:
        """Writes `<folder>/<step>/agent.th` and the rest: a `checkpoint_path` for PyMARL.

        With Yu et al.'s networks it also writes `actor.pt` and `critic.pt`: a `--model_dir` for their code.

        Returns:
            The folder that holds the files.
        """
        return self._trained.export_pymarl(self._member(seed), Path(folder).expanduser())

    def plot(
        self, *others: "Result", metric: str | None = None, smooth: int = 1, ax: "Axes | None" = None
    ) -> "Axes":
        """Draws the median over seeds and its 25–75% band. A seed that diverged keeps its last value.

        Args:
            others: results to draw beside this one.
            metric: any logged statistic. By default that of `final`.
            smooth: the number of tests that each point averages. The axis then says so.
            ax: where to draw. By default a new figure.

        Returns:
            The axes.
        """
        from jaxmarl.reporting.labels import labels_of
        from jaxmarl.reporting.plotting import clock_name, draw_runs
        from jaxmarl.reporting.tasks import method_and_task

        smooth = checked_smoothing(smooth)
        metric = metric or (WIN_RATE if all(r._headline == WIN_RATE for r in (self, *others)) else RETURN)
        for result in (self, *others):
            result._require_metric(metric)
        results = [part for result in (self, *others) for part in result._split() if part._logs(metric)]
        if ax is None:
            import matplotlib.pyplot as plt

            ax = plt.subplots(figsize=(6, 4), layout="constrained")[1]
        places = list(dict.fromkeys(result._place for result in results))
        entries = []
        for r in results:
            method, task = method_and_task(comparable(r.record.stored), plays_smac(r._trained.origin))
            entries.append(
                (r._trained.config.label, r._place, method | task | dict(r._trained.members[0].variant))
            )
        distinct = [entry for i, entry in enumerate(entries) if entry not in entries[:i]]
        short = [label.without_engine for label in labels_of(distinct)]
        labels = [
            f"{short[distinct.index(entry)]} ({r._seed_count})" + f" on {r._place}" * (len(places) > 1)
            for r, entry in zip(results, entries, strict=True)
        ]
        codes = [digest(result._trained.identity)[:6] for result in results]
        runs = []
        for label, code, result in zip(labels, codes, results, strict=True):
            # An edited mixer or map keeps its name, so its digest has to tell the curves apart.
            is_ambiguous = any(x == label and y != code for x, y in zip(labels, codes, strict=True))
            runs.append((label + f" [{code}]" * is_ambiguous, result._run.aligned_rows))
        draw_runs(ax, runs, metric, title=places[0] if len(places) == 1 else "", smooth=smooth)
        ax.set_xlabel(clock_name(result._trained.config.clock for result in results))
        return ax

    def __repr__(self) -> str:
        return "\n".join(part._summary() for part in self._split())

    def _summary(self) -> str:
        if not any(RETURN in row for row in self.metrics):
            return f"{self._label} on {self._place}, not yet tested"
        scores, returns = self.final(), np.median(list(self.final(RETURN).values()))
        form = ".0%" if self._headline == WIN_RATE else ".2f"
        low, median, high = (format(x, form) for x in np.percentile(list(scores.values()), [25, 50, 75]))
        each = [
            f"{seed}: {'diverged' if seed in self._diverged else format(x, form)}"
            for seed, x in scores.items()
        ]
        return (
            f"{self._label} on {self._place}, {max(map(clock_of, self.metrics)):,}"
            f" {self._trained.config.clock} in {self.metrics[-1]['wall_s']:.0f} s\n"
            f"median {metric_name(self._headline)} {median} (25-75%: {low} to {high})"
            + f", median test return {returns:.2f}" * (self._headline == WIN_RATE)
            + f"\nby seed: {', '.join(each)}"
        )

    @property
    def _run(self) -> TrainedRun:
        """With the metrics as they are now, since a user may have filtered them."""
        return dataclasses.replace(self._trained, rows=self.metrics)

    @property
    def _diverged(self) -> set[int]:
        return {row["seed"] for row in self.metrics if row.get("diverged")}

    @property
    def _place(self) -> str:
        """The map and the engine, and whatever makes the task another than the map's usual one."""
        run = self._trained
        flags = run.config.env_args | run.identity.get("env_args", {}) if plays_smac(run.origin) else {}
        changed = smacs_task_arguments(flags).items()
        task = ", ".join(
            f"{key}={value}" for key, value in changed if is_task_key(key) and key not in METHOD_FLAGS
        )
        return place_of(self._trained.origin) + f" with {task}" * bool(task)

    @property
    def _label(self) -> str:
        parts = [self._trained.members[0].variant_label, self._seed_count]
        return f"{self._trained.config.label} ({', '.join(filter(None, parts))})"

    @property
    def _seed_count(self) -> str:
        count = len(self.seeds)
        return f"{count} seed{'s' * (count > 1)}" + f", {len(self._diverged)} diverged" * bool(self._diverged)

    def _split(self) -> list["Result"]:
        return [Result(part) for variant in self._run.by_variant() for part in variant.by_map()]

    def _logs(self, metric: str) -> bool:
        return any(metric in row or row.get("diverged") for row in self.metrics)

    def _one(self, seed: int | None, step: int | None) -> TrainedRun:
        run = self._trained.only([self._member(seed)])
        return run if step is None else run.at_step(step)

    def _member(self, seed: int | None) -> Member:
        self._require_one_variant()
        require(seed is None or seed in self.seeds, f"seed {seed} is not one of this run's: {self.seeds}")
        return self._trained.members[0 if seed is None else self.seeds.index(seed)]

    def _require_one_variant(self) -> None:
        first = self._trained.members[0]
        example = first.variant_label if all(map(str.isidentifier, first.settings)) else first.settings
        require(len(self.variants) == 1, f"this is a sweep: choose first, as in .variant({example})")

    def _require_metric(self, metric: str) -> None:
        known = sorted({key for row in self.metrics for key in row} - {"variant", "map"})
        if metric not in known:
            raise unknown_name("metric", metric, known)


def load(folder: str | os.PathLike[str], **settings: object) -> Result:
    """Opens a run folder, at its latest weights. It never imports the modules that the folder names.

    Args:
        folder: the run folder.
        settings: your own `agent`, and a `map` that was an object or an import path, must be given again.
            Your own `mixer` and `algo` are needed only by the methods that call them. `map`, `backend`,
            `env_args` and `pool` also say where the policies are to play.

    Returns:
        The metrics, and each seed's weights.
    """
    return Result(load_run(folder, settings))
