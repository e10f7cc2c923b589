"""Builds the Cython core. Everything else is declared in pyproject.toml."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CORE = Path("gbdt_hist/_core")
HEADER = CORE / "common/platform.h"
CHECKED = os.environ.get("GBDT_HIST_BOUNDSCHECK") == "1"
GENERATED = Path("build/checked" if CHECKED else "build/cython")
IS_FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
# Cython's memoryview support, compiled once rather than into every module.
RUNTIME = "gbdt_hist._core._runtime"

COMPILE_FLAGS = [
    "-O1" if CHECKED else "-O3",
    "-g1",
    # A fused multiply-add rounds differently, so results would depend on the processor.
    "-ffp-contract=off",
    # These let loops with comparisons and square roots vectorise; they change no result.
    "-fno-math-errno",
    "-fno-trapping-math",
]

# By the subfolder that _core/dispatch looks in. Before gcc 11, -march has no names for these.
AVX2 = ["-mavx2", "-mbmi", "-mbmi2", "-mlzcnt", "-mmovbe", "-mpopcnt"]
AVX512 = ["-mavx512f", "-mavx512bw", "-mavx512cd", "-mavx512dq", "-mavx512vl"]
X86_FLAGS = {"avx2": AVX2, "avx512": [*AVX2, *AVX512, "-mprefer-vector-width=512"]}

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "show_performance_hints": not CHECKED,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    "freethreading_compatible": True,
}


def extension(name: str, source: Path, flags: list[str]) -> Extension:
    return Extension(
        name,
        [source.as_posix()],
        include_dirs=[HEADER.parent.as_posix()],
        depends=[HEADER.as_posix(), "setup.py"],
        extra_compile_args=COMPILE_FLAGS + flags,
    )


def for_instruction_set(module: Extension, name: str) -> Extension:
    """The same C again. It is included from a file of its own, which names the object file."""
    package, _, stem = module.name.rpartition(".")
    source = Path(module.sources[0])
    wrapper = source.parent / name / source.name
    if not wrapper.exists():
        wrapper.parent.mkdir(exist_ok=True)
        wrapper.write_text(f'#include "../{source.name}"\n')
    variant = extension(f"{package}.{name}.{stem}", wrapper, X86_FLAGS[name])
    variant.depends.append(source.as_posix())
    return variant


class BuildKernels(build_ext):
    # setuptools looks up a command's options by this name. Without it, `parallel` is lost.
    command_name = "build_ext"

    def build_extension(self, ext: Extension) -> None:
        """On Windows, compile with the clang that Zig ships. MSVC lacks the kernels' built-ins."""
        if not self.plat_name.startswith("win"):
            return super().build_extension(ext)
        target = Path(self.get_ext_fullpath(ext.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        machine = "aarch64" if self.plat_name == "win-arm64" else "x86_64"
        command = [sys.executable, "-m", "ziglang", "cc", "-target", f"{machine}-windows-gnu"]
        command += ["-mcpu=baseline", "-shared", "-s", "-fwrapv", *ext.extra_compile_args]
        command += ["-Xclang", "-O3"]  # Zig turns a plain -O3 into -O2, which vectorises less.
        command += [f"-I{folder}" for folder in ext.include_dirs + self.include_dirs]
        # Python's headers define the first only for MSVC, and leave the second to the build.
        command += ["-DMS_WIN64", *["-DPy_GIL_DISABLED=1"] * IS_FREE_THREADED]
        version = sysconfig.get_config_var("py_version_nodot") + "t" * IS_FREE_THREADED
        command += [
            *ext.sources,
            *(f"-L{folder}" for folder in self.library_dirs),
            f"-lpython{version}",
        ]
        # The linker leaves an import library beside the module, which no wheel needs.
        built = Path(self.build_temp, ext.name, target.name)
        built.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run([*command, "-o", built], check=True)
        self.copy_file(built, target)

    def copy_extensions_to_source(self) -> None:
        # A module that is no longer built for an instruction set would hide its baseline build.
        for name in X86_FLAGS:
            for earlier in [*CORE.glob(f"**/{name}/{self.get_ext_filename('*')}")]:
                earlier.unlink()
        for module in self.extensions:
            Path(*module.name.split(".")).parent.mkdir(exist_ok=True)
        super().copy_extensions_to_source()


paths = {".".join(path.with_suffix("").parts): path for path in sorted(CORE.rglob("*.pyx"))}
hot = {name for name, path in paths.items() if "hot_void" in path.read_text(encoding="utf-8")}
generated = (GENERATED / CORE).glob("[!_]*.c")
modules = cythonize(
    [extension(*each, []) for each in (paths | {RUNTIME: CORE / "_runtime.c"}).items()],
    build_dir=GENERATED.as_posix(),
    # Cython does not notice that its directives have changed.
    force=any(os.path.getmtime(each) < os.path.getmtime(__file__) for each in generated),
    compiler_directives=DIRECTIVES,
    shared_utility_qualified_name=RUNTIME,
)
# A build with bounds checks is for tests, whose logic is the same in every instruction set.
if sysconfig.get_platform().endswith(("x86_64", "amd64")) and not CHECKED:
    hot_modules = [module for module in modules if module.name in hot]
    modules += [for_instruction_set(module, name) for name in X86_FLAGS for module in hot_modules]

setup(
    ext_modules=modules,
    cmdclass={"build_ext": BuildKernels},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
