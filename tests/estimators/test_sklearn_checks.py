import numpy as np
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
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
    if not isinstance(estimator, HistGBRanker):
        return {}
    reason = "A repeated row takes a further rank, which a weight does not."
    return {
        f"check_sample_weight_equivalence_on_{each}_data": reason for each in ("dense", "sparse")
    }


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_estimator_check(estimator, check):
    check(estimator)


def test_column_names():
    for estimator in ESTIMATORS:
        check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
