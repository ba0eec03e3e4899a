"""Joins the compiled learner to a source of episodes."""

import threading
from collections.abc import Callable

import numpy as np
from jax import Array

from jaxmarl.acting.device_source import DeviceSource
from jaxmarl.acting.pool_collector import Collector
from jaxmarl.acting.pool_source import PoolSource, RolloutSize
from jaxmarl.acting.source import EpisodeSource, Players
from jaxmarl.data.episodes import Episodes, Outcomes
from jaxmarl.training.loop import TrainState
from jaxmarl.training.program import Part, Program
from jaxmarl_envs.contract import HostEnvironment
from jaxmarl_envs.pool.pool import Pool


class Trainer:
    """It owns the seeds' state, since each compiled call consumes the previous one to update it in place."""

    def __init__(self, program: Program, state: TrainState, source: EpisodeSource) -> None:
        self.program, self.state, self.source = program, state, source
        self._dataset = program.mesh.share(program.loop.dataset)

    @property
    def players(self) -> Players:
        return self.program.loop.players(self.state)

    def absorb(self, episodes: Episodes, outcomes: Outcomes, active: Array) -> None:
        self.state = self.program.executable("absorb")(self.state, episodes, outcomes, active)

    def advance(self, until: int) -> None:
        """Trains for a stretch, or until every seed's `t_env` has reached `until`."""
        self.source.feed(self, until)

    def study(self, counts: np.ndarray) -> None:
        """Learns from that many batches of the dataset, int[seeds]."""
        counts = self.program.mesh.spread(counts.astype(np.int32))
        self.state = self.program.executable("study")(self.state, counts, self._dataset)

    def take_turn(self, active: np.ndarray) -> None:
        """One rollout, or one batch of the dataset, for the seeds that are `active` (bool[seeds])."""
        if self._dataset:
            self.study(active)
        else:
            self.source.feed_once(self, active)

    def test(self) -> dict[str, np.ndarray] | None:
        """The sums of each seed's test outcomes, or None if the run was asked to stop meanwhile."""
        return self.source.test(self.players)


def device_source(program: Program) -> DeviceSource:
    def compiled(part: Part) -> Callable:
        return lambda *arguments: program.executable(part)(*arguments)

    loop, limit = program.loop, program.loop.env.spec.episode_limit
    most_steps = loop.feed.steps + limit if loop.feed.steps else loop.rollout_size * limit
    return DeviceSource(program.mesh, compiled("collect"), compiled("test"), most_steps)


def pool_source(
    program: Program,
    state: TrainState,
    pool: Pool,
    is_strict: bool,
    stop: threading.Event,
    explores: bool = True,
) -> PoolSource:
    loop, seeds = program.loop, program.seeds
    assert isinstance(loop.env, HostEnvironment)
    collector = Collector(loop.env, loop.actor, pool, len(seeds), is_repeatable=is_strict, explores=explores)
    rollout = RolloutSize(loop.rollout_size, loop.feed.steps, loop.env.spec.episode_limit)
    return PoolSource(collector, program.mesh, seeds, loop.players(state), rollout, loop.test_nepisode, stop)


def advanced(program: Program, state: TrainState, until: int, rollouts: int) -> TrainState:
    """The state after at most that many rollouts on a pure environment. It consumes `state`."""
    program.prepare("absorb", "collect")
    source = device_source(program)
    trainer = Trainer(program, state, source)
    source.feed_rollouts(trainer, until, rollouts)
    return trainer.state
