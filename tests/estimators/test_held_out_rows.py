"""The rows that a default fit holds out only help, and quantiles cover new rows."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import mean_pinball_loss, r2_score

from gbdt_hist import HistGBClassifier, HistGBRegressor
from gbdt_hist._estimators.scoring import others_to_score, rows_to_score
from gbdt_hist._input.table import Table
from gbdt_hist._training.rows import Rows
from tests.cluster.threads import assert_same_model, fit_on_threads
from tests.problems import signal

X_NEW, Y_NEW = signal(5000, seed=9, noise=1)


def interval(**settings):
    return HistGBRegressor("quantile", quantile=[0.05, 0.95], **settings)


def coverage(model):
    low, high = model.predict(X_NEW).T
    return np.mean((low <= Y_NEW) & (high >= Y_NEW))


def flagged_noise(n_flagged, seed):
    """Noise, but for a few rows that the last feature marks."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(11_000, 4)), rng.normal(size=11_000)
    X[:, 3] = rng.permutation(11_000) < n_flagged
    return X, y + 40 * X[:, 3]


@pytest.mark.parametrize(("n_extreme", "min_samples_leaf"), [(4, 1), (24, 20)])
def test_ordinary_rows_are_learnt_beside_extreme_targets(n_extreme, min_samples_leaf):
    X, y = signal(12_000, noise=0)
    X[:, 4] = is_extreme = np.random.default_rng(1).permutation(12_000) < n_extreme
    model = HistGBRegressor(min_samples_leaf=min_samples_leaf).fit(X, np.where(is_extreme, 1e9, y))
    assert r2_score(y[~is_extreme], model.predict(X[~is_extreme])) > 0.95


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_flagged", [20, 22])
def test_a_few_marked_rows_are_learnt_among_noise(n_flagged, seed):
    X, y = flagged_noise(n_flagged, seed)
    model = HistGBRegressor(max_iter=500).fit(X, y)
    assert model.predict(X[X[:, 3] == 1]).mean() > 36
    assert model.best_iteration_ < 100


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("edges", [[2], [0, 2]], ids=["two-classes", "three-classes"])
def test_a_few_marked_rows_of_a_class_are_learnt_among_noise(edges, seed):
    X, y = flagged_noise(20, seed)
    model = HistGBClassifier().fit(X, np.digitize(y, edges))
    assert (model.predict(X[X[:, 3] == 1]) == len(edges)).all()


@pytest.mark.parametrize("seed", range(3))
def test_heavy_tailed_noise_does_not_prolong_the_fit(seed):
    X, y = flagged_noise(0, seed)
    assert HistGBRegressor().fit(X, np.exp(2 * y)).best_iteration_ < 15


def test_a_prolonged_fit_is_the_same_on_a_cluster_and_after_a_warm_start():
    X, y = flagged_noise(20, 0)
    model = HistGBRegressor(max_leaf_nodes=6, n_iter_no_change=3, max_iter=20, n_jobs=1)
    assert_same_model(fit_on_threads(model, X, y, "data"), model.fit(X, y))
    assert model.best_iteration_ == 20 > len(model.validation_score_)
    resumed = model.set_params(warm_start=True, max_iter=30).fit(X, y).predict(X)
    assert_array_equal(resumed, model.set_params(warm_start=False).fit(X, y).predict(X))


@pytest.mark.parametrize("n_copies", [2, 5])
def test_duplicated_rows_do_not_narrow_an_interval(n_copies):
    X, y = signal(700, noise=1)
    rows = np.random.default_rng(0).permutation(700 * n_copies) % 700
    assert 0.86 < coverage(interval().fit(X[rows], y[rows])) < 0.95


def test_oversampled_rows_do_not_prolong_the_fit_here_or_on_a_cluster():
    X, y = signal(1500, noise=6)
    rows = np.r_[np.arange(1500), np.tile(np.flatnonzero(y > 6), 4)]
    model = HistGBClassifier(early_stopping=True, n_jobs=1)
    together = fit_on_threads(model, X[rows], y[rows] > 6, "data")
    assert_same_model(together, model.fit(X[rows], y[rows] > 6))
    assert model.best_iteration_ < 30


@pytest.mark.parametrize(("shape", "n_attributes"), [((200,), 0), ((30, 30), 0), ((100,), 4)])
def test_a_lookup_table_is_learnt_from_its_repeated_rows(shape, n_attributes):
    rng = np.random.default_rng(0)
    keys = rng.integers(shape, size=(11_000, len(shape)))
    X = np.c_[keys, rng.normal(size=(shape[0], n_attributes))[keys[:, 0]]]
    y = rng.normal(size=shape)[tuple(keys.T)]
    default, whole = (
        HistGBRegressor(early_stopping=choice).fit(X, y).score(X, y) for choice in ("auto", False)
    )
    assert default > whole - 0.05


@pytest.mark.filterwarnings("ignore:warm_start added no round")
@pytest.mark.parametrize("changes", [{}, {"learning_rate": 0.05}])
def test_a_warm_start_on_more_rows_keeps_the_coverage(changes):
    X, y = signal(1100, noise=1)
    model = interval(warm_start=True).fit(X[:1000], y[:1000])
    for max_iter in (150, 200):
        assert 0.87 < coverage(model.set_params(max_iter=max_iter, **changes).fit(X, y)) < 0.95


def test_given_rows_calibrate_an_interval():
    (X, y), (X_val, y_val) = signal(1000, noise=1), signal(2000, seed=1, noise=1)
    model = interval().fit(X, y, X_val=X_val, y_val=y_val)
    assert coverage(model) == pytest.approx(0.9, abs=0.02)
    pairs = zip(model.predict(X_val).T, model.quantile, strict=True)
    losses = [mean_pinball_loss(y_val, predicted, alpha=quantile) for predicted, quantile in pairs]
    assert -model.validation_score_[model.best_iteration_] == pytest.approx(sum(losses))
    resumed = interval(warm_start=True, max_iter=10).fit(X, y, X_val=X_val, y_val=y_val)
    resumed.set_params(max_iter=100).fit(X, y, X_val=X_val, y_val=y_val)
    assert_array_equal(resumed.predict(X), model.predict(X))


@pytest.mark.parametrize("dtype", [np.int32, np.float64])
@pytest.mark.parametrize("has_queries", [False, True])
def test_the_scored_training_rows_are_a_draw_from_those_not_held(dtype, has_queries):
    rng = np.random.default_rng(0)
    rows = Rows(
        table=Table(5000, np.full(1, -1)),
        y=rng.choice(3, (1, 5000), p=[0.9, 0.098, 0.002]).astype(dtype),
        queries=np.arange(5000) // 7 if has_queries else None,
    )
    is_held = (rng.random(5000) < 0.3) | (np.arange(5000) < 2)
    kept = np.flatnonzero(~is_held)
    expected = kept[rows_to_score(rows.take(kept), 200)]
    np.testing.assert_array_equal(others_to_score(rows, is_held, 200), expected)
