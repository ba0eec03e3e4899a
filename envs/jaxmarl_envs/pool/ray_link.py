"""A worker on a Ray cluster: an actor that starts the usual process on its node, and relays its messages."""

import concurrent.futures
import contextlib
import logging
import multiprocessing
from collections.abc import Iterator
from typing import Any

import ray

from jaxmarl_envs.errors import InputError
from jaxmarl_envs.pool.process_link import ProcessLink
from jaxmarl_envs.pool.worker import FAILED


@contextlib.contextmanager
def connected(address: str) -> Iterator[None]:
    """A connection that the program has made already is used, and left open."""
    if ray.is_initialized():
        yield
        return
    try:
        ray.init(address=address, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise InputError(
            f"no Ray cluster at pool.ray_address={address}: {' '.join(str(error).split())}"
        ) from None
    try:
        yield
    finally:
        ray.shutdown()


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
