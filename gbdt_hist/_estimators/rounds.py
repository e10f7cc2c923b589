"""A fitted estimator round by round: its recorded scores, and its first rounds alone."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from numbers import Integral
from typing import Any, Self

import numpy as np

from .._input.targets import read_offset
from .._model.derived import without_unused_derived
from .._model.dropout import dropout_from_state, dropout_to_state
from .._model.forest import Forest
from .._training.stopping import TRAIN, VALIDATION
from .batching import Finish, predict_in_parts
from .fitted import FittedMixin
from .score_names import scorings_by_name
from .streaming import with_named_columns

#: By the name of a set of rows and then of a score, its value after each round.
Recorded = dict[str, dict[str, np.ndarray]]

_FIRST_SCORES = {TRAIN: "train_score_", VALIDATION: "validation_score_"}


class RoundsMixin(FittedMixin):
    scoring: Any
    #: The fields of a `Checkpoint`.
    _checkpoint: dict[str, Any]
    _history: Recorded
    #: What `dropout_to_state` gave, or nothing for a model without dropout.
    _dropout: dict[str, np.ndarray]

    @property
    def history_(self) -> Recorded:
        """The recorded scores, as `history_[rows][score]`. Higher is better, also for "loss".

        The rows are "train", "validation" and those of `eval_sets`, as far as they were scored.
        Each array has the score before the first round, and then one for each round.

        Examples
        --------
        >>> from gbdt_hist import HistGBClassifier
        >>> X, y = [[0], [1]] * 30, [0, 1] * 30
        >>> model = HistGBClassifier(max_iter=2, scoring=["roc_auc", "loss"])
        >>> model.fit(X, y, eval_sets={"march": (X, y)}).history_["march"]["roc_auc"]
        array([0.5, 1. , 1. ])
        """
        self._fitted_model()
        if hasattr(self, "_history"):
            return self._history
        # Imported models, and those of format versions 1 and 2, have only the first score.
        name = next(iter(scorings_by_name(self.scoring)))
        scores = {rows: getattr(self, each, np.empty(0)) for rows, each in _FIRST_SCORES.items()}
        return {rows: {name: values} for rows, values in scores.items() if len(values)}

    def truncated(self, n: int) -> Self:
        """A new estimator with the first `n` rounds of this one, which stays as it is.

        Parameters
        ----------
        n : int
            From 1 to `best_iteration_`.

        Returns
        -------
        estimator : object
            A fitted estimator with the same parameters. It predicts as stage `n` of
            `staged_predict` does, and its `history_` ends at that round.

        Examples
        --------
        >>> from gbdt_hist import HistGBRegressor
        >>> model = HistGBRegressor(max_iter=9).fit([[0], [1]] * 30, [0, 1] * 30)
        >>> model.truncated(4).best_iteration_
        4
        """
        model = self._fitted_model()
        if isinstance(n, bool) or not isinstance(n, Integral) or not 1 <= n <= self.best_iteration_:
            raise ValueError(
                f"n must be an int from 1 to best_iteration_={self.best_iteration_}. Got {n!r}."
            )
        n = int(n)
        history = {
            rows: {name: values[: n + 1].copy() for name, values in scores.items()}
            for rows, scores in self.history_.items()
        }
        shorter = copy.copy(self)
        vars(shorter).update(history_attributes(history))
        forest = model.forest.rounds(0, n)
        if dropout := getattr(self, "_dropout", None):
            grown, drops = dropout_from_state(model.forest, dropout)
            grown = grown.rounds(0, n)
            forest, shorter._dropout = drops.apply(grown), dropout_to_state(grown, drops)
        shorter._model = without_unused_derived(replace(model, forest=forest))
        return shorter

    def _predict_stages(self, X: Any, offset: Any, finish: Finish) -> Iterator[np.ndarray]:
        if not (dropout := getattr(self, "_dropout", None)):
            yield from super()._predict_stages(X, offset, finish)
            return
        X, offset = with_named_columns(self, X, offset=offset)
        slices, (grown, drops) = self._read(X), dropout_from_state(self._model.forest, dropout)
        offset = read_offset(offset, slices.n_rows, grown.n_outputs)

        def predict(forest: Forest, start: np.ndarray | None, finish: Finish) -> np.ndarray:
            n_threads = self._count_threads(slices.n_rows, forest)
            return predict_in_parts(forest, slices, start, finish, n_threads)

        scores = grown.first_scores(slices.n_rows, offset)
        for step in islice(drops.steps(grown), grown.n_rounds - 1):
            scores = predict(step, scores, np.asarray)
            yield finish(scores.copy())
        # The steps round differently from the final trees, and the last stage is `predict`'s.
        yield predict(self._model.forest, offset, finish)


def history_attributes(history: Recorded) -> dict[str, Any]:
    """The fitted attributes that hold recorded scores."""
    firsts = {
        attribute: next(iter(history[rows].values())) if rows in history else np.array([])
        for rows, attribute in _FIRST_SCORES.items()
    }
    return {"_history": history, **firsts}
