"""Builds the CPU kernel, as one library for each instruction set. `pyproject.toml` has everything else.

The libraries are optional: if they cannot be compiled, the package installs without them and trains in JAX.
"""

import importlib.resources
import platform
from pathlib import Path

from setuptools import Extension, setup

SOURCES = Path("jaxmarl/kernels/native")
FLAGS = ["-std=c++17", "-O3", "-g0", "-ffp-contract=fast", "-fno-math-errno", "-fvisibility=hidden"]
X86 = {"avx2": ["-mavx2", "-mfma"], "avx512": ["-mavx512f", "-mfma"]}
INSTRUCTION_SETS = {"x86_64": X86, "aarch64": {"neon": []}, "arm64": {"neon": []}}


def library(name: str, source: str, flags: list[str]) -> Extension:
    return Extension(
        f"jaxmarl.kernels._{name}",
        sources=[(SOURCES / source).as_posix()],
        depends=[header.as_posix() for header in SOURCES.glob("*.h")],
        include_dirs=[str(importlib.resources.files("jaxlib") / "include")],
        extra_compile_args=FLAGS + flags,
        language="c++",
        optional=True,
        py_limited_api=True,  # they are loaded with ctypes, and use nothing of Python's
    )


# The kernels are compiled from one source to one object file, so they must be built one after another.
kernels = INSTRUCTION_SETS.get(platform.machine(), {})
setup(
    ext_modules=[
        library("processor", "processor.cc", []),
        *(library(name, "handlers.cc", flags) for name, flags in kernels.items()),
    ],
    options={"build_ext": {"parallel": 0}},
)
