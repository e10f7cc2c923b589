"""Evaluation sets: rows whose raw scores are kept up to date during a fit."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._core.data.gather import Gather
from .._model.forest import Forest
from .boosting import Booster
from .deadline import Deadline, Pace
from .rows import Rows
from .stopping import EvalSet, Scorer
from .validation_split import SMALL_TABLE_ROWS, Split

# In rounds times the learning rate. A residual that the trees can isolate then shrinks to
# exp(-3), or 5%.
_TIME_TO_LEARN = 3.0


def rounds_to_learn(learning_rate: float) -> int:
    """The rounds that must see a row for it to be learnt."""
    return math.ceil(_TIME_TO_LEARN / learning_rate)


class SeparateSet(EvalSet):
    """Rows that are not among the booster's own, such as X_val, from its round `n_rounds` on."""

    def __init__(self, booster: Booster, rows: Rows, n_rounds: int) -> None:
        super().__init__(rows.with_normalized_weights(), rows.initial_scores(booster.base_score))
        self.booster, self._n_rounds = booster, n_rounds
        self._predicted = booster.other_rows(rows.table)
        if n_rounds:
            self._add(booster.forest(0, n_rounds))

    def update(self) -> None:
        self._n_rounds += 1
        self._add(self.booster.forest(self._n_rounds - 1, self._n_rounds))

    def _add(self, forest: Forest) -> None:
        self._predicted.add_scores(forest, self.scores.T, self.booster.team)


class SplitSet(SeparateSet):
    """One side of a split of the rows of `whole`, scored by a booster that has only the other."""

    def __init__(self, whole: Booster, split: Split) -> None:
        training, validation = split.parts(whole.rows)
        booster = whole.sibling(training.with_normalized_weights(), copy.copy(whole.loss), None)
        super().__init__(booster, validation, whole.n_rounds)
        self._whole = whole

    def cost_of_regrowing(self, first_round: int, n_rounds: int) -> float:
        return (n_rounds - first_round) * self._whole.rows.n_all / self.booster.rows.n_all

    def regrow_on_all_rows(
        self, first_round: int, n_rounds: int, max_rounds: int, deadline: Deadline
    ) -> int:
        """As `HeldOutSet`'s, but for all rounds, and no more.

        Rows of one group or date share their errors, so an underfitted leaf proves nothing.
        """
        pace = Pace(deadline)
        while self._whole.n_rounds < n_rounds and pace.begins_round():
            self._whole.add_round()
        return first_round


class TrainingSubset(EvalSet):
    """Some of the booster's rows."""

    def __init__(self, booster: Booster, chosen: np.ndarray) -> None:
        super().__init__(booster.rows.take(chosen), booster.scores.take(chosen, axis=1))
        self._gather = Gather(booster.scores, chosen, self.scores, np.arange(len(chosen)))
        self._team = booster.team

    def update(self) -> None:
        self._gather.copy(self._team)


class HeldOutSet(EvalSet):
    """The rows of disjoint folds, each scored by the booster that holds it out.

    The first booster is the fit's own, and `update` advances the others to the same round.
    """

    def __init__(self, boosters: Sequence[Booster], folds: Sequence[np.ndarray]) -> None:
        held = np.flatnonzero(np.any(folds, axis=0))
        rows, scores = boosters[0].rows.take(held), boosters[0].scores.take(held, axis=1)
        super().__init__(rows.with_normalized_weights(), scores)
        #: A mask of the rows that the fit's own booster holds out.
        self.first_fold = folds[0]
        self._boosters = boosters
        self._is_small = boosters[0].rows.effective_size() <= SMALL_TABLE_ROWS
        places = [np.flatnonzero(fold[held]) for fold in folds]
        self._gathers = [
            Gather(booster.scores, held[own], self.scores, own)
            for booster, own in zip(boosters, places, strict=True)
        ]
        self.update()

    def update(self) -> None:
        n_rounds = self._boosters[0].n_rounds
        for booster, gather in zip(self._boosters, self._gathers, strict=True):
            if booster.n_rounds < n_rounds:
                booster.add_round()
            gather.copy(booster.team)

    def cost_of_regrowing(self, first_round: int, n_rounds: int) -> float:
        """The time that `regrow_on_all_rows` takes, in rounds like those so far."""
        n_kept = self._rounds_kept(first_round, n_rounds)
        cost = n_rounds - n_kept + self._boosters[0].rewind_cost * n_kept
        return cost / len(self._boosters)

    def regrow_on_all_rows(
        self, first_round: int, n_rounds: int, max_rounds: int, deadline: Deadline
    ) -> int:
        """Leave the fit's booster with `n_rounds`, of which the last are regrown on all rows.

        More follow, up to `max_rounds`, while the booster clearly underfits some rows.
        Returns the number of rounds before the regrown ones, which is at least `first_round`.
        """
        booster, n_kept = self._boosters[0], self._rounds_kept(first_round, n_rounds)
        booster.rewind(n_kept)
        booster.train_on_all_rows()
        pace = Pace(deadline)
        while booster.n_rounds < max_rounds and pace.begins_round():
            if booster.n_rounds >= n_rounds and not booster.is_underfitted():
                break
            booster.add_round()
        booster.stop_growing()  # Frees memory that would otherwise add to the fit's peak.
        return n_kept

    def _rounds_kept(self, first_round: int, n_rounds: int) -> int:
        # A small effective sample regrows all rounds. Heavy rows that joined late would distort
        # their neighbours with no rounds left to correct it, and a warm start cannot resume folds.
        n_regrown = n_rounds if self._is_small else rounds_to_learn(self._boosters[0].learning_rate)
        return max(n_rounds - n_regrown, first_round)


def losses_by_target(booster: Booster, rows: Rows, scores: np.ndarray) -> list[Scorer]:
    """A loss for each target of a regression. In their sum, the largest unit would decide."""
    scorers = []
    for target in np.flatnonzero(rows.target_weights()).tolist():
        own, loss = slice(target, target + 1), copy.copy(booster.loss)
        loss.adapt(loss.clip_outliers(_of_targets(booster.rows, own)))
        scorers.append(loss.scorer(_of_targets(rows, own), scores[own], booster.team))
    return scorers


def _of_targets(rows: Rows, targets: slice) -> Rows:
    offset = rows.offset
    if offset is not None and offset.shape[1] > 1:
        offset = offset[:, targets]
    return replace(rows, y=rows.y[targets], offset=offset)
