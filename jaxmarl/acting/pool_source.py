"""The source of episodes for a pool of games on the host. Shapes: S seeds, E episodes to a rollout."""

import collections
import concurrent.futures
import threading
import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from jaxmarl.acting.pool_collector import Collector, Finished, Job
from jaxmarl.acting.source import STRETCH_S, Consumer, Players
from jaxmarl.data.episodes import only, summed
from jaxmarl.data.seeds import SeedMesh
from jaxmarl.data.trees import stacked

_COLLECT, _TEST = range(2)  # parts of an episode's entropy


class RolloutSize(NamedTuple):
    """A rollout is that many `episodes`, or fewer as soon as they hold that many `steps`."""

    episodes: int
    steps: int | None
    episode_limit: int

    def missing(self, held: Collection[Finished]) -> int:
        """The number of further episodes that a rollout is sure to need."""
        if self.steps is None:
            return max(self.episodes - len(held), 0)
        short = self.steps - sum(int(each.episode.length) for each in held)
        return max(min(self.episodes - len(held), -(-short // self.episode_limit)), 0)


class PoolSource:
    """A seed learns from a rollout of E episodes at a time, as on the simulator.

    If the collector is repeatable (`pool.strict`), all seeds collect a rollout and then learn. Otherwise the
    games play on while a thread learns, until each seed has a rollout and one more episode for each of its
    recorders in hand.
    """

    def __init__(
        self,
        collector: Collector,
        mesh: SeedMesh,
        seeds: Sequence[int],
        players: Players,
        rollout: RolloutSize,
        test_nepisode: int,
        stop: threading.Event,
    ) -> None:
        self._collector, self._mesh, self._seeds, self._stop = collector, mesh, list(seeds), stop
        self._rollout, self._test_nepisode = rollout, test_nepisode
        self._is_strict = collector.is_repeatable
        self._ready = [collections.deque[Finished]() for _ in seeds]
        self._tests = list[Finished]()
        self._under_way = np.zeros(len(seeds), int)  # training episodes
        self._started = mesh.gather(players.episode)  # of those, ever
        self._learning: concurrent.futures.Future[Players] | None = None
        self._thread = concurrent.futures.ThreadPoolExecutor(1)
        self._play_with(mesh.gather(players))

    def feed(self, consumer: Consumer, until: int) -> None:
        deadline = time.monotonic() + STRETCH_S
        while self._learning or not self._stop.is_set():
            if self._learning and self._learning.done():
                learnt, self._learning = self._learning, None
                self._play_with(learnt.result())
            if not self._learning:
                behind = (self._t_env < until) & ~self._diverged
                if not behind.any() or time.monotonic() > deadline or self._stop.is_set():
                    return
                self._start_learning(consumer, behind)
            if not (self._is_strict and self._learning):
                self._request(behind if self._is_strict else ~self._diverged)
            if self._under_way.any():
                self._poll()
            elif self._learning:
                concurrent.futures.wait([self._learning])

    def feed_once(self, consumer: Consumer, active: np.ndarray) -> None:
        assert self._is_strict
        self._play_with(self._mesh.gather(consumer.players))
        while self._missing(active).any():
            self._request(active)
            self._poll()
        self._learn(
            consumer, {s: self._take(self._ready[s]) for s in np.flatnonzero(active).tolist()}, active
        )

    def test(self, players: Players) -> dict[str, np.ndarray] | None:
        self._play_with(self._mesh.gather(players))
        count, seeds = self._test_nepisode, list(enumerate(self._seeds))
        self._collector.submit(
            [Job(s, True, (seed, _TEST, self._t_env[s], i), i) for i in range(count) for s, seed in seeds]
        )
        while len(self._tests) < count * len(seeds):
            if self._stop.is_set():
                return None
            if not self._is_strict:
                self._request(~self._diverged)
            self._poll()
        done, self._tests = sorted(self._tests, key=lambda x: (x.job.seed, x.job.number)), []
        return stacked([summed(stacked([x.outcomes for x in done if x.job.seed == s])) for s, _ in seeds])

    def counts(self, index: int) -> dict[str, int]:
        collector = self._collector
        return {"dropped_episodes": int(collector.dropped[index]), "restarts": collector.pool.restarts}

    def close(self) -> None:
        self._thread.shutdown()

    def _request(self, seeds: np.ndarray) -> None:
        """Asks for more episodes for the `seeds` (bool[S]) that have room for them."""
        size, recorders = self._rollout.episodes, self._collector.recorders
        held = np.fromiter(map(len, self._ready), int)
        if self._is_strict:
            wanted = self._missing(seeds & (self._under_way == 0))
        else:
            wanted = (recorders - self._under_way) * (seeds & (held < size + recorders))
        if wanted.any():
            self._collector.submit(
                [self._job(s, i) for i in range(wanted.max()) for s in np.flatnonzero(wanted > i).tolist()]
            )
            self._under_way += wanted
            self._started += wanted

    def _job(self, s: int, i: int) -> Job:
        return Job(s, False, (self._seeds[s], _COLLECT, self._started[s] + i), i)

    def _poll(self) -> None:
        for finished in self._collector.poll():
            if finished.job.is_test:
                self._tests.append(finished)
            else:
                self._ready[finished.job.seed].append(finished)
                self._under_way[finished.job.seed] -= 1

    def _start_learning(self, consumer: Consumer, behind: np.ndarray) -> None:
        if self._is_strict and self._under_way.any():
            return
        if not (active := behind & (self._missing(behind) == 0)).any():
            return
        if self._is_strict and (active != behind).any():
            return
        taken = {s: self._take(self._ready[s]) for s in np.flatnonzero(active).tolist()}
        self._learning = self._thread.submit(self._learn, consumer, taken, active)

    def _missing(self, seeds: np.ndarray) -> np.ndarray:
        """int[S]: the episodes that each of the `seeds` (bool[S]) still needs for its rollout."""
        return np.array(
            [asks and self._rollout.missing(held) for asks, held in zip(seeds, self._ready, strict=True)], int
        )

    def _take(self, ready: collections.deque[Finished]) -> list[Finished]:
        """A rollout, in the order of its entropy. Empty episodes fill one that is sized in steps."""
        taken = list[Finished]()
        while missing := self._rollout.missing(taken):
            taken += [ready.popleft() for _ in range(missing)]
        empty = taken[0]._replace(episode=only(taken[0].episode, np.False_))  # type: ignore[arg-type]
        return sorted(taken, key=lambda x: x.job.entropy) + [empty] * (self._rollout.episodes - len(taken))

    def _learn(self, consumer: Consumer, taken: dict[int, list[Finished]], active: np.ndarray) -> Players:
        """Runs in the learner's thread. Returns the players after the updates, on the host."""
        rollouts = {s: stacked([(x.episode, x.outcomes) for x in some]) for s, some in taken.items()}
        filler = next(iter(rollouts.values()))
        episodes, outcomes = stacked([rollouts.get(s, filler) for s in range(len(active))])  # [S, E, ...]
        consumer.absorb(*self._mesh.spread((episodes, outcomes, active)))
        return self._mesh.gather(consumer.players)

    def _play_with(self, players: Players) -> None:
        self._t_env, self._diverged = np.asarray(players.acting.t_env), np.asarray(players.diverged)
        self._collector.actor.use(players.acting)
