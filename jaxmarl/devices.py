"""How JAX is set up when this package is imported."""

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


def cache_compilations() -> None:
    """Keeps compiled programs for the next run, unless the user has chosen a place."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        jax.config.update("jax_compilation_cache_dir", os.path.join(home, "jaxmarl-smac"))
