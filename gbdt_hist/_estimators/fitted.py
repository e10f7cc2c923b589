"""What every fitted estimator offers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._core.threads import Team
from .._data.slices import Slices, cut_rows
from .._data.targets import read_offset
from .._model.forest import Forest
from .._model.model import Model
from .saving import SavingMixin
from .threads import limit_threads

#: From raw scores, which are rows by outputs, to what a method returns.
Finish = Callable[[np.ndarray], np.ndarray]

# A step is one split replayed for one row. These make a thread worth its start.
_STEPS_PER_THREAD = 8_000_000
# Adding a leaf's value takes about as long as so many steps.
_STEPS_PER_TREE = 16
# Raw scores that a thread works on before they are turned into results.
_SCORES_AT_ONCE = 2**16
_MIN_ROWS_PER_THREAD = 256


class FittedMixin(SavingMixin):
    n_jobs: int | None

    @property
    def n_features_in_(self) -> int:
        return self._model.schema.n_features

    @property
    def feature_names_in_(self) -> np.ndarray:
        if self._model.schema.feature_names is None:
            raise AttributeError("The model was fitted on columns without names.")
        return self._model.schema.feature_names

    @property
    def is_categorical_(self) -> np.ndarray | None:
        return self._model.schema.is_categorical if self._model.schema.levels else None

    @property
    def n_iter_(self) -> int:
        return self._model.forest.n_rounds

    @property
    def n_trees_per_iteration_(self) -> int:
        return self._model.forest.n_outputs

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def apply(self, X: Any) -> np.ndarray:
        """The leaf that each row reaches in each tree, as int32 of shape (n_samples, n_trees).

        Tree `t` is of round `t // n_trees_per_iteration_`. Each tree numbers its leaves from 0.
        """
        slices, forest = self._read(X), self._model.forest
        leaves = np.empty((slices.n_rows, forest.n_trees), np.int32)
        with Team(self._count_threads(slices.n_rows)) as team:
            for part, table in slices:
                forest.find_leaves(table, leaves[part], team)
        return leaves

    def _predict(self, X: Any, offset: Any, finish: Finish) -> np.ndarray:
        """What `finish`, which treats each row by itself, makes of the raw scores of X."""
        slices, forest = self._read(X), self._model.forest
        if offset is not None:
            offset = read_offset(offset, slices.n_rows, forest.n_outputs)
        n_threads, table = self._count_threads(slices.n_rows), slices.whole
        if table and n_threads == 1 and table.n_rows * len(forest.base_score) <= _SCORES_AT_ONCE:
            return finish(forest.raw_scores(table, Team(1), offset))
        with Team(n_threads) as team:
            return _predict_in_parts(forest, slices, offset, finish, team)

    def _read(self, X: Any) -> Slices:
        return Slices(X, self._fitted_model().schema, type(self).__name__)

    def _fitted_model(self) -> Model:
        # scikit-learn's check takes as long as the prediction of a row.
        if not hasattr(self, "_model"):
            check_is_fitted(self)
        return self._model

    def _count_threads(self, n_rows: int) -> int:
        forest = self._model.forest
        steps_per_row = len(forest.splits) + _STEPS_PER_TREE * len(forest.split_offsets)
        return limit_threads(self.n_jobs, n_rows * steps_per_row // _STEPS_PER_THREAD)


def _predict_in_parts(
    forest: Forest, slices: Slices, offset: np.ndarray | None, finish: Finish, team: Team
) -> np.ndarray:
    """Only one part's raw scores are in memory at a time."""
    part_rows = max(_SCORES_AT_ONCE // forest.n_outputs, _MIN_ROWS_PER_THREAD) * team.size
    if slices.whole and slices.n_rows <= part_rows:
        return finish(forest.raw_scores(slices.whole, team, offset))
    one_row = finish(np.zeros((1, forest.n_outputs)))
    result = np.empty((slices.n_rows, *one_row.shape[1:]), one_row.dtype)
    for place, table in slices:
        for part in cut_rows(table.n_rows, part_rows):
            rows = table.take(np.arange(part.start, part.stop))
            scores = forest.raw_scores(rows, team, None if offset is None else offset[place][part])
            shares = (np.array_split(each, team.size) for each in (result[place][part], scores))
            team.map(lambda pair: np.copyto(pair[0], finish(pair[1])), zip(*shares, strict=True))
    return result
