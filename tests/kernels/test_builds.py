"""The kernel under the sanitisers, and in the instruction sets that this processor may lack.

Each build is a program of its own, `driver.cc`, which takes the place of the library. They are built on
x86-64 Linux. NEON needs Debian's `g++-aarch64-linux-gnu` and `qemu-user`.
"""

import math
import os
import platform
import shutil
import subprocess
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxmarl.kernels import choice, libraries
from tests.forms import kernel
from tests.kernels.cases import assert_same, by_the_definition, by_the_kernel, drawn_case

pytestmark = [pytest.mark.slow, pytest.mark.skipif(platform.machine() != "x86_64", reason="builds on x86-64")]

SANITISED = ["g++", "-O1", "-mavx2", "-mfma", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
BUILDS = {
    "avx2": (SANITISED, []),
    "the arrangement of avx512": ([*SANITISED, "-DWIDE_VECTORS", "-Wno-psabi"], []),
    "neon": (["aarch64-linux-gnu-g++", "-O3", "-static"], ["qemu-aarch64"]),
}
# New memory is filled with NaN, so that reading what was never written spoils the result.
ENVIRONMENT = {"ASAN_OPTIONS": "malloc_fill_byte=255:max_malloc_fill_size=1000000000:detect_leaks=1"}
XLA_TYPES = {"bool": 1, "int32": 4, "float32": 11}


def through(command):
    """What `libraries.call` does, by way of a driver."""

    def run(handler, results, *arguments):
        def described(x):
            return np.int64([XLA_TYPES[x.dtype.name], x.dtype.itemsize, x.ndim, *x.shape]).tobytes()

        given = np.int64([len(arguments), len(results)]).tobytes()
        given += b"".join(described(x) + np.asarray(x).tobytes() for x in arguments)
        given += b"".join(map(described, results))
        done = subprocess.run(
            [*command, handler], input=given, capture_output=True, env=os.environ | ENVIRONMENT
        )
        assert done.returncode == 0, done.stderr.decode()
        ends = np.cumsum([math.prod(x.shape) for x in results])
        parts = np.split(np.frombuffer(done.stdout, np.float32), ends[:-1])
        return [part.reshape(x.shape) for part, x in zip(parts, results, strict=True)]

    def call(_, handler, results, *arguments):
        return jax.pure_callback(
            lambda *arrays: run(handler, results, *arrays), results, *arguments, vmap_method="sequential"
        )

    return call


@pytest.mark.parametrize("build", BUILDS)
def test_a_build_gives_the_definitions_results(build, tmp_path, monkeypatch):
    compiler, emulator = BUILDS[build]
    if not all(map(shutil.which, [compiler[0], *emulator])) and "CI" not in os.environ:
        pytest.skip(f"it needs {compiler[0]} {' '.join(emulator)}")
    headers = [f"-I{Path(libraries.__file__).parent / 'native'}", f"-isystem{jax.ffi.include_dir()}"]
    source, driver = Path(__file__).with_name("driver.cc"), tmp_path / "driver"
    options = ["-std=c++17", "-ffp-contract=fast", "-Wall", "-Wextra", "-Werror"]
    subprocess.run([*compiler, *options, *headers, source, "-o", driver], check=True)

    monkeypatch.setattr(libraries, "call", through([*emulator, driver]))
    assert choice.passes_self_test(build)
    for case in map(drawn_case, range(14)):
        assert_same(by_the_kernel(case, build), by_the_definition(case))


def test_every_library_that_this_processor_can_run():
    """On a processor with AVX-512, that is the library for AVX2 too."""
    assert libraries.instruction_sets()[0] == kernel()
    for instruction_set in libraries.instruction_sets():
        for case in map(drawn_case, (3, 4)):
            assert_same(by_the_kernel(case, instruction_set), by_the_definition(case))
