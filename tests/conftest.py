import gc
import os
import signal
from importlib.metadata import version
from pathlib import Path

import psutil
import pytest

# Through the environment, so that the commands that tests start have the same settings, and share the cache.
# Two devices on any machine, to exercise sharding. Some tests call a learner directly, and a GPU would round.
os.environ |= {"JAX_NUM_CPU_DEVICES": "2", "JAX_DEFAULT_MATMUL_PRECISION": "highest"}
# The tests are small, and spend most of their time compiling.
os.environ |= {"JAX_DISABLE_MOST_OPTIMIZATIONS": "1", "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0.3"}
# This more than halves it. Later versions of XLA abort at the first flag.
if version("jaxlib").startswith("0.10."):
    os.environ.setdefault(
        "XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"
    )
os.environ["JAX_COMPILATION_CACHE_DIR"] = str(Path(__file__).parents[1] / ".pytest_cache" / "xla")


def pytest_configure():
    gc.set_threshold(100_000)
    # A shell's background job ignores Ctrl-C, and so would every process that the tests start.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="module")
def bounded_memory():
    """JAX keeps every program that it compiles, and those of the slow tests add up to 7 GB in each worker."""
    yield
    if psutil.Process().memory_info().rss > 2.5e9:
        import jax

        from jaxmarl.training import compilation

        compilation._kept.clear()
        jax.clear_caches()
        gc.collect()


@pytest.fixture
def optimised():
    """For a test that spends its time training."""
    import jax

    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", True)


@pytest.fixture
def local_ray(tmp_path, monkeypatch):
    """Keeps any Ray that is started on loopback. Without the file, it would ask which cloud it is in."""
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv(
        "PYTHONPATH", os.pathsep.join(str(Path(__file__).parents[1] / x) for x in (".", "envs"))
    )
