"""Skips tests that some supported releases of other libraries cannot run."""

from importlib.metadata import version

import pytest
from packaging.version import Version


def is_before(library, release):
    return Version(version(library)) < Version(release)


def needs(library, release):
    return pytest.mark.skipif(is_before(library, release), reason=f"It needs {library} {release}.")


def require_skl2onnx():
    if is_before("skl2onnx", "1.20.1") and not is_before("scikit-learn", "1.10"):
        pytest.skip("This skl2onnx cannot import this scikit-learn.", allow_module_level=True)
