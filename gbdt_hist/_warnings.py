"""Warnings that point at the user's own line."""

import inspect
import warnings

# scikit-learn's wrapper of `fit`, which tears callbacks down, stands among the package's frames.
_OWN_MODULES = "gbdt_hist.", "sklearn.callback."


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """As `warnings.warn`, from the first caller outside the package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(_OWN_MODULES):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
