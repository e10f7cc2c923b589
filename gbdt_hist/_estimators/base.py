"""What all estimators do alike: fit a forest, and read raw scores from it."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from .._core.threads import Team
from .._data.schema import count_rows, learn_schema
from .._data.targets import read_weights
from .._model.model import Model
from .._training.boosting import boost
from .._training.losses import Loss
from .fitted import FittedMixin
from .parameters import check_parameters
from .settings import SharedParameters
from .threads import count_threads


class Task(NamedTuple):
    """What an estimator makes of `y`."""

    #: Targets by rows, as the loss reads them.
    y: np.ndarray
    loss: Loss
    #: Attributes that the estimator takes on once the fit has succeeded.
    attributes: dict[str, Any]


class BaseHistGB(SharedParameters, FittedMixin, BaseEstimator, ABC):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The features. Missing values need no treatment.

        y : array-like of shape (n_samples,)
            The targets.

        sample_weight : array-like of shape (n_samples,), default=None
            Only their ratios matter. A row of weight zero is dropped.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        check_parameters(self)
        n_rows = count_rows(X)
        weights = read_weights(sample_weight, n_rows)
        rows = None if weights is None or weights.all() else np.flatnonzero(weights)
        schema, table = learn_schema(X, self.categorical_features, rows)
        y, loss, attributes = self._read_task(y, n_rows, rows)
        if weights is not None and rows is not None:
            table, y, weights = table.take(rows), y.take(rows, axis=1), weights[rows]
        with Team(count_threads(self.n_jobs, table.n_rows * table.n_features)) as team:
            forest = boost(table, y, weights, loss, self._settings(), team)
        self.__dict__.update(attributes, _model=Model(schema, forest, loss.link))
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.string = True
        return tags

    @abstractmethod
    def _read_task(self, y: Any, n_rows: int, rows: np.ndarray | None) -> Task:
        """`rows` are those of positive weight, if some have none."""
