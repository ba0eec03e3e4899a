"""Feeds the training loop from a pool. Shapes: S seeds, E episodes to a rollout."""

import collections
import concurrent.futures
import threading
import time
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxmarl.hosted.collector import TEST, Collector, Finished, Job
from jaxmarl.training.loop import TrainState, summed
from jaxmarl.training.program import Program
from jaxmarl.training.trainer import STRETCH_S, Trainer
from jaxmarl_envs.pool.pool import Pool

_COLLECT, _TEST = range(2)


def stacked(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


class HostTrainer(Trainer):
    """A seed learns from `batch_size_run` episodes at a time, as on the simulator.

    If `strict`, all seeds collect those and then learn. Otherwise the games play on while a thread learns,
    until each seed has a rollout and as many episodes as it has lanes in hand.
    """

    def __init__(self, program: Program, state: TrainState, stop: threading.Event, pool: Pool, strict: bool):
        super().__init__(program, state, stop)
        self._pool, self._strict, self._algo = pool, strict, program.loop.algo
        self._collector = Collector(program.loop.env, self._algo, pool, len(program.seeds), strict)  # type: ignore[arg-type]
        self._ready = [collections.deque[Finished]() for _ in program.seeds]
        self._tests = list[Finished]()
        self._under_way = np.zeros(len(program.seeds), int)  # training jobs
        self._started = program.gather(state.episode)  # of those, ever
        self._learning: concurrent.futures.Future[Any] | None = None
        self._thread = concurrent.futures.ThreadPoolExecutor(1)
        self._schedule = jax.jit(
            jax.vmap(lambda settings, t_env: self._algo.with_settings(settings).epsilon(t_env))
        )
        self._updates = np.array(-1)
        self._take_up(self._summary())

    def advance(self, until: int) -> None:
        deadline = time.monotonic() + STRETCH_S
        while self._learning or not self.stop.is_set():
            if self._learning and self._learning.done():
                learnt, self._learning = self._learning, None
                self._take_up(learnt.result())
            if not self._learning:
                behind = (self._t_env < until) & ~self._diverged
                if not behind.any() or time.monotonic() > deadline or self.stop.is_set():
                    return
                self._start_learning(behind)
            if not (self._strict and self._learning):
                self._request(behind if self._strict else ~self._diverged)
            if self._under_way.any():
                self._poll()
            elif self._learning:
                concurrent.futures.wait([self._learning])

    def test(self) -> dict[str, np.ndarray] | None:
        count, seeds = self.program.loop.test_nepisode, list(enumerate(self.program.seeds))
        self._collector.submit(
            [Job(s, TEST, (seed, _TEST, self._t_env[s], i), i) for i in range(count) for s, seed in seeds]
        )
        while len(self._tests) < count * len(seeds):
            if self.stop.is_set():
                return None
            if not self._strict:
                self._request(~self._diverged)
            self._poll()
        done, self._tests = sorted(self._tests, key=lambda x: (x.job.seed, x.job.number)), []
        return stacked([summed(stacked([x.outcomes for x in done if x.job.seed == s])) for s, _ in seeds])

    def counts(self, index: int) -> dict[str, int]:
        return {"dropped_episodes": int(self._collector.dropped[index]), "restarts": self._pool.restarts}

    def close(self) -> None:
        self._thread.shutdown()

    def _request(self, seeds: np.ndarray) -> None:
        """Asks for more episodes for the `seeds` (bool[S]) that have room for them."""
        size, lanes, held = (
            self._algo.batch_size_run,
            self._collector.lanes,
            np.fromiter(map(len, self._ready), int),
        )
        if self._strict:
            wanted = (size - held - self._under_way) * seeds
        else:
            wanted = (lanes - self._under_way) * (seeds & (held < size + lanes))
        if wanted.any():
            self._collector.submit(
                [self._job(s, i) for i in range(wanted.max()) for s in np.flatnonzero(wanted > i).tolist()]
            )
            self._under_way += wanted
            self._started += wanted

    def _job(self, s: int, i: int) -> Job:
        return Job(s, self._epsilon[s], (self.program.seeds[s], _COLLECT, self._started[s] + i), i)

    def _poll(self) -> None:
        for finished in self._collector.poll():
            if finished.job.epsilon == TEST:
                self._tests.append(finished)
            else:
                self._ready[finished.job.seed].append(finished)
                self._under_way[finished.job.seed] -= 1

    def _start_learning(self, behind: np.ndarray) -> None:
        size = self._algo.batch_size_run
        active = behind & (np.fromiter(map(len, self._ready), int) >= size)
        if not active.any() or (self._strict and self._under_way.any()):
            return
        taken = {s: [self._ready[s].popleft() for _ in range(size)] for s in np.flatnonzero(active).tolist()}
        self._learning = self._thread.submit(self._learn, taken, active)

    def _learn(self, taken: dict[int, list[Finished]], active: np.ndarray) -> Any:
        rollouts = {
            s: stacked([(x.episode, x.outcomes) for x in sorted(some, key=lambda x: x.job.entropy)])
            for s, some in taken.items()
        }
        filler = next(iter(rollouts.values()))
        episodes, outcomes = stacked([rollouts.get(s, filler) for s in range(len(active))])  # [S, E, ...]
        self.state = self.program.absorb(self.state, episodes, outcomes, active)
        return self._summary()

    def _summary(self) -> Any:
        """The counts, ε, and the agents' weights if they have changed."""
        state, gather = self.state, self.program.gather
        *counts, updates = gather(
            (state.t_env, state.diverged, self._schedule(state.settings, state.t_env), state.updates)
        )
        return (
            *counts,
            updates,
            gather(state.learner.params["agent"]) if (updates != self._updates).any() else None,
        )

    def _take_up(self, summary: Any) -> None:
        self._t_env, self._diverged, self._epsilon, self._updates, params = summary
        if params is not None:
            self._collector.actor.use(params)
