"""Plays the episodes that are asked of it on a pool's games. No game waits for another.

Each of S seeds has K recorders, and a recorder holds one episode while a game plays it.
"""

import collections
import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxmarl.acting.actor import Actor
from jaxmarl.acting.pool_actor import PoolActor, Signal
from jaxmarl.data.episodes import Episodes, Outcomes
from jaxmarl_envs.contract import HostEnvironment
from jaxmarl_envs.pool.games import STEP, request_type
from jaxmarl_envs.pool.pool import LOST, Pool

_FREE, _WAIT_S = -1, 0.02


@dataclasses.dataclass(frozen=True)
class Job:
    """An episode to play."""

    seed: int  # an index into the seeds
    is_test: bool
    entropy: tuple[int, ...]  # decides the agents' draws, and the game's too if it can be seeded again
    number: int  # among the seed's jobs that were submitted together
    failures: int = 0  # each gives the game another seed, since it may crash on one every time


class Finished(NamedTuple):
    job: Job
    episode: Episodes  # without a leading axis
    outcomes: Outcomes


class Collector:
    """If it `is_repeatable`, a job's game and each game's order of jobs do not depend on timing."""

    def __init__(
        self, env: HostEnvironment, actor: Actor, pool: Pool, seeds: int, is_repeatable: bool, explores: bool
    ) -> None:
        self.pool, self.is_repeatable, self._seeds = pool, is_repeatable, seeds
        self.recorders = -(-pool.games // seeds)
        shape, description = (seeds, self.recorders), pool.description
        self.actor = PoolActor(env, actor, shape, explores)
        self.dropped = np.zeros(seeds, int)  # episodes lost with a worker, and played again
        self._pending, self._jobs = collections.deque[Job](), dict[int, Job]()  # the latter by recorder
        self._recorder_of = np.full(pool.games, _FREE)
        self._due = np.zeros(pool.games, bool)  # the game's request is ready to send
        self._requests = np.zeros(pool.games, request_type(description.command_type))
        self._requests["slot"] = np.arange(pool.games) // pool.workers
        self._sent = dict[int, np.ndarray]()  # by worker, the games in its call
        # By recorder, with the two axes flattened:
        count = seeds * self.recorders
        self._records = np.zeros(count, description.record_type)
        self._t, self._is_test = np.zeros(count, np.int32), np.zeros(count, bool)
        self._keys = np.zeros((count, 2), np.uint32)
        self._draws = np.zeros((count, env.spec.episode_limit + 1, env.spec.n_agents), np.float32)
        self._waiting = False  # whether a pending job might start

    def submit(self, jobs: Sequence[Job]) -> None:
        self._pending.extend(jobs)
        self._waiting |= bool(jobs)

    def poll(self) -> list[Finished]:
        """Sends what is due, waits briefly for replies, and chooses the next actions for all that came."""
        if self._waiting:
            self._start_jobs()
        self._send()
        answered = []
        for worker, reply in self.pool.receive(_WAIT_S):
            games = self._sent.pop(worker, None)
            if reply is LOST:
                self._drop(worker)
            elif games is not None:
                self._records[self._recorder_of[games]] = np.frombuffer(reply, self._records.dtype)
                answered.append(games)
        return self._act(np.concatenate(answered)) if answered else []

    def _act(self, games: np.ndarray) -> list[Finished]:
        recorders, fresh = self._recorder_of[games], np.zeros(len(self._t), bool)
        fresh[recorders] = True
        draws = self._draws[np.arange(len(self._t)), self._t]
        records, *signal = (
            x.reshape(self._seeds, self.recorders, *x.shape[1:])
            for x in (self._records, fresh, self._t, self._is_test, draws, self._keys)
        )
        commands, over = self.actor.tick(records, Signal(*signal))
        where = np.divmod(recorders, self.recorders)
        for name, values in commands.items():
            self._requests["command"][name][games] = values[where]
        over = over[where]
        self._requests["seed"][games], self._due[games] = STEP, ~over
        self._t[recorders] += ~over
        self._send()
        return [self._finish(game) for game in games[over]]

    def _finish(self, game: int) -> Finished:
        recorder = int(self._recorder_of[game])
        self.pool.forgive(game % self.pool.workers)
        return Finished(
            self._release(game), *self.actor.take(*divmod(recorder, self.recorders), int(self._t[recorder]))
        )

    def _drop(self, worker: int) -> None:
        for game in range(worker, self.pool.games, self.pool.workers):
            if self._recorder_of[game] != _FREE:
                job = self._release(game)
                self.dropped[job.seed] += 1
                self._pending.appendleft(dataclasses.replace(job, failures=job.failures + 1))

    def _release(self, game: int) -> Job:
        job = self._jobs.pop(int(self._recorder_of[game]))
        self._recorder_of[game], self._due[game], self._waiting = _FREE, False, True
        return job

    def _send(self) -> None:
        due = np.flatnonzero(self._due)
        workers = due % self.pool.workers
        for worker in set(workers.tolist()):
            if self.pool.is_idle(worker):
                games = self._sent[worker] = due[workers == worker]
                self._due[games] = False
                self.pool.send(worker, "play", self._requests[games].tobytes())

    def _start_jobs(self) -> None:
        free, jobs = set(np.flatnonzero(self._recorder_of == _FREE).tolist()), self._pending
        self._pending, self._waiting = collections.deque(), False
        for job in jobs:
            if place := free and self._place(job, free):
                self._start(job, *place)
                free.remove(place[1])
            else:
                self._pending.append(job)

    def _place(self, job: Job, free: set[int]) -> tuple[int, int] | None:
        """A recorder and a game. In a repeatable run, recorder k of seed s always plays on game s + k S."""
        first, pool = job.seed * self.recorders, self.pool
        if self.is_repeatable:
            k = job.number % max(len(range(job.seed, pool.games, self._seeds)), 1)
            game = (job.seed + k * self._seeds) % pool.games
            return (first + k, game) if game in free else None
        recorder = next(
            (recorder for recorder in range(first, first + self.recorders) if recorder not in self._jobs),
            None,
        )
        # A game whose worker is being launched again comes last.
        return (
            None
            if recorder is None
            else (recorder, max(free, key=lambda game: pool.is_idle(game % pool.workers)))
        )

    def _start(self, job: Job, recorder: int, game: int) -> None:
        random = np.random.default_rng(job.entropy)
        self._jobs[recorder], self._recorder_of[game], self._due[game] = job, recorder, True
        self._requests["seed"][game] = random.integers(2**31, size=job.failures + 1)[-1]
        self._t[recorder], self._is_test[recorder] = 0, job.is_test
        self._draws[recorder] = random.random(self._draws.shape[1:], np.float32)
        self._keys[recorder] = random.integers(2**32, size=2, dtype=np.uint32)
