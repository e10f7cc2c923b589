"""Builds the monitor of a fit: the scores that it records, and its stopping rule."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._training import auto_rounds
from .._training.boosting import Booster
from .._training.callable_loss import CallableLoss
from .._training.stopping import EvalSet, History, MakeScorer, Monitor, Scorer, StoppingRule
from .._training.validation import HeldOutSet, TrainingSubset, losses_by_target
from .._training.validation_split import MIN_VALIDATION_ROWS
from .arguments import Arguments
from .scoring import MAX_SCORED_ROWS, UserScorer, rows_to_score
from .settings import SharedParameters
from .validation_plan import Validation


@dataclass(frozen=True)
class MonitorBuilder:
    """`state` gives the fitted attributes so far, for the estimator's `scoring`."""

    estimator: SharedParameters
    data: Arguments
    validation: Validation
    booster: Booster
    state: Callable[[], dict[str, Any]]

    def build(
        self, validation: EvalSet | None, held: HeldOutSet | None, earlier: np.ndarray | None
    ) -> Monitor:
        """`earlier` is the table of scores that a warm start resumes."""
        if validation is None and self.validation in (Validation.NONE, Validation.SEARCH):
            return Monitor()
        training, rule = self._training_rows(held), self._rule(validation)
        if validation is None:
            return Monitor(self.deciding_history(training, earlier), None, rule)
        scorer = self._scoring(self.data.given.X)(training.rows, training.scores)
        history = History(training, [scorer], self.booster.n_rounds)
        return Monitor(history, self.deciding_history(validation, earlier), rule)

    def search_history(self, held: EvalSet) -> History:
        """What the search of max_iter="auto" stops by."""
        return replace(self, validation=Validation.HELD).deciding_history(held, None)

    def deciding_history(self, eval_set: EvalSet, earlier: np.ndarray | None) -> History:
        """First the estimator's `scoring`, then the losses that keep it from ending a fit early."""
        is_drawn = self.validation in (Validation.SPLIT, Validation.HELD)
        is_given, rows = not is_drawn and self.data.validation is not None, eval_set.rows
        X = (self.data.given_validation if is_given else self.data.given).X
        scorers = [self._scoring(X)(rows, eval_set.scores)]
        if not isinstance(self.booster.loss, CallableLoss):
            # A score such as F1 may stay flat or fall by chance while the model improves.
            if self.estimator.scoring != "loss" or self._has_several_targets():
                scorers += self._losses(eval_set)
            # With uneven weights, a few heavy held-out rows would decide by chance.
            if is_drawn and rows.weights is not None:
                scorers += self._losses(EvalSet(replace(rows, weights=None), eval_set.scores))
        return History(eval_set, scorers, self.booster.n_rounds, earlier)

    def _rule(self, held: EvalSet | None) -> StoppingRule | None:
        estimator, learning_rate = self.estimator, self.booster.learning_rate
        if not estimator.early_stopping:
            return None
        patience = int(estimator.n_iter_no_change)
        if estimator.max_iter == "auto":
            patience = max(patience, auto_rounds.patience_for(learning_rate))
        if held is None or self.validation is not Validation.HELD:
            return StoppingRule(patience, estimator.tol, by_all_series=estimator.scoring == "loss")
        return StoppingRule(
            patience,
            estimator.tol,
            min_rounds=max(math.ceil(auto_rounds.min_boosting_time(held.rows) / learning_rate), 1),
            rounds_to_keep=partial(auto_rounds.rounds_on_all_rows, learning_rate),
        )

    def _training_rows(self, held: HeldOutSet | None) -> EvalSet:
        """The rows that `train_score_` is computed on."""
        rows = self.booster.rows
        if held:
            # These scores decide nothing, so they need be no more exact than the held rows' are.
            n_wanted = min(max(held.rows.n_all, MIN_VALIDATION_ROWS), MAX_SCORED_ROWS)
            kept = np.flatnonzero(~held.first_fold)
            return TrainingSubset(self.booster, kept[rows_to_score(rows.take(kept), n_wanted)])
        if self.estimator.scoring == "loss":
            return EvalSet(rows, self.booster.scores)
        return TrainingSubset(self.booster, rows_to_score(rows, MAX_SCORED_ROWS))

    def _scoring(self, X: Any) -> MakeScorer:
        """The estimator's `scoring`, for rows that were read from `X`."""
        if self.estimator.scoring == "loss":
            return partial(self.booster.loss.scorer, team=self.booster.team)
        return UserScorer(self.estimator, self.state, X, self.data.workers)

    def _losses(self, eval_set: EvalSet) -> list[Scorer]:
        if self._has_several_targets():
            return losses_by_target(self.booster, eval_set.rows, eval_set.scores)
        return [self.booster.loss.scorer(eval_set.rows, eval_set.scores, self.booster.team)]

    def _has_several_targets(self) -> bool:
        return self.data.task.classes is None and len(self.data.task.y) > 1
