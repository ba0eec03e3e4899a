"""XLA's compiler for a GPU, on a machine that has none."""

import subprocess
import sys
from pathlib import Path

import jax

CARDS = {  # each is a GpuTargetConfigProto
    "h100": """
        gpu_device_info {
          threads_per_block_limit: 1024 threads_per_warp: 32 threads_per_core_limit: 2048
          shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448 shared_memory_per_core: 233472
          core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98
          block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
          memory_bandwidth: 3352320000000 l2_cache_size: 52428800 device_memory_size: 84929347584
          registers_per_core_limit: 65536 registers_per_block_limit: 65536
          cuda_compute_capability { major: 9 minor: 0 }
        }
        platform_name: "CUDA"
        dnn_version_info { major: 9 minor: 12 }
        runtime_version { major: 13 minor: 0 patch: 0 }
        device_description_str: "NVIDIA H100 80GB HBM3"
    """
}


def install(folder: Path) -> None:
    """Installs the compiler for this version of JAX, and puts it on the path. Call it before JAX starts."""
    import filelock

    packages = folder / jax.__version__
    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / "lock"):
        _install_once(packages)
    sys.path.append(str(packages))
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_compilation_cache", False)


def _install_once(packages: Path) -> None:
    if not (ready := packages / "ready").exists():
        plugin = (f"jax-cuda13-{part}=={jax.__version__}" for part in ("plugin", "pjrt"))
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade", "--target"]
        subprocess.run(
            [*pip, packages, *plugin, "nvidia-cuda-nvcc", "nvidia-nvvm"], check=True, stdout=sys.stderr
        )
        ready.touch()


def device(card: str) -> jax.Device:
    """A device that programs can be compiled for, and not run on."""
    from jax.experimental.topologies import get_topology_desc

    return get_topology_desc(platform="cuda", target_config=CARDS[card], topology="1x1x1").devices[0]
