"""Explanations for the plots of the shap library."""

import time
from typing import TYPE_CHECKING, Any

import numpy as np

from ._estimators.explain import fitted_model
from ._extras import import_extra
from ._input.frames import collect
from ._input.reading import open_matched
from ._model.describe import feature_labels
from ._plots.shown_values import shown_values, verbatim

if TYPE_CHECKING:
    import shap
else:
    shap = import_extra("shap", "shap")

__all__ = ["Explainer"]


class Explainer(shap.Explainer):
    """A `shap.Explainer` that gives a model's own exact SHAP values.

    Use it where you would use `shap.TreeExplainer`, which does not know these estimators. It
    explains the raw score, and takes no background data.

    Parameters
    ----------
    model : estimator
        A fitted gbdt_hist estimator.

    Attributes
    ----------
    expected_value : float or ndarray of shape (n_outputs,)
        The base value of the explanations: the expected raw score.

    feature_names : list of str
        The names of the columns, or `x0`, `x1` and so on.

    output_names : list of str or None
        With several outputs, the classes or quantiles, or else their numbers from 0.

    Examples
    --------
    >>> from gbdt_hist import HistGBRegressor
    >>> from gbdt_hist.shap import Explainer
    >>> X, y = [["Oslo", 1.0], ["Rome", 1.0]] * 50, [0, 10] * 50
    >>> explanation = Explainer(HistGBRegressor().fit(X, y))(X)
    >>> explanation[1].values.round(2), explanation[1].data
    (array([5., 0.]), array(['Rome', 1.0], dtype=object))
    """

    def __init__(self, model: Any) -> None:
        fitted = fitted_model(model)
        super().__init__(
            model,
            feature_names=list(map(verbatim, feature_labels(fitted.schema))),
            output_names=_output_names(model, fitted.link, fitted.forest.n_outputs),
        )
        # A copy shares the trees, and keeps them if the model is fitted again.
        self.model, self._schema = model.__copy__(), fitted.schema
        self.expected_value = model.expected_value_

    def __call__(self, X: Any, *, interactions: bool = False) -> "shap.Explanation":
        """Explain rows.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Anything that the model's `predict` takes.

        interactions : bool, default=False
            Whether to compute SHAP interaction values, for each pair of features.

        Returns
        -------
        explanation : shap.Explanation
            Its `values` are those of `shap_values` or `shap_interaction_values`. Its `data` has
            numbers and text as they are, dates in years, times of day in hours, and ordered
            categories as positions.

        Examples
        --------
        >>> from gbdt_hist import HistGBRegressor
        >>> from gbdt_hist.shap import Explainer
        >>> explainer = Explainer(HistGBRegressor().fit([[0, 7], [1, 7]] * 30, [10, 20] * 30))
        >>> explanation = explainer([[1, 7]])
        >>> explanation.base_values.round(), explanation.values.round()
        (array([15.]), array([[5., 0.]]))
        """
        start, X = time.perf_counter(), collect(X)
        values = self.shap_interaction_values(X) if interactions else self.shap_values(X)
        source = open_matched(self._schema, X, type(self.model).__name__, warns=False)
        data, display_data = shown_values(self._schema, source)
        return shap.Explanation(
            values,
            base_values=np.repeat([self.expected_value], len(values), axis=0),
            data=data,
            display_data=display_data,
            feature_names=self.feature_names,
            output_names=self.output_names,
            compute_time=time.perf_counter() - start,
        )

    def shap_values(self, X: Any) -> np.ndarray:
        """Give the model's `shap_values`, as a plain array.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Anything that the model's `predict` takes.

        Returns
        -------
        values : ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_outputs)
            What each feature adds to each row's raw score.

        Examples
        --------
        >>> from gbdt_hist import HistGBRegressor
        >>> from gbdt_hist.shap import Explainer
        >>> explainer = Explainer(HistGBRegressor().fit([[0, 7], [1, 7]] * 30, [10, 20] * 30))
        >>> explainer.shap_values([[1, 7]]).round()
        array([[5., 0.]])
        """
        return self.model.shap_values(X)

    def shap_interaction_values(self, X: Any) -> np.ndarray:
        """Give the model's `shap_interaction_values`, as a plain array.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Anything that the model's `predict` takes.

        Returns
        -------
        values : ndarray of shape (n_samples, n_features, n_features)
            Main effects and pairwise interactions, with a last axis for several outputs.

        Examples
        --------
        >>> from gbdt_hist import HistGBRegressor
        >>> from gbdt_hist.shap import Explainer
        >>> explainer = Explainer(HistGBRegressor().fit([[0, 7], [1, 7]] * 30, [10, 20] * 30))
        >>> explainer.shap_interaction_values([[1, 7]]).shape
        (1, 2, 2)
        """
        return self.model.shap_interaction_values(X)


def _output_names(model: Any, link: str, n_outputs: int) -> list[str] | None:
    if n_outputs == 1:
        return None
    names = model.quantile if link == "sorted" else getattr(model, "classes_", range(n_outputs))
    return [str(name) for name in names]
