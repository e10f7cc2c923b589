"""The loss of raw scores on the held-out rows, and the weights of the blend that minimise it."""

from collections.abc import Sequence

import numpy as np

from .._training.boosting import Booster
from .._training.calibration import CalibratedSet
from .._training.callable_loss import CallableLoss
from .._training.objective import Objective
from .._training.outliers import with_clipped_weights
from .._training.rows import Rows
from .._training.stopping import EvalSet
from .._training.validation import losses_by_target

# The picks of the ensemble selection, so weights are multiples of about 1 / this.
_N_PICKS = 16
# With fewer held-out rows, a good member may lose by chance, so each starts with one pick.
_FEW_ROWS = 1000
# The points at which a callable loss's gradient is taken, to integrate it.
_N_POINTS = 6


class HeldOutLoss:
    """The loss on the held-out rows, up to a constant. Scores have the shape (outputs, rows).

    Quantiles are scored after calibration, as they will predict.
    """

    def __init__(self, booster: Booster, rows: Rows, quantiles: np.ndarray | None) -> None:
        self.rows = rows = with_clipped_weights(rows.with_normalized_weights())
        self._quantiles, loss, self._team = quantiles, booster.loss, booster.team
        self._base, self._scores = (rows.initial_scores(booster.base_score) for _ in range(2))
        self._objective = None
        if isinstance(loss, CallableLoss):
            # A callable loss is scaled by its first hessians, so start at the base score.
            self._objective = Objective(
                rows, loss, loss.derivatives(rows, self._scores), self._scores
            )
        elif len(rows.y) > 1 and rows.y.dtype.kind == "f":
            scorers = losses_by_target(booster, rows, self._scores)
            # In a plain sum, the target with the largest scale would dominate.
            self._terms = [(scorer, abs(scorer()) or 1.0) for scorer in scorers]
        else:
            self._terms = [(loss.scorer(rows, self._scores, self._team), 1.0)]

    def __call__(self, scores: np.ndarray) -> float:
        if self._objective:
            return self._integrate(self._objective, scores)
        np.add(scores, self.shifts(scores)[:, None], out=self._scores)
        return -sum(scorer() / unit for scorer, unit in self._terms)

    def shifts(self, scores: np.ndarray) -> np.ndarray:
        """The shift that makes each output cover its quantile of the held-out rows."""
        if self._quantiles is None:
            return np.zeros(len(scores))
        return CalibratedSet(EvalSet(self.rows, scores), self._quantiles, 0).shifts_at(0, None)

    def _integrate(self, objective: Objective, scores: np.ndarray) -> float:
        """A callable gives only derivatives. Its change from the base score is their integral."""
        change, total = scores - self._base, 0.0
        for point in range(_N_POINTS):
            self._scores[:] = self._base + (point + 0.5) / _N_POINTS * change
            for gradients, own in zip(
                objective.gradients_by_output(self._team), change, strict=True
            ):
                total += float((gradients.arrays()[0] * own).sum())
        return total / (_N_POINTS * self.rows.total_weight)


def choose_weights(all_scores: Sequence[np.ndarray], loss: HeldOutLoss) -> np.ndarray:
    """Add to the blend, again and again, the scores that help most (Caruana's ensemble selection).

    The last candidate is the base score. Its weight, below 1, shrinks a blend that overfits.
    """
    picks = np.append(np.full(len(all_scores) - 1, int(len(loss.rows) < _FEW_ROWS)), 0)
    total = weighted_sum(all_scores, picks)
    for n_picked in range(picks.sum(), _N_PICKS):
        candidates = all_scores if n_picked else all_scores[:-1]
        best = int(np.argmin([loss((total + scores) / (n_picked + 1)) for scores in candidates]))
        picks[best] += 1
        total += all_scores[best]
    return picks / _N_PICKS


def weighted_sum(all_scores: Sequence[np.ndarray], weights: np.ndarray) -> np.ndarray:
    return np.sum([weight * each for weight, each in zip(weights, all_scores, strict=True)], axis=0)
