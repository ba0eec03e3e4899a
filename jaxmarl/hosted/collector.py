"""Plays the episodes asked of it on a pool's games. No game waits for another. Shapes: S seeds of K lanes."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxmarl.algorithms import Algorithm
from jaxmarl.batch import Episodes
from jaxmarl.hosted.acting import Actor, Signal
from jaxmarl.training.rollout import Outcomes
from jaxmarl_envs.contract import HostEnvironment
from jaxmarl_envs.pool.games import STEP, request_type
from jaxmarl_envs.pool.pool import LOST, Pool

_FREE, _WAIT_S = -1, 0.02
TEST = -1.0  # in place of ε


@dataclasses.dataclass(frozen=True)
class Job:
    """An episode to play."""

    seed: int  # an index into the seeds
    epsilon: float
    entropy: tuple[int, ...]  # decides the agents' draws, and the game's too if it can be seeded again
    number: int  # among the seed's jobs that were submitted together


class Finished(NamedTuple):
    job: Job
    episode: Episodes  # without a leading axis
    outcomes: Outcomes


class Collector:
    """With `repeatable`, a job's game and each game's order of jobs do not depend on timing."""

    def __init__(
        self, env: HostEnvironment, algo: Algorithm, pool: Pool, seeds: int, repeatable: bool
    ) -> None:
        self._pool, self._repeatable, self._seeds = pool, repeatable, seeds
        self.lanes = -(-pool.games // seeds)
        shape, description = (seeds, self.lanes), pool.description
        self.actor = Actor(env, algo, shape)
        self.dropped = np.zeros(seeds, int)  # episodes lost with a worker, and played again
        self._pending, self._jobs = collections.deque[Job](), dict[int, Job]()  # the latter by lane
        self._lane_of = np.full(pool.games, _FREE)
        self._due = np.zeros(pool.games, bool)  # the game's request is ready to send
        self._requests = np.zeros(pool.games, request_type(description.command_type))
        self._requests["slot"] = np.arange(pool.games) // pool.workers
        self._sent = dict[int, np.ndarray]()  # by worker, the games in its call
        # By lane, with the two axes flattened:
        count = seeds * self.lanes
        self._records = np.zeros(count, description.record_type)
        self._t, self._epsilon = np.zeros(count, np.int32), np.zeros(count, np.float32)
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
        for worker, reply in self._pool.receive(_WAIT_S):
            games = self._sent.pop(worker, None)
            if reply is LOST:
                self._drop(worker)
            elif games is not None:
                self._records[self._lane_of[games]] = np.frombuffer(reply, self._records.dtype)
                answered.append(games)
        return self._act(np.concatenate(answered)) if answered else []

    def _act(self, games: np.ndarray) -> list[Finished]:
        lanes, fresh = self._lane_of[games], np.zeros(len(self._t), bool)
        fresh[lanes] = True
        draws = self._draws[np.arange(len(self._t)), self._t]
        records, *signal = (
            x.reshape(self._seeds, self.lanes, *x.shape[1:])
            for x in (self._records, fresh, self._t, self._epsilon, draws)
        )
        commands, over = self.actor.tick(records, Signal(*signal))
        where = np.divmod(lanes, self.lanes)
        for name, values in commands.items():
            self._requests["command"][name][games] = values[where]
        over = over[where]
        self._requests["seed"][games], self._due[games] = STEP, ~over
        self._t[lanes] += ~over
        self._send()
        return [self._finish(game) for game in games[over]]

    def _finish(self, game: int) -> Finished:
        lane = int(self._lane_of[game])
        return Finished(self._release(game), *self.actor.take(*divmod(lane, self.lanes), int(self._t[lane])))

    def _drop(self, worker: int) -> None:
        for game in range(worker, self._pool.games, self._pool.workers):
            if self._lane_of[game] != _FREE:
                job = self._release(game)
                self.dropped[job.seed] += 1
                self._pending.appendleft(job)

    def _release(self, game: int) -> Job:
        job = self._jobs.pop(int(self._lane_of[game]))
        self._lane_of[game], self._due[game], self._waiting = _FREE, False, True
        return job

    def _send(self) -> None:
        due = np.flatnonzero(self._due)
        workers = due % self._pool.workers
        for worker in set(workers.tolist()):
            if self._pool.is_idle(worker):
                games = self._sent[worker] = due[workers == worker]
                self._due[games] = False
                self._pool.send(worker, "play", self._requests[games].tobytes())

    def _start_jobs(self) -> None:
        free, jobs = set(np.flatnonzero(self._lane_of == _FREE).tolist()), self._pending
        self._pending, self._waiting = collections.deque(), False
        for job in jobs:
            if place := free and self._place(job, free):
                self._start(job, *place)
                free.remove(place[1])
            else:
                self._pending.append(job)

    def _place(self, job: Job, free: set[int]) -> tuple[int, int] | None:
        """A lane and a game. In a repeatable run, lane k of seed s always plays on game s + k S."""
        first, pool = job.seed * self.lanes, self._pool
        if self._repeatable:
            k = job.number % max(len(range(job.seed, pool.games, self._seeds)), 1)
            game = (job.seed + k * self._seeds) % pool.games
            return (first + k, game) if game in free else None
        lane = next((lane for lane in range(first, first + self.lanes) if lane not in self._jobs), None)
        # A game whose worker is being launched again comes last.
        return None if lane is None else (lane, max(free, key=lambda game: pool.is_idle(game % pool.workers)))

    def _start(self, job: Job, lane: int, game: int) -> None:
        random = np.random.default_rng(job.entropy)
        self._jobs[lane], self._lane_of[game], self._due[game] = job, lane, True
        self._requests["seed"][game] = random.integers(2**31)
        self._t[lane], self._epsilon[lane] = 0, job.epsilon
        self._draws[lane] = random.random(self._draws.shape[1:], np.float32)
