"""Ctrl-C and SIGTERM during a run."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Turns Ctrl-C and SIGTERM into a request to save, test and stop. A second Ctrl-C acts as usual.

    SIGTERM is passed on afterwards: it asked the whole program to end, not only this run.
    """
    stop, previous, received = threading.Event(), dict[int, Any](), set[int]()

    def request(number: int, _: Any) -> None:
        received.add(number)
        stop.set()
        signal.signal(signal.SIGINT, previous[signal.SIGINT])

    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            previous[number] = signal.getsignal(number)
            signal.signal(number, request)
    try:
        yield stop
    finally:
        for each, handler in previous.items():
            signal.signal(each, handler)
    if signal.SIGTERM in received:
        signal.raise_signal(signal.SIGTERM)
