"""Random thresholds, path smoothing and the limit on leaf values."""

import lightgbm
import numpy as np
import pytest

from gbdt_hist import HistGBRegressor
from tests.core.engine import grow_tree, mixed_problem
from tests.problems import TASKS, problem, signal
from tests.reference.grower import gain_of

PLAIN = {"l2_regularization": 0.0, "early_stopping": False, "random_state": 0}


@pytest.mark.parametrize("seed", range(8))
def test_a_random_threshold_has_its_own_gain(seed):
    X, y = mixed_problem(1000, seed)
    hessian = np.random.default_rng(seed).uniform(0.5, 1, 1000)
    tree, values = grow_tree(X, y, hessian, max_leaves=2, random_thresholds=True)
    assert tree.splits["gain"][0] == pytest.approx(gain_of(y, hessian, values == values[0], 0))


def test_random_thresholds_are_uniform_over_the_bins():
    x = np.arange(1000) % 10
    model = HistGBRegressor(
        max_iter=450, max_depth=1, learning_rate=1e-4, random_thresholds=True, **PLAIN
    ).fit(x[:, None], x)
    thresholds, counts = np.unique(model._model.forest.splits["threshold"], return_counts=True)
    np.testing.assert_array_equal(thresholds, np.arange(9) + 0.5)
    assert 30 <= counts.min() <= counts.max() <= 70


@pytest.mark.parametrize("n_levels", [3, 12])
def test_splits_of_levels_are_random_too(n_levels):
    x = np.arange(1200) % n_levels
    model = HistGBRegressor(
        max_depth=1, learning_rate=1e-4, random_thresholds=True, categorical_features=[0], **PLAIN
    ).fit(x[:, None], x**2)
    assert len(np.unique(model._model.forest.leaves["value"].round(5))) > 4


def test_random_thresholds_can_split_on_missing_values_alone():
    x = np.where(np.arange(200) % 2, np.nan, 1.0)[:, None]
    model = HistGBRegressor(random_thresholds=True, **PLAIN).fit(x, np.isnan(x[:, 0]))
    np.testing.assert_allclose(model.predict(x[:2]), [0, 1], atol=1e-3)


@pytest.mark.parametrize("smoothing", [1.0, 200.0])
def test_smoothed_trees_equal_lightgbms(smoothing):
    X, y = signal(1500)
    X = np.round(X * 4)
    shared = {"max_depth": 3, "path_smooth": smoothing}
    ours = HistGBRegressor(max_iter=5, **shared, **PLAIN).fit(X, y)
    theirs = lightgbm.LGBMRegressor(n_estimators=5, min_data_in_bin=1, verbose=-1, **shared)
    np.testing.assert_allclose(ours.predict(X), theirs.fit(X, y).predict(X), atol=1e-5)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error"])
@pytest.mark.parametrize("changes", [{"path_smooth": 300.0}, {"random_thresholds": True}], ids=str)
def test_monotone_constraints_hold(loss, changes):
    X, y = signal(2000)
    model = HistGBRegressor(loss, max_iter=30, monotonic_cst={1: 1}, **changes, **PLAIN).fit(X, y)
    grid = X[:50].repeat(40, axis=0)
    grid[:, 1] = np.tile(np.linspace(-3, 3, 40), 50)
    assert np.diff(model.predict(grid).reshape(50, 40)).min() >= 0


@pytest.mark.parametrize("task", TASKS)
def test_every_task_learns(task):
    given = problem(task, 400)
    changes = {"random_thresholds": True, "path_smooth": 5.0, "max_features_per_tree": 0.6}
    early, late = (given.fit(max_iter=rounds, **changes) for rounds in (1, 30))
    assert late.score(given.X, given.y, **given.extra) > early.score(
        given.X, given.y, **given.extra
    )


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error"])
@pytest.mark.parametrize("strategy", ["tree_per_output", "shared_tree"])
def test_leaf_values_are_limited_before_the_learning_rate(loss, strategy):
    X, y = signal(300)
    model = HistGBRegressor(loss, max_iter=3, multi_strategy=strategy, max_leaf_value=0.5)
    values = model.fit(X, np.c_[y, X[:, 0]])._model.forest.values
    assert (values.min(), values.max()) == (-0.05, 0.05)
