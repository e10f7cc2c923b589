"""One member during the search, and when to stop it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._training.boosting import Booster
from .._training.rows import Rows
from .held_out import HeldOutLoss

# Scoring takes as long as a round or two, so it is done only after at least this many more rounds,
# and this fraction more.
_MIN_STRIDE, _STRIDE_SHARE = 3, 0.2
# A member stops when the loss has not improved for this boosting time, and for this fraction of the
# rounds up to its best one.
_PATIENCE_TIME, _PATIENCE_SHARE = 1.5, 0.3


@dataclass(frozen=True)
class Fold:
    rows: Rows
    #: The positions of this fold's held-out rows among those of all folds.
    places: np.ndarray


class Trial:
    """One member, with a booster for each fold. `scores` are those of the held-out rows."""

    def __init__(
        self,
        boosters: Sequence[Booster],
        folds: Sequence[Fold],
        scores: np.ndarray,
        loss: HeldOutLoss,
    ) -> None:
        self.boosters, self._folds, self._scores, self._loss = boosters, folds, scores, loss
        self._n_scored = [0] * len(boosters)
        self.n_rounds = self.best_round = 0
        self.best_loss, self.best_scores = loss(scores), scores.copy()

    @property
    def next_stop(self) -> int:
        return self.n_rounds + max(_MIN_STRIDE, math.floor(_STRIDE_SHARE * self.n_rounds))

    @property
    def has_stalled(self) -> bool:
        patience = max(
            _PATIENCE_TIME / self.boosters[0].learning_rate, _PATIENCE_SHARE * self.best_round
        )
        return self.n_rounds - self.best_round >= patience

    def score(self) -> None:
        """Update the held-out scores with the rounds added since the last call."""
        for booster, fold, first in zip(self.boosters, self._folds, self._n_scored, strict=True):
            if booster.n_rounds > first:
                scores = self._scores[:, fold.places]
                booster.forest(first).add_scores(fold.rows.table, scores.T, booster.team)
                self._scores[:, fold.places] = scores
        self._n_scored = [booster.n_rounds for booster in self.boosters]
        self.n_rounds = max(self._n_scored)
        if (loss := self._loss(self._scores)) < self.best_loss:
            self.best_round, self.best_loss, self.best_scores = (
                self.n_rounds,
                loss,
                self._scores.copy(),
            )
