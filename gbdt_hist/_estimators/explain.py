"""Feature importances and SHAP values of a fitted estimator."""

from typing import Any

import numpy as np

from .._core.common.threads import Team
from .._model.explain import blank_values, expected_scores
from .._model.model import Model
from .._model.nodes import node_table
from .fitted import FittedMixin
from .threads import prediction_threads

# Explaining a row takes at least this long for each split of the forest. It decides the threads,
# and is set low because with the true time a second thread slows a call of a few dozen rows.
_NANOSECONDS_PER_SPLIT = 1.5


class ExplainMixin(FittedMixin):
    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's fraction of the total gain of all splits."""
        gains = self.importances("gain")
        return gains / (gains.sum() or 1.0)

    @property
    def expected_value_(self) -> float | np.ndarray:
        """The base value of `shap_values`: the expected raw score, for each output if several."""
        scores = expected_scores(self._fitted_model().forest)
        return scores.item() if len(scores) == 1 else scores

    def shap_values(self, X: Any) -> np.ndarray:
        """Compute each feature's contribution to each row's raw score, by path-dependent TreeSHAP.

        The raw score is the prediction before the link function, such as a classifier's log-odds.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to explain, in any form that `predict` takes.

        Returns
        -------
        values : ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_outputs)
            A row's values and `expected_value_` add up to its raw score, without any offset.

        Examples
        --------
        >>> from gbdt_hist import HistGBRegressor
        >>> model = HistGBRegressor().fit([[0, 7], [1, 7]] * 30, [10, 20] * 30)
        >>> round(model.expected_value_), model.shap_values([[1, 7]]).round()
        (15, array([[5., 0.]]))
        """
        return self._explain(X, pairs=False)

    def shap_interaction_values(self, X: Any) -> np.ndarray:
        """Split `shap_values` into main effects and pairwise interactions.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to explain, in any form that `predict` takes.

        Returns
        -------
        values : ndarray of shape (n_samples, n_features, n_features)
            With a last axis for several outputs. A row's matrix is symmetric, with half of each
            pair's interaction on either side of the diagonal. Summed over one axis it gives
            `shap_values`.

        Examples
        --------
        >>> from gbdt_hist import HistGBRegressor
        >>> model = HistGBRegressor().fit([[0, 7], [1, 7]] * 30, [10, 20] * 30)
        >>> model.shap_interaction_values([[1, 7]]).round()
        array([[[5., 0.],
                [0., 0.]]])
        """
        return self._explain(X, pairs=True)

    def importances(self, kind: str = "gain") -> np.ndarray:
        """Measure how much the trees use each input column.

        Parameters
        ----------
        kind : 'gain', 'splits' or 'cover', default='gain'
            'gain' is the total gain of the splits on the column, 'splits' is their number, and
            'cover' is the total number of training rows that reach them.

        Returns
        -------
        importances : ndarray of shape (n_features,)
            Floats for 'gain', and otherwise integers. `feature_importances_` is 'gain', normalised.

        Examples
        --------
        >>> from gbdt_hist import HistGBRegressor
        >>> model = HistGBRegressor(max_iter=3).fit([[0, 7], [1, 7]] * 50, [0, 10] * 50)
        >>> model.importances("splits"), model.importances("cover")
        (array([3, 0]), array([300,   0]))
        """
        by_kind = self._fitted_model().importances
        if not isinstance(kind, str) or kind not in by_kind:
            raise ValueError(f"kind must be 'gain', 'splits' or 'cover'. Got {kind!r:.50}.")
        return by_kind[kind].copy()

    def nodes(self) -> dict[str, np.ndarray]:
        """List the trees as a table with a row for each node, ready for `pandas.DataFrame`.

        Returns
        -------
        nodes : dict of ndarrays of shape (n_nodes,)
            Where a column does not apply to a node, it has -1, NaN, "", False or a gain of 0.

            tree, node
                The tree's number, as in `apply`, and the node's number in it. The root is 0.
            parent, left, right, depth
                The numbers of its parent and children, and the number of splits above it.
            leaf
                A leaf's number, as `apply` gives it.
            feature, feature_name
                The position and name of the column that a split reads.
            derived
                The calendar part or word of that column that the threshold is on, if any.
            threshold
                A number goes left if it is at most this. Dates and times are in seconds.
            levels, levels_left
                For a categorical split, a JSON list of levels as a string, and whether they go
                left. All other levels, unseen ones too, go the other way.
            missing_left
                Whether missing values go left.
            zero_is_missing
                Only in a LightGBM model with `zero_as_missing`. Whether zero counts as missing.
            gain, count, hessian
                The split's gain, the node's number of training rows, and their sum of hessians.
            value
                What a leaf adds to the raw score, and for a split the mean of that over its rows.
                The first round includes the base score. A shared tree has a list of values.
            terms
                Only with linear leaves. A JSON list, of which each item adds
                `slope * (x[feature_name] - centre)` to the value at position `output`.

        Examples
        --------
        >>> from gbdt_hist import HistGBRegressor
        >>> model = HistGBRegressor(max_iter=1).fit([[0], [1]] * 50, [0, 10] * 50)
        >>> nodes = model.nodes()
        >>> nodes["left"], nodes["threshold"], nodes["count"]
        (array([ 1, -1, -1]), array([0.5, nan, nan]), array([100,  50,  50]))
        """
        model = self._fitted_model()
        return node_table(model.forest, model.schema)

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
