"""The devices that a run may use."""

import contextlib
import os

import jax


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def one_device_per_core() -> None:
    """Splits the CPU into devices, since XLA's threads gain nothing at these sizes and separate seeds do.

    It leaves alone a count that the user chose, and a JAX that has already started.
    """
    chosen = jax.config.values["jax_num_cpu_devices"] >= 0 or "device_count" in os.environ.get(
        "XLA_FLAGS", ""
    )
    if not chosen:
        with contextlib.suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", core_count())
