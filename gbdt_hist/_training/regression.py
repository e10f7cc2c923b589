"""The losses of regression."""

import math
from dataclasses import dataclass

import numpy as np

from .._core.common.threads import Team
from .._core.grow.quantiles import LineSearch, weighted_quantile
from .._core.objective import regression as kernels
from .._core.objective.links import exponential
from .._core.objective.losses import Derivatives, logarithm
from .._model.model import Link
from .classification import BinaryLogLoss, log_shares
from .losses import LineSearchLoss, Loss
from .outliers import with_clipped_targets
from .rows import Rows

# Huber's choice, 1.345 standard deviations of normal errors, in median absolute deviations.
_HUBER_DEVIATIONS = 2.0


class MeanLoss(Loss):
    """A loss that estimates the mean, and so follows extreme targets."""

    def clip_outliers(self, rows: Rows) -> Rows:
        return with_clipped_targets(super().clip_outliers(rows))

    def has_extreme_targets(self, rows: Rows) -> bool:
        return with_clipped_targets(rows) is not rows


class SquaredError(MeanLoss):
    unit_hessian = True
    has_intercept = True

    def base_score(self, rows: Rows, team: Team) -> np.ndarray:
        return np.array([rows.mean(target) for target in _minus_offset(rows)])

    def kernel(self, rows: Rows, scores: np.ndarray) -> Derivatives:
        return kernels.Huber(rows.y, scores, np.full(len(scores), np.inf))


@dataclass
class Huber(LineSearchLoss):
    #: With None, each target's delta follows from its spread.
    delta: float | None

    def adapt(self, rows: Rows) -> None:
        self._deltas = (
            _HUBER_DEVIATIONS * target_spreads(rows)
            if self.delta is None
            else np.full(len(rows.y), float(self.delta))
        )

    def base_score(self, rows: Rows, team: Team) -> np.ndarray:
        return np.array([rows.quantile(y, 0.5) for y in _minus_offset(rows)])

    def kernel(self, rows: Rows, scores: np.ndarray) -> Derivatives:
        return kernels.Huber(rows.y, scores, self._deltas)

    def search(
        self, search: LineSearch, leaves: np.ndarray, y: np.ndarray, scores: np.ndarray, output: int
    ) -> None:
        search.fit(leaves, y[output], scores[output], 0.5, self._deltas[output])


@dataclass
class Pinball(LineSearchLoss):
    """One quantile of each target, or with the link "sorted" several of one target."""

    quantiles: np.ndarray
    link: Link = "identity"
    #: The absolute error is twice the median's pinball loss.
    factor: float = 1.0

    def n_outputs(self, y: np.ndarray) -> int:
        return len(self.quantiles)

    def adapt(self, rows: Rows) -> None:
        self._spreads = target_spreads(rows)

    def base_score(self, rows: Rows, team: Team) -> np.ndarray:
        targets = np.broadcast_to(_minus_offset(rows), (len(self.quantiles), len(rows)))
        pairs = zip(targets, self.quantiles, strict=True)
        return np.array([rows.quantile(y, quantile) for y, quantile in pairs])

    def kernel(self, rows: Rows, scores: np.ndarray) -> Derivatives:
        return kernels.Pinball(rows.y, scores, self.quantiles, self._spreads, self.factor)

    def search(
        self, search: LineSearch, leaves: np.ndarray, y: np.ndarray, scores: np.ndarray, output: int
    ) -> None:
        search.fit(leaves, y[output % len(y)], scores[output], self.quantiles[output])


@dataclass
class Tweedie(MeanLoss):
    link = "log"
    hessian_growth = 1.0
    max_pruned_hessian = math.inf
    #: The user's name for the loss, for error messages.
    name: str
    power: float
    #: Whether the derivatives are those for y in units of its mean.
    is_scaled: bool = True

    def check_targets(self, y: np.ndarray, name: str) -> None:
        if self.power == 2 and (y <= 0).any():
            raise ValueError(
                f"loss={self.name!r} requires strictly positive {name}, "
                f"but it has {np.nanmin(y):g}. "
                "Drop such rows, or use loss='tweedie' for amounts that may be zero."
            )
        if (y < 0).any():
            raise ValueError(
                f"loss={self.name!r} requires non-negative {name}, but it has {np.nanmin(y):g}. "
                "Drop or correct such rows, or use loss='squared_error'."
            )

    def adapt(self, rows: Rows) -> None:
        self._means = np.array([rows.mean(target) for target in rows.y])
        if not self._means.all():
            raise ValueError(
                f"loss={self.name!r} requires sum(y) > 0, but a target is 0 in every training row. "
                "Fit on rows that include some positive values."
            )
        self._largest = np.array([rows.greatest(target) for target in rows.y])

    def base_score(self, rows: Rows, team: Team) -> np.ndarray:
        if rows.offset is None:
            return np.array([logarithm(mean) for mean in self._means])
        offsets = np.broadcast_to(rows.offset.T, rows.y.shape)
        return np.array([self._log_rate(rows, *pair) for pair in zip(rows.y, offsets, strict=True)])

    def kernel(self, rows: Rows, scores: np.ndarray) -> Derivatives:
        units = self._means if self.is_scaled else np.ones_like(self._means)
        return kernels.Tweedie(rows.y, scores, self.power, units, self._largest)

    def _log_rate(self, rows: Rows, y: np.ndarray, offset: np.ndarray) -> float:
        seen = rows.total(y * exponential((1 - self.power) * offset[None])[0])
        exposure = exponential((2 - self.power) * offset[None])[0]
        expected = rows.total(np.where(np.isnan(y), 0.0, exposure))
        if rows.greatest(offset) - rows.least(offset) > 200 or not 0 < seen / expected < math.inf:
            raise ValueError(
                f"offset is too large for loss={self.name!r}. It is added to the logarithm of the "
                "prediction, so pass the logarithm of an exposure."
            )
        return logarithm(seen / expected)


class CrossEntropy(Loss):
    """The log loss of rates and soft labels. On 0 and 1 alone it is the classifier's."""

    link = BinaryLogLoss.link
    hessian_growth = BinaryLogLoss.hessian_growth
    max_pruned_hessian = BinaryLogLoss.max_pruned_hessian

    def check_targets(self, y: np.ndarray, name: str) -> None:
        if (is_outside := (y < 0) | (y > 1)).any():
            raise ValueError(
                f"loss='cross_entropy' requires {name} from 0 to 1, but it has "
                f"{y[is_outside][0]:g}. Divide percentages by 100, and counts by their trials."
            )

    def adapt(self, rows: Rows) -> None:
        """Rates vary less than labels of the same mean, so the penalties shrink by that ratio.

        Measured in rows, they stay at least as large as under squared error.
        """
        self._means = np.array([rows.mean(target) for target in rows.y])
        ratios = [
            max(rows.mean(np.square(y - mean)) / hessian, hessian)
            for y, mean in zip(rows.y, self._means, strict=True)
            if (hessian := mean * (1 - mean)) > 0
        ]
        self.min_hessian_factor = min(ratios, default=1.0)
        self.initial_l2 = Loss.initial_l2 * self.min_hessian_factor

    def base_score(self, rows: Rows, team: Team) -> np.ndarray:
        # If a target is all 0 or all 1, its gradients never sum to zero.
        if rows.offset is not None and (self._means * (1 - self._means)).all():
            return super().base_score(rows, team)
        return log_shares(self._means, 1.0) - log_shares(1 - self._means, 1.0)

    def kernel(self, rows: Rows, scores: np.ndarray) -> Derivatives:
        return kernels.CrossEntropy(rows.y, scores)


def _minus_offset(rows: Rows) -> np.ndarray:
    return rows.y if rows.offset is None else rows.y - rows.offset.T


def target_spreads(rows: Rows) -> np.ndarray:
    """Per target, the median distance from the median, among the rows that differ from it."""
    spreads = np.ones(len(rows.y))
    for target, y in enumerate(_minus_offset(rows)[: len(spreads)]):
        distances = np.abs(y - rows.quantile(y, 0.5))
        differs = distances > 0
        if rows.cluster.max(differs.any()):
            weights = None if rows.weights is None else rows.weights[differs]
            spreads[target] = weighted_quantile(distances[differs], weights, 0.5, rows.cluster)
    return spreads
