"""Builds the Cython core. Everything else is declared in pyproject.toml."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

CORE = Path("gbdt_hist/_core")
CHECKED = os.environ.get("GBDT_HIST_BOUNDSCHECK") == "1"
# Cython's memoryview support, compiled once rather than into every module.
RUNTIME = "gbdt_hist._core._runtime"

COMPILE_FLAGS = [
    "-O3",
    "-g1",
    # A fused multiply-add rounds differently, so results would depend on the processor.
    "-ffp-contract=off",
    # These let loops with comparisons and square roots vectorise; they change no result.
    "-fno-math-errno",
    "-fno-trapping-math",
]

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
}


def extension(name: str, source: str) -> Extension:
    return Extension(
        name,
        [source],
        include_dirs=[str(CORE / "common")],
        depends=[str(CORE / "common/platform.h")],
        extra_compile_args=COMPILE_FLAGS,
    )


modules = [
    extension(".".join(pyx.with_suffix("").parts), str(pyx)) for pyx in sorted(CORE.rglob("*.pyx"))
]
modules.append(extension(RUNTIME, str(CORE / "_runtime.c")))

setup(
    ext_modules=cythonize(
        modules,
        build_dir="build/checked" if CHECKED else "build/cython",
        compiler_directives=DIRECTIVES,
        shared_utility_qualified_name=RUNTIME,
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
