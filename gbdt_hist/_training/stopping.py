"""Scores after each round, and the rule that ends a fit when they stall."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .boosting import Booster
from .rows import Rows

#: From rows and their raw scores, which change in place, a function that scores them.
MakeScorer = Callable[[Rows, np.ndarray], Callable[[], float]]


class History:
    """The score of some rows before the first round and after each one."""

    def __init__(
        self, booster: Booster, rows: Rows, make_scorer: MakeScorer, earlier: Sequence[float]
    ) -> None:
        self._booster, self._rows = booster, rows
        self._raw = booster.scores if rows is booster.rows else booster.scores_of(rows)
        self._scorer = make_scorer(rows, self._raw)
        now, n_rounds = self._scorer(), booster.n_rounds
        padded = [*earlier, *[math.nan] * (n_rounds + 1 - len(earlier))]
        self.scores = [*padded[:n_rounds], now]
        # After a warm start on other rows or with another scorer, earlier scores do not compare.
        self._first_comparable = 0 if padded[n_rounds] == now else n_rounds

    def add_round(self) -> None:
        booster = self._booster
        if self._rows is not booster.rows:
            last_round = booster.forest(booster.n_rounds - 1)
            last_round.add_scores(self._rows.table, self._raw.T, booster.team)
        self.scores.append(self._scorer())

    def has_stalled(self, patience: int, tolerance: float) -> bool:
        """Whether none of the last `patience` scores beats the one before them."""
        if len(self.scores) - self._first_comparable <= patience:
            return False
        reference, *recent = self.scores[-patience - 1 :]
        return not math.isnan(reference) and not any(s > reference + tolerance for s in recent)


@dataclass(frozen=True)
class EarlyStopping:
    training: History
    validation: History | None
    patience: int
    tolerance: float

    @property
    def deciding(self) -> History:
        return self.validation or self.training

    def add_round(self) -> None:
        self.training.add_round()
        if self.validation:
            self.validation.add_round()

    def is_due(self) -> bool:
        return self.deciding.has_stalled(self.patience, self.tolerance)
