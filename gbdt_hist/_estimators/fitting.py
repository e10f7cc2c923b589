"""One call of `fit`, from the user's arguments to the fitted attributes."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils import check_random_state

from .._core.threads import Team
from .._model.forest import Forest
from .._model.model import Model
from .._training import budget
from .._training.boosting import Booster, Settings
from .._training.holding import draw_folds, hold_out
from .._training.stopping import History
from .._training.validation import HeldRows, OtherRows, Watched
from .arguments import Arguments, Given, Placement, check_pairs
from .progress import Callbacks, progress_bar
from .resuming import Checkpoint, fingerprint, warn_of_no_new_round
from .threads import count_threads
from .watching import AUTO_STOPPING_ROWS, Validation, Watch, choose_validation

if TYPE_CHECKING:
    from .base import BaseHistGB

__all__ = ["Fit", "Given", "Placement", "check_pairs"]


class Fit:
    """Changes nothing in the estimator, so that a failure leaves it as it was."""

    def __init__(
        self, estimator: "BaseHistGB", given: Given, validation: Given, placement: Placement
    ) -> None:
        self._estimator, self._sharing = estimator, placement.sharing
        self._start = estimator._model if estimator._resumes() else None
        self._earlier = Checkpoint(**getattr(estimator, "_checkpoint", {}) if self._start else {})
        self._seed = self._sharing.workers.gather(self._choose_seed())[0]
        self._data = data = Arguments(estimator, given, validation, placement, self._start)
        self._validation = choose_validation(estimator, data)
        self._folds = self._hold_out()
        data.training = data.training.with_unit_weights()
        #: By the name of the attribute that records their first series. The last one decides.
        self._histories: dict[str, History] = {}
        self._stops_early = False

    def run(self) -> dict[str, Any]:
        """Boost, and return the fitted attributes."""
        estimator, rows, loss = self._estimator, self._data.training, self._data.task.loss
        settings = estimator._settings(self._data.schema, self._seed, self._sharing, rows.n_all)
        if settings.tree.trends is not None and loss.link == "softmax":
            raise ValueError(
                "monotonic constraints are not supported for multiclass classification. "
                "Set monotonic_cst=None."
            )
        n_cells = len(rows) * rows.table.n_features * loss.n_outputs(rows.y)
        with Team(count_threads(estimator.n_jobs, n_cells), rows.cluster) as team:
            held = self._folds[0] if self._folds else None
            self._booster = Booster(rows, loss, settings, team, self._start_forest(), held)
            try:
                state = self._train(settings)
            finally:
                # Scorers refer back to this object, and the cycle would keep the bins alive.
                self._histories = {}
        if self._start and state["_model"].forest.n_rounds <= self._start.forest.n_rounds:
            warn_of_no_new_round(estimator)
        return state

    def _train(self, settings: Settings) -> dict[str, Any]:
        estimator, booster, validation = self._estimator, self._booster, self._validation
        watch = Watch(estimator, self._data, validation, booster, self._state)
        total = budget.MAX_ROUNDS if estimator.max_iter == "auto" else int(estimator.max_iter)
        if validation is Validation.SEARCH:
            total = budget.find_rounds(booster, self._folds, watch.deciding_history)
        if self._earlier.fingerprint and self._earlier.fingerprint == self._fingerprint():
            booster.rewind(self._earlier.n_held_rounds)
        first_round, watched = booster.n_rounds, self._start_watching(watch, settings)
        deciding = [*self._histories.values()][-1] if watched else None
        rule = watch.rule(watched[-1]) if watched else None
        self._stops_early = rule is not None

        given = self._data.given._asdict(), self._data.given_validation._asdict()
        callbacks = Callbacks(estimator, total - first_round, *given, self._state)
        name = "validation score" if len(watched) > 1 else "training score"
        workers = self._sharing.workers
        is_shown = estimator.verbose > 0 and workers.rank == 0
        with progress_bar(is_shown, first_round, total) as advance:
            while booster.n_rounds < total:
                if rule and deciding and rule.is_due(deciding, booster.n_rounds):
                    break
                callbacks.begin_round()
                booster.add_round()
                for rows, history in zip(watched, self._histories.values(), strict=True):
                    rows.update()
                    history.add_round()
                advance({name: deciding.latest} if deciding else {})
                if any(workers.gather(callbacks.end_round())):
                    break

        best_round = booster.n_rounds
        if rule and deciding:
            best_round = max(rule.best_round(deciding, booster.n_rounds), first_round)
        checkpoint = Checkpoint(scores=deciding.table() if deciding else None)
        if watched and isinstance(watched[-1], HeldRows):
            forest, checkpoint = self._learn_held_rows(
                watched[-1], first_round, best_round, checkpoint
            )
        else:
            forest = booster.forest(0, best_round)
        state = self._state(forest) | {"_checkpoint": checkpoint._asdict()}
        callbacks.end_fit(state)
        return state

    def _start_watching(self, watch: Watch, settings: Settings) -> list[Watched]:
        """The rows of each of the histories."""
        booster, data, folds = self._booster, self._data, self._folds
        if self._validation in (Validation.NONE, Validation.SEARCH):
            return []
        training = watch.training_rows(folds[0] if folds else None)
        if self._validation is Validation.TRAINING:
            self._histories = {
                "train_score_": watch.deciding_history(training, self._earlier.scores)
            }
            return [training]
        validation: Watched
        if data.validation is None:
            start = booster.forest() if booster.n_rounds else None
            holding = partial(Booster, booster.rows, booster.loss, settings, booster.team, start)
            validation = HeldRows([booster, *map(holding, folds[1:])], folds, data.task.quantiles)
        else:
            validation = OtherRows(booster, data.validation)
        self._histories = {
            "train_score_": watch.training_history(training),
            "validation_score_": watch.deciding_history(validation, self._earlier.scores),
        }
        return [training, validation]

    def _learn_held_rows(
        self, held: HeldRows, first_round: int, best_round: int, checkpoint: Checkpoint
    ) -> tuple[Forest, Checkpoint]:
        """Grow the last rounds up to the best one again, on all rows."""
        booster = self._booster
        # A warm start would need the other folds' trees, and tables with folds are small.
        n_regrown = best_round if len(self._folds) > 1 else budget.rounds_to_learn(booster.step)
        n_held_rounds = max(best_round - n_regrown, first_round)
        booster.rewind(n_held_rounds)
        booster.learn_all_rows()
        while booster.n_rounds < best_round:
            booster.add_round()
        forest = booster.forest()
        checkpoint = checkpoint._replace(
            fingerprint=self._fingerprint(),
            n_held_rounds=n_held_rounds,
            base_score=forest.base_score,
        )
        if held.shifts:
            forest = replace(forest, base_score=forest.base_score + held.shifts[best_round])
        return forest, checkpoint

    def _state(self, forest: Forest | None = None) -> dict[str, Any]:
        """The fitted attributes, with all rounds so far unless the forest is given."""
        task, booster = self._data.task, self._booster
        state = {
            "_model": Model(self._data.schema, forest or booster.forest(), task.loss.link),
            "_seed": self._seed,
            "_checkpoint": {},
            "_has_offset": self._data.given.offset is not None,
            "learning_rate_": booster.step,
            "n_bundles_": booster.n_bundles,
            "do_early_stopping_": self._stops_early,
            **{name: self._recorded(name) for name in ("train_score_", "validation_score_")},
        }
        return state if task.classes is None else {**state, "classes_": task.classes}

    def _recorded(self, attribute: str) -> np.ndarray:
        """A warm start keeps the scores of the rounds before it."""
        if (history := self._histories.get(attribute)) is None:
            return np.array([])
        scores = history.table()[0]
        earlier = np.asarray(getattr(self._estimator, attribute, []))[: history.first_round]
        scores[: len(earlier)] = earlier
        return scores

    def _fingerprint(self) -> str:
        return fingerprint(self._estimator, self._booster) if self._folds else ""

    def _start_forest(self) -> Forest | None:
        if self._start is None:
            return None
        forest, base_score = self._start.forest, self._earlier.base_score
        return forest if base_score is None else replace(forest, base_score=base_score)

    def _choose_seed(self) -> int:
        # A model that was read from another library has no seed.
        if self._start and hasattr(self._estimator, "_seed"):
            return self._estimator._seed
        source = self._estimator.random_state
        if isinstance(source, np.random.Generator):
            return int(source.integers(2**32))
        return int(check_random_state(source).randint(2**32, dtype=np.uint32))

    def _hold_out(self) -> list[np.ndarray]:
        """Split off the validation rows, or return masks of the folds that are held for a time."""
        data, size = self._data, self._estimator.validation_fraction
        rows, stratified = data.training, data.task.classes is not None
        if self._validation is Validation.SEARCH:
            return budget.rows_to_hold(rows, stratified, self._seed)
        if self._validation not in (Validation.SPLIT, Validation.HELD):
            return []
        # A fit at the defaults repeats to the bit, however many rows it has.
        seed = 0 if self._estimator.random_state is None else self._seed
        is_held = self._validation is Validation.HELD
        if size is None or (is_held and rows.n_all <= AUTO_STOPPING_ROWS):
            return draw_folds(rows, stratified, seed)
        held = hold_out(rows, size, stratified, seed)
        if is_held:
            return [held]
        data.validation, data.training = (rows.take(np.flatnonzero(each)) for each in (held, ~held))
        return []
