"""A worker process. It answers each `(method, arguments)` with `(status, value)`, until one fails."""

import contextlib
import math
import os
import pickle
import shutil
import signal
import traceback
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from jaxmarl_common.errors import InputError
from jaxmarl_envs.pool.games import Description, Games, Launcher, request_type

OK, REFUSED, FAILED = range(3)


class _Worker:
    _games: Games

    def launch(self, launcher: Launcher, worker: int, games: int, seed: int) -> Description:
        launcher.check_machine()
        self._games = launcher.launch(worker, games, seed)
        self._request_type = request_type(self._games.description.command_type)
        record = self._games.description.record_type
        self._floats = [name for name in record.names or () if record[name].base.kind == "f"]
        return self._games.description

    def play(self, requests: bytes) -> bytes:
        records = self._games.play(np.frombuffer(requests, self._request_type))
        for name in self._floats:
            if not math.isfinite(np.add.reduce(records[name], None, float)):
                raise ValueError(f"{name} is not finite")
        return records.tobytes()

    def __getattr__(self, method: str) -> Any:
        return getattr(self._games, method)


def serve(channel: int, lifeline: int, folder: str) -> None:
    """Takes the socket for calls, a pipe that the parent never writes to, and its temporary folder."""
    # A scheduler may signal every process of a job. It is for the parent to save, and then end us.
    for number in (signal.SIGTERM, signal.SIGUSR2):
        signal.signal(number, lambda *_: None)
    if os.fork() == 0:
        # A process of its own still acts when the worker is stuck, stopped or gone.
        os.close(channel)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        os.read(lifeline, 1)
        shutil.rmtree(folder, ignore_errors=True)
        os.killpg(0, signal.SIGKILL)
    # Otherwise each worker that wakes interrupts the parent, for which all are waiting. Linux only.
    with contextlib.suppress(AttributeError, OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    os.set_inheritable(channel, False)
    connection, worker = Connection(channel), _Worker()
    try:
        while True:
            method, arguments = connection.recv()
            connection.send_bytes(pickle.dumps(answer := _answer(worker, method, arguments)))
            if answer[0] != OK:
                break
    except (EOFError, ConnectionError):
        pass


def _answer(worker: _Worker, method: str, arguments: tuple[Any, ...]) -> tuple[int, Any]:
    try:
        return OK, getattr(worker, method)(*arguments)
    except InputError as error:
        return REFUSED, str(error)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        text = " ".join(str(error).split())[:300]
        return FAILED, f"{type(error).__name__}: {text} ({os.path.basename(place.filename)}:{place.lineno})"
