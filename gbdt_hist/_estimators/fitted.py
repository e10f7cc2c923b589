"""What every fitted estimator offers."""

import sys
from collections.abc import Iterator
from functools import partial
from types import FrameType
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._core.common.threads import Team
from .._input.slices import Slices
from .._input.targets import read_offset
from .._model.forest import Forest
from .._model.model import Model
from .._warnings import warn
from .batching import SCORES_AT_ONCE, Finish, predict_in_parts, predict_stages
from .saving import SavingMixin
from .streaming import is_stream, open_stream, with_named_columns
from .threads import prediction_threads

# A scorer is 5 calls above `_predict`, and one more for each pipeline or search between them.
_SCORER_DEPTH = 12
# The modules of scikit-learn's scorers and of `cross_val_predict`.
_SCORING_MODULES = "sklearn.metrics._scorer", "sklearn.model_selection._validation"


class FittedMixin(SavingMixin):
    n_jobs: int | None

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in `fit`."""
        return self._model.schema.n_features

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the columns seen in `fit`. Defined only if they had names."""
        if self._model.schema.feature_names is None:
            raise AttributeError("The model was fitted on columns without names.")
        return self._model.schema.feature_names

    @property
    def is_categorical_(self) -> np.ndarray | None:
        """Whether each column is categorical, or None if none is."""
        return self._model.schema.is_categorical if self._model.schema.levels else None

    @property
    def n_iter_(self) -> int:
        """The number of rounds that were run, including those that early stopping then dropped."""
        return max(self.best_iteration_, len(getattr(self, "train_score_", ())) - 1)

    @property
    def best_iteration_(self) -> int:
        """The number of rounds that the model keeps. Predictions and exports use all of them."""
        return self._model.forest.n_rounds

    @property
    def n_trees_per_iteration_(self) -> int:
        """The number of trees in a round: one per output, or 1 if the outputs share their trees."""
        return self._model.forest.trees_per_round

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def apply(self, X: Any) -> np.ndarray:
        """Find the leaf that each row reaches in each tree.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the same columns as in `fit`. A list of dicts is matched by key, and a pyarrow
            dataset or a polars LazyFrame is read in batches.

        Returns
        -------
        leaves : int32 ndarray of shape (n_samples, n_trees)
            Leaves are numbered from 0 in each tree. Tree `t` belongs to round
            `t // n_trees_per_iteration_`, counted from 0.

        Examples
        --------
        >>> from gbdt_hist import HistGBRegressor
        >>> X, y = [[0], [1]] * 30, [10, 20] * 30
        >>> HistGBRegressor(max_iter=3).fit(X, y).apply([[0], [1]]).tolist()
        [[0, 0, 0], [1, 1, 1]]
        """
        slices, forest = self._read(X), self._model.forest
        leaves = np.empty((slices.n_rows, forest.n_trees), np.int32)
        with Team(self._count_threads(slices.n_rows, forest)) as team:
            for rows, table in slices.tables(team):
                forest.find_leaves(table, leaves[rows], team)
        return leaves

    def _predict(self, X: Any, offset: Any, finish: Finish) -> np.ndarray:
        """What `finish` makes of the raw scores of X."""
        direct = self._fitted_model().direct_predictor
        if offset is None and getattr(self, "_has_offset", False) and _is_scoring():
            self._check_offset(offset)
        if direct and offset is None and (scores := direct.raw_scores(X)) is not None:
            return finish(scores)
        if offset is not None:
            X, offset = with_named_columns(self, X, offset=offset)
        slices, forest = self._read(X), self._model.forest
        n_rows, table = slices.n_rows, slices.whole
        if offset is not None:
            offset = read_offset(offset, n_rows, forest.n_outputs)
        n_threads = self._count_threads(n_rows, forest)
        if table is None or n_rows * forest.n_outputs > SCORES_AT_ONCE:
            return predict_in_parts(forest, slices, offset, finish, n_threads)
        if n_threads == 1:
            return finish(forest.raw_scores(table, Team(1), offset))
        with Team(n_threads) as team:
            return finish(forest.raw_scores(table, team, offset))

    def _predict_stages(self, X: Any, offset: Any, finish: Finish) -> Iterator[np.ndarray]:
        """What `_predict` would give after each round."""
        X, offset = with_named_columns(self, X, offset=offset)
        slices, forest = self._read(X), self._model.forest
        offset = read_offset(offset, slices.n_rows, forest.n_outputs)
        count_threads = partial(self._count_threads, slices.n_rows)
        return predict_stages(forest, slices, offset, finish, count_threads)

    def _check_offset(self, offset: Any) -> None:
        """Warn if rows are to be scored without the offset that the fit had."""
        if offset is None and getattr(self, "_has_offset", False):
            warn(
                f"This {type(self).__name__} was fitted with an offset, but is scored without one. "
                "Pass offset to score. Under cross-validation, leave scoring at None and call "
                "sklearn.set_config(enable_metadata_routing=True), so that the offset reaches it. "
                "cross_val_predict cannot pass it, so apply the offset to its predictions.",
            )

    def _read(self, X: Any) -> Slices:
        schema = self._fitted_model().schema
        X = open_stream(X, self, schema) if is_stream(X) else X
        return Slices(X, schema, type(self).__name__)

    def _fitted_model(self) -> Model:
        # scikit-learn's check takes as long as the prediction of a row.
        if not hasattr(self, "_model"):
            check_is_fitted(self)
        return self._model

    def _count_threads(self, n_rows: int, forest: Forest) -> int:
        return prediction_threads(self.n_jobs, n_rows, forest.row_nanoseconds)


def _is_scoring() -> bool:
    """Whether a scorer or `cross_val_predict` is calling. Neither passes an offset to `predict`.

    Only the call stack tells them from a user who leaves the offset out to predict a rate.
    """
    frame: FrameType | None = sys._getframe()
    for _ in range(_SCORER_DEPTH):
        if frame is None or frame.f_globals.get("__name__") in _SCORING_MODULES:
            return frame is not None
        frame = frame.f_back
    return False
