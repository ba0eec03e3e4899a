"""Keeps workers alive: every call has a deadline, and a worker that fails is replaced."""

import contextlib
import dataclasses
import itertools
import logging
import math
import os
import selectors
import signal
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxmarl_common.errors import InputError, PoolError, require, require_extra
from jaxmarl_envs.pool.games import Description, Launcher
from jaxmarl_envs.pool.process_link import ProcessLink
from jaxmarl_envs.pool.settings import PoolSettings
from jaxmarl_envs.pool.worker import FAILED, OK, REFUSED

_LOG = logging.getLogger(__name__)
_CLOSE_S = 5
LOST = object()  # in place of a reply: the worker has failed, and its games' episodes are gone


@dataclasses.dataclass
class _Worker:
    link: Any
    call: str | None = None  # the method whose reply is awaited
    deadline: float = math.inf
    restarts: int = 0
    failures: int = 0  # since it last finished an episode


class Pool:
    """Game `g` is in slot `g // workers` of worker `g % workers`. A worker takes one call at a time."""

    description: Description

    def __init__(
        self, launcher: Launcher, settings: PoolSettings, games: int, workers: int, entropy: list[int]
    ) -> None:
        """Returns once every worker has launched. `entropy` decides the games' seeds."""
        require(
            all(hasattr(os, name) for name in ("fork", "killpg")) and hasattr(signal, "SIGUSR2"),
            "a pool of games needs Unix's processes and signals, which this system lacks. On Windows, use"
            " WSL; the simulator needs no pool",
        )
        self.games, self.workers, self.restarts = games, workers, 0
        self._launcher, self._settings, self._workers = launcher, settings, dict[int, _Worker]()
        self._first_seed = int(np.random.default_rng(entropy).integers(2**30))
        self._selector, self._cleanup = selectors.DefaultSelector(), contextlib.ExitStack()
        self._link_type: Any = ProcessLink
        try:
            if settings.ray_address is None:
                launcher.check_machine()
            else:
                self._use_ray(settings.ray_address)
            for index in range(workers):
                self._start(index)
            self._settle()
        except BaseException:
            self.close()
            raise

    def is_idle(self, index: int) -> bool:
        return self._workers[index].call is None

    def forgive(self, index: int) -> None:
        """Says that a worker has played an episode to its end, so its earlier failures no longer count."""
        self._workers[index].failures = 0

    def send(self, index: int, method: str, *arguments: Any, slow: bool = False) -> None:
        """A `slow` call has as long as a launch."""
        worker, settings = self._workers[index], self._settings
        worker.call = method
        worker.deadline = time.monotonic() + (settings.launch_timeout_s if slow else settings.timeout_s)
        worker.link.send((method, arguments))

    def receive(self, wait_s: float) -> Iterator[tuple[int, Any]]:
        """The workers that have answered or failed, each with its reply or `LOST`. Waits for the first."""
        now = time.monotonic()  # before looking, so that time spent here counts against no worker
        for key, _ in self._selector.select(wait_s):
            worker = self._workers[key.data]
            try:
                status, value = worker.link.replies.recv()
            except (EOFError, OSError):
                status, value = FAILED, "its process has died or stalled"
            if status == REFUSED:
                raise InputError(value)
            call, worker.call, worker.deadline = worker.call, None, math.inf
            if status != OK:
                self._replace(key.data, value)
                yield key.data, LOST
            elif call == "launch":
                self.description = value
            else:
                yield key.data, value
        for index, worker in self._workers.items():
            if worker.deadline < now:
                limit = "launch_timeout_s" if worker.call == "launch" else "timeout_s"
                self._replace(index, f"no answer within pool.{limit}={getattr(self._settings, limit):g}")
                yield index, LOST

    def call(self, index: int, method: str, *arguments: Any, slow: bool = False) -> Any:
        """Waits for one reply, or `LOST`. Replies to earlier calls are thrown away."""
        self._settle()
        self.send(index, method, *arguments, slow=slow)
        replies = itertools.chain.from_iterable(self.receive(0.1) for _ in itertools.count())
        return next(reply for sender, reply in replies if sender == index)

    def close(self) -> None:
        """Gives idle games a moment to end by themselves, and kills the rest."""
        workers, self._workers = list(self._workers.values()), {}
        try:
            polite, deadline = [w for w in workers if w.call in (None, "play")], time.monotonic() + _CLOSE_S
            for worker in polite:
                worker.link.send(("close", ()))
            for worker in polite:
                with contextlib.suppress(EOFError, OSError):
                    for _ in range(2 if worker.call else 1):
                        if worker.link.replies.poll(max(deadline - time.monotonic(), 0)):
                            worker.link.replies.recv()
        finally:
            for worker in workers:
                worker.link.kill()
            self._selector.close()
            self._cleanup.close()

    def _use_ray(self, address: str) -> None:
        require_extra("ray", "ray")
        from jaxmarl_envs.pool import ray_link

        self._cleanup.enter_context(ray_link.connected(address, "pool.ray_address"))
        self._link_type, free = ray_link.RayLink, ray_link.free_cpus(self.workers)
        require(
            free >= self.workers,
            f"each worker needs a CPU: the pool has {self.workers}, and the Ray cluster has {free} free;"
            " lower pool.games or pool.workers",
        )

    def _settle(self) -> None:
        while not all(map(self.is_idle, self._workers)):
            list(self.receive(0.1))

    def _start(self, index: int, restarts: int = 0, failures: int = 0) -> None:
        worker = self._workers[index] = _Worker(self._link_type(), restarts=restarts, failures=failures)
        self._selector.register(worker.link.replies, selectors.EVENT_READ, index)
        seed, games = (
            self._first_seed + restarts * self.workers + index,
            range(index, self.games, self.workers),
        )
        self.send(index, "launch", self._launcher, index, len(games), seed, slow=True)

    def _replace(self, index: int, reason: str) -> None:
        worker, limit = self._workers[index], self._settings.max_restarts
        if worker.failures >= limit:
            worker.call = "lost"
            raise PoolError(
                f"worker {index} has failed after pool.max_restarts={limit} restarts in a row: {reason}"
            )
        _LOG.warning("worker %d failed, restart %d of %d: %s", index, worker.failures + 1, limit, reason)
        self._selector.unregister(worker.link.replies)
        worker.link.kill()
        self.restarts += 1
        self._start(index, worker.restarts + 1, worker.failures + 1)
