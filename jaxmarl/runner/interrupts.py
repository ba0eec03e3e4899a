"""Ctrl-C, SIGTERM, and the SIGUSR2 with which Slurm warns of a time-out or a pre-emption, during a run."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

# Submitit ignores the SIGTERM that comes with a pre-emption, and requeues the job on the SIGUSR2.
_ENDING = (signal.SIGUSR2, signal.SIGTERM)


class Stop(threading.Event):
    """It is set when the run should save and stop."""

    has_unsaved_work = False
    ends_process = False  # a signal asked the whole program to end, so there is no time for a last test
    _is_asked = False

    def set(self) -> None:
        """Takes the event's lock once only: a second signal's handler can run inside the first one's."""
        if not self._is_asked:
            self._is_asked = True
            super().set()


@contextlib.contextmanager
def stop_requests() -> Iterator[Stop]:
    """Turns the signals into a request to stop. A second Ctrl-C acts as usual.

    SIGTERM and SIGUSR2 then go on to their earlier handlers: after the save, or at once if there is nothing
    to save, as while the run compiles.
    """
    stop, previous, held_back = Stop(), dict[int, Any](), set[int]()

    def request(number: int, _: Any) -> None:
        stop.set()
        signal.signal(signal.SIGINT, previous[signal.SIGINT])
        if number in _ENDING:
            stop.ends_process = True
            if stop.has_unsaved_work:
                held_back.add(number)
            else:
                signal.signal(number, previous[number])
                signal.raise_signal(number)

    if threading.current_thread() is threading.main_thread():
        previous = {number: signal.getsignal(number) for number in (signal.SIGINT, *_ENDING)}
        for number in previous:
            signal.signal(number, request)
    try:
        yield stop
    finally:
        for each, handler in previous.items():
            signal.signal(each, handler)
    for number in _ENDING:
        if number in held_back:
            signal.raise_signal(number)
