"""One call of `fit`, from the user's arguments to the fitted attributes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.common.threads import Team
from .._model.derived import without_unused_derived
from .._model.dropout import Drops, dropout_from_state
from .._model.forest import Forest
from .._model.levels import with_schema, without_spare_levels
from .._model.model import Model
from .._training import auto_rounds
from .._training.boosting import Booster, Settings
from .._training.calibration import CalibratedSet
from .._training.dart import DartBooster
from .._training.deadline import Deadline, Pace
from .._training.rows import Rows
from .._training.stopping import EvalSet, Monitor
from .._training.validation import HeldOutSet, SeparateSet, SplitSet
from .._warnings import warn
from .arguments import Arguments, Given, Placement
from .checkpoint import Checkpoint, fingerprint
from .constraints import check_link
from .monitoring import MonitorBuilder
from .multi_strategy import shares_trees
from .progress import Callbacks, ModelSoFar, progress_bar
from .rounds import Recorded, history_attributes
from .seeds import choose_seed
from .task import TaskEstimator
from .threads import count_threads
from .validation_plan import Validation, is_calibrated, plan_validation
from .warm_start import warn_of_no_new_round


class Fit:
    """A fit only reads the estimator, so that a failure leaves the estimator as it was."""

    def __init__(
        self,
        estimator: TaskEstimator,
        given: Given,
        validation: Given,
        placement: Placement,
        watched: Mapping[str, Given],
    ) -> None:
        self._estimator, self._parallel_mode = estimator, placement.parallel_mode
        self._deadline = Deadline.after(estimator.time_budget, placement.parallel_mode.workers)
        self._start = estimator._model if estimator._resumes() else None
        self._earlier = Checkpoint(**getattr(estimator, "_checkpoint", {}) if self._start else {})
        self._seed = self._parallel_mode.workers.gather(self._choose_seed())[0]
        self._data = Arguments(
            estimator, given, validation, placement, self._start, watched, streams=True
        )
        self._earlier_history: Recorded = getattr(estimator, "history_", {}) if self._start else {}
        self._monitor = Monitor()

    def run(self) -> dict[str, Any]:
        """Boost, and return the fitted attributes."""
        estimator, data = self._estimator, self._data
        rows, loss = data.training, data.task.loss
        n_cells = len(rows) * rows.table.n_features * loss.n_outputs(rows.y)
        with Team(count_threads(estimator.n_jobs, n_cells), rows.cluster) as team:
            self._plan_validation(team)
            data.training = rows = data.training.with_normalized_weights()
            settings = estimator._settings(data.schema, self._seed, self._parallel_mode, rows.n_all)
            check_link(settings.tree.monotone_signs, loss.link)
            held = self._folds[0] if self._folds else None
            start = self._start_forest()
            is_shared = shares_trees(estimator, settings, loss, rows.n_all, start)
            settings = replace(settings, shares_trees=is_shared)
            self._booster = self._make_booster(settings, team, start, held)
            try:
                state = self._train()
            finally:
                # Scorers refer back to this object, and the cycle would keep the bins alive.
                self._monitor = Monitor()
        _warn_if_too_small(rows.n_all, settings.tree.min_samples_leaf)
        _warn_if_nothing_to_rank(rows)
        if self._start and state["_model"].forest.n_rounds <= self._start.forest.n_rounds:
            warn_of_no_new_round(estimator)
        return state

    def _plan_validation(self, team: Team) -> None:
        estimator, data = self._estimator, self._data
        plan = plan_validation(estimator, data, self._seed, team)
        self._validation, self._folds, self._split = plan.validation, plan.folds, plan.split
        self._is_calibrated = is_calibrated(estimator, data, plan.validation)
        if plan.validation is Validation.SPLIT and plan.split:
            data.split_off(plan.split)

    def _make_booster(
        self, settings: Settings, team: Team, start: Forest | None, held: np.ndarray | None
    ) -> Booster:
        rows, loss, rate = self._data.training, self._data.task.loss, self._estimator.dropout_rate
        earlier = getattr(self._estimator, "_dropout", {}) if start else {}
        if not (rate or earlier):
            return Booster(rows, loss, settings, team, start, held)
        start, drops = dropout_from_state(start, earlier) if start else (None, Drops([]))
        return DartBooster(rate, drops, rows, loss, settings, team, start, held)

    def _train(self) -> dict[str, Any]:
        estimator, booster = self._estimator, self._booster
        total = auto_rounds.MAX_ROUNDS if estimator.max_iter == "auto" else int(estimator.max_iter)
        if self._validation is Validation.SEARCH:
            total = self._search_rounds()
        held, min_shifts = None, None
        if self._validation is Validation.HELD:
            min_shifts = self._resume_held_out_fit()
            held = self._hold_out()
        first_round, validation = booster.n_rounds, self._validation_set(held)
        folds = held if isinstance(held, HeldOutSet) else None
        self._monitor = monitor = self._builder().build(validation, folds, self._earlier.scores)

        given = self._data.given._asdict(), self._data.given_validation._asdict()
        callbacks = Callbacks(estimator, total - first_round, *given, self._state)
        is_interrupted = self._boost(total, callbacks, held)

        best_round = max(monitor.best_round(self._booster.n_rounds), first_round)
        checkpoint = Checkpoint(scores=monitor.deciding.table() if monitor.deciding else None)
        if held:
            # A callback or a tolerance asks for a short fit, whatever is left to learn.
            max_rounds = best_round if is_interrupted or estimator.tol else total
            self._booster = booster
            n_held_rounds = held.regrow_on_all_rows(
                first_round, best_round, max_rounds, self._deadline
            )
            checkpoint = checkpoint._replace(
                fingerprint=fingerprint(estimator, booster), n_held_rounds=n_held_rounds
            )
        forest = booster.forest(0, None if held else best_round)
        if isinstance(validation, CalibratedSet):
            checkpoint = checkpoint._replace(base_score=forest.base_score, min_shifts=min_shifts)
            shifts = validation.shifts_at(min(best_round, forest.n_rounds), min_shifts)
            forest = replace(forest, base_score=forest.base_score + shifts)
        state = self._state(forest)
        if (held or self._is_calibrated) and self._data.watched:
            n_unchanged = first_round if self._is_calibrated else checkpoint.n_held_rounds
            self._score_watched_again(forest, n_unchanged, state["_history"])
        state["_checkpoint"] = checkpoint._asdict()
        model = without_unused_derived(state["_model"])
        state["_model"] = without_spare_levels(model, booster.rows.level_counts)
        callbacks.end_fit(state)
        return state

    def _search_rounds(self) -> int:
        booster = self._booster
        if not (self._folds or self._split):
            return auto_rounds.default_rounds(booster.learning_rate)
        held = self._hold_out()
        history, is_rate_free = (
            self._builder().search_history(held),
            self._estimator.learning_rate == "auto",
        )
        n_rounds, rate = auto_rounds.find_rounds(
            self._booster, history, held.rows, self._deadline, is_rate_free
        )
        self._booster, booster.learning_rate = booster, rate
        if self._folds:
            booster.rewind(0)
            booster.train_on_all_rows()
        return n_rounds

    def _builder(self) -> MonitorBuilder:
        return MonitorBuilder(
            self._estimator, self._data, self._validation, self._booster, self._state
        )

    def _resume_held_out_fit(self) -> np.ndarray | None:
        """Prepare a warm start, and return the shifts of quantiles that it must at least keep."""
        if self._start is None:
            return None
        if self._earlier.fingerprint == fingerprint(self._estimator, self._booster):
            self._booster.rewind(self._earlier.n_held_rounds)
            return self._earlier.min_shifts
        # The earlier trees may have seen the rows that are held out now, which would then make
        # the intervals seem wide enough.
        return self._start.forest.base_score - self._booster.base_score

    def _boost(self, total: int, callbacks: Callbacks, held: HeldOutSet | SplitSet | None) -> bool:
        """Add rounds up to `total`, and return whether a callback or the time ended the fit."""
        booster, monitor, workers = self._booster, self._monitor, self._parallel_mode.workers
        is_shown, first_round = self._estimator.verbose > 0 and workers.rank == 0, booster.n_rounds
        may_be_stopped = workers.max(callbacks.has_any)
        with progress_bar(is_shown, first_round, total) as advance:
            pace, n_reserved, is_timed = Pace(self._deadline), 0.0, self._deadline.is_set
            for n_rounds in range(first_round, total):
                if monitor.should_stop(n_rounds):
                    break
                if is_timed and not pace.begins_round(n_reserved):
                    return True
                callbacks.begin_round()
                booster.add_round()
                monitor.add_round()
                advance(monitor.latest)
                if may_be_stopped and workers.max(bool(callbacks.end_round())):
                    return True
                if held and is_timed:
                    best_round = monitor.best_round(booster.n_rounds)
                    n_reserved = held.cost_of_regrowing(first_round, best_round + 1)
        return False

    def _score_watched_again(self, forest: Forest, first_round: int, history: Recorded) -> None:
        """Make the scores of `eval_sets` those of the final model, for the rounds that it has."""
        for name, rows in self._data.watched.items():
            eval_set = SeparateSet(self._booster, rows, first_round)
            eval_set.scores += (forest.base_score - self._booster.base_score)[:, None]
            again = self._builder().watch(name, eval_set, first_round)
            for _ in range(first_round, forest.n_rounds):
                again.add_round()
            for score, values in again.recorded(history[name]).items():
                history[name][score] = np.append(values, history[name][score][len(values) :])

    def _validation_set(self, held: EvalSet | None) -> EvalSet | None:
        given, quantiles = self._data.validation, self._data.task.quantiles
        eval_set = (
            held if given is None else SeparateSet(self._booster, given, self._booster.n_rounds)
        )
        if eval_set is None or quantiles is None or not self._is_calibrated:
            return eval_set
        return CalibratedSet(eval_set, quantiles, self._booster.n_rounds)

    def _hold_out(self) -> HeldOutSet | SplitSet:
        """The held-out rows. `_booster` becomes the one that does not learn them."""
        first = self._booster
        if self._split:
            held = SplitSet(first, self._split)
            self._booster = held.booster
            return held
        others = [first.sibling(first.rows, first.loss, fold) for fold in self._folds[1:]]
        return HeldOutSet([first, *others], self._folds)

    def _state(self, forest: Forest | None = None) -> dict[str, Any]:
        """The fitted attributes, with all rounds so far unless the forest is given."""
        task, booster, monitor = self._data.task, self._booster, self._monitor
        schema, link, earlier = self._data.schema, task.loss.link, self._earlier_history
        history = {
            rows: each.recorded(earlier.get(rows, {})) for rows, each in monitor.histories.items()
        }
        n_rounds = forest.n_rounds if forest else booster.n_rounds
        state = {
            "_model": Model(schema, forest, link)
            if forest
            else ModelSoFar.of(schema, booster, link),
            "_seed": self._seed,
            "_checkpoint": {},
            "_dropout": booster.dropout_state(n_rounds) if isinstance(booster, DartBooster) else {},
            "_has_offset": self._data.given.offset is not None,
            "learning_rate_": booster.learning_rate,
            "n_bundles_": booster.n_bundles,
            "do_early_stopping_": monitor.rule is not None,
            **history_attributes(history),
        }
        return state if task.classes is None else {**state, "classes_": task.classes}

    def _start_forest(self) -> Forest | None:
        if self._start is None:
            return None
        forest = with_schema(self._start, self._data.schema).forest
        # A fit that calibrates anew grows its trees on the scores before calibration.
        base_score = self._earlier.base_score if self._is_calibrated else None
        return forest if base_score is None else replace(forest, base_score=base_score)

    def _choose_seed(self) -> int:
        # A model that was read from another library has no seed.
        if self._start and hasattr(self._estimator, "_seed"):
            return self._estimator._seed
        return choose_seed(self._estimator.random_state)


def _warn_if_nothing_to_rank(rows: Rows) -> None:
    if rows.queries is None:
        return
    # The rows of a query are adjacent.
    has_pair = ((np.diff(rows.queries) == 0) & (np.diff(rows.y[0]) != 0)).any()
    if not rows.cluster.max(has_pair):
        warn(
            "No query has rows of different relevance, so nothing was learnt. Give the rows that "
            "are ranked against each other the same qid, and check y."
        )


def _warn_if_too_small(n_rows: int, min_samples_leaf: int) -> None:
    if n_rows < 2 * min_samples_leaf:
        # On real tables of 35 to 60 rows, leaves of about a fifth of them did best.
        advised = min(max(n_rows // 5, 1), 20)
        warn(
            f"No tree could be split, since {n_rows} training rows cannot fill two leaves of "
            f"min_samples_leaf={min_samples_leaf} rows. Try min_samples_leaf={advised}.",
        )
