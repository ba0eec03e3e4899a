"""A worker on a Ray cluster: an actor that starts the usual process on its node, and relays its messages."""

import concurrent.futures
import contextlib
import logging
import multiprocessing
import os
import time
from collections.abc import Iterator
from typing import Any

import ray

from jaxmarl_common.errors import InputError, require
from jaxmarl_envs.pool.process_link import ProcessLink
from jaxmarl_envs.pool.worker import FAILED

_SETTLE_S = 3


@contextlib.contextmanager
def connected(address: str, key: str, **options: Any) -> Iterator[None]:
    """Joins a running cluster. A connection that the program has made already is used, and left open.

    It never starts one: a new Ray asks the metadata addresses of three clouds where it is, whatever its
    settings say. `key` names the setting that gave the address, and `options` are for `ray.init`.
    """
    if ray.is_initialized():
        yield
        return
    advice = "start one with `ray start --head`, or name one with"
    named = os.environ.get("RAY_ADDRESS") or address if address == "auto" else address
    require(named and named != "local", f"a Ray cluster must be running already: {advice} {key}")
    options.setdefault("logging_level", logging.ERROR)
    try:
        ray.init(address=named, **options)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"cannot join a Ray cluster at {named}; {advice} {key}. Ray says: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


def free_cpus(wanted: int) -> int:
    """It waits a moment for the `wanted` number, since Ray is slow to free the CPUs of ended actors."""
    most, deadline = min(wanted, int(ray.cluster_resources().get("CPU", 0))), time.monotonic() + _SETTLE_S
    while (free := int(ray.available_resources().get("CPU", 0))) < most and time.monotonic() < deadline:
        time.sleep(0.1)
    return free


class GameActor:
    def __init__(self) -> None:
        self._link = ProcessLink()

    def relay(self, message: Any) -> Any:
        self._link.send(message)
        self._link.replies.poll(None)  # the pool keeps the deadline
        return self._link.replies.recv()


class RayLink:
    def __init__(self) -> None:
        self._actor: Any = ray.remote(num_cpus=1)(GameActor).remote()
        self.replies, self._delivery = multiprocessing.Pipe(duplex=False)

    def send(self, message: Any) -> None:
        self._actor.relay.remote(message).future().add_done_callback(self._deliver)

    def kill(self) -> None:
        ray.kill(self._actor)
        self.replies.close()

    def _deliver(self, call: concurrent.futures.Future[Any]) -> None:
        error = call.exception()
        with contextlib.suppress(OSError):  # the pool has given this worker up
            self._delivery.send((FAILED, type(error).__name__) if error else call.result())
