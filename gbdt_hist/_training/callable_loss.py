"""A loss that the user gives as a function of (y, raw score), returning (gradient, hessian)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.common.exact_sums import exact_sums
from .._core.common.threads import Team
from .._core.objective.losses import Derivatives, Stored
from .losses import Loss
from .regression import target_spreads
from .rows import Rows

LossFunction = Callable[[np.ndarray, np.ndarray], tuple[Any, Any]]


@dataclass
class CallableLoss(Loss):
    has_intercept = True
    function: LossFunction

    def base_score(self, rows: Rows, team: Team) -> np.ndarray:
        # The root search tries scores far from y, where a sound loss may have no curvature.
        without_hessian = CallableLoss(lambda y, raw: (_pair(self.function(y, raw))[0], 1.0))
        return Loss.base_score(without_hessian, rows, team)

    def derivatives(self, rows: Rows, scores: np.ndarray) -> Derivatives:
        return _CallableDerivatives(self.function, rows, scores)

    def scorer(self, rows: Rows, scores: np.ndarray, team: Team) -> Callable[[], float]:
        raise ValueError(
            "scoring='loss' needs the loss's value, which a callable loss does not give. "
            "Set scoring to a scorer, such as 'neg_mean_squared_error'. Without one, leave out "
            "X_val, early_stopping=True and max_iter='auto'."
        )


class _CallableDerivatives(Stored):
    """The user's function sees read-only arrays in the shape of the user's y.

    Its results are divided by the first mean hessian, so that no penalty depends on their unit.
    """

    def __init__(self, function: LossFunction, rows: Rows, scores: np.ndarray) -> None:
        self._function, self._rows, self._scores = function, rows, scores
        hessian = self._call(scores)[1]
        self._hessian_at_y = self._hessian_at_targets(rows)
        if not rows.cluster.max((hessian > 0).any() or np.any(self._hessian_at_y)):
            raise ValueError(
                "The hessian of a callable loss must be positive on some rows. "
                "Check its sign, or return a stand-in such as 1."
            )
        means = exact_sums([*self._safe_derivatives()[1]], rows.cluster) / rows.n_all
        self._units = np.where(means > 0, means, 1.0)[:, None]

    def start_round(self, team: Team) -> None:
        self.store(*(each / self._units for each in self._safe_derivatives()))

    def _hessian_at_targets(self, rows: Rows) -> np.ndarray | None:
        """The hessian where the score is y, if the loss pulls scores to y and so has no link."""
        y, spreads = rows.y, target_spreads(rows)[:, None]
        with np.errstate(all="ignore"):
            below, above = self._call(y - spreads)[0], self._call(y + spreads)[0]
            pulls_to_y = rows.cluster.min(((below <= 0) & (above >= 0)).all())
            return np.fmax(self._call(y)[1], 0) if pulls_to_y else None

    def _safe_derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """Gradients, and hessians that neither reverse Newton's step nor let it overshoot y."""
        gradient, hessian = self._call(self._scores)
        if self._hessian_at_y is None:
            return gradient, np.abs(hessian)
        # As in iteratively reweighted least squares, a row's Newton step ends at its y. A row close
        # to y is allowed the median distance, or its huge hessian would freeze its whole leaf.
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
