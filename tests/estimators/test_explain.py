import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

from gbdt_hist import HistGBClassifier, HistGBRegressor


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1500, 3)), columns=["a", "b", "noise"])
    X["city"] = rng.choice(list("pqrstuvw"), len(X))
    y = 3 * X["a"] + X["b"] * X["city"].isin(["p", "u", "w"])
    return X.mask(rng.random(X.shape) < 0.05).assign(constant=1.0), y


@pytest.mark.parametrize(("n_classes", "outputs"), [(1, ()), (2, ()), (3, (3,))])
def test_values_add_up_to_the_raw_score(data, n_classes, outputs):
    X, y = data
    model = HistGBClassifier(max_iter=10).fit(X, pd.qcut(y, n_classes, labels=False))
    X = X[:200].replace({"city": {"p": "unseen"}})
    values, pairs = model.shap_values(X), model.shap_interaction_values(X)
    assert values.shape == (200, 5, *outputs)
    assert pairs.shape == (200, 5, 5, *outputs)
    assert np.shape(model.expected_value_) == outputs
    totals = values.sum(axis=1) + model.expected_value_
    assert_allclose(totals, model.decision_function(X), atol=1e-12)
    assert_allclose(pairs.sum(axis=2), values, atol=1e-12)
    assert_array_equal(pairs, pairs.swapaxes(1, 2))
    assert not values[:, 4].any()


def test_the_expected_value_is_the_mean_training_score(data):
    model = HistGBRegressor(max_iter=10).fit(*data)
    assert model.expected_value_ == pytest.approx(model.predict(data[0]).mean(), abs=1e-12)


@pytest.mark.parametrize("method", ["shap_values", "shap_interaction_values"])
def test_whole_number_weights_explain_as_repeated_rows_do(data, method):
    X, y = data[0][["a", "b"]].round(), data[1]
    weights = np.where(X["a"] > 0, 7, 1)
    rows = np.arange(len(y)).repeat(weights)
    settings = {"max_iter": 5, "min_samples_leaf": 1, "l2_regularization": 0, "max_depth": 3}
    weighted = pickle.loads(pickle.dumps(HistGBRegressor(**settings).fit(X, y, weights)))
    repeated = HistGBRegressor(**settings).fit(X.iloc[rows], y.iloc[rows])
    assert weighted.expected_value_ == pytest.approx(repeated.expected_value_)
    assert_allclose(getattr(weighted, method)(X), getattr(repeated, method)(X), atol=1e-9)


def test_the_expected_value_follows_class_weights_and_not_hessians(data):
    X, y = data[0], data[1] > 3
    model = HistGBClassifier(max_iter=10, class_weight={True: 9}, subsample=0.5).fit(X, y)
    mean = np.average(model.decision_function(X), weights=np.where(y, 9, 1))
    assert model.expected_value_ == pytest.approx(mean, abs=1e-12)


@pytest.mark.parametrize("cover", [-1.0, np.nan, np.inf])
def test_a_saved_sum_of_weights_is_checked(data, cover):
    X, y = data
    pickled = HistGBRegressor(max_iter=1).fit(X, y, 1.0 + (y > 0)).__getstate__()
    pickled["state"]["leaf_cover"][0] = cover
    with pytest.raises(ValueError, match="sample weights"):
        HistGBRegressor().__setstate__(pickled)


@pytest.mark.parametrize("method", ["shap_values", "shap_interaction_values"])
def test_threads_batches_and_pickling_change_no_bit(data, method):
    model, X = HistGBRegressor(max_iter=20, n_jobs=1).fit(*data), data[0]
    expected = getattr(model, method)(X)
    assert_array_equal(getattr(model, method)(X[7:8].to_dict("records")), expected[7:8])
    for n_jobs in (2, 5):
        copy = pickle.loads(pickle.dumps(model)).set_params(n_jobs=n_jobs)
        assert_array_equal(getattr(copy, method)(X), expected)


def test_sparse_rows_are_explained_as_dense_ones():
    X = sparse.random_array((500, 12), density=0.3, random_state=0).tocsr()
    model = HistGBRegressor(max_iter=5).fit(X, X @ np.arange(12))
    assert_array_equal(model.shap_values(X), model.shap_values(X.toarray()))


@pytest.mark.skipif(sys.platform == "win32", reason="NumPy raises a MemoryError there")
def test_a_result_beyond_the_memory_is_refused():
    X = sparse.eye_array(20_000, format="csr")
    model = HistGBRegressor(max_iter=1).fit(X[:50], np.arange(50))
    with pytest.raises(ValueError, match=r"20,000 rows of 20,000 features takes 64,000\.0 GB"):
        model.shap_interaction_values(X)


def test_importances_are_shares_of_the_gain(data):
    importances = HistGBRegressor(max_iter=30).fit(*data).feature_importances_
    assert importances.sum() == pytest.approx(1)
    assert importances[0] > 0.9 > importances[1] > importances[2] > importances[4] == 0


def test_a_model_without_splits_credits_no_feature(data):
    X = data[0][:10]
    model = HistGBRegressor(max_iter=2).fit(X, np.arange(10))
    assert_array_equal(model.feature_importances_, np.zeros(5), strict=True)
    assert_array_equal(model.shap_values(X), np.zeros((10, 5)))
    assert model.expected_value_ == pytest.approx(4.5)


def test_explaining_needs_a_fit():
    assert not hasattr(HistGBRegressor(), "feature_importances_")
    assert not hasattr(HistGBRegressor(), "expected_value_")
    with pytest.raises(NotFittedError):
        HistGBRegressor().shap_values([[1.0]])
