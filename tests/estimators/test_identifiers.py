"""Identifiers leak no target, an unseen level is a rare one, and a model holds no spare level."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import log_loss

from gbdt_hist import HistGBClassifier, HistGBRegressor
from gbdt_hist._estimators import fitting
from tests.cluster.threads import assert_same_model, fit_on_threads
from tests.problems import signal


def frame(X, ids):
    return pd.DataFrame(X).add_prefix("x").assign(id=[f"user{each}@example.org" for each in ids])


def assert_is_ignored(estimator, X, y):
    without = estimator.fit(X.drop(columns="id"), y)._model.forest.leaves["value"]
    assert_array_equal(estimator.fit(X, y)._model.forest.leaves["value"], without)
    assert b"example.org" not in pickle.dumps(estimator)


@pytest.mark.parametrize("n_copies", [1, 4, 40])
def test_an_id_beside_oversampled_rows_is_ignored(n_copies):
    X, y = signal(1500, noise=1)
    is_rare = y > np.quantile(y, 0.9)
    rows = np.append(np.arange(1500), np.flatnonzero(is_rare).repeat(n_copies))
    assert_is_ignored(HistGBClassifier(max_iter=20), frame(X[rows], rows), is_rare[rows])


@pytest.mark.parametrize("others", ["coarse", "jittered", "bootstrapped"])
def test_an_id_is_ignored_where_oversampled_rows_are_not_plainly_copies(others):
    rng, (X, y) = np.random.default_rng(0), signal(2000, noise=1)
    is_rare = y > np.quantile(y, 0.8)
    rows = np.append(np.arange(2000), rng.choice(np.flatnonzero(is_rare), 1200))
    if others == "bootstrapped":
        rows = rng.choice(rows, 6000)
    X = X[rows] + rng.normal(0, 0.05, (len(rows), 5)) if others == "jittered" else X[rows, :3] > 0
    model, X = HistGBClassifier(max_iter=10), frame(X, rows)
    assert_is_ignored(model, X, is_rare[rows])
    assert_same_model(fit_on_threads(model, X, is_rare[rows]), model)


def test_a_lookup_table_is_learnt_though_its_rows_are_equal():
    rng = np.random.default_rng(0)
    product, (weight, price) = rng.integers(400, size=4000), rng.normal(size=(2, 400))
    X = frame(weight[product, None], product)
    model = HistGBRegressor().fit(X[:3000], price[product[:3000]])
    assert model.score(X[3000:], price[product[3000:]]) > 0.98


def test_an_id_beside_a_join_of_uneven_size_is_ignored():
    X, y = signal(500, noise=1)
    rows = np.arange(500).repeat(np.random.default_rng(0).integers(1, 8, 500))
    assert_is_ignored(HistGBRegressor(max_iter=20), frame(X[rows], rows), y[rows])


@pytest.mark.parametrize("n_copies", [2, 25])
def test_an_id_beside_rows_that_a_join_repeated_is_ignored(n_copies):
    X, y = signal(300, noise=1)
    rows = np.random.default_rng(0).permutation(np.arange(300).repeat(n_copies))
    assert_is_ignored(HistGBRegressor(max_iter=20), frame(X[rows], rows), y[rows])


def test_copies_are_found_alike_in_sparse_input_and_on_workers():
    X, y = signal(600, noise=1)
    shop, rows = np.arange(600) % 100, np.arange(600).repeat(3)
    X, y = np.column_stack([shop, X * (X > 0)])[rows], (y + 2 * (shop % 2))[rows]
    model = HistGBRegressor(max_iter=5, categorical_features=[0])
    dense = pickle.loads(pickle.dumps(model.fit(X, y)))
    assert dense.feature_importances_[0] > 0.1
    assert_same_model(model.fit(sparse.csr_array(X), y), dense)
    assert_same_model(fit_on_threads(model, X, y), dense)


@pytest.mark.parametrize("columns", [["id"], ["id", "range"], ["id", "name"]])
def test_equal_rows_of_a_table_of_few_patterns_are_no_copies(columns):
    product = np.random.default_rng(0).permutation(2000) % 400
    X = pd.DataFrame({"id": product, "range": product // 40, "name": -product}).astype("category")
    y = np.sin(product**2)
    assert HistGBRegressor().fit(X[columns], y).score(X[columns], y) > 0.95


def test_repeated_visits_of_one_customer_are_no_copies():
    rng = np.random.default_rng(0)
    customer, effect = np.arange(3000) % 500, rng.normal(size=500)
    X = frame(rng.normal(size=(500, 1))[customer], customer)
    model = HistGBRegressor().fit(X, effect[customer] + 0.3 * rng.normal(size=3000))
    assert model.score(X, effect[customer]) > 0.93


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_customer_who_leaves_only_once_gives_no_statistic(shuffled):
    rng = np.random.default_rng(0)
    lifetimes = rng.geometric(rng.uniform(0.05, 0.4, 1000))
    customer = np.arange(1000).repeat(np.minimum(lifetimes, 8))
    tenure = pd.Series(customer).groupby(customer).cumcount().to_numpy() + 1
    rows = rng.permutation(len(customer)) if shuffled else np.arange(len(customer))
    X = frame(np.column_stack([tenure, rng.normal(size=len(rows))])[rows], customer[rows])
    assert_is_ignored(HistGBClassifier(max_iter=20), X, (tenure == lifetimes[customer])[rows])


@pytest.mark.parametrize("months_ahead", [2, 6])
def test_a_target_that_looks_several_rows_ahead_gives_no_statistic(months_ahead):
    rng = np.random.default_rng(0)
    lifetimes = rng.geometric(rng.uniform(0.02, 0.1, 400))
    customer = np.arange(400).repeat(np.minimum(lifetimes, 24))
    tenure = pd.Series(customer).groupby(customer).cumcount().to_numpy() + 1
    X, y = frame(tenure[:, None], customer), lifetimes[customer] - tenure < months_ahead
    model = HistGBClassifier(max_iter=10)
    assert_is_ignored(model, X, y)
    assert_same_model(fit_on_threads(model, X, y), model)


def test_the_one_winner_of_a_race_gives_no_statistic():
    X, y = signal(3000, noise=1)
    by_race = y.reshape(-1, 6)
    wins = (by_race == by_race.max(axis=1, keepdims=True)).ravel()
    assert_is_ignored(HistGBClassifier(max_iter=20), frame(X, np.arange(3000) // 6), wins)


@pytest.mark.parametrize("rows_a_level", [3, 20, 100])
def test_a_noise_id_is_ignored(rows_a_level):
    X, y = signal(6000, noise=1)
    assert_is_ignored(HistGBRegressor(max_iter=30), frame(X, np.arange(6000) // rows_a_level), y)


@pytest.mark.parametrize("n_visits", [4, 25])
def test_new_patients_lose_little_and_known_ones_gain(n_visits):
    rng, n_known = np.random.default_rng(0), 6000 // n_visits
    traits, score = signal(n_known + 3000, noise=1)
    is_ill = score > np.median(score)

    def visits(patients):
        X = traits[patients] + 0.5 * rng.normal(size=(len(patients), traits.shape[1]))
        return frame(X, patients), is_ill[patients]

    X, y = visits(np.arange(n_known).repeat(n_visits))
    model, plain = HistGBClassifier().fit(X, y), HistGBClassifier().fit(X.drop(columns="id"), y)
    for patients, bound in (n_known + np.arange(3000), 1.12), (np.arange(n_known), 0.1):
        X, y = visits(patients)
        with warnings.catch_warnings(action="ignore"):
            loss = log_loss(y, model.predict_proba(X))
        assert loss < bound * log_loss(y, plain.predict_proba(X.drop(columns="id")))


@pytest.mark.parametrize(("n_small", "n_large"), [(12, 0), (32, 0), (15, 5), (33, 0), (100, 3)])
def test_small_levels_are_learnt_whatever_their_number(n_small, n_large):
    rng = np.random.default_rng(0)
    shop = np.arange(n_small + n_large).repeat([8] * n_small + [200] * n_large)
    effect, is_small = rng.normal(size=n_small + n_large)[shop], shop < n_small
    X = frame(rng.normal(size=(len(shop), 1)), shop)
    model = HistGBRegressor().fit(X, effect + 0.1 * rng.normal(size=len(shop)))
    assert model.score(X.assign(x0=-X["x0"])[is_small], effect[is_small]) > 0.9


@pytest.mark.parametrize("n_levels", [2, 8, 60, 800, 10**9])
def test_an_unseen_level_is_not_a_missing_value(n_levels):
    rng, (X, y) = np.random.default_rng(0), signal(4000)
    X, is_missing = frame(X, rng.integers(n_levels, size=4000)), rng.random(4000) < 0.15
    X.loc[is_missing, "id"] = None
    model = pickle.loads(pickle.dumps(HistGBRegressor().fit(X, y + 5 * is_missing)))
    for value, shift in ("new", 0), (None, 5):
        rows = X[:15].assign(id=value)
        assert np.mean(model.predict(rows) - y[:15]) == pytest.approx(shift, abs=0.4)
        assert model.predict(rows[:1].to_dict("records")) == model.predict(rows)[0]


def test_without_missing_values_in_fit_they_predict_as_unseen_levels():
    X, y = signal(2000)
    for n_levels in 6, 100:
        shop = np.arange(2000) % n_levels
        model = HistGBRegressor(max_iter=20).fit(frame(X, shop), y + shop % 3)
        rows = frame(X[:10], range(10))
        assert_array_equal(*(model.predict(rows.assign(id=value)) for value in ("new", None)))


def test_regular_customers_are_kept_and_passing_ones_are_not():
    X, y = signal(4000, noise=0.3)
    ids = np.where(np.arange(4000) < 2000, np.arange(4000) % 40, np.arange(4000))
    model = HistGBRegressor().fit(frame(X, ids), y + (ids < 40) * (ids % 5 - 2))
    assert 30 <= pickle.dumps(model).count(b"@example.org") <= 40


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(2, 300), st.sampled_from([0, 0.2]), st.booleans(), st.integers(1, 5))
def test_dropping_levels_changes_no_prediction(n_levels, missing_share, statistics, n_rounds):
    rng = np.random.default_rng(n_levels)
    X = np.floor(n_levels * rng.random((600, 2)) ** 3)
    X[rng.random(X.shape) < missing_share] = np.nan
    y = np.nan_to_num(X[:, 0] % 3, nan=4) + rng.normal(size=600)
    model = HistGBRegressor(
        max_iter=n_rounds, categorical_features=[0, 1], target_statistics=statistics
    )
    rows = np.append(np.arange(n_levels + 2), np.nan)[:, None].repeat(2, axis=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitting, "without_spare_levels", lambda model, counts: model)
        whole = model.fit(X, y).predict(rows)
    with warnings.catch_warnings(action="ignore"):
        assert_array_equal(pickle.loads(pickle.dumps(model.fit(X, y))).predict(rows), whole)


def test_a_dropped_code_may_still_arrive_as_a_number():
    X, y = signal(500)
    X = frame(X, range(500)).assign(id=[f"{number:05}" for number in range(500)])
    model = HistGBRegressor(max_iter=5).fit(X, y)
    assert_array_equal(model.predict(X.astype({"id": int})), model.predict(X))


@pytest.mark.parametrize("n_levels", [3, 100])
def test_a_batch_of_new_levels_warns_and_a_few_rows_do_not(n_levels):
    X, y = signal(3000)
    shop = np.arange(3000) % n_levels
    X = frame(X, shop)
    model = HistGBRegressor(max_iter=30).fit(X, y + 2 * np.sin(shop))
    respelt = X.assign(id=X["id"].str.upper())
    with pytest.warns(UserWarning, match="'id'.* 3,000 of 3,000 rows.*USER0"):
        model.predict(respelt)
    with warnings.catch_warnings(action="error"):
        for rows in X, respelt[:5], pd.concat([X, respelt[:500]]), X.assign(id=None):
            model.predict(rows)


@pytest.mark.parametrize("n_levels", [10, 200])
@pytest.mark.parametrize("missing_share", [0, 0.1])
def test_a_warm_start_learns_new_levels_and_keeps_the_earlier_trees(n_levels, missing_share):
    rng = np.random.default_rng(0)
    effects, (first, second) = rng.normal(size=n_levels), rng.integers(n_levels, size=(2, 4000))
    first -= first % 2
    old, new = (frame(rng.normal(size=(4000, 1)), shop) for shop in (first, second))
    is_missing = rng.random(4000) < missing_share
    new.loc[is_missing, "id"], y = None, np.where(is_missing, 5, effects[second])
    model = HistGBRegressor(max_iter=20, warm_start=True).fit(old, effects[first])
    with warnings.catch_warnings(action="ignore"):
        before = model.predict(new)
    model.set_params(max_iter=120).fit(new, y)
    assert model.score(new, y) > 0.97
    assert_allclose(list(model.staged_predict(new))[19], before, rtol=0, atol=0)


@pytest.mark.parametrize("n_shops", [6, 30, 150])
@pytest.mark.parametrize("missing_share", [0, 0.1])
def test_a_warm_start_spares_the_levels_that_its_rows_lack(n_shops, missing_share):
    rng = np.random.default_rng(0)
    effects = rng.normal(size=2 * n_shops) + 5 * (np.arange(2 * n_shops) >= n_shops)

    def batch(first, stop, missing_share):
        shop, is_missing = rng.integers(first, stop, 3000), rng.random(3000) < missing_share
        X = frame(rng.normal(size=(3000, 1)), shop)
        X.loc[is_missing, "id"] = None
        return X, X["x0"] + np.where(is_missing, -4, effects[shop]) + rng.normal(0, 0.2, 3000)

    model = HistGBRegressor(max_iter=60, warm_start=True).fit(*batch(0, n_shops, missing_share))
    second = batch(n_shops // 2, 2 * n_shops, 0)
    shared = fit_on_threads(model.set_params(max_iter=120), *second)
    assert_same_model(shared, model.fit(*second))
    model = pickle.loads(pickle.dumps(model))
    assert model.score(*second) > 0.97
    assert model.score(*batch(0, n_shops // 2, missing_share)) > 0.85


def test_a_warm_start_learns_a_column_that_was_empty():
    old = pd.DataFrame({"shop": pd.Categorical([None] * 200)})
    new, y = pd.DataFrame({"shop": pd.Categorical(["a", "b"] * 100)}), [0, 1] * 100
    model = HistGBRegressor(max_iter=2, warm_start=True).fit(old, y)
    assert model.set_params(max_iter=60).fit(new, y).score(new, y) > 0.99
