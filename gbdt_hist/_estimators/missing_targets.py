"""`score` for a y that lacks some of its several targets."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._input.targets import has_several_columns, read_targets, read_weights


def read_if_incomplete(y: Any, predictions: np.ndarray) -> np.ndarray | None:
    """y as rows by targets, or None unless it has several targets and lacks some."""
    if not has_several_columns(y):
        return None
    targets = read_targets(y, len(predictions))
    if not np.isnan(targets).any():
        return None
    if targets.shape != predictions.shape:
        raise ValueError(
            f"y has the shape {targets.shape}, but predictions {predictions.shape}. "
            "Give y a column for each target of fit, and a row for each row of X."
        )
    if np.isnan(targets).all():
        raise ValueError("Every value of y is missing, so there is nothing to score.")
    return targets


def mean_over_targets(
    metric: Callable[..., float], y: np.ndarray, predictions: np.ndarray, sample_weight: Any
) -> float:
    """Each target is scored on the rows that have it. One with a single row has no variance."""
    weights = read_weights(sample_weight, len(y))
    weights = np.ones(len(y)) if weights is None else weights
    is_scored = ~np.isnan(y.T) & (weights > 0)
    scores = [
        metric(y[rows, target], predictions[rows, target], sample_weight=weights[rows])
        for target, rows in enumerate(is_scored)
        if rows.sum() > 1
    ]
    return float(np.mean(scores))


def subset_accuracy(y: np.ndarray, predictions: np.ndarray, sample_weight: Any) -> float:
    """The share of the rows whose known labels are all right, among those that have any."""
    is_missing, weights = np.isnan(y), read_weights(sample_weight, len(y))
    is_right, rows = (is_missing | (y == predictions)).all(axis=1), ~is_missing.all(axis=1)
    return float(np.average(is_right[rows], weights=None if weights is None else weights[rows]))
