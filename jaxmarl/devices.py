"""How JAX is set up when this package is imported."""

import contextlib
import os
from pathlib import Path

import jax

CACHE_BYTES = 10**9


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
    """Keeps the most recently used programs for the next run, unless the user has chosen a place."""
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "jaxmarl-smac", "xla")
    jax.config.update("jax_compilation_cache_dir", str(folder))
    if jax.config.values["jax_compilation_cache_max_size"] < 0:
        jax.config.update("jax_compilation_cache_max_size", CACHE_BYTES)
    # JAX stops caching if a killed run left an entry without a record of its last use. An empty one will do.
    with contextlib.suppress(OSError):
        for entry in folder.glob("*-cache"):
            entry.with_name(entry.name.removesuffix("-cache") + "-atime").touch()
