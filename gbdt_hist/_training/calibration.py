"""Shifts predicted quantiles so that they cover their share of new rows.

A model's residuals are smaller on its training rows than on new ones, so its quantiles lie too
close together. Validation rows tell by how much, as in conformalized quantile regression.
"""

import numpy as np

from .stopping import EvalSet


class CalibratedSet(EvalSet):
    """Validation rows, with each output's scores shifted to cover its quantile of them."""

    def __init__(self, source: EvalSet, quantiles: np.ndarray, first_round: int) -> None:
        super().__init__(source.rows, source.scores.copy())
        self._source, self._quantiles = source, quantiles
        self._first_round, self._shifts = first_round, [self._calibrate()]

    def update(self) -> None:
        self._source.update()
        self._shifts.append(self._calibrate())

    def shifts_at(self, n_rounds: int, min_shifts: np.ndarray | None) -> np.ndarray:
        """What to add to the base score of a model of so many rounds."""
        shifts = self._shifts[n_rounds - self._first_round]
        return shifts if min_shifts is None else self._outermost(shifts, min_shifts)

    def _calibrate(self) -> np.ndarray:
        pairs = zip(self.rows.y - self._source.scores, self._quantiles, strict=True)
        shifts = np.array([self.rows.quantile(*pair) for pair in pairs])
        # Shifts go only outwards. An inward shift can end on a mass of equal targets, such as
        # zeros, and the final model may then just miss all of them.
        shifts = self._outermost(shifts, np.zeros_like(shifts))
        np.add(self._source.scores, shifts[:, None], out=self.scores)
        return shifts

    def _outermost(self, shifts: np.ndarray, others: np.ndarray) -> np.ndarray:
        return np.where((shifts - others) * (self._quantiles - 0.5) > 0, shifts, others)
