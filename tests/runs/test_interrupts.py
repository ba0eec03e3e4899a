"""Signals that ask a run to stop."""

import signal
import sys
import threading
import time

import pytest

from jaxmarl.runner.interrupts import Stop
from tests.processes import running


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


HANGS = {
    "python": "time.sleep(600)",
    "device": "np.array(jax.jit(lambda x: jax.lax.while_loop(lambda x: x < 2, jax.numpy.sin, x))(0.0))",
}
SCRIPT = """
import time, jax, numpy as np, jaxmarl
def hang(rows):
    if rows[0]["step"]:
        print("hanging", flush=True)
        {}
jaxmarl.train("matrix", "random", t_max=64, callback=hang, progress=False)
"""


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("hang", HANGS)
def test_no_hang_outlasts_a_second_signal(hang, number):
    with running([sys.executable, "-c", SCRIPT.format(HANGS[hang])], stdout=-1, text=True) as process:
        assert process.stdout.readline() == "hanging\n"
        for _ in range(2):
            time.sleep(1)
            assert process.poll() is None
            process.send_signal(number)
        assert process.wait(30) != 0
