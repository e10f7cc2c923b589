"""The losses of classification."""

import math
from dataclasses import dataclass

import numpy as np

from .._core.common.threads import Team
from .._core.objective import losses as kernels
from .losses import Loss
from .rows import Rows, class_totals


class BinaryLogLoss(Loss):
    link = "logit"
    hessian_growth = 1.0
    max_pruned_hessian = 0.09  # The hessian of a class that has a tenth of the rows.

    def base_score(self, rows: Rows, team: Team) -> np.ndarray:
        log_odds = np.array([np.diff(_log_shares(labels, 2, rows))[0] for labels in rows.y])
        # Without both classes, the gradients never sum to zero.
        if rows.offset is None or any(
            rows.least(labels) == rows.greatest(labels) for labels in rows.y
        ):
            return log_odds
        return super().base_score(rows, team)

    def derivatives(self, rows: Rows, scores: np.ndarray) -> kernels.Derivatives:
        return kernels.BinaryLogLoss(rows.y, scores)


@dataclass
class MulticlassLogLoss(Loss):
    link = "softmax"
    hessian_growth = 2.0  # One class's score rises while another's falls.
    n_classes: int

    def n_outputs(self, y: np.ndarray) -> int:
        return self.n_classes

    def base_score(self, rows: Rows, team: Team) -> np.ndarray:
        if (
            rows.offset is not None
            and class_totals(rows.y[0], self.n_classes, None, rows.cluster).all()
        ):
            return super().base_score(rows, team)
        log_shares = _log_shares(rows.y[0], self.n_classes, rows)
        return log_shares - math.fsum(log_shares) / self.n_classes

    def derivatives(self, rows: Rows, scores: np.ndarray) -> kernels.Derivatives:
        return kernels.MulticlassLogLoss(rows.y[0], scores)


def _log_shares(labels: np.ndarray, n_classes: int, rows: Rows) -> np.ndarray:
    shares = class_totals(labels, n_classes, rows.weights, rows.cluster) / rows.total_weight
    return np.array([kernels.logarithm(max(share, 1e-15)) for share in shares])
