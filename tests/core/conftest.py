import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = str(ROOT / "build/probe")


@pytest.fixture(scope="session")
def probe():
    """probe.pyx, compiled if it or a declaration changed. Mark the tests that use it `builds`.

    It calls the kernels of whichever build of gbdt_hist is imported.
    """
    from Cython.Build import cythonize
    from setuptools import Distribution, Extension

    extension = Extension(
        "probe",
        [str(ROOT / "tests/core/probe.pyx")],
        include_dirs=[str(ROOT / "gbdt_hist/_core/common")],
        extra_compile_args=["-O0", "-g0"],
    )
    modules = cythonize(
        extension,
        build_dir=BUILD,
        include_path=[str(ROOT)],
        compiler_directives={
            "language_level": 3,
            "auto_pickle": False,
            "cdivision": True,
            "freethreading_compatible": True,
        },
        shared_utility_qualified_name="gbdt_hist._core._runtime",
    )
    options = {"build_ext": {"build_lib": BUILD, "build_temp": BUILD}}
    Distribution({"ext_modules": modules, "options": options}).run_command("build_ext")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(BUILD)
        return importlib.import_module("probe")
