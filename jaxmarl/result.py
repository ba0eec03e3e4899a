"""What a run leaves: its metrics and each seed's weights."""

import copy
import os
import warnings
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from jaxmarl import pymarl_checkpoint
from jaxmarl.algorithms.q_learning import ValueBased
from jaxmarl.config import Config, resolve
from jaxmarl.evaluation import require_fit
from jaxmarl.game_table import GameTable, learnt_table
from jaxmarl.members import Member, Variant
from jaxmarl.networks.agents import Params
from jaxmarl.policy import Policy
from jaxmarl.training.checkpoints import Weights
from jaxmarl.training.identity import Identity, modules_of, task_flags
from jaxmarl.training.metrics import RETURN, WIN_RATE, Row, by_seed, headline_metric, metric_name
from jaxmarl.training.provenance import counts_wins, origin_of, place_of
from jaxmarl.training.resume import over
from jaxmarl.training.run_folder import RunFolder
from jaxmarl_envs.code_digest import code_digest, digest
from jaxmarl_envs.contract import AnyEnvironment
from jaxmarl_envs.errors import InputError, require, unknown_name
from jaxmarl_envs.games import StagedGame
from jaxmarl_envs.registry import GAME_OPTIONS
from jaxmarl_envs.smac.flags import Flags


class Result:
    """Made by `train` and `load`. Where a method takes a seed, the default is the first.

    Attributes:
        metrics: the rows of `metrics.jsonl`.
        seeds: the run's seeds.
        variants: a sweep's combinations of values, or one empty one.
        folder: the run folder, if there is one.
    """

    def __init__(
        self,
        config: Config,
        env: AnyEnvironment,
        metrics: list[Row],
        weights: Weights,
        folder: Path | None,
        identity: Identity,
    ) -> None:
        self._config, self._env, self._weights = config, env, weights
        self._members = config.members[: len(weights.t_env)]
        self._origin, self._identity = origin_of(config, env), identity
        self._headline = headline_metric(counts_wins(self._origin), metrics)
        self.metrics, self.folder = metrics, folder

    @property
    def seeds(self) -> list[int]:
        return sorted({member.seed for member in self._members})

    @property
    def variants(self) -> list[dict[str, float]]:
        return [part._members[0].settings for part in self._split()]

    def variant(self, **values: float) -> "Result":
        """The part of a sweep with these values, such as `lr=1e-3`."""
        parts = [part for part in self._split() if values.items() <= part._members[0].settings.items()]
        require(len(parts) == 1, f"{values} must pick one of the variants {self.variants}")
        return parts[0]

    def final(self, metric: str | None = None) -> dict[int, float]:
        """Each seed's last value: by default its win rate, or its return if there is no notion of winning."""
        metric = metric or self._headline
        self._require_one_variant()
        self._require_metric(metric)
        return {seed: float(curve[-1, 1]) for seed, curve in by_seed(self.metrics, metric).items()}

    def params(self, seed: int | None = None) -> dict[str, Params]:
        """A seed's weights by network ("agent", "mixer" and so on), each as Flax's `params` collection."""
        return self._weights_of(seed).params

    def policy(self, seed: int | None = None) -> Policy:
        return Policy(self._env, self._config.algo, self.params(seed)["agent"], self._config.pool)

    def table(self, seed: int | None = None) -> GameTable:
        """A Q-learner's value of each joint action, on "matrix" or "two_step". It prints as a table."""
        env, algo = self._env, self._config.algo
        if not (isinstance(env, StagedGame) and isinstance(algo, ValueBased)):
            raise InputError('a table needs a Q-learner, trained on "matrix" or "two_step"')
        require_fit(env, algo, jax.tree.map(lambda x: x[None], self.params(seed)["agent"]))
        return learnt_table(env, algo, self.params(seed))

    def export_pymarl(self, folder: str | os.PathLike[str], seed: int | None = None) -> Path:
        """Writes `<folder>/<step>/agent.th` and the rest: a `checkpoint_path` for PyMARL."""
        params, step = self._weights_of(seed)
        path = Path(folder).expanduser() / str(step)
        pymarl_checkpoint.write(path, self._config.algo.with_settings(self._members[0].settings), params)
        return path

    def plot(self, *others: "Result", metric: str | None = None, ax: Any = None) -> Any:
        """Draws the median over seeds and its 25–75% band, beside any `others`. Returns the axes.

        The default metric is that of `final`. A seed that diverged keeps the value of its last test.
        """
        from jaxmarl.plotting import draw_runs

        metric = metric or (WIN_RATE if all(r._headline == WIN_RATE for r in (self, *others)) else RETURN)
        for result in (self, *others):
            result._require_metric(metric)
        results = [part for result in (self, *others) for part in result._split() if part.metrics]
        if ax is None:
            import matplotlib.pyplot as plt

            ax = plt.subplots(figsize=(6, 4), layout="constrained")[1]
        places = list(dict.fromkeys(result._place for result in results))
        labels = [r._label + f" on {r._place}" * (len(places) > 1) for r in results]
        runs = []
        for label, result in zip(labels, results, strict=True):  # an edited mixer or map keeps its name
            twins = {
                repr(other._identity) for same, other in zip(labels, results, strict=True) if same == label
            }
            runs.append((label + f" [{digest(result._identity)[:6]}]" * (len(twins) > 1), result.metrics))
        draw_runs(ax, runs, metric, title=places[0] if len(places) == 1 else "")
        return ax

    def __repr__(self) -> str:
        return "\n".join(part._summary() for part in self._split())

    def _summary(self) -> str:
        if not self.metrics:
            return f"{self._label} on {self._place}, not yet tested"
        scores, returns = self.final(), np.median(list(self.final(RETURN).values()))
        form = ".0%" if self._headline == WIN_RATE else ".2f"
        low, median, high = (format(x, form) for x in np.percentile(list(scores.values()), [25, 50, 75]))
        each = [
            f"{seed}: {'diverged' if seed in self._diverged else format(x, form)}"
            for seed, x in scores.items()
        ]
        return (
            f"{self._label} on {self._place}, {max(row['t_env'] for row in self.metrics):,} steps"
            f" in {self.metrics[-1]['wall_s']:.0f} s\n"
            f"median {metric_name(self._headline)} {median} (25-75%: {low} to {high})"
            + f", median test return {returns:.2f}" * (self._headline == WIN_RATE)
            + f"\nby seed: {', '.join(each)}"
        )

    @property
    def _diverged(self) -> set[int]:
        return {row["seed"] for row in self.metrics if row.get("diverged")}

    @property
    def _place(self) -> str:
        """The map and the engine, and whatever makes the task another than the map's usual one."""
        flags = self._config.env_args | self._identity.get("env_args", {})
        task = ", ".join(f"{key}={value}" for key, value in task_flags(flags).items() if hasattr(Flags, key))
        return place_of(self._origin) + f" with {task}" * bool(task)

    @property
    def _label(self) -> str:
        parts = [self._members[0].variant_label, f"{len(self.seeds)} seed{'s' * (len(self.seeds) > 1)}"]
        parts.append(f"{len(self._diverged)} diverged" * bool(self._diverged))
        return f"{self._config.label} ({', '.join(filter(None, parts))})"

    def _split(self) -> list["Result"]:
        return [self._part(variant) for variant in dict.fromkeys(m.variant for m in self._members)]

    def _part(self, variant: Variant) -> "Result":
        part, own = copy.copy(self), np.array([member.variant == variant for member in self._members])
        part._members = [member for member in self._members if member.variant == variant]
        part._weights = jax.tree.map(lambda x: x[own], self._weights)
        part.metrics = [row for row in self.metrics if Member.of(row).variant == variant]
        return part

    def _weights_of(self, seed: int | None) -> Weights:
        self._require_one_variant()
        require(seed is None or seed in self.seeds, f"seed {seed} is not one of this run's: {self.seeds}")
        return jax.tree.map(lambda x: x[0 if seed is None else self.seeds.index(seed)], self._weights)

    def _require_one_variant(self) -> None:
        if self._members[0].variant != self._members[-1].variant:
            raise InputError(
                f"this is a sweep: choose first, as in .variant({self._members[0].variant_label})"
            )

    def _require_metric(self, metric: str) -> None:
        known = sorted({key for row in self.metrics for key in row} - {"variant"})
        if metric not in known:
            raise unknown_name("metric", metric, known)


class _AbsentMixer(nn.Module):
    """Holds the place of a user's mixer in a loaded run. Acting and plotting do not need it."""

    description: str

    def __call__(self, *_: Any) -> Any:
        raise InputError(f"this needs the run's mixer: load it with mixer=, which was {self.description}")


def load(folder: str | os.PathLike[str], **settings: Any) -> Result:
    """Opens a run folder, at its latest weights.

    Args:
        settings: what the folder can only name: an `agent` or `mixer` module of your own, or a `map` that
            was an object or an import path. Nothing is imported on a folder's word. Also where its policies
            are to play: `backend`, `env_args` and `pool`.
    """
    run = RunFolder.open(folder)
    stored: dict[str, Any] = run.settings() | {"save_replay": False}
    for key in settings:
        allowed = ("map", "agent", "mixer", "backend", "env_args", "pool")
        if key.removeprefix("algo.").partition(".")[0] not in allowed:
            raise unknown_name("setting for a stored run", key, allowed)
    if stored.get("mixer") is not None:
        stored["mixer"] = _AbsentMixer(stored["mixer"])
    if stored["backend"] == "sc2" and settings.get("backend") == "sim":
        flags = {key: value for key, value in stored["env_args"].items() if key not in GAME_OPTIONS}
        stored |= {"env_args": flags, "pool": {}}
    config = resolve(over(stored, settings, ("agent",)))
    result = Result(config, config.make_env(), run.rows(), run.weights(), run.path, run.identity())
    result._origin = run.provenance()
    for key, module in modules_of(config).items():
        if (
            key in result._identity
            and not isinstance(module, _AbsentMixer)
            and code_digest(module) != result._identity[key]
        ):
            warnings.warn(
                f"the {key}'s code differs from that with which {run.path} was trained", stacklevel=2
            )
    return result
