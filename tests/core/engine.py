"""Runs the tree engine by itself, on given gradients."""

from dataclasses import replace

import numpy as np

from gbdt_hist import HistGBRegressor
from gbdt_hist._binning.binning import bin_table
from gbdt_hist._core.common.threads import Team
from gbdt_hist._core.objective.gradients import Gradients
from gbdt_hist._core.objective.losses import Stored
from gbdt_hist._input.schema_inference import learn_schema
from gbdt_hist._model.forest import Forest
from gbdt_hist._training.learner import TreeLearner
from gbdt_hist._training.parallel_mode import SERIAL


def default_settings(schema, table):
    return HistGBRegressor()._settings(schema, 0, SERIAL, table.n_rows)


def given_gradients(gradient, hessian, team, sampled=False):
    stored = Stored()
    stored.store(gradient[None], hessian[None])
    gradients = Gradients(stored, len(gradient), None, False, team, sampled)
    gradients.compute(0)
    return gradients


def grow_tree(X, gradient, hessian, categorical=None, threads=1, max_bins=255, **settings):
    """The tree, and each row's value. Training and prediction must agree on the latter."""
    schema, table = learn_schema(X, categorical)
    defaults = default_settings(schema, table)
    settings = replace(defaults.tree, **settings)
    with Team(threads) as team:
        bins = replace(defaults.bins, max_bins=max_bins, min_samples_leaf=settings.min_samples_leaf)
        gradients = given_gradients(gradient, hessian, team, settings.sampling is not None)
        learner = TreeLearner(bin_table(table, None, bins, team), gradients, settings, team)
        tree = learner.grow(0, None, 0)
        trained, predicted = np.zeros(table.n_rows), np.zeros((table.n_rows, 1))
        learner.add_to_scores(tree, trained)
        Forest.from_trees(np.zeros(1), [tree]).add_scores(table, predicted, team)
    np.testing.assert_array_equal(trained, predicted[:, 0])
    return tree, trained


def assert_same_forest(first, second):
    first, second = first._model.forest, second._model.forest
    for name in ("base_score", "splits", "leaves", "levels"):
        assert getattr(first, name).tobytes() == getattr(second, name).tobytes(), name


def mixed_problem(n_rows, seed=0):
    """Columns for every kind of storage. The first three are categorical."""
    rng = np.random.default_rng(seed)
    levels = [rng.zipf(1.3, n_rows) % size for size in (3, 40, 700)]
    dense = rng.normal(size=(n_rows, 9))
    dense[:, 1] = np.round(dense[:, 1] * 3)
    dense[:, :3][rng.random((n_rows, 3)) < 0.1] = np.nan
    one_hot = np.eye(12)[rng.integers(12, size=n_rows)]
    wide_bundle = np.eye(4)[rng.integers(4, size=n_rows)] * rng.normal(size=(n_rows, 1))
    thin = rng.normal(size=(n_rows, 30)) * (rng.random((n_rows, 30)) < 0.08)
    thin[rng.random(thin.shape) < 0.005] = np.nan
    X = np.column_stack([*levels, dense, one_hot, wide_bundle, thin])
    effects = np.sin(np.nan_to_num(X, nan=1.5) * 2 + 1) @ rng.normal(size=X.shape[1])
    return X, effects - np.median(effects) + rng.normal(size=n_rows)
