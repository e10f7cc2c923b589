"""Scores of classes and of several labels."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._core.common.threads import Team
from ..._core.objective import links
from ..._core.objective.metrics import areas_under_curves, count_predictions
from ..classification import BinaryLogLoss, MulticlassLogLoss
from ..rows import Rows, class_totals
from ..stopping import Scorer

# Weights are rounded up to integers that add up to about this, so that their sums are exact.
_TOTAL_WEIGHT = 2.0**61
# Rows for one thread's task. They are transposed twice, so they should stay in its cache.
_SOFTMAX_ROWS = 8192
# With fewer rows, handing the GIL between threads takes longer than sharing the classes saves.
_MIN_SHARED_ROWS = 16_000


class _Counts(NamedTuple):
    """For one class, the weight of the rows that have it, are predicted to, and both."""

    actual: int
    predicted: int
    right: int


#: The numerator and denominator of each score of one class.
_RATIOS: dict[str, Callable[[int, int, int], tuple[int, int]]] = {
    "precision": lambda actual, predicted, right: (right, predicted),
    "recall": lambda actual, predicted, right: (right, actual),
    "f1": lambda actual, predicted, right: (2 * right, actual + predicted),
    "jaccard": lambda actual, predicted, right: (right, actual + predicted - right),
}


def classification_scorer(
    name: str, rows: Rows, scores: np.ndarray, classes: np.ndarray, team: Team
) -> Scorer | None:
    if len(classes) < 2 or rows.has_missing_targets:
        return None
    alone_or_team = team if len(rows) >= _MIN_SHARED_ROWS else Team(1)
    if name in ("roc_auc", "average_precision", "roc_auc_ovr", "roc_auc_ovr_weighted"):
        return _area_scorer(name, rows, scores, classes, alone_or_team)
    has_labels = len(rows.y) > 1
    if name == "neg_log_loss" and not has_labels:
        loss = BinaryLogLoss() if len(scores) == 1 else MulticlassLogLoss(len(scores))
        return loss.scorer(rows, scores, team)
    if name == "neg_brier_score" and not has_labels:
        return _brier_scorer(rows, scores, alone_or_team)
    if name == "accuracy" and has_labels:
        return lambda: rows.mean(((scores > 0) == rows.y).all(axis=0).astype(np.float64))
    formula = _formula_of_counts(name, classes, has_labels)
    if formula is None:
        return None
    count = _counter(rows, scores)
    return lambda: formula(count())


def _formula_of_counts(
    name: str, classes: np.ndarray, has_labels: bool
) -> Callable[[list[_Counts]], float] | None:
    kind, _, average = name.partition("_")
    if kind in _RATIOS and average in ("micro", "macro", "weighted"):
        return partial(_average, kind, average, has_labels)
    if has_labels:
        return None
    if name in _RATIOS and (positive := _positive_class(classes)) is not None:
        return lambda counts: _ratio(name, *counts[positive])
    formulas: dict[str, Callable[[list[_Counts]], float]] = {
        "accuracy": partial(_average, "recall", "micro", False),
        "balanced_accuracy": lambda counts: _mean([c.right / c.actual for c in counts if c.actual]),
        "matthews_corrcoef": _matthews_correlation,
    }
    return formulas.get(name)


def _counter(rows: Rows, scores: np.ndarray) -> Callable[[], list[_Counts]]:
    """A function that gives the counts of each class, or of each of several labels."""
    weights = np.ones(len(rows), np.int64)
    if rows.weights is not None:
        weights = np.ceil(rows.weights * (_TOTAL_WEIGHT / rows.total_weight)).astype(np.int64)
    has_labels = len(rows.y) > 1
    parts = list(zip(np.split(scores, len(rows.y)), rows.y, strict=True))
    totals = np.zeros((len(parts), 2 if has_labels else max(len(scores), 2)), np.int64)
    for own, labels in zip(totals, rows.y, strict=True):
        np.add.at(own, labels, weights)
    actual = rows.cluster.sum(totals[:, 1] if has_labels else totals[0]).tolist()

    def count() -> list[_Counts]:
        found = [count_predictions(own, labels, weights) for own, labels in parts]
        wrong, right = rows.cluster.sum(
            np.array(found)[..., 1].T if has_labels else found[0]
        ).tolist()
        return [_Counts(a, w + r, r) for a, w, r in zip(actual, wrong, right, strict=True)]

    return count


def _ratio(kind: str, *counts: int) -> float:
    numerator, denominator = _RATIOS[kind](*counts)
    return numerator / denominator if denominator else 0.0


def _average(kind: str, average: str, has_labels: bool, counts: list[_Counts]) -> float:
    if average == "micro":
        return _ratio(kind, *map(sum, zip(*counts, strict=True)))
    counts = [each for each in counts if has_labels or each.actual or each.predicted]
    weights = [each.actual for each in counts] if average == "weighted" else None
    return _mean([_ratio(kind, *each) for each in counts], weights)


def _matthews_correlation(counts: list[_Counts]) -> float:
    total = sum(each.actual for each in counts)
    covariance = sum(total * each.right - each.actual * each.predicted for each in counts)
    actual = total**2 - sum(each.actual**2 for each in counts)
    predicted = total**2 - sum(each.predicted**2 for each in counts)
    return covariance / math.sqrt(actual * predicted) if covariance else 0.0


def _area_scorer(
    name: str, rows: Rows, scores: np.ndarray, classes: np.ndarray, team: Team
) -> Scorer | None:
    """An area needs the order of all rows, so every worker gathers their scores."""
    join_all, is_precision = rows.shard.joiner(), name == "average_precision"
    labels, positive = join_all(rows.y), _positive_class(classes) if is_precision else 1
    if len(labels) > 1:
        is_positive = labels == 1
    elif len(scores) == 1 and positive is not None:
        is_positive = labels == positive
    elif len(scores) > 1 and name != "roc_auc":
        is_positive = labels == np.arange(len(scores))[:, None]
    else:
        return None
    if not is_positive.any(axis=1).all() or is_positive.all(axis=1).any():
        return None
    weights = 1.0 if rows.weights is None else join_all(rows.weights)
    signed_weights = np.where(is_positive, weights, -weights)
    shares = None
    if name.endswith("_weighted") and len(labels) > 1:
        shares = [rows.total(each.astype(np.float64)) for each in rows.y]
    elif name.endswith("_weighted") and len(scores) > 1:
        shares = class_totals(rows.y[0], len(scores), rows.weights, rows.cluster).tolist()

    def score() -> float:
        ranked = join_all(_probabilities(scores, len(labels), team) if "_ovr" in name else scores)
        pairs = zip(
            -ranked if positive == 0 and len(scores) == 1 else ranked, signed_weights, strict=True
        )
        return _mean(team.map(lambda pair: areas_under_curves(*pair)[is_precision], pairs), shares)

    return score


def _brier_scorer(rows: Rows, scores: np.ndarray, team: Team) -> Scorer:
    truth = (rows.y == (1 if len(scores) == 1 else np.arange(len(scores))[:, None])) * 1.0
    total_weight = rows.total_weight

    def score() -> float:
        errors = _probabilities(scores, 1, team)
        errors -= truth
        errors *= errors
        return -rows.total(sum(errors[1:], errors[0])) / total_weight

    return score


def _probabilities(scores: np.ndarray, n_labels: int, team: Team) -> np.ndarray:
    """Outputs by rows, as `scores`."""
    if len(scores) == n_labels:
        return links.logistic(scores)
    probabilities = np.empty_like(scores)

    def fill(start: int) -> None:
        part = slice(start, start + _SOFTMAX_ROWS)
        probabilities[:, part] = links.softmax(np.ascontiguousarray(scores[:, part].T)).T

    team.map(fill, range(0, scores.shape[1], _SOFTMAX_ROWS))
    return probabilities


def _positive_class(classes: np.ndarray) -> int | None:
    """scikit-learn's scorers of two classes take the label 1 for the positive one."""
    labels = classes.tolist()
    return labels.index(1) if len(labels) == 2 and 1 in labels else None


def _mean(values: Sequence[float], weights: Sequence[float] | None = None) -> float:
    if weights is None or not any(weights):
        return math.fsum(values) / len(values)
    return math.fsum(v * w for v, w in zip(values, weights, strict=True)) / math.fsum(weights)
