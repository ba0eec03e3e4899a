"""How JAX is set up when this package is imported, how it compiles for a GPU, and the machine's cards."""

import contextlib
import importlib.metadata
import os
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

import jax

from jaxmarl_common.errors import InputError

CACHE_BYTES = 10**9
# Whole loops become CUDA graphs, which do not ask the host whether to go on. Independent kernels overlap.
_AS_GRAPHS = {
    "xla_gpu_enable_command_buffer": "FUSION,CUBLAS,CUBLASLT,CUSTOM_CALL,CUDNN,CONDITIONAL,WHILE,"
    "DYNAMIC_SLICE_FUSION",
    "xla_gpu_command_buffer_scheduling_mode": "CONCURRENT",
}
# With either of these, JAX 0.10 and 0.11 sort a scatter's writes by flat index without checking the bounds.
# A write that one seed drops then lands in the next seed's array. This overrides a user's `XLA_FLAGS`.
_SOUND_SCATTERS = {"xla_gpu_deterministic_ops": False, "xla_gpu_exclude_nondeterministic_ops": False}
# Tuning picks kernels by timing them, and XLA reads the picks of earlier runs from JAX's cache.
# Triton's untuned tiles fail on our shapes, so matrix products become calls to cuBLAS.
UNTUNED: dict[str, Any] = {
    "xla_gpu_autotune_level": 0,
    "xla_gpu_per_fusion_autotune_cache_dir": "",
    "xla_gpu_enable_triton_gemm": False,
}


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
    if sys.version_info >= (3, 14):  # there JAX compresses the entries in a way that older ones cannot read
        folder = folder.with_name("xla-zstd")
    jax.config.update("jax_compilation_cache_dir", str(folder))
    if jax.config.values["jax_compilation_cache_max_size"] < 0:
        jax.config.update("jax_compilation_cache_max_size", CACHE_BYTES)
    # JAX stops caching if a killed run left an entry without a record of its last use. An empty one will do.
    with contextlib.suppress(OSError):
        for entry in folder.glob("*-cache"):
            entry.with_name(entry.name.removesuffix("-cache") + "-atime").touch()


def accelerator_options(platform: str, deterministic: bool = True) -> dict[str, object]:
    """The compiler's options for a GPU. There are none for any other platform."""
    if platform != "gpu":
        return {}
    return {**_AS_GRAPHS, **_SOUND_SCATTERS, **(UNTUNED if deterministic else {})}


class Card(NamedTuple):
    name: str
    driver: str
    free_bytes: int


def nvidia_cards() -> list[Card]:
    """Those that this process may use, as the driver reports them."""
    query = ["nvidia-smi", "--query-gpu=name,driver_version,memory.free", "--format=csv,noheader,nounits"]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible in ("", "-1", "NoDevFiles"):
        return []
    try:
        answer = subprocess.run(
            query + ([f"--id={visible}"] if visible else []),
            capture_output=True,
            encoding="utf-8",
            timeout=30,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return []
    rows = [line.split(", ") for line in answer.stdout.splitlines() if line.count(", ") == 2]
    return [
        Card(name, driver, int(free) * 2**20 if free.isdigit() else sys.maxsize)
        for name, driver, free in rows
    ]


def require_no_idle_card() -> None:
    """JAX only warns if it cannot use a card, and a job would hold the card while it trains on the CPU."""
    platforms = jax.config.values["jax_platforms"] or jax.config.values["jax_platform_name"] or ""
    if platforms.split(",")[0] == "cpu" or jax.default_backend() != "cpu" or not (cards := nvidia_cards()):
        return
    name, driver, _ = cards[0]
    has_plugin = importlib.metadata.entry_points(group="jax_plugins")
    why = "JAX's CUDA plugin failed to start" if has_plugin else "JAX's CUDA plugin is not installed"
    raise InputError(
        f"this machine has an {name} with driver {driver}, but the run would train on the CPU, since {why}."
        ' Install one of ".[cuda]", for drivers from 580 and cards after the V100, and ".[cuda12]", for older'
        " ones, and uninstall the other's jax-cuda packages. To train on the CPU, set JAX_PLATFORMS=cpu"
    )
