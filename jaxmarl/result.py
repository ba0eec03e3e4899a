"""What a run leaves: its metrics and each seed's weights."""

import os
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from jaxmarl import pymarl_checkpoint
from jaxmarl.algorithms.q_learning import ValueBased
from jaxmarl.config import Config, resolve
from jaxmarl.game_table import GameTable, learnt_table
from jaxmarl.networks.agents import Params
from jaxmarl.policy import Policy
from jaxmarl.training.metrics import WIN_RATE, Row, by_seed
from jaxmarl.training.provenance import origin_of, place_of
from jaxmarl.training.run_folder import RunFolder
from jaxmarl_envs.contract import AnyEnvironment
from jaxmarl_envs.errors import InputError, require, unknown_name
from jaxmarl_envs.games import StagedGame
from jaxmarl_envs.registry import GAME_OPTIONS


class Result:
    """Made by `train` and `load`. Where a method takes a seed, the default is the first.

    Attributes:
        metrics: the rows of `metrics.jsonl`.
        seeds: the run's seeds.
        folder: the run folder, if there is one.
    """

    def __init__(
        self,
        config: Config,
        env: AnyEnvironment,
        metrics: list[Row],
        params: dict[str, Params],
        folder: Path | None,
    ) -> None:
        self._config, self._env, self._params = config, env, params
        self._place = place_of(origin_of(config, env))
        self.metrics, self.seeds, self.folder = metrics, list(config.seed_list), folder

    def final(self, metric: str = WIN_RATE) -> dict[int, float]:
        """Each seed's last value."""
        self._require_metric(metric)
        return {seed: float(curve[-1, 1]) for seed, curve in by_seed(self.metrics, metric).items()}

    def params(self, seed: int | None = None) -> dict[str, Params]:
        """A seed's weights by network ("agent", "mixer" and so on), each as Flax's `params` collection."""
        require(seed is None or seed in self.seeds, f"seed {seed} is not one of this run's: {self.seeds}")
        return jax.tree.map(lambda x: x[0 if seed is None else self.seeds.index(seed)], self._params)

    def policy(self, seed: int | None = None) -> Policy:
        return Policy(self._env, self._config.algo, self.params(seed)["agent"], self._config.pool)

    def table(self, seed: int | None = None) -> GameTable:
        """A Q-learner's value of each joint action, on "matrix" or "two_step". It prints as a table."""
        env, algo = self._env, self._config.algo
        if not (isinstance(env, StagedGame) and isinstance(algo, ValueBased)):
            raise InputError('a table needs a Q-learner, trained on "matrix" or "two_step"')
        return learnt_table(env, algo, self.params(seed))

    def export_pymarl(self, folder: str | os.PathLike[str], seed: int | None = None) -> Path:
        """Writes `<folder>/<step>/agent.th` and the rest: a `checkpoint_path` for PyMARL."""
        params, step = self.params(seed), self.final("t_env")[self.seeds[0] if seed is None else seed]
        path = Path(folder).expanduser() / str(int(step))
        pymarl_checkpoint.write(path, self._config.algo, params)
        return path

    def plot(self, *others: "Result", metric: str = WIN_RATE, ax: Any = None) -> Any:
        """Draws the median over seeds and its 25–75% band, beside any `others`. Returns the axes."""
        from jaxmarl.plotting import draw_curves

        results = (self, *others)
        for result in results:
            result._require_metric(metric)
        if ax is None:
            import matplotlib.pyplot as plt

            ax = plt.subplots(figsize=(6, 4), layout="constrained")[1]
        places = list(dict.fromkeys(result._place for result in results))
        runs = [(r._label + (f" on {r._place}" if len(places) > 1 else ""), r.metrics) for r in results]
        draw_curves(ax, runs, metric, title=places[0] if len(places) == 1 else "")
        return ax

    def __repr__(self) -> str:
        wins = self.final()
        low, median, high = np.percentile(list(wins.values()), [25, 50, 75])
        diverged = {row["seed"] for row in self.metrics if row.get("diverged")}
        each = [
            f"{seed}: {'diverged' if seed in diverged else format(win, '.0%')}" for seed, win in wins.items()
        ]
        returns = np.median(list(self.final("test_return_mean").values()))
        return (
            f"{self._label} on {self._place}, {max(row['t_env'] for row in self.metrics):,} steps"
            f" in {self.metrics[-1]['wall_s']:.0f} s\n"
            f"median test win rate {median:.0%} (25-75%: {low:.0%} to {high:.0%}), "
            f"median test return {returns:.2f}\n"
            f"by seed: {', '.join(each)}"
        )

    @property
    def _label(self) -> str:
        return f"{self._config.label} ({len(self.seeds)} seed{'s' * (len(self.seeds) > 1)})"

    def _require_metric(self, metric: str) -> None:
        known = sorted({key for row in self.metrics for key in row})
        if metric not in known:
            raise unknown_name("metric", metric, known)


class _AbsentMixer(nn.Module):
    """Holds the place of a user's mixer in a loaded run. Acting and plotting do not need it."""

    description: str

    def __call__(self, *_: Any) -> Any:
        raise InputError(f"this needs the run's mixer: load it with mixer=, which was {self.description}")


def load(folder: str | os.PathLike[str], **settings: Any) -> Result:
    """Opens a run folder.

    Args:
        settings: what the folder can only name: an `agent` or `mixer` module of your own, or a `map` that
            was an object or an import path. Nothing is imported on a folder's word. Also where its policies
            are to play: `backend` and `pool`.
    """
    run = RunFolder.open(Path(folder).expanduser())
    stored = run.settings()
    require(
        stored["agent"] is None or "agent" in settings, f"this run needs agent=, which was {stored['agent']}"
    )
    require(
        not (stored["map"].startswith("<") or stored["backend"] == "host") or "map" in settings,
        f"this run needs map=, which was {stored['map']}",
    )
    if stored.get("mixer") is not None and "mixer" not in settings:
        stored["mixer"] = _AbsentMixer(stored["mixer"])
    if stored["backend"] == "sc2" and settings.get("backend") == "sim":
        flags = {key: value for key, value in stored["env_args"].items() if key not in GAME_OPTIONS}
        stored |= {"env_args": flags, "pool": {}}
    config = resolve(stored | settings)
    result = Result(config, config.make_env(), run.rows(), run.weights(), run.path)
    result._place = place_of(run.provenance())
    return result
