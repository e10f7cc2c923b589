"""Sets of rows whose raw scores follow a fit, and the losses that are watched on them."""

import copy
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .boosting import Booster
from .rows import Rows
from .stopping import Scorer


class Watched:
    """Rows, and their raw scores as outputs by rows. `update` follows each round of the booster."""

    def __init__(self, rows: Rows, scores: np.ndarray) -> None:
        self.rows, self.scores = rows, scores

    def update(self) -> None:
        """The booster's own scores need nothing."""


class OtherRows(Watched):
    """Rows that the booster does not have."""

    def __init__(self, booster: Booster, rows: Rows) -> None:
        super().__init__(rows.with_unit_weights(), booster.scores_of(rows))
        self._booster = booster

    def update(self) -> None:
        last_round = self._booster.forest(self._booster.n_rounds - 1)
        last_round.add_scores(self.rows.table, self.scores.T, self._booster.team)


class OwnRows(Watched):
    """Some of the booster's rows."""

    def __init__(self, booster: Booster, chosen: np.ndarray) -> None:
        super().__init__(booster.rows.take(chosen), booster.scores.take(chosen, axis=1))
        self._booster, self._chosen = booster, chosen

    def update(self) -> None:
        self._booster.scores.take(self._chosen, axis=1, out=self.scores, mode="clip")


class HeldRows(Watched):
    """The rows of disjoint folds, each scored by the booster that holds it out.

    The first booster is the fit's own, and `update` keeps the others level with it. A model's
    residuals are smaller on its training rows than on new ones, so its quantiles lie too close
    together. Given `quantiles`, each output is therefore shifted to cover its share of these rows.
    """

    def __init__(
        self,
        boosters: Sequence[Booster],
        folds: Sequence[np.ndarray],
        quantiles: np.ndarray | None = None,
    ) -> None:
        held = np.flatnonzero(np.any(folds, axis=0))
        rows, scores = boosters[0].rows.take(held), boosters[0].scores.take(held, axis=1)
        super().__init__(rows.with_unit_weights(), scores)
        self._boosters, self._quantiles = boosters, quantiles
        self._sources = [np.flatnonzero(fold) for fold in folds]
        self._places = [np.flatnonzero(fold[held]) for fold in folds]
        #: By round, what is added to each output.
        self.shifts: dict[int, np.ndarray] = {}
        self.update()

    def update(self) -> None:
        n_rounds = self._boosters[0].n_rounds
        for booster, source, place in zip(self._boosters, self._sources, self._places, strict=True):
            if booster.n_rounds < n_rounds:
                booster.add_round()
            self.scores[:, place] = booster.scores.take(source, axis=1)
        if self._quantiles is not None:
            pairs = zip(self.rows.y - self.scores, self._quantiles, strict=True)
            self.shifts[n_rounds] = np.array([self.rows.quantile(*pair) for pair in pairs])
            self.scores += self.shifts[n_rounds][:, None]


def losses_by_target(booster: Booster, rows: Rows, scores: np.ndarray) -> list[Scorer]:
    """A loss for each target of a regression. In their sum, the largest unit would decide."""
    scorers = []
    for target in range(len(rows.y)):
        own, loss = slice(target, target + 1), copy.copy(booster.loss)
        loss.adapt(loss.tame(_of_targets(booster.rows, own)))
        scorers.append(loss.scorer(_of_targets(rows, own), scores[own], booster.team))
    return scorers


def _of_targets(rows: Rows, targets: slice) -> Rows:
    offset = rows.offset
    if offset is not None and offset.shape[1] > 1:
        offset = offset[:, targets]
    return replace(rows, y=rows.y[targets], offset=offset)
