"""What a fit watches: which rows, by which scores, and the rule that they stop it by."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from typing import Any

import numpy as np

from .._training import auto_rounds
from .._training.boosting import Booster
from .._training.regression import CallableLoss
from .._training.stopping import History, MakeScorer, Monitor, Scorer, StoppingRule, Watched
from .._training.validation import HeldRows, OwnRows, losses_by_target
from .._training.validation_split import MIN_HELD, MIN_ROWS, SMALL_TABLE_ROWS
from .arguments import Arguments
from .scoring import MAX_SCORED_ROWS, UserScorer, scored_part


class Validation(Enum):
    """The rows that tell when to stop."""

    NONE = auto()
    #: X_val.
    GIVEN = auto()
    #: The training rows themselves.
    TRAINING = auto()
    #: Rows that are split off, and never learnt.
    SPLIT = auto()
    #: Rows that are held out until the best round is known, and then learnt.
    HELD = auto()
    #: Rows that are held out during the search of max_iter="auto".
    SEARCH = auto()


_DRAWN = Validation.SPLIT, Validation.HELD


def choose_validation(estimator: Any, data: Arguments) -> Validation:
    rows, task, choice = data.training, data.task, estimator.early_stopping
    if data.validation is not None and (choice or estimator.max_iter != "auto"):
        return Validation.GIVEN
    is_worth_it = rows.n_all > SMALL_TABLE_ROWS
    is_worth_it |= task.quantiles is not None and rows.n_all >= MIN_ROWS
    if estimator.max_iter == "auto":
        is_calibrated = choice and task.quantiles is not None and is_worth_it
        return Validation.HELD if is_calibrated else Validation.SEARCH
    if choice == "auto":
        can_score = estimator.scoring != "loss" or not isinstance(task.loss, CallableLoss)
        if not (is_worth_it and can_score and rows.can_be_split()):
            return Validation.NONE
        # Extreme targets would decide the score alone, whatever the other rows still gain.
        if task.loss.has_extreme_targets(rows):
            return Validation.NONE
    if not choice:
        return Validation.NONE
    if estimator.validation_fraction is None:
        return Validation.TRAINING
    return Validation.HELD if choice == "auto" else Validation.SPLIT


def is_calibrated(estimator: Any, data: Arguments, validation: Validation) -> bool:
    """Whether the fit shifts its quantiles to cover the validation rows."""
    if data.task.quantiles is None:
        return False
    if validation is Validation.GIVEN and data.validation is not None:
        return estimator.early_stopping == "auto" and data.validation.n_all >= MIN_ROWS
    return validation is Validation.HELD


@dataclass(frozen=True)
class Watch:
    """`state` gives the fitted attributes so far, for the estimator's `scoring`."""

    estimator: Any
    data: Arguments
    validation: Validation
    booster: Booster
    state: Callable[[], dict[str, Any]]

    def monitor(
        self, validation: Watched | None, held: HeldRows | None, earlier: np.ndarray | None
    ) -> Monitor:
        """`earlier` is the table of scores that a warm start carries on."""
        if validation is None and self.validation in (Validation.NONE, Validation.SEARCH):
            return Monitor()
        training, rule = self._training_rows(held), self._rule(held)
        if validation is None:
            return Monitor(self.deciding_history(training, earlier), None, rule)
        scorer = self._scoring(self.data.given.X)(training.rows, training.scores)
        history = History(training, [scorer], self.booster.n_rounds)
        return Monitor(history, self.deciding_history(validation, earlier), rule)

    def deciding_history(self, watched: Watched, earlier: np.ndarray | None = None) -> History:
        """First the estimator's `scoring`, then the losses that keep it from ending a fit early."""
        is_drawn = isinstance(watched, HeldRows) or self.validation in _DRAWN
        is_given, rows = not is_drawn and self.data.validation is not None, watched.rows
        X = (self.data.given_validation if is_given else self.data.given).X
        scorers = [self._scoring(X)(rows, watched.scores)]
        if not isinstance(self.booster.loss, CallableLoss):
            # A score such as F1 may stay flat or fall by chance while the model improves.
            if self.estimator.scoring != "loss" or self._has_several_targets():
                scorers += self._losses(watched)
            # With uneven weights, a few of the rows that we drew would decide by chance.
            if is_drawn and rows.weights is not None:
                scorers += self._losses(Watched(replace(rows, weights=None), watched.scores))
        return History(watched, scorers, self.booster.n_rounds, earlier)

    def _rule(self, held: HeldRows | None) -> StoppingRule | None:
        estimator, step = self.estimator, self.booster.step
        if not estimator.early_stopping:
            return None
        patience = int(estimator.n_iter_no_change)
        if estimator.max_iter == "auto":
            patience = max(patience, auto_rounds.patience_for(step))
        if held is None:
            return StoppingRule(patience, estimator.tol, by_all_series=estimator.scoring == "loss")
        return StoppingRule(
            patience,
            estimator.tol,
            min_rounds=max(math.ceil(auto_rounds.least_path(held.rows) / step), 1),
            rounds_to_keep=partial(auto_rounds.rounds_on_all_rows, step),
        )

    def _training_rows(self, held: HeldRows | None) -> Watched:
        """The rows that `train_score_` is of."""
        rows = self.booster.rows
        if held:
            # These scores decide nothing, so they need be no more exact than the held rows' are.
            n_wanted = min(max(held.rows.n_all, MIN_HELD), MAX_SCORED_ROWS)
            kept = np.flatnonzero(~held.first_fold)
            return OwnRows(self.booster, kept[scored_part(rows.take(kept), n_wanted)])
        if self.estimator.scoring == "loss":
            return Watched(rows, self.booster.scores)
        return OwnRows(self.booster, scored_part(rows, MAX_SCORED_ROWS))

    def _scoring(self, X: Any) -> MakeScorer:
        """For rows of X."""
        if self.estimator.scoring == "loss":
            return partial(self.booster.loss.scorer, team=self.booster.team)
        return UserScorer(self.estimator, self.state, X, self.data.workers)

    def _losses(self, watched: Watched) -> list[Scorer]:
        if self._has_several_targets():
            return losses_by_target(self.booster, watched.rows, watched.scores)
        return [self.booster.loss.scorer(watched.rows, watched.scores, self.booster.team)]

    def _has_several_targets(self) -> bool:
        return self.data.task.classes is None and len(self.data.task.y) > 1
