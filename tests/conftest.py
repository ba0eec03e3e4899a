import os

import jax
import pytest

# Two devices on any machine, so that sharding is exercised. GPUs round matrix products unless told not to.
jax.config.update("jax_num_cpu_devices", 2)
jax.config.update("jax_default_matmul_precision", "highest")
# The tests are small, and spend most of their time compiling.
os.environ.setdefault("XLA_FLAGS", "--xla_cpu_opt_preset=CPU_OPT_PRESET_FAST_COMPILE")
jax.config.update("jax_disable_most_optimizations", True)


@pytest.fixture
def optimised():
    """For a test that spends its time training."""
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", True)
