"""The losses of regression."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.common.exact_sums import exact_sums
from .._core.common.threads import Team
from .._core.grow.quantiles import LineSearch, weighted_quantile
from .._core.objective import regression as kernels
from .._core.objective.links import exponential
from .._core.objective.losses import Derivatives, Stored, logarithm
from .._model.model import Link
from .losses import Loss, SearchedLoss
from .outliers import with_clipped_targets
from .rows import Rows

# Huber's choice, 1.345 standard deviations of normal errors, in median absolute deviations.
_HUBER_DEVIATIONS = 2.0

LossFunction = Callable[[np.ndarray, np.ndarray], tuple[Any, Any]]


class MeanLoss(Loss):
    """A loss that estimates the mean, and so follows extreme targets."""

    def tame(self, rows: Rows) -> Rows:
        return with_clipped_targets(super().tame(rows))

    def has_extreme_targets(self, rows: Rows) -> bool:
        return with_clipped_targets(rows) is not rows


class SquaredError(MeanLoss):
    unit_hessian = True
    has_intercept = True

    def base_score(self, rows: Rows, team: Team) -> np.ndarray:
        return np.array([rows.mean(target) for target in _less_offset(rows)])

    def derivatives(self, rows: Rows, scores: np.ndarray) -> Derivatives:
        return kernels.Huber(rows.y, scores, np.full(len(scores), np.inf))


@dataclass
class Huber(SearchedLoss):
    #: None takes it from the spread of each target.
    delta: float | None

    def adapt(self, rows: Rows) -> None:
        self._deltas = (
            _HUBER_DEVIATIONS * _spreads(rows)
            if self.delta is None
            else np.full(len(rows.y), float(self.delta))
        )

    def base_score(self, rows: Rows, team: Team) -> np.ndarray:
        return np.array([rows.quantile(y, 0.5) for y in _less_offset(rows)])

    def derivatives(self, rows: Rows, scores: np.ndarray) -> Derivatives:
        return kernels.Huber(rows.y, scores, self._deltas)

    def search(
        self, search: LineSearch, leaves: np.ndarray, y: np.ndarray, scores: np.ndarray, output: int
    ) -> None:
        search.fit(leaves, y[output], scores[output], 0.5, self._deltas[output])


@dataclass
class Pinball(SearchedLoss):
    """One quantile of each target, or with the link "sorted" several of one target."""

    quantiles: np.ndarray
    link: Link = "identity"
    #: The absolute error is twice the median's pinball loss.
    factor: float = 1.0

    def n_outputs(self, y: np.ndarray) -> int:
        return len(self.quantiles)

    def adapt(self, rows: Rows) -> None:
        self._spreads = _spreads(rows)

    def base_score(self, rows: Rows, team: Team) -> np.ndarray:
        targets = np.broadcast_to(_less_offset(rows), (len(self.quantiles), len(rows)))
        pairs = zip(targets, self.quantiles, strict=True)
        return np.array([rows.quantile(y, quantile) for y, quantile in pairs])

    def derivatives(self, rows: Rows, scores: np.ndarray) -> Derivatives:
        return kernels.Pinball(rows.y, scores, self.quantiles, self._spreads, self.factor)

    def search(
        self, search: LineSearch, leaves: np.ndarray, y: np.ndarray, scores: np.ndarray, output: int
    ) -> None:
        search.fit(leaves, y[output % len(y)], scores[output], self.quantiles[output])


@dataclass
class Tweedie(MeanLoss):
    link = "log"
    growth = 1.0
    pruned_below = math.inf
    #: What the user called it.
    name: str
    power: float

    def check_targets(self, y: np.ndarray, name: str) -> None:
        if self.power == 2 and (y <= 0).any():
            raise ValueError(f"loss={self.name!r} requires strictly positive {name}.")
        if (y < 0).any():
            raise self._needs_counts(name)

    def adapt(self, rows: Rows) -> None:
        self._means = np.array([rows.mean(target) for target in rows.y])
        if not self._means.all():
            raise self._needs_counts("y")
        self._largest = np.array([rows.greatest(target) for target in rows.y])

    def base_score(self, rows: Rows, team: Team) -> np.ndarray:
        if rows.offset is None:
            return np.array([logarithm(mean) for mean in self._means])
        offsets = np.broadcast_to(rows.offset.T, rows.y.shape)
        return np.array([self._log_rate(rows, *pair) for pair in zip(rows.y, offsets, strict=True)])

    def derivatives(self, rows: Rows, scores: np.ndarray) -> Derivatives:
        return kernels.Tweedie(rows.y, scores, self.power, self._means, self._largest)

    def _log_rate(self, rows: Rows, y: np.ndarray, offset: np.ndarray) -> float:
        seen = rows.total(y * exponential((1 - self.power) * offset[None])[0])
        expected = rows.total(exponential((2 - self.power) * offset[None])[0])
        if rows.greatest(offset) - rows.least(offset) > 200 or not 0 < seen / expected < math.inf:
            raise ValueError(
                f"offset is too large for loss={self.name!r}. It is added to the logarithm of the "
                "prediction, so pass the logarithm of an exposure."
            )
        return logarithm(seen / expected)

    def _needs_counts(self, name: str) -> ValueError:
        return ValueError(f"loss={self.name!r} requires non-negative {name} and sum(y) > 0.")


@dataclass
class CallableLoss(Loss):
    has_intercept = True
    function: LossFunction

    def base_score(self, rows: Rows, team: Team) -> np.ndarray:
        # The search strays far from y, where a sound loss may have no curvature.
        slopes = CallableLoss(lambda y, raw: (_pair(self.function(y, raw))[0], 1.0))
        return Loss.base_score(slopes, rows, team)

    def derivatives(self, rows: Rows, scores: np.ndarray) -> Derivatives:
        return _Called(self.function, rows, scores)

    def scorer(self, rows: Rows, scores: np.ndarray, team: Team) -> Callable[[], float]:
        raise ValueError(
            "scoring='loss' needs the loss's value, which a callable loss does not give. "
            "Set scoring to a scorer, such as 'neg_mean_squared_error'. Without one, leave out "
            "X_val, early_stopping=True and max_iter='auto'."
        )


class _Called(Stored):
    """The user's function sees read-only arrays in the shape of the user's y.

    Its results are divided by the first mean hessian, so that no penalty depends on their unit.
    """

    def __init__(self, function: LossFunction, rows: Rows, scores: np.ndarray) -> None:
        self._function, self._rows, self._scores = function, rows, scores
        hessian = self._call(scores)[1]
        self._hessian_at_y = self._probe(rows)
        if not rows.cluster.max((hessian > 0).any() or np.any(self._hessian_at_y)):
            raise ValueError(
                "The hessian of a callable loss must be positive on some rows. "
                "Check its sign, or return a stand-in such as 1."
            )
        means = exact_sums([*self._safe_derivatives()[1]], rows.cluster) / rows.n_all
        self._units = np.where(means > 0, means, 1.0)[:, None]

    def start_round(self, team: Team) -> None:
        self.store(*(each / self._units for each in self._safe_derivatives()))

    def _probe(self, rows: Rows) -> np.ndarray | None:
        """The hessian where the score is y, if the loss pulls scores to y and so has no link."""
        y, spreads = rows.y, _spreads(rows)[:, None]
        with np.errstate(all="ignore"):
            below, above = self._call(y - spreads)[0], self._call(y + spreads)[0]
            pulls_to_y = rows.cluster.min(((below <= 0) & (above >= 0)).all())
            return np.fmax(self._call(y)[1], 0) if pulls_to_y else None

    def _safe_derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """With hessians that neither turn Newton's step around nor let it run far past y."""
        gradient, hessian = self._call(self._scores)
        if self._hessian_at_y is None:
            return gradient, np.abs(hessian)
        # As in iteratively reweighted least squares, a row steps no further than to its y. One that
        # is nearly there may step the median distance, or it would hold its whole leaf back.
        distances = np.abs(self._scores - self._rows.y)
        medians = [[self._rows.quantile(each, 0.5)] for each in distances]
        with np.errstate(all="ignore"):
            secant = np.fmin(np.abs(gradient) / np.maximum(distances, medians), self._hessian_at_y)
        return gradient, np.maximum(hessian, secant)

    def _call(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        y, raw = (each[0] if len(each) == 1 else each.T for each in (self._rows.y, scores))
        y.flags.writeable = raw.flags.writeable = False
        gradient, hessian = _pair(self._function(y, raw))
        return _by_output(gradient, y.shape), _by_output(hessian, y.shape)


def _by_output(values: Any, shape: tuple[int, ...]) -> np.ndarray:
    if np.shape(values) not in ((), shape):
        raise ValueError(
            f"A callable loss must return arrays of y's shape, {shape}. Got {np.shape(values)}."
        )
    return np.ascontiguousarray(np.atleast_2d(np.broadcast_to(values, shape).T), np.float64)


def _pair(result: Any) -> tuple[Any, Any]:
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise TypeError("A callable loss must return the pair (gradient, hessian).")
    return result[0], result[1]


def _less_offset(rows: Rows) -> np.ndarray:
    return rows.y if rows.offset is None else rows.y - rows.offset.T


def _spreads(rows: Rows) -> np.ndarray:
    """Per target, the median distance from the median, among the rows that differ from it."""
    spreads = np.ones(len(rows.y))
    for target, y in enumerate(_less_offset(rows)[: len(spreads)]):
        distances = np.abs(y - rows.quantile(y, 0.5))
        differs = distances > 0
        if rows.cluster.max(differs.any()):
            weights = None if rows.weights is None else rows.weights[differs]
            spreads[target] = weighted_quantile(distances[differs], weights, 0.5, rows.cluster)
    return spreads
