"""Training from Python."""

import os
import time
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import flax.linen as nn

from jaxmarl.algorithms.base import Algorithm
from jaxmarl.algorithms.optimisers import LearningRate, Optimizer
from jaxmarl.api.result import Result
from jaxmarl.config.run_config import Callback
from jaxmarl.runner.configuring import configure
from jaxmarl.runner.run import run
from jaxmarl_common.errors import require
from jaxmarl_envs.contract import AnyEnvironment

Map: TypeAlias = str | os.PathLike[str] | AnyEnvironment
Episodes: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]


def train(
    map: Map | Sequence[Map] | None = None,
    algo: str | Algorithm | type[Algorithm] | None = None,
    *,
    seeds: int | None = None,
    seed: int | None = None,
    t_max: float | None = None,
    test_maps: Sequence[Map] | None = None,
    dataset: Episodes | Sequence[Episodes] | None = None,
    updates: float | None = None,
    opponent: object = None,
    self_play: bool | None = None,
    preset: str | None = None,
    backend: str | None = None,
    env_args: Mapping[str, object] | None = None,
    agent: nn.Module | type[nn.Module] | str | None = None,
    mixer: nn.Module | type[nn.Module] | str | None = None,
    critic: nn.Module | type[nn.Module] | str | None = None,
    lr: LearningRate | None = None,
    optimizer: Optimizer | None = None,
    sweep: Mapping[str, Sequence[float]] | None = None,
    test_interval: float | None = None,
    test_nepisode: int | None = None,
    callback: Callback | None = None,
    name: str | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **settings: object,
) -> Result:
    """Trains several independent seeds at once.

    What is left out comes from the folder that is resumed, or else from the preset and the algorithm.

    Args:
        map: a name or a file, or a pure environment, or a list of these. By default "3m".
        algo: a name, or a subclass of a built-in algorithm, or an instance of either. By default "qmix".
        seeds: how many to train. By default 1.
        seed: the first one. By default 0.
        t_max: the training steps of each seed.
        test_maps: further maps, on which the agents are tested and never trained.
        dataset: recorded episodes to learn from, for each map: a path, or what `Policy.collect` returns.
        updates: the length of a run on a dataset, in place of `t_max`.
        opponent: who commands the enemy: a script, a policy or a run folder, or a list of these.
        self_play: whether each seed trains against its own earlier weights.
        preset: "paper" (the default), "fast", "pymarl2" or "yu".
        backend: "sim" or "sc2", for a SMAC map.
        env_args: the environment's arguments, such as `{"reward_sparse": True}`.
        agent: a Flax module in place of the usual agent, or "updet".
        mixer: a Flax module in place of the algorithm's mixer.
        critic: a Flax module in place of the critic of COMA or PPO.
        lr: the learning rate, or an Optax schedule over the optimiser's steps.
        optimizer: "rmsprop", "adam", an Optax transformation, or a function such as `optax.adamw` that
            makes one from the learning rate.
        sweep: values to train side by side, such as `{"lr": [3e-4, 1e-3], "mixer.reg": [0.0, 0.1]}`.
        test_interval: the training steps between tests.
        test_nepisode: the episodes of each test.
        callback: called after each test with its rows of metrics. If it returns True, the run stops.
        name: the run's label in plots and reports.
        out: a new folder for the run. Without it, nothing is written.
        resume: the folder of a run to continue.
        progress: whether to print the first line and the progress bar.
        settings: any other setting of the command line, such as `batch_size=64` or `use_per=True`.

    Returns:
        The metrics, and each seed's weights.
    """
    named = {key: value for key, value in locals().items() if key not in ("progress", "settings")}
    config = configure({key: value for key, value in named.items() if value is not None} | settings)
    for key in ("save_model", "save_replay", "tensorboard", "wandb"):
        require(config.out or config.resume or not getattr(config, key), f"{key} needs out= to name a folder")
    return Result(run(config, time.time(), progress))
