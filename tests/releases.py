"""What the lowest supported releases of other libraries lack."""

from importlib.metadata import version

import pytest
from packaging.version import Version


def needs(library, release):
    """A mark that skips a test on an earlier release of the library."""
    is_earlier = Version(version(library)) < Version(release)
    return pytest.mark.skipif(is_earlier, reason=f"It needs {library} {release}.")
