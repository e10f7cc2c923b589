"""Scores of numeric targets. That of several targets is the mean of theirs."""

import math
from collections.abc import Callable

import numpy as np

from ..._core.objective.metrics import descending_order, logarithms
from ..rows import Rows
from ..stopping import Scorer

#: From one target's predictions to its score.
_Formula = Callable[[np.ndarray], float]

_EPSILON = float(np.finfo(np.float64).eps)


def regression_scorer(
    name: str, rows: Rows, scores: np.ndarray, predict: Callable[[np.ndarray], np.ndarray]
) -> Scorer | None:
    """`predict` is the inverse of the link."""
    if rows.has_missing_targets or len(scores) != len(rows.y) or rows.n_all < 2:
        return None
    formulas = [formula for y in rows.y if (formula := _formula(name, rows, y))]
    if not formulas:
        return None

    def score() -> float:
        pairs = zip(formulas, predict(scores), strict=True)
        return math.fsum(formula(predictions) for formula, predictions in pairs) / len(formulas)

    return score


def _formula(name: str, rows: Rows, y: np.ndarray) -> _Formula | None:
    total_weight = rows.total_weight

    def mean(values: np.ndarray) -> float:
        return rows.total(values) / total_weight

    def mean_square(errors: np.ndarray) -> float:
        return mean(errors * errors)

    def variance(values: np.ndarray) -> float:
        return mean_square(values - mean(values))

    def logs_above(values: np.ndarray, bound: float) -> np.ndarray:
        if rows.least(values) <= bound:
            raise ValueError(
                f"scoring={name!r} needs targets and predictions above {bound:g}. "
                "Use another score, or a loss with a log link."
            )
        return logarithms(values - bound)

    match name:
        case "neg_mean_squared_error":
            return lambda p: -mean_square(y - p)
        case "neg_root_mean_squared_error":
            return lambda p: -math.sqrt(mean_square(y - p))
        case "neg_mean_absolute_error":
            return lambda p: -mean(np.abs(y - p))
        case "neg_mean_absolute_percentage_error":
            sizes = np.maximum(np.abs(y), _EPSILON)
            return lambda p: -mean(np.abs(y - p) / sizes)
        case "neg_mean_squared_log_error":
            logs = logs_above(y, -1)
            return lambda p: -mean_square(logs - logs_above(p, -1))
        case "neg_root_mean_squared_log_error":
            logs = logs_above(y, -1)
            return lambda p: -math.sqrt(mean_square(logs - logs_above(p, -1)))
        case "neg_median_absolute_error":
            median = _median_finder(rows)
            return lambda p: -median(np.abs(y - p))
        case "neg_max_error" if len(rows.y) == 1:
            return lambda p: -rows.greatest(np.abs(y - p))
        case "neg_mean_poisson_deviance" if len(rows.y) == 1 and rows.least(y) >= 0:
            logs = logarithms(np.where(y > 0, y, 1.0))
            return lambda p: -2 * mean(y * (logs - logs_above(p, 0)) - y + p)
        case "neg_mean_gamma_deviance" if len(rows.y) == 1:
            logs = logs_above(y, 0)
            return lambda p: -2 * mean(logs_above(p, 0) - logs + y / p - 1)
        case "r2":
            spread = variance(y)
            return lambda p: _explained(mean_square(y - p), spread)
        case "explained_variance":
            spread = variance(y)
            return lambda p: _explained(variance(y - p), spread)
        case "d2_absolute_error_score":
            spread = mean(np.abs(y - rows.quantile(y, 0.5)))
            return lambda p: _explained(mean(np.abs(y - p)), spread)
    return None


def _explained(error: float, spread: float) -> float:
    return 1 - error / spread if spread else float(error == 0)


def _median_finder(rows: Rows) -> _Formula:
    """Where the weights are halved between two values, the median is their mean."""
    join_all = rows.shard.joiner()
    weights = None if rows.weights is None else join_all(rows.weights)

    def median(values: np.ndarray) -> float:
        values = join_all(values)
        if weights is None:
            half = len(values) // 2
            values.partition(half)
            return float(values[half] + values[: len(values) - half].max()) / 2
        order = descending_order(values)
        sums = weights[order].cumsum()
        # Rounding must not decide whether a sum is exactly the half.
        middle = sums.searchsorted(sums[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12]))
        return float(values[order[middle]].sum()) / 2

    return median
