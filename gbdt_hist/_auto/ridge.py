"""A ridge regression on steps of the features, for any loss.

    effect[code] = own[code] + value_slope[feature] * value[code] + rank_slope[feature] * rank[code]
    score[row] = intercept + the sum of effect[code] over the row's codes

Newton's method finds the coefficients, with conjugate gradients for each step. After each step the
penalties are estimated anew, as noise over signal (MacKay's evidence rule).

The sparse products only add, since all entries are 1, and they do so in a fixed order. So no
machine or number of threads changes a bit.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from .._input import ragged
from .._input.table import FEW_LEVELS
from .clock import Clock
from .steps import Steps

#: From effects on the scores to weighted gradients and hessians. All are rows by outputs.
Derivatives = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

# The solution need not be exact, since trees follow. Seven Newton steps gave no better blends.
_NEWTON_STEPS = 4
_CONJUGATE_STEPS = 8
_MAX_HALVINGS = 8
# The first penalty on each coefficient, in rows of mean hessian. Later ones are estimated.
_FIRST_PENALTY_ROWS = 12.0
# Bounds in the same unit. The upper one only keeps numbers finite.
_PENALTY_ROWS = 0.3, 1e9
# The scale of a slope's feature relative to a level's indicator, which varies much less.
_TREND_SCALE = 0.4


class Design:
    """The design matrix, as a linear operator. Arrays have a column for each output.

    The coefficients are one for each code, two slopes for each feature, and the intercept.
    """

    def __init__(self, all_steps: Sequence[Steps]) -> None:
        self._sizes = sizes = np.array([len(steps.is_free) for steps in all_steps])
        #: Each feature's first code among those of all features.
        self.firsts = ragged.starts(sizes)
        self._is_free = np.concatenate([steps.is_free for steps in all_steps])[:, None]
        self._trends = _TREND_SCALE * np.hstack([steps.trends for steps in all_steps])[:, :, None]
        codes = np.stack([steps.codes for steps in all_steps], axis=1) + self.firsts.astype("i4")
        offsets = ragged.narrow(np.arange(len(codes) + 1) * len(sizes))
        shape = len(codes), sizes.sum()
        self._flags = sparse.csr_array((np.ones(codes.size), codes.ravel(), offsets), shape=shape)
        #: The indicator matrix, codes by rows.
        self.transposed = self._flags.T
        has_many = np.array([steps.is_free.sum() > FEW_LEVELS for steps in all_steps])
        own = np.where(has_many, has_many.cumsum(), 0).repeat(sizes)
        #: The penalty group of each coefficient except the intercept. Each high-cardinality column
        #: is a group of its own.
        self.penalty_groups = np.pad(own, (0, 2 * len(sizes)))

    def effects(self, coefficients: np.ndarray) -> np.ndarray:
        """The effect of each code: its own coefficient, plus its feature's slope terms."""
        n_codes = len(self._is_free)
        slopes = coefficients[n_codes:-1].reshape(2, len(self._sizes), -1).repeat(self._sizes, 1)
        return coefficients[:n_codes] + (self._trends * slopes).sum(axis=0)

    def to_rows(self, coefficients: np.ndarray) -> np.ndarray:
        return self._flags @ self.effects(coefficients) + coefficients[-1]

    def from_rows(self, values: np.ndarray, squared: bool = False) -> np.ndarray:
        """The transpose of `to_rows`, or of the matrix of its squared entries."""
        sums, trends = self.transposed @ values, self._trends
        weighted = (trends * trends if squared else trends) * sums
        slopes = np.add.reduceat(weighted, self.firsts, axis=1)
        total = sums[: self._sizes[0]].sum(axis=0, keepdims=True)
        return np.concatenate([sums * self._is_free, *slopes, total])


def fit_ridge(
    design: Design, derivatives: Derivatives, n_outputs: int, weight: float, clock: Clock
) -> np.ndarray:
    """The coefficients. `weight` is the total weight of the rows that have derivatives."""
    coefficients = np.zeros((len(design.penalty_groups) + 1, n_outputs))
    gradients, hessians = derivatives(design.to_rows(coefficients))
    row_hessian = hessians.sum(axis=0) / weight
    penalties = np.zeros_like(coefficients)
    penalties[:-1] = _FIRST_PENALTY_ROWS * row_hessian
    slope = design.from_rows(gradients)
    for index in range(_NEWTON_STEPS):
        if clock.has_run_out():
            break
        diagonal = design.from_rows(hessians, squared=True)
        if index:
            noise = ratio(np.square(gradients).sum(axis=0), hessians.sum(axis=0))
            found = _estimate_penalties(design, coefficients, diagonal, penalties, noise)
            penalties[:-1] = found.clip(*(rows * row_hessian for rows in _PENALTY_ROWS))
        descent = -slope - penalties * coefficients
        step = _solve(design, hessians, penalties, diagonal, descent)
        for _ in range(_MAX_HALVINGS):
            moved = coefficients + step
            gradients, hessians = derivatives(design.to_rows(moved))
            slope = design.from_rows(gradients)
            # The loss may have no value to compare, but its slope reveals a large overshoot.
            is_too_far = ~(2 * _dot(slope + penalties * moved, step) <= _dot(descent, step))
            if not is_too_far.any():
                break
            step[:, is_too_far] /= 2
        else:
            break
        coefficients = moved
    return coefficients


def _estimate_penalties(
    design: Design,
    coefficients: np.ndarray,
    diagonal: np.ndarray,
    penalties: np.ndarray,
    noise: np.ndarray,
) -> np.ndarray:
    """A group's signal is its coefficients' sum of squares over their degrees of freedom."""
    groups = design.penalty_groups
    freedom, squares = (
        np.stack([np.bincount(groups, output) for output in each[:-1].T], axis=1)
        for each in (ratio(diagonal, diagonal + penalties), np.square(coefficients))
    )
    return ratio(noise * freedom, squares)[groups]


def _solve(
    design: Design,
    hessians: np.ndarray,
    penalties: np.ndarray,
    diagonal: np.ndarray,
    descent: np.ndarray,
) -> np.ndarray:
    """The Newton step, by conjugate gradients that are preconditioned with the diagonal."""
    scales = ratio(np.ones_like(diagonal), diagonal + penalties)
    step, residual, direction = np.zeros_like(descent), descent.copy(), scales * descent
    size = _dot(residual, direction)
    for _ in range(_CONJUGATE_STEPS):
        change = design.from_rows(hessians * design.to_rows(direction)) + penalties * direction
        length = ratio(size, _dot(direction, change))
        step += length * direction
        residual -= length * change
        size, last_size = _dot(residual, scales * residual), size
        direction = scales * residual + ratio(size, last_size) * direction
    return step


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first * second).sum(axis=0)


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """0 where `below` is 0."""
    return above / np.where(below > 0, below, np.inf)
