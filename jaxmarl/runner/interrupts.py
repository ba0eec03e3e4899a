"""Ctrl-C, SIGTERM, and the SIGUSR2 with which Slurm warns of a time-out or a pre-emption, during a run."""

import atexit
import contextlib
import faulthandler
import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from typing import Any

# Submitit ignores the SIGTERM that comes with a pre-emption, and requeues the job on the SIGUSR2.
_WARNING = getattr(signal, "SIGUSR2", None)  # Windows has none
_ENDING = (*filter(None, [_WARNING]), signal.SIGTERM)
WARNING_VARIABLE, _USUAL_WARNING_S = "JAXMARL_WARNING_S", 120  # how long before its end a job is warned
_SHARE_FOR_SAVING = 0.75  # of that time; the rest is for requeueing
_STDERR = 2
_GRACE_S = 3  # after a second signal, for the run to begin saving
_TOGETHER_S = 1  # two different signals so close together are one request
_DUPLICATE_S = 0.02  # and so is a signal that a wrapper sends both to the process and to its group


class Stop(threading.Event):
    """It is set when the run should save and stop."""

    has_unsaved_work = False
    ends_process = False  # a signal asked the whole program to end, so there is no time for a last test
    is_saving = False
    _is_asked = False

    def set(self) -> None:
        """Takes the event's lock once only: a second signal's handler can run inside the first one's."""
        if not self._is_asked:
            self._is_asked = True
            super().set()

    @contextlib.contextmanager
    def saving(self) -> Iterator[None]:
        self.is_saving = True
        try:
            yield
        finally:
            self.is_saving = False


@contextlib.contextmanager
def stop_requests() -> Iterator[Stop]:
    """Turns the signals into a request to stop. A second Ctrl-C acts as usual, and no hang outlasts it.

    SIGTERM and SIGUSR2 then go on to their earlier handlers: after the save, or at once if there is nothing
    to save. If a handler waits to requeue the job, a save that takes too long is given up for it.
    """
    stop, previous, held_back = Stop(), dict[int, Any](), set[int]()
    warning_s, alarm = float(os.environ.get(WARNING_VARIABLE, _USUAL_WARNING_S)), contextlib.ExitStack()

    def request(number: int, _: Any) -> None:
        stop.set()
        signal.signal(signal.SIGINT, previous[signal.SIGINT])
        if number in _ENDING:
            stop.ends_process = True
            if not stop.has_unsaved_work:
                hand_on(number)
                return
            if number == _WARNING and number not in held_back and callable(previous[number]):
                previous[signal.SIGALRM] = signal.signal(signal.SIGALRM, give_up)
                alarm.callback(signal.setitimer, signal.ITIMER_REAL, 0)
                signal.setitimer(signal.ITIMER_REAL, warning_s * _SHARE_FOR_SAVING)
            held_back.add(number)

    def give_up(*_: Any) -> None:
        assert _WARNING
        os.write(_STDERR, b"warning: there is no time to finish the save; the last checkpoint is kept\n")
        hand_on(_WARNING)

    def hand_on(number: int) -> None:
        held_back.discard(number)
        signal.signal(number, previous[number])
        signal.raise_signal(number)

    if threading.current_thread() is not threading.main_thread():
        yield stop
        return
    previous = {number: signal.getsignal(number) for number in (signal.SIGINT, *_ENDING)}
    try:
        for number in list(previous):
            signal.signal(number, request)
        with alarm, _watchdog(stop):
            yield stop
    finally:
        for each, handler in previous.items():
            signal.signal(each, handler)
    for number in _ENDING:
        if number in held_back:
            signal.raise_signal(number)


@contextlib.contextmanager
def _watchdog(stop: Stop) -> Iterator[None]:
    """Ends a process that outlasts a second signal. Python's handlers cannot interrupt compiled code."""
    reader, writer = socket.socketpair()
    has_ended = threading.Event()

    def watch() -> None:
        first, first_at = None, 0.0
        while received := reader.recv(1):
            if (number := received[0]) not in (signal.SIGINT, *_ENDING):
                continue
            if first is None:
                first, first_at = number, time.monotonic()
            elif time.monotonic() - first_at > (_DUPLICATE_S if number == first else _TOGETHER_S):
                # If a device hangs, JAX waits for it again when Python exits.
                atexit.register(faulthandler.dump_traceback_later, _GRACE_S, exit=True, file=_STDERR)
                was_saving = False
                while not has_ended.wait(_GRACE_S):
                    if not (was_saving or stop.is_saving):
                        os.write(_STDERR, b"error: the run does not answer, so it ends without saving\n")
                        os._exit(128 + number)
                    was_saving = stop.is_saving

    with reader, writer:
        writer.setblocking(False)
        earlier, thread = signal.set_wakeup_fd(writer.fileno()), threading.Thread(target=watch, daemon=True)
        thread.start()
        try:
            yield
        finally:
            signal.set_wakeup_fd(earlier)
            has_ended.set()
            writer.shutdown(socket.SHUT_WR)
            thread.join()
