"""Builds the monitor of a fit: the scores that it records, and its stopping rule."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from .._training import auto_rounds
from .._training.boosting import Booster
from .._training.callable_loss import CallableClassLoss, CallableLoss
from .._training.scores.classification import classification_scorer
from .._training.scores.regression import regression_scorer
from .._training.stopping import TRAIN, VALIDATION, EvalSet, History, Monitor, Scorer, StoppingRule
from .._training.validation import HeldOutSet, SeparateSet, TrainingSubset, losses_by_target
from .._training.validation_split import MIN_VALIDATION_ROWS
from .arguments import Arguments
from .score_names import Scoring, first_scoring, scorings_by_name
from .scoring import MAX_SCORED_ROWS, UserScorer, others_to_score, rows_to_score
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
        has_rule = validation is not None or self.validation is Validation.TRAINING
        has_several = isinstance(self.estimator.scoring, list | tuple | dict)
        if not (has_rule or has_several or self.data.watched):
            return Monitor()
        histories = {TRAIN: self._training_history(held, earlier)}
        if validation is not None:
            is_drawn = self.validation in (Validation.SPLIT, Validation.HELD)
            histories[VALIDATION] = self._validation_history(validation, is_drawn, earlier)
        for name, rows in self.data.watched.items():
            n_rounds = self.booster.n_rounds
            histories[name] = self.watch(name, SeparateSet(self.booster, rows, n_rounds), n_rounds)
        return Monitor(histories, self._rule(validation) if has_rule else None)

    def search_history(self, held: EvalSet) -> History:
        """What the search of max_iter="auto" stops by."""
        named = self._scorers(held, self.data.given.X, True, dict([*self._scorings.items()][:1]))
        return History(
            held,
            named,
            self.booster.n_rounds,
            self._guards(held, named, True),
            None,
            self._progress(),
        )

    def watch(self, name: str, eval_set: EvalSet, n_rounds: int) -> History:
        """The history of one of `eval_sets`, whose scores are those after `n_rounds`."""
        named = self._scorers(eval_set, self.data.given_watched[name].X, False, self._scorings)
        return History(eval_set, named, n_rounds)

    @property
    def _scorings(self) -> dict[str, Scoring]:
        return scorings_by_name(self.estimator.scoring)

    @property
    def _stops_by_loss(self) -> bool:
        return first_scoring(self.estimator.scoring) == "loss"

    def _validation_history(
        self, eval_set: EvalSet, is_drawn: bool, earlier: np.ndarray | None
    ) -> History:
        X = (self.data.given if is_drawn else self.data.given_validation).X
        named = self._scorers(eval_set, X, True, self._scorings)
        guards = self._guards(eval_set, named, is_drawn)
        return History(eval_set, named, self.booster.n_rounds, guards, earlier, self._progress())

    def _training_history(self, held: HeldOutSet | None, earlier: np.ndarray | None) -> History:
        booster, decides = self.booster, self.validation is Validation.TRAINING
        everything, scorings = EvalSet(booster.rows, booster.scores), self._scorings
        losses = {} if held else {name: each for name, each in scorings.items() if each == "loss"}
        # The loss is quick enough to take from all rows.
        sample = everything if len(losses) == len(scorings) else self._training_sample(held)
        named = self._scorers(sample, self.data.given.X, decides, scorings)
        named |= self._scorers(everything, None, decides, dict(losses))
        if not decides:
            return History(sample, named, booster.n_rounds)
        guards = self._guards(everything if self._stops_by_loss else sample, {}, False)
        return History(sample, named, booster.n_rounds, guards, earlier, self._progress())

    def _progress(self) -> Scorer | None:
        booster = self.booster
        if not self.estimator.dropout_rate:
            return None
        if isinstance(booster.loss, CallableLoss):
            return lambda: 0.0  # A callable has no value, so the longest patience applies.
        return booster.loss.scorer(booster.rows, booster.scores, booster.team)

    def _guards(self, eval_set: EvalSet, named: dict[str, Scorer], is_drawn: bool) -> list[Scorer]:
        """The losses that keep the first score from ending a fit early."""
        loss, rows, guards = self.booster.loss, eval_set.rows, []
        if isinstance(loss, CallableClassLoss):
            # A callable gives only derivatives, so the log loss stands in for its value.
            return [loss.log_loss.scorer(rows, eval_set.scores, self.booster.team)]
        if isinstance(loss, CallableLoss):
            return []
        if self._has_several_targets():
            guards = self._losses(eval_set)
        elif not self._stops_by_loss:
            # A score such as F1 may stay flat or fall by chance while the model improves.
            is_recorded = "loss" in named and self._scorings["loss"] == "loss"
            guards = [named["loss"]] if is_recorded else self._losses(eval_set)
        # With uneven weights, a few heavy held-out rows would decide by chance.
        if is_drawn and rows.weights is not None:
            guards += self._losses(EvalSet(replace(rows, weights=None), eval_set.scores))
        return guards

    def _rule(self, held: EvalSet | None) -> StoppingRule | None:
        estimator, learning_rate = self.estimator, self.booster.learning_rate
        if not estimator.early_stopping:
            return None
        patience = int(estimator.n_iter_no_change)
        if estimator.max_iter == "auto":
            patience = max(patience, auto_rounds.patience_for(learning_rate))
        if held is None or self.validation is not Validation.HELD:
            return StoppingRule(patience, estimator.tol, by_all_series=self._stops_by_loss)
        return StoppingRule(
            patience,
            estimator.tol,
            min_rounds=max(math.ceil(auto_rounds.min_boosting_time(held.rows) / learning_rate), 1),
            rounds_to_keep=partial(auto_rounds.rounds_on_all_rows, learning_rate),
        )

    def _training_sample(self, held: HeldOutSet | None) -> EvalSet:
        rows = self.booster.rows
        if held:
            # These scores decide nothing, so they need be no more exact than the held rows' are.
            n_wanted = min(max(held.rows.n_all, MIN_VALIDATION_ROWS), MAX_SCORED_ROWS)
            return TrainingSubset(self.booster, others_to_score(rows, held.first_fold, n_wanted))
        n_wanted = MAX_SCORED_ROWS
        if rows.n_all > n_wanted and self.validation is not Validation.TRAINING:
            # Scoring takes time in proportion to the outputs, while growing a shared tree hardly
            # does.
            n_wanted = max(n_wanted // len(self.booster.scores), 2 * MIN_VALIDATION_ROWS)
        return TrainingSubset(self.booster, rows_to_score(rows, n_wanted))

    def _scorers(
        self, eval_set: EvalSet, X: Any, decides: bool, scorings: dict[str, Scoring]
    ) -> dict[str, Scorer]:
        """For rows that were read from `X`. If the set `decides`, its first score does."""
        return {
            name: self._scorer(scoring, eval_set, X, decides and place == 0)
            for place, (name, scoring) in enumerate(scorings.items())
        }

    def _scorer(self, scoring: Scoring, eval_set: EvalSet, X: Any, decides: bool) -> Scorer:
        rows, scores, team = eval_set.rows, eval_set.scores, self.booster.team
        if scoring == "loss":
            return self.booster.loss.scorer(rows, scores, team)
        if scorer := self._built_in(scoring, eval_set):
            return scorer
        user = UserScorer(self.estimator, scoring, self.state, X, self.data.workers, decides)
        return user(rows, scores)

    def _built_in(self, scoring: Scoring, eval_set: EvalSet) -> Scorer | None:
        """Our own scorer for one of scikit-learn's names, if there is one."""
        rows, scores, task = eval_set.rows, eval_set.scores, self.data.task
        # A subclass may score in its own way.
        is_ours = cast(Any, self.estimator).score.__module__.startswith("gbdt_hist.")
        if scoring is None and is_ours and rows.queries is None:
            scoring = "r2" if task.classes is None else "accuracy"
        if not isinstance(scoring, str) or task.loss.link == "sorted":
            return None
        if task.classes is None:
            return regression_scorer(scoring, rows, scores, self.state()["_model"].predictions)
        return classification_scorer(scoring, rows, scores, task.classes, self.booster.team)

    def _losses(self, eval_set: EvalSet) -> list[Scorer]:
        if self._has_several_targets():
            return losses_by_target(self.booster, eval_set.rows, eval_set.scores)
        return [self.booster.loss.scorer(eval_set.rows, eval_set.scores, self.booster.team)]

    def _has_several_targets(self) -> bool:
        return self.data.task.classes is None and len(self.data.task.y) > 1
