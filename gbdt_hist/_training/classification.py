"""The losses of classification."""

import math
from dataclasses import dataclass

import numpy as np

from .._core.common.threads import Team
from .._core.objective import losses as kernels
from .losses import Loss
from .rows import MISSING_LABEL, Rows, class_totals


class BinaryLogLoss(Loss):
    link = "logit"
    hessian_growth = 1.0
    max_pruned_hessian = 0.09  # The hessian of a class that has a tenth of the rows.

    def base_score(self, rows: Rows, team: Team) -> np.ndarray:
        pairs = zip(rows.y, rows.target_weights(), strict=True)
        totals = [(_class_totals(labels, 2, rows), weight) for labels, weight in pairs]
        log_odds = np.array([np.diff(log_shares(*pair))[0] for pair in totals])
        # Without both classes, the gradients never sum to zero.
        if rows.offset is None or not all(by_class.all() for by_class, _ in totals):
            return log_odds
        return super().base_score(rows, team)

    def kernel(self, rows: Rows, scores: np.ndarray) -> kernels.Derivatives:
        return kernels.BinaryLogLoss(rows.y, scores)


@dataclass
class MulticlassLogLoss(Loss):
    link = "softmax"
    hessian_growth = 2.0  # One class's score rises while another's falls.
    # On eight real tables, pruning changed the loss after 100 rounds by -28% to +1%.
    max_pruned_hessian = BinaryLogLoss.max_pruned_hessian
    n_classes: int
    hessian_factor: float = 1.0

    def n_outputs(self, y: np.ndarray) -> int:
        return self.n_classes

    def base_score(self, rows: Rows, team: Team) -> np.ndarray:
        totals = _class_totals(rows.y[0], self.n_classes, rows)
        if rows.offset is not None and totals.all():
            return super().base_score(rows, team)
        logarithms = log_shares(totals, rows.total_weight)
        return logarithms - math.fsum(logarithms) / self.n_classes

    def kernel(self, rows: Rows, scores: np.ndarray) -> kernels.Derivatives:
        return kernels.MulticlassLogLoss(rows.y[0], scores, self.hessian_factor)


def log_shares(parts: np.ndarray, whole: float) -> np.ndarray:
    """Finite also for a part of 0."""
    return np.array([kernels.logarithm(max(share, 1e-15)) for share in parts / whole])


def _class_totals(labels: np.ndarray, n_classes: int, rows: Rows) -> np.ndarray:
    n_codes = MISSING_LABEL + 1 if rows.has_missing_targets else n_classes
    return class_totals(labels, n_codes, rows.weights, rows.cluster)[:n_classes]
