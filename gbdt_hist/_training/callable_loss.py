"""A loss that the user gives as a function of (y, raw score), returning (gradient, hessian)."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.common.exact_sums import exact_sums
from .._core.common.threads import Team
from .._core.objective.losses import Derivatives, Stored
from .losses import Loss
from .regression import target_spreads
from .rows import Rows, with_nan_for_missing

LossFunction = Callable[[np.ndarray, np.ndarray], tuple[Any, Any]]

# The search for a classifier's base score ends at a step this small, in log odds, or after so many
# steps. Each costs as much as a round's call of the function, and the trees mend what is left.
_SMALL_STEP, _MAX_STEPS = 1e-3, 20
# A score counts as close to y at this fraction of the spread of y.
_NEAR = 1e-3


@dataclass
class CallableLoss(Loss):
    """A regressor's callable loss."""

    has_intercept = True
    example_scorer = "neg_mean_squared_error"
    function: LossFunction

    def base_score(self, rows: Rows, team: Team) -> np.ndarray:
        # The root search tries scores far from y, where a sound loss may have no curvature.
        return Loss.base_score(_GradientOnly(self.function), rows, team)

    def kernel(self, rows: Rows, scores: np.ndarray) -> Derivatives:
        return _RegressionDerivatives(self.function, rows, scores)

    def scorer(self, rows: Rows, scores: np.ndarray, team: Team) -> Callable[[], float]:
        raise ValueError(
            "scoring='loss' needs the loss's value, which a callable loss does not give. "
            f"Set scoring to a scorer, such as {self.example_scorer!r}. Without one, leave out "
            "X_val, eval_sets, cv, early_stopping=True and max_iter='auto'."
        )


class _GradientOnly(CallableLoss):
    def kernel(self, rows: Rows, scores: np.ndarray) -> Derivatives:
        return _Derivatives(lambda y, raw: (_pair(self.function(y, raw))[0], 1.0), rows, scores)


@dataclass
class CallableClassLoss(CallableLoss):
    """A classifier's callable loss. It has the link, penalties and hessian unit of `log_loss`."""

    has_intercept = False
    example_scorer = "neg_log_loss"
    log_loss: Loss

    def __post_init__(self) -> None:
        self.link, self.hessian_growth = self.log_loss.link, self.log_loss.hessian_growth
        self.max_pruned_hessian = self.log_loss.max_pruned_hessian
        self._units: np.ndarray | None = None

    def n_outputs(self, y: np.ndarray) -> int:
        return self.log_loss.n_outputs(y)

    def adapt(self, rows: Rows) -> None:
        """Find the base score, by Newton's method on all outputs at once, and the units there."""
        team = Team(1, rows.cluster)
        base_score = self.log_loss.base_score(rows, team)
        pairs = self.log_loss.initial_gradients(rows, base_score, team)
        usual_hessians = exact_sums([hessian for _, hessian in pairs], rows.cluster)
        function = _Function(self.function, rows)
        limits, steps = np.ones(len(base_score)), np.zeros(len(base_score))
        for step in range(_MAX_STEPS):
            gradient, hessian = function(rows.initial_scores(base_score))
            gradients, hessians = _totals(rows, gradient), _totals(rows, np.abs(hessian))
            _check_hessian(rows, hessian)
            if step == 0:
                classes = 1 if len(gradient) == len(rows.y) else np.arange(len(gradient))[:, None]
                _check_gradient(rows, gradient, np.where(rows.y == classes, -1, 1))
            # Under softmax, the other classes' steps add to a class's own.
            newton = -gradients / np.where(hessians > 0, hessians, np.inf) / self.hessian_growth
            limits[newton * steps < 0] /= 2
            steps = newton.clip(-limits, limits)
            if not np.abs(steps).max() > _SMALL_STEP:
                break
            base_score = base_score + steps
        self._base_score = base_score
        has_both = (hessians > 0) & (usual_hessians > 0)
        self._units = np.divide(hessians, usual_hessians, np.ones(len(steps)), where=has_both)

    def base_score(self, rows: Rows, team: Team) -> np.ndarray:
        return self._base_score

    def kernel(self, rows: Rows, scores: np.ndarray) -> Derivatives:
        return _Derivatives(self.function, rows, scores, self._units)


class _Function:
    """The user's function on scores that are outputs by rows. Missing targets get derivatives of 0.

    The function itself sees read-only arrays that have a row for each row of X.
    """

    def __init__(self, function: LossFunction, rows: Rows) -> None:
        self._function = function
        self._is_known = rows.known_targets() if rows.has_missing_targets else None
        has_labels = len(rows.y) > 1 and rows.y.dtype.kind == "i"
        self._y = _by_row(with_nan_for_missing(rows.y) if has_labels else rows.y)

    def __call__(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        raw = _by_row(scores)
        gradient, hessian = _pair(self._function(self._y, raw))
        return self._by_output(gradient, raw.shape), self._by_output(hessian, raw.shape)

    def _by_output(self, values: Any, shape: tuple[int, ...]) -> np.ndarray:
        values = np.asarray(values, np.float64)
        if values.ndim == 0:
            values = np.full(shape, values, order="F")
        if values.shape != shape:
            whose = "y's" if shape == self._y.shape else "the raw score's"
            raise ValueError(
                f"A callable loss must return arrays of {whose} shape, {shape}. "
                f"Got {values.shape}. "
                "Return a gradient and a hessian for each raw score."
            )
        values = np.ascontiguousarray(values[None] if values.ndim == 1 else values.T)
        return values if self._is_known is None else np.where(self._is_known, values, 0.0)


class _Derivatives(Stored):
    """Each output's are divided by its unit, so that no penalty depends on the loss's scale."""

    def __init__(
        self,
        function: LossFunction,
        rows: Rows,
        scores: np.ndarray,
        units: np.ndarray | None = None,
    ) -> None:
        self._function, self._rows, self._scores = _Function(function, rows), rows, scores
        self._units = np.ones(len(scores)) if units is None else units

    def start_round(self, team: Team) -> None:
        self.store(*self._derivatives(), self._units)

    def _derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        return self._function(self._scores)


class _RegressionDerivatives(_Derivatives):
    """The unit is the first mean hessian."""

    def __init__(self, function: LossFunction, rows: Rows, scores: np.ndarray) -> None:
        super().__init__(function, rows, scores)
        hessian = self._function(scores)[1]
        self._hessian_at_y = self._hessian_at_targets(rows)
        at_y = self._hessian_at_y
        _check_hessian(rows, hessian if at_y is None else np.fmax(hessian, at_y))
        n_known = rows.cluster.sum(rows.known_targets().sum(axis=1))
        means = exact_sums([*np.abs(self._derivatives()[1])], rows.cluster) / n_known
        self._units = np.where(means > 0, means, 1.0)

    def _hessian_at_targets(self, rows: Rows) -> np.ndarray | None:
        """The hessian where the score is y, if the loss pulls scores to y and so has no link."""
        y, spreads = rows.y, target_spreads(rows)[:, None]
        with np.errstate(all="ignore"):
            below, above = self._function(y - spreads)[0], self._function(y + spreads)[0]
            # A periodic loss, as for angles, may point away from y except close to it.
            near_below, near_above = (self._function(y + k * spreads)[0] for k in (-_NEAR, _NEAR))
            gradients = np.array([[below, near_below], [above, near_above]])
            _check_gradient(rows, gradients, np.array([-1, 1]).reshape(2, 1, 1, 1))
            pulls_to_y = rows.cluster.min(((below <= 0) & (above >= 0)).all())
            return np.fmax(self._function(y)[1], 0) if pulls_to_y else None

    def _derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """Gradients, and hessians that do not let Newton's step overshoot y."""
        gradient, hessian = self._function(self._scores)
        # The floor below is at most the hessian at y, so it cannot raise one that is as large.
        if self._hessian_at_y is None or self._rows.cluster.min(
            (hessian >= self._hessian_at_y).all()
        ):
            return gradient, hessian
        # As in iteratively reweighted least squares, a row's Newton step ends at its y. A row close
        # to y is allowed the median distance, or its huge hessian would freeze its whole leaf.
        distances = np.abs(self._scores - self._rows.y)
        medians = [[self._rows.quantile(each, 0.5)] for each in distances]
        with np.errstate(all="ignore"):
            secant = np.fmin(np.abs(gradient) / np.maximum(distances, medians), self._hessian_at_y)
        return gradient, np.maximum(hessian, secant)


def _totals(rows: Rows, by_output: Iterable[np.ndarray]) -> np.ndarray:
    return np.array([rows.total(values) for values in by_output])


def _check_hessian(rows: Rows, hessian: np.ndarray) -> None:
    # NaN passes, since it has its own error.
    if rows.cluster.min((hessian <= 0).all()):
        raise ValueError(
            "The hessian of a callable loss must be positive on some rows. "
            "Check its sign, or return a stand-in such as 1."
        )


def _check_gradient(rows: Rows, gradient: np.ndarray, expected: np.ndarray) -> None:
    """Raise if the gradient has both signs, but on no row that of `expected`."""
    agrees = (np.sign(gradient) * expected > 0).any()
    found = rows.cluster.max(np.array([agrees, (gradient < 0).any(), (gradient > 0).any()], int))
    if found.tolist() == [0, 1, 1]:
        raise ValueError(
            "The gradient of a callable loss moves every prediction away from y. Check its sign, "
            "and that the function takes (y, raw) in this order: for squared error it is raw - y."
        )


def _by_row(by_output: np.ndarray) -> np.ndarray:
    view = by_output[0] if len(by_output) == 1 else by_output.T
    view.flags.writeable = False
    return view


def _pair(result: Any) -> tuple[Any, Any]:
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise TypeError("A callable loss must return the pair (gradient, hessian).")
    return result[0], result[1]
