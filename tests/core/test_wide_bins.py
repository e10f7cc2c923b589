"""Numeric features with more bins than a byte can number."""

import lightgbm
import numpy as np
import pytest
from scipy import sparse

from gbdt_hist import HistGBClassifier, HistGBRegressor
from gbdt_hist._binning import edges
from gbdt_hist._binning.binning import bin_table
from gbdt_hist._core.common.threads import Team
from gbdt_hist._core.data.dataset import Storage
from gbdt_hist._input.schema_inference import learn_schema
from gbdt_hist._training.parallel_mode import SERIAL
from gbdt_hist.export import to_lightgbm
from tests.cluster.threads import assert_same_model, fit_on_threads
from tests.core.engine import assert_same_forest, grow_tree, mixed_problem
from tests.export.test_onnx import run as run_onnx
from tests.reference import grower as reference

ONE_STEP = {"max_iter": 1, "learning_rate": 1, "l2_regularization": 0, "early_stopping": False}


def layout_of(X, max_bins):
    schema, table = learn_schema(X)
    settings = HistGBRegressor(max_bins=max_bins)._settings(schema, 0, SERIAL, table.n_rows)
    with Team(1) as team:
        return bin_table(table, None, settings.bins, team).layout


@pytest.mark.builds
@pytest.mark.parametrize(("n_rows", "max_leaves"), [(300, 70), (1300, 6)])
def test_trees_equal_the_reference(n_rows, max_leaves):
    rng = np.random.default_rng(n_rows)
    X = np.column_stack([rng.normal(size=(n_rows, 2)), rng.integers(9, size=n_rows)])
    X[rng.random(n_rows) < 0.1, 0], X[:5, 1], X[5:9, 1] = np.nan, np.inf, -np.inf
    gradient = rng.normal(size=n_rows) + 2 * np.isnan(X[:, 0]) + 3 * (X[:, 1] > 1.5)
    hessian = rng.uniform(0.1, 2, n_rows)
    limits = {"max_leaves": max_leaves, "max_depth": None, "min_samples_leaf": 9, "l2": 1.0}

    tree, steps = grow_tree(X, gradient, hessian, max_bins=65_535, **limits)
    splits, expected_steps = reference.grow(X, gradient, hessian, **limits)

    assert tree.splits["feature"].tolist() == [feature for feature, _, _ in splits]
    np.testing.assert_allclose(tree.splits["gain"], [gain for _, gain, _ in splits], rtol=1e-6)
    np.testing.assert_allclose(steps, expected_steps, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("n_values", [256, 257, 4096, 65_535])
def test_a_step_at_any_value_is_fitted_exactly(n_values):
    x = np.random.default_rng(0).permutation(2 * n_values)[:, None] % n_values
    for last in 10, n_values // 3, n_values - 12:
        model = HistGBRegressor(max_bins=n_values, **ONE_STEP).fit(x, x[:, 0] > last)
        np.testing.assert_allclose(model.predict([[last + 0.4], [last + 0.6]]), [0, 1], atol=1e-9)


def test_large_unseen_values_go_with_the_present_ones():
    x = np.append(np.arange(2000.0), np.full(100, np.nan))[:, None]
    model = HistGBRegressor(max_bins=2000, **ONE_STEP).fit(x, np.isnan(x[:, 0]))
    np.testing.assert_allclose(model.predict([[-1e9], [1e9], [np.nan]]), [0, 0, 1], atol=1e-9)


def test_values_that_the_sample_misses_get_a_bin(monkeypatch):
    monkeypatch.setattr(edges, "SAMPLE_ROWS", 1000)
    x = np.append(np.arange(20_000) % 300, 1000 + np.arange(50))[:, None]
    assert layout_of(x, 400).features["n_bins"].tolist() == [351]


def test_only_features_of_many_values_are_wide():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=3000), rng.integers(255, size=(3000, 3))])
    layout = layout_of(X, 1000)
    assert layout.count_columns(Storage.WIDE) == 1
    assert layout.n_slots < layout_of(X, 255).n_slots + 1010


@pytest.fixture(scope="module")
def problem():
    """It has wide columns in two blocks, wide features in bundles, and wide sparse features."""
    X, y = mixed_problem(9000)
    features = layout_of(X, 65_535).features
    wide = features[(features["n_bins"] > 256) & (features["zero_bin"] > 0)]
    assert set(wide["storage"]) == {Storage.WIDE, Storage.SPARSE}
    return X, y > 0


SETTINGS = {"max_bins": 65_535, "max_iter": 3, "early_stopping": False, "n_jobs": 1}


@pytest.mark.parametrize(
    "changes",
    [{}, {"max_leaf_nodes": 100}, {"max_features_per_tree": 0.5, "random_thresholds": True}],
    ids=str,
)
def test_storage_and_threads_change_nothing(problem, changes):
    X, y = problem
    settings = SETTINGS | changes | {"random_state": 0}
    plain = HistGBClassifier(efb_conflict_rate=None, **settings).fit(X, y)
    assert_same_forest(HistGBClassifier(**settings | {"n_jobs": 3}).fit(X, y), plain)
    for rate in 0.0, None:
        model = HistGBClassifier(efb_conflict_rate=rate, **settings).fit(sparse.csr_array(X), y)
        assert_same_forest(model, plain)
    n_reached = np.bincount(plain.apply(X)[:, 0].ravel())
    np.testing.assert_array_equal(n_reached, plain._model.forest.leaves["count"][: len(n_reached)])


@pytest.mark.parametrize("mode", ["data", "feature"])
def test_a_cluster_gives_the_same_model(problem, mode, monkeypatch):
    monkeypatch.setattr(edges, "SAMPLE_ROWS", 4000)
    model = HistGBClassifier(**SETTINGS | {"max_bins": 700})
    assert_same_model(fit_on_threads(model, *problem, mode), model.fit(*problem))


def test_random_thresholds_are_uniform_and_have_their_own_gain():
    x = np.arange(3000.0)
    settings = ONE_STEP | {"max_iter": 200, "learning_rate": 1e-9, "min_samples_leaf": 1}
    model = HistGBRegressor(
        max_bins=3000, max_depth=1, random_thresholds=True, random_state=0, **settings
    )
    splits = model.fit(x[:, None], x)._model.forest.splits
    assert np.histogram(splits["threshold"], 4, (0, 3000))[0].min() > 35
    gains = [reference.gain_of(x, np.ones(3000), x <= each, 0) for each in splits["threshold"]]
    np.testing.assert_allclose(splits["gain"], gains, rtol=1e-5)


@pytest.mark.parametrize(("n_rows", "threads"), [(2000, 1), (20_000, 3)])
def test_a_tree_is_the_best_on_the_drawn_columns(n_rows, threads):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 12))
    problem = {"gradient": X.sum(axis=1), "hessian": np.ones(n_rows), "max_bins": 65_535}
    tree, values = grow_tree(X, **problem, threads=threads, max_features_per_tree=0.25)
    used = np.isin(np.arange(12), tree.splits["feature"])
    assert used.sum() == 3
    np.testing.assert_allclose(values, grow_tree(X * used, **problem)[1], rtol=1e-9)


def test_a_monotone_constraint_holds():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(3000, 2))
    y = X[:, 0] - X[:, 1] + np.sin(40 * X).sum(axis=1)
    model = HistGBRegressor(max_bins=3000, max_iter=20, monotonic_cst=[1, -1]).fit(X, y)
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 150)] * 2, indexing="ij"), axis=-1)
    surface = model.predict(grid.reshape(-1, 2)).reshape(150, 150)
    assert np.diff(surface, axis=0).min() == 0 == np.diff(surface, axis=1).max()
    assert np.ptp(surface) > 1


@pytest.mark.parametrize(
    "changes", [{}, {"multi_strategy": "shared_tree"}, {"linear_leaves": True}], ids=str
)
def test_a_model_of_many_thresholds_predicts_explains_and_exports(changes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    y = np.sin(40 * X) + rng.normal(size=X.shape)
    y, X[::10, 0] = y if "multi_strategy" in changes else y[:, 0], np.nan
    model = HistGBRegressor(max_bins=3000, max_iter=60, n_jobs=1, **changes).fit(X, y)
    splits = model._model.forest.splits
    assert len(set(splits["threshold"][splits["feature"] == 0])) > 255

    X = X[:300] + rng.normal(0, 1e-3, (300, 2))
    expected = np.concatenate([model.predict(row[None]) for row in X])
    np.testing.assert_array_equal(model.predict(X), expected)
    np.testing.assert_array_equal(model.predict(sparse.csr_array(X)), expected)
    np.testing.assert_allclose(run_onnx(model, X)[0], expected, atol=1e-12)
    explained = model.shap_values(X).sum(axis=1) + model.expected_value_
    np.testing.assert_allclose(explained, expected, atol=1e-9)
    if y.ndim == 1:
        booster = lightgbm.Booster(model_str=to_lightgbm(model))
        np.testing.assert_allclose(booster.predict(X, num_threads=1), expected, atol=1e-12)
