"""What all estimators do alike: fit a forest."""

import inspect
from collections.abc import Mapping
from functools import update_wrapper
from types import FunctionType
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from .arguments import ONE_MACHINE, Given, Placement, read_eval_sets
from .explain import ExplainMixin
from .fitting import Fit
from .parameters import check_parameters, refuse_peer_names, refusing_peer_arguments
from .progress import CallbackMixin, tears_down_callbacks
from .rounds import RoundsMixin
from .task import TaskEstimator

#: Under metadata routing, these reach `fit` with no `set_fit_request`.
VALIDATION_REQUESTS = dict.fromkeys(
    ["groups", "X_val", "y_val", "sample_weight_val", "eval_sets"], True
)
_PUBLIC_ENDINGS = ("Classifier", "Regressor", "Ranker")


class ForestEstimator(ExplainMixin, RoundsMixin, BaseEstimator):
    """An estimator whose model is one forest, however that was fitted."""

    _has_offset: bool

    def __init_subclass__(cls, **keywords: Any) -> None:
        """Give public methods the public class's name.

        Python's error for a wrong argument would otherwise name a base class that users never see.
        `fit` is also wrapped, so that its error for another library's argument suggests ours.
        """
        super().__init_subclass__(**keywords)
        if cls.__module__.startswith("gbdt_hist.") and cls.__name__.endswith(_PUBLIC_ENDINGS):
            for name, method in inspect.getmembers_static(cls, inspect.isfunction):
                if method.__module__.startswith("gbdt_hist.") and not name.startswith("_"):
                    setattr(cls, name, _renamed(method, cls, name))
            if hasattr(cls, "fit"):
                cls.fit = refusing_peer_arguments(_renamed(inspect.unwrap(cls.fit), cls, "fit"))

    def set_params(self, **params: Any) -> Self:
        """Set parameters by name.

        Parameters
        ----------
        **params : dict
            The new values. A name from LightGBM, XGBoost or CatBoost raises an error that gives
            the equivalent parameter.

        Returns
        -------
        self : object
            The estimator.

        Examples
        --------
        >>> from gbdt_hist import HistGBRegressor
        >>> HistGBRegressor().set_params(max_iter=300)
        HistGBRegressor(max_iter=300)
        """
        if not params.keys() <= vars(self).keys():
            refuse_peer_names(type(self), params, ValueError)
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.string = True
        tags.target_tags.required = True
        return tags


class BaseHistGB(TaskEstimator, CallbackMixin, ForestEstimator):
    learning_rate_: float
    do_early_stopping_: bool
    train_score_: np.ndarray
    validation_score_: np.ndarray
    n_bundles_: int

    def _resumes(self) -> bool:
        return self.warm_start and self.__sklearn_is_fitted__()

    @tears_down_callbacks
    def _fit(
        self,
        given: Given,
        validation: Given,
        placement: Placement = ONE_MACHINE,
        watched: Mapping[str, Given] | None = None,
    ) -> Self:
        check_parameters(self)
        self.__dict__.update(Fit(self, given, validation, placement, watched or {}).run())
        return self


class PointwiseHistGB(BaseHistGB):
    """An estimator whose loss is a sum over rows."""

    __metadata_request__fit = {**VALIDATION_REQUESTS, "offset": True, "offset_val": True}  # noqa: RUF012
    __metadata_request__score = {"offset": True}  # noqa: RUF012

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        offset_val: Any = None,
        eval_sets: Mapping[str, tuple[Any, ...]] | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The features. Missing values need no treatment. A pyarrow dataset or a polars LazyFrame
            is read in batches, and the other arguments may then name its columns.

        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets. For a classifier, several columns are several labels of 0 or 1.
            With several columns, values may be missing.

        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight. Only the ratios matter, and a row of weight zero is dropped.

        offset : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            Added to the raw score, which is the prediction before the link function. An example
            is the logarithm of the exposure in a count model.

        groups : array-like of shape (n_samples,), default=None
            Each row's group, such as its customer. Early stopping and max_iter="auto" then hold
            out whole groups, or pass them to the splitter `cv`.

        X_val, y_val, sample_weight_val, offset_val : array-like, default=None
            A validation set, in the same forms as X, y, sample_weight and offset. It is scored
            after each round, and early stopping uses it instead of holding out rows of X.

        eval_sets : dict, default=None
            More sets to score after each round, as {name: (X, y)} or {name: (X, y, sample_weight)}.
            A fit with an offset needs (X, y, sample_weight, offset).
            Their scores go to `history_`, and never change the model.

        Returns
        -------
        self : object
            The fitted estimator.

        Examples
        --------
        >>> from gbdt_hist import HistGBRegressor
        >>> X, y = [[0], [1]] * 30, [10, 20] * 30
        >>> model = HistGBRegressor(max_iter=5).fit(X, y, X_val=[[0], [1]], y_val=[11, 19])
        >>> model.best_iteration_, model.validation_score_.shape
        (5, (6,))

        A table that is read in batches holds its own target.

        >>> import polars as pl
        >>> sales = pl.LazyFrame({"shop": ["a", "b"] * 30, "units": [3, 7] * 30})
        >>> HistGBRegressor().fit(sales, "units").feature_names_in_.tolist()
        ['shop']
        """
        validation = Given(X_val, y_val, sample_weight_val, offset_val)
        given = Given(X, y, sample_weight, offset, groups=groups)
        return self._fit(given, validation, watched=read_eval_sets(eval_sets, given))


def _renamed(method: FunctionType, owner: type, name: str) -> FunctionType:
    copy = FunctionType(
        method.__code__, method.__globals__, None, method.__defaults__, method.__closure__
    )
    update_wrapper(copy, method)
    copy.__kwdefaults__ = method.__kwdefaults__
    # pickle finds a function by these two, so they must agree.
    copy.__module__, copy.__qualname__ = owner.__module__, f"{owner.__name__}.{name}"
    return copy
