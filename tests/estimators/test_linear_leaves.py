import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from gbdt_hist import HistGBClassifier, HistGBRegressor
from gbdt_hist._core.common.threads import Team
from gbdt_hist._core.common.tree import RANKED
from gbdt_hist._core.data.extremes import find_extremes
from gbdt_hist._core.data.reader import Reader
from gbdt_hist._input.table import Table
from gbdt_hist.export import from_lightgbm, to_lightgbm
from tests.cluster.threads import assert_same_model, fit_on_threads
from tests.export import cases
from tests.export.test_onnx import assert_runs_alike
from tests.problems import TASKS, problem

# The error over that of constant leaves. Slopes learn less from mere signs.
GAINS = {"absolute_error": 0.9}


def linear(**parameters):
    return HistGBRegressor(linear_leaves=True, **{"max_iter": 30, "n_jobs": 1} | parameters)


def smooth(n_rows=1000, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n_rows, 3))
    return X, 3 * X[:, 0] + X[:, 1] ** 2 + 0.05 * rng.normal(size=n_rows)


def error(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def leaf_boxes(splits, box, node=0):
    """By leaf, the part of `box`, which is (lows, highs), that leads to it."""
    if node < 0:
        return {~node: box}
    split, left, right = splits[node], box.copy(), box.copy()
    left[1, split["feature"]] = right[0, split["feature"]] = split["threshold"]
    return leaf_boxes(splits, left, split["left"]) | leaf_boxes(splits, right, split["right"])


def ridge(Z, y, w, penalties):
    A = Z.T @ (w[:, None] * Z)
    return np.linalg.solve(A + np.diag(A.diagonal() * penalties), Z.T @ (w * y))


@pytest.mark.parametrize("l2", [0.0, 50.0])
def test_each_leaf_is_a_weighted_ridge_regression(l2):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(9000, 3)), rng.choice([0.5, 1, 2], 9000)
    y = X @ [3, -2, 0] + 0.01 * rng.normal(size=9000)
    model = linear(max_iter=1, max_leaf_nodes=5, learning_rate=0.5, l2_regularization=l2)
    leaves = model.fit(X, y, sample_weight=weights).apply(X)[:, 0]
    forest = model._model.forest
    limits = np.array([X.min(axis=0), X.max(axis=0)]) + [[-0.1], [0.1]] * np.ptp(X, axis=0)
    terms, boxes = forest.terms, leaf_boxes(forest.splits, limits)
    assert set(terms["feature"]) == {0, 1}
    signal = np.average((forest.leaves["value"][leaves] / 0.5) ** 2, weights=weights)
    y = y - forest.base_score
    for leaf in range(5):
        rows, own = leaves == leaf, terms[terms["leaf"] == leaf]
        Z, w = X[rows][:, own["feature"]], weights[rows]
        assert_allclose(own["centre"], np.average(Z, 0, w), rtol=1e-9)
        coverage = np.ptp(Z, axis=0) / np.ptp(boxes[leaf], axis=0)[own["feature"]]
        # Bins hold about equal numbers of rows.
        everyone = X[:, own["feature"]]
        share = np.mean((everyone >= Z.min(axis=0)) & (everyone <= Z.max(axis=0)), axis=0)
        per_square = (1 / coverage**2 + 1 / (100 * share**2)) / (w.sum() ** 2 * signal)
        Z, n, penalty = Z - own["centre"], len(w), 0.001 + l2 / w.sum()
        squares = n * np.var(w * y[rows])
        first = ridge(Z, y[rows], w, penalty + squares * per_square)
        residual = squares - first @ Z.T @ (w * y[rows]) * w.mean()
        squares = n * (residual + 2 * squares / (n - 1)) / (n + 1 - len(own))
        expected = ridge(Z, y[rows], w, penalty + squares * per_square)
        assert_allclose(own["slope"], 0.5 * expected, rtol=1e-4)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber", "poisson"])
def test_smooth_functions_are_fitted_better_than_by_constants(loss):
    (X, y), (new, expected) = smooth(), smooth(seed=1)
    model = linear(loss=loss, max_iter=40, learning_rate=0.25, max_leaf_nodes=8)
    constant = clone(model).set_params(linear_leaves=False)
    errors = [error(each.fit(X, y + 9), new, expected + 9) for each in (model, constant)]
    assert errors[0] < GAINS.get(loss, 0.7) * errors[1]


@pytest.mark.parametrize("kind", ["days", "nanoseconds", "dates", "with a near copy"])
def test_a_trend_carries_on(kind):
    rng, days = np.random.default_rng(0), np.arange(2400)
    X = pd.DataFrame({"time": days, "other": rng.normal(size=2400)})
    trend = days / 100 + X["other"]
    if kind == "nanoseconds":
        X["time"] = 1.7e18 + days * 1e6
    elif kind == "dates":
        X["time"] = np.datetime64("2020-01-01") + days
    elif kind == "with a near copy":
        X["copy"] = days + 20 * rng.normal(size=2400)
    model = linear(max_iter=60).fit(X[:2000], trend[:2000] + 0.1 * rng.normal(size=2000))
    # Constant leaves are off by 2.3.
    assert error(model, X[2000:], trend[2000:]) < 0.6


def test_a_row_without_a_finite_value_gets_the_leafs_constant():
    X, y = smooth()
    X[::20, 0], X[1::50, 0] = np.nan, np.inf
    model = linear(max_iter=1, max_leaf_nodes=2).fit(X, y)
    forest, new = model._model.forest, np.zeros((5, 3))
    new[:, 0] = np.nan, np.inf, -np.inf, 1.7e308, -1.7e308
    assert len(forest.terms) == 2
    constants = forest.base_score + forest.leaves["value"][model.apply(new)[:, 0]]
    assert_array_equal(model.predict(new), constants)


def test_equal_columns_share_a_slope_and_extreme_ones_do_no_harm():
    (X, y), (new, expected) = smooth(), smooth(seed=1)

    def widened(X):
        x, noise = X[:, 0], X[:, 2]
        return np.column_stack([X, x, 2 * x + 5, noise * 8e307, noise * 1e-320, noise > 0])

    plain = error(linear().fit(X, y), new, expected)
    assert error(linear().fit(widened(X), y), widened(new), expected) < 1.1 * plain


def test_leaves_of_one_or_two_rows_stay_near_the_targets():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 6)), rng.normal(size=60)
    model = linear(min_samples_leaf=1, l2_regularization=0.0).fit(X, y)
    assert np.abs(model.predict(rng.normal(size=(500, 6)))).max() < 2 * np.abs(y).max()


@pytest.mark.parametrize("parameters", [{}, {"min_samples_leaf": 1, "l2_regularization": 0.0}])
@pytest.mark.parametrize("kind", ["nearly constant", "nearly whole", "skewed"])
def test_new_rows_far_from_a_leafs_own_get_no_wild_prediction(kind, parameters):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4600, 4))
    if kind == "nearly constant":
        X[:, :3] *= np.where(rng.random((4600, 3)) < 0.01, 1, 1e-4)
    elif kind == "nearly whole":
        X[:, :3] = np.round(X[:, :3]) + 1e-4 * rng.normal(size=(4600, 3))
    else:
        X = np.exp(1.5 * X)
    y = np.tanh(X).sum(axis=1) + 0.5 * rng.normal(size=4600)
    model = linear(max_iter=60, random_state=0, **parameters)
    constant = clone(model).set_params(linear_leaves=False)
    errors = [error(each.fit(X[:600], y[:600]), X[600:], y[600:]) for each in (model, constant)]
    assert errors[0] < 1.07 * errors[1]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_extremes_of_features_are_finite_and_count_unstored_zeros(container):
    X = np.tile([[1, -1, 0, np.nan], [2, 0, np.inf, np.inf], [3, -4, 5, np.nan]], (2000, 1))
    X[-1, 0] = 7
    table = Table(len(X), np.full(4, -1), container(X))
    with Team(2) as team:
        found = find_extremes(Reader(table, np.arange(4, dtype=np.int32)), team)
    assert_array_equal(found, [[1, 7], [-4, 0], [0, 5], [np.inf, -np.inf]])


@pytest.mark.parametrize("scale", [2.0**-300, 2.0**300])
def test_units_do_not_matter(scale):
    X, y = smooth(300)
    expected = linear(max_iter=5).fit(X, y).predict(X)
    assert_allclose(linear(max_iter=5).fit(X * scale, y).predict(X * scale), expected, rtol=1e-9)
    assert_allclose(linear(max_iter=5).fit(X, y * scale).predict(X), expected * scale, rtol=1e-9)


@pytest.mark.parametrize("task", TASKS)
def test_every_task_has_the_same_bits_on_a_cluster_and_after_a_warm_start(task):
    case = problem(task, 600)
    arguments = {"sample_weight": np.arange(600) % 4, **case.extra}
    model = case.model(linear_leaves=True, max_iter=3, max_leaf_nodes=6, early_stopping=False)
    alone = clone(model).fit(case.X, case.y, **arguments)
    assert len(alone._model.forest.terms) > 0
    assert_same_model(fit_on_threads(model, case.X, case.y, "data", **arguments), alone)
    model.set_params(max_iter=1, warm_start=True).fit(case.X, case.y, **arguments)
    model.set_params(max_iter=3).fit(case.X, case.y, **arguments)
    assert_array_equal(model._model.forest.terms, alone._model.forest.terms)


@pytest.mark.parametrize("strategy", ["tree_per_output", "shared_tree"])
def test_threads_and_containers_change_no_bit(strategy):
    X, y = smooth(10_000)
    X[np.abs(X) < 0.5], X[::30, 1] = 0, np.nan
    X, labels = X.astype(np.float32), np.digitize(y, [-1, 3])
    model = HistGBClassifier(
        linear_leaves=True, max_iter=3, multi_strategy=strategy, subsample=0.7, random_state=0
    )
    expected = clone(model).set_params(n_jobs=1).fit(X, labels)._model.forest.terms
    assert len(expected) > 0
    for container in np.asfortranarray, sparse.csr_array, pd.DataFrame:
        model.set_params(n_jobs=3).fit(container(X), labels)
        assert_array_equal(model._model.forest.terms, expected)
    together = fit_on_threads(model, X, labels, "feature")
    assert_array_equal(together._model.forest.terms, expected)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error"])
def test_a_shared_tree_has_slopes_for_each_target(loss):
    model = linear(loss=loss, multi_strategy="shared_tree", learning_rate=0.3, max_leaf_nodes=8)
    constant = clone(model).set_params(linear_leaves=False)
    ratios = []  # With absolute error, one table's ratio is anything from 0.75 to 1.05.
    for seed in range(6):
        X, y = smooth(seed=seed)
        y = np.column_stack([y, -X[:, 0]])
        ratios.append(error(model.fit(X, y), X, y) / error(constant.fit(X, y), X, y))
    assert np.mean(ratios) < GAINS.get(loss, 0.7)


@pytest.mark.parametrize("dropout_rate", [0.0, 0.5])
def test_early_stopping_scores_what_the_model_predicts(dropout_rate):
    (X, y), (new, expected) = smooth(), smooth(seed=1)
    offset = X[:, 2]
    model = linear(max_iter=8, early_stopping=True, dropout_rate=dropout_rate, random_state=0)
    model.fit(X, y, offset=offset, X_val=new, y_val=expected, offset_val=new[:, 2])
    for scores, rows, target in (
        (model.train_score_, X, y),
        (model.validation_score_, new, expected),
    ):
        errors = model.predict(rows, offset=rows[:, 2]) - target
        assert_allclose(scores[model.best_iteration_], -np.mean(errors**2) / 2)


@pytest.mark.filterwarnings("ignore:LightGBM cannot tell an unseen level")
@pytest.mark.parametrize("task", ["regression", "poisson", "multiclass", "single leaves"])
def test_explanations_pickles_and_exports(task):
    model = cases.fit(task, linear_leaves=True, max_iter=4)
    X = cases.known_levels(cases.awkward_frame(1)[0][:200])
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    assert_runs_alike(model, X)
    raw = getattr(model, "decision_function", model.predict)(X)
    raw = np.log(raw) if task == "poisson" else raw
    cases.assert_same(model.shap_values(X).sum(axis=1) + model.expected_value_, raw)
    X["edge"] = X["edge"].clip(-1, 1)  # LightGBM would predict infinity.
    text = to_lightgbm(model)
    expected = cases.as_lightgbm_answers(model, X)
    cases.assert_same(lightgbm.Booster(model_str=text).predict(X), expected)
    cases.assert_same(cases.as_lightgbm_answers(from_lightgbm(text), X), expected)


def test_a_linear_function_is_explained_by_its_own_terms():
    X = np.random.default_rng(0).uniform(-1, 1, (2000, 3))
    values = linear(max_iter=60).fit(X, X @ [3, -2, 0]).shap_values(2 * X[:50])
    assert np.abs(values - (2 * X[:50] - X.mean(axis=0)) * [3, -2, 0]).mean() < 0.1


def test_categories_get_no_slope():
    X, y = smooth()
    grades = pd.Categorical(np.round(X[:, 0] * 3), ordered=True)
    frame = pd.DataFrame({"grade": grades, "x": X[:, 1], "shop": (y * 9).round().astype(str)})
    frame["shop"] = "shop " + frame["shop"]
    forest = linear().fit(frame, y + 3 * X[:, 1])._model.forest
    assert set(forest.splits["feature"]) == {0, 1, 2}
    assert set(forest.terms["feature"]) == {1}


def test_target_statistics_get_no_slope():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=3000), rng.integers(200, size=(3000, 4))])
    y = X[:, 0] + rng.normal(size=200)[X[:, 1:].astype(int)].sum(axis=1)
    forest = linear(max_iter=5, categorical_features=[1, 2, 3, 4]).fit(X, y)._model.forest
    assert (forest.splits["categorical"] == RANKED).any()
    assert set(forest.terms["feature"]) == {0}


def test_monotone_constraints_are_refused():
    X, y = smooth(200)
    with pytest.raises(ValueError, match=r"linear_leaves.*monotonic_cst"):
        linear(monotonic_cst=[1, 0, 0]).fit(X, y)
    model = linear(max_iter=2, monotonic_cst=[0, 0, 0]).fit(X, y)
    model.set_params(linear_leaves=False, warm_start=True, max_iter=4, monotonic_cst=[1, 0, 0])
    with pytest.raises(ValueError, match=r"monotonic_cst.*linear_leaves"):
        model.fit(X, y)
