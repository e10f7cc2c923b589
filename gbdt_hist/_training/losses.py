"""The losses: where boosting starts, and which kernel gives the derivatives."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .._core import losses as kernels
from .._core.gradients import exact_sum
from .._model.model import Link


class Loss(ABC):
    """`y` is targets by rows, and `scores` outputs by rows."""

    link: ClassVar[Link] = "identity"
    #: Whether the hessian is 1 on every row.
    unit_hessian = False

    @abstractmethod
    def base_score(self, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """Per output, the best constant raw score."""

    @abstractmethod
    def derivatives(self, y: np.ndarray, scores: np.ndarray) -> kernels.Derivatives: ...


class SquaredError(Loss):
    unit_hessian = True

    def base_score(self, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        return np.array([_mean(target, weights) for target in y])

    def derivatives(self, y: np.ndarray, scores: np.ndarray) -> kernels.Derivatives:
        return kernels.SquaredError(y, scores)


class BinaryLogLoss(Loss):
    link = "logit"

    def base_score(self, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        return np.array([np.diff(_log_shares(labels, 2, weights))[0] for labels in y])

    def derivatives(self, y: np.ndarray, scores: np.ndarray) -> kernels.Derivatives:
        return kernels.BinaryLogLoss(y, scores)


@dataclass
class MulticlassLogLoss(Loss):
    link = "softmax"
    n_classes: int

    def base_score(self, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        log_shares = _log_shares(y[0], self.n_classes, weights)
        return log_shares - math.fsum(log_shares) / self.n_classes

    def derivatives(self, y: np.ndarray, scores: np.ndarray) -> kernels.Derivatives:
        return kernels.MulticlassLogLoss(y[0], scores)


def _mean(values: np.ndarray, weights: np.ndarray | None) -> float:
    if weights is None:
        return exact_sum(values) / len(values)
    return exact_sum(values * weights) / exact_sum(weights)


def _log_shares(labels: np.ndarray, n_classes: int, weights: np.ndarray | None) -> np.ndarray:
    if weights is None:
        totals = np.bincount(labels, minlength=n_classes).tolist()
    else:
        totals = [exact_sum(weights[labels == label]) for label in range(n_classes)]
    total = math.fsum(totals)
    return np.array([math.log(max(part / total, 1e-15)) for part in totals])
