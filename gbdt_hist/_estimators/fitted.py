"""What every fitted estimator offers."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._core.threads import Team
from .._data.targets import read_offset
from .._model.model import Model
from .threads import count_threads


class FittedMixin:
    n_jobs: int | None
    _model: Model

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

    def _raw_scores(self, X: Any, offset: Any = None) -> np.ndarray:
        check_is_fitted(self)
        table, forest = self._model.schema.read(X, type(self).__name__), self._model.forest
        offset = read_offset(offset, table.n_rows, forest.n_outputs)
        with Team(count_threads(self.n_jobs, table.n_rows * forest.n_trees)) as team:
            return forest.raw_scores(table, team, offset)
