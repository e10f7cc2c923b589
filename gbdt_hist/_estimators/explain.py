"""Feature importances and SHAP values of a fitted estimator."""

from typing import Any

import numpy as np

from .._core.common.threads import Team
from .._model.explain import blank_values, expected_scores, gain_shares
from .._model.model import Model
from .fitted import FittedMixin
from .threads import prediction_threads

# Explaining a row takes at least this long for each split of the forest. It decides the threads,
# and is set low because with the true time a second thread slows a call of a few dozen rows.
_NANOSECONDS_PER_SPLIT = 1.5


class ExplainMixin(FittedMixin):
    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the gain of all splits."""
        return gain_shares(self._fitted_model().column_forest, self.n_features_in_)

    @property
    def expected_value_(self) -> float | np.ndarray:
        """The raw score from which `shap_values` start: one number, or one for each output."""
        scores = expected_scores(self._fitted_model().forest)
        return scores.item() if len(scores) == 1 else scores

    def shap_values(self, X: Any) -> np.ndarray:
        """What each feature adds to each row's raw score: exact, path-dependent TreeSHAP.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to explain.

        Returns
        -------
        values : ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_outputs)
            A row's values and `expected_value_` add up to its raw score.
        """
        return self._explain(X, pairs=False)

    def shap_interaction_values(self, X: Any) -> np.ndarray:
        """`shap_values`, divided into what features add alone and in pairs.

        The shape is (n_samples, n_features, n_features), with a last axis for several outputs. A
        row's matrix is symmetric, with half of each pair's interaction on either side of the
        diagonal. Summed over one axis it gives `shap_values`.
        """
        return self._explain(X, pairs=True)

    def _explain(self, X: Any, pairs: bool) -> np.ndarray:
        slices, forest = self._read(X), self._model.forest
        row_nanoseconds = _NANOSECONDS_PER_SPLIT * len(forest.splits)
        values = blank_values(forest, slices.n_rows, self.n_features_in_, pairs=pairs)
        with Team(prediction_threads(self.n_jobs, slices.n_rows, row_nanoseconds)) as team:
            for part, table in slices.tables(team):
                self._model.explainer.explain(table, values[part], pairs, team)
        values = values if pairs else values[:, :, 0]
        return values[..., 0] if forest.n_outputs == 1 else values


def fitted_model(estimator: Any) -> Model:
    """The model behind the argument of an export or a plot."""
    if not isinstance(estimator, ExplainMixin):
        raise TypeError(
            f"Expected a gbdt_hist estimator, got {type(estimator).__name__}. Of a pipeline, pass "
            "the last step, and of a search its best_estimator_."
        )
    return estimator._fitted_model()
