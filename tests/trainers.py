"""Drives a compiled program without a run around it."""

import threading

from jaxmarl.training.trainer import Trainer, device_source, pool_source


def pool_trainer(program, pool, strict):
    state = program.init()
    return Trainer(program, state, pool_source(program, state, pool, strict, threading.Event()))


def sums_of_a_test(program, state):
    return Trainer(program, state, device_source(program)).test()
