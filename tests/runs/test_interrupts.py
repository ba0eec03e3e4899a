"""Signals that ask a run to stop."""

import signal
import threading

from jaxmarl.runner.interrupts import Stop


def test_a_signal_that_arrives_while_the_stop_is_being_set_does_not_take_its_lock_again(monkeypatch):
    stop, original, entries = Stop(), threading.Event.set, []

    def interrupted(event):
        if event is stop:
            entries.append(event)
            if len(entries) == 1:
                signal.raise_signal(signal.SIGUSR1)
        original(event)

    monkeypatch.setattr(threading.Event, "set", interrupted)
    previous = signal.signal(signal.SIGUSR1, lambda *_: stop.set())
    try:
        stop.set()
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert stop.is_set() and len(entries) == 1
