import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def probe(tmp_path_factory):
    """probe.pyx, compiled for this process. Mark the tests that use it `builds`.

    It calls the kernels of whichever build of gbdt_hist is imported.
    """
    from Cython.Build import cythonize
    from setuptools import Distribution, Extension

    build = str(tmp_path_factory.mktemp("probe"))
    extension = Extension(
        "probe",
        [str(ROOT / "tests/core/probe.pyx")],
        include_dirs=[str(ROOT / "gbdt_hist/_core/common")],
        extra_compile_args=["-O0", "-g0"],
    )
    modules = cythonize(
        extension,
        build_dir=build,
        include_path=[str(ROOT)],
        compiler_directives={
            "language_level": 3,
            "auto_pickle": False,
            "cdivision": True,
            "freethreading_compatible": True,
        },
        shared_utility_qualified_name="gbdt_hist._core._runtime",
    )
    options = {"build_ext": {"build_lib": build, "build_temp": build}}
    Distribution({"ext_modules": modules, "options": options}).run_command("build_ext")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(build)
        return importlib.import_module("probe")
