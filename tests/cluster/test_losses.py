"""Missing targets, rates and a classifier's own loss give the model of one machine."""

import numpy as np
import pytest

from gbdt_hist import HistGBClassifier, HistGBRegressor
from tests.cluster.test_same_model import SMALL, check
from tests.estimators.test_missing_targets import cauchy, logistic, problem, with_a_local_target


@pytest.mark.parametrize(
    "model",
    [
        HistGBRegressor("cross_entropy", early_stopping=True, **SMALL),
        HistGBRegressor("quantile", quantile=0.8, **SMALL),
        HistGBRegressor(cauchy, **SMALL),
        HistGBClassifier(logistic, scoring="roc_auc", early_stopping=True, **SMALL),
    ],
    ids=["rates", "quantile", "callable", "labels"],
)
def test_only_some_workers_lack_targets(model):
    X, y = problem(labels=isinstance(model, HistGBClassifier))
    y[:320], y[720:, 1] = np.nan_to_num(y[:320]), np.nan
    check(model, X, y)


@pytest.mark.parametrize("is_linear", [False, True])
def test_a_shared_leaf_may_lack_a_target(is_linear):
    model = HistGBRegressor("huber", multi_strategy="shared_tree", linear_leaves=is_linear, **SMALL)
    check(model, *with_a_local_target())
