"""Optional dependencies."""

from importlib import import_module
from types import ModuleType


def import_extra(module: str, extra: str) -> ModuleType:
    """The module, or an error that names the extra which brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {module.partition('.')[0]}, which the extra '{extra}' installs. In a "
            f"clone of gbdt_hist, run: pip install '.[{extra}]'",
            name=error.name,
        ) from error
