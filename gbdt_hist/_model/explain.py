"""What a forest's SHAP values start from, and the memory that they take."""

import math
import os
import sys

import numpy as np

from .forest import Forest


def expected_scores(forest: Forest) -> np.ndarray:
    """Per output, the raw score of a row of which nothing is known."""
    return forest.base_score + forest.explainer.means.reshape(-1, forest.n_outputs).sum(axis=0)


def blank_values(forest: Forest, n_rows: int, n_features: int, *, pairs: bool) -> np.ndarray:
    """Zeros for an explainer to fill: rows by features by (features or 1) by outputs."""
    shape = (n_rows, n_features, n_features if pairs else 1, forest.n_outputs)
    _check_fits(shape)
    return np.zeros(shape)


def _check_fits(shape: tuple[int, ...]) -> None:
    # The system may grant more than it has, and then end the process as the result is written.
    if sys.platform == "win32":
        return  # Windows does not, so NumPy raises a MemoryError.
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    row_bytes = 8 * math.prod(shape[1:])
    if shape[0] * row_bytes > memory:
        advice = "Pass fewer rows at a time." if row_bytes < memory else "Use fewer features."
        raise ValueError(
            f"Explaining {shape[0]:,} rows of {shape[1]:,} features takes "
            f"{shape[0] * row_bytes / 1e9:,.1f} GB for the result, but this machine has "
            f"{memory / 1e9:,.1f} GB of memory. {advice}"
        )
