import numpy as np
import pytest
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_sample_weight_equivalence_on_dense_data,
    check_sample_weight_equivalence_on_sparse_data,
    parametrize_with_checks,
)

from gbdt_hist import HistGBClassifier, HistGBRanker, HistGBRegressor
from gbdt_hist._input.source import count_rows


class OneQueryRanker(HistGBRanker):
    """The checks pass no qid, and their targets are not grades."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(X, y if y is None else self._grades(y), sample_weight, qid=self._qid(X))

    def score(self, X, y):
        return super().score(X, self._grades(y), qid=self._qid(X))

    def _grades(self, y):
        y = np.asarray(y)
        return np.abs(y) % 4 if y.dtype.kind == "f" and np.isfinite(y).all() else y

    def _qid(self, X):
        return np.zeros(count_rows(X))


ESTIMATORS = [HistGBClassifier(), HistGBRegressor(), OneQueryRanker()]


def expected_failures(estimator):
    reason = "min_samples_leaf counts rows, so 57 repeated rows split and 39 weighted do not."
    if isinstance(estimator, HistGBRanker):
        reason = "A repeated row takes a further rank, which a weight does not."
    return {
        f"check_sample_weight_equivalence_on_{each}_data": reason for each in ("dense", "sparse")
    }


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_estimator_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [HistGBClassifier, HistGBRegressor])
def test_weights_equal_repeated_rows_where_a_leaf_may_have_one_row(kind):
    check_sample_weight_equivalence_on_dense_data(kind.__name__, kind(min_samples_leaf=1))
    check_sample_weight_equivalence_on_sparse_data(kind.__name__, kind(min_samples_leaf=1))


def test_column_names():
    for estimator in ESTIMATORS:
        check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
