"""Weights and targets that dwarf all others."""

import numpy as np
import pytest

from gbdt_hist import HistGBClassifier, HistGBRegressor
from gbdt_hist._input.table import Table
from gbdt_hist._training.outliers import with_clipped_targets, with_clipped_weights
from gbdt_hist._training.rows import Rows
from gbdt_hist._training.validation_split import Splitter
from tests.cluster.threads import assert_same_model, fit_on_threads
from tests.problems import problem, signal


def rows_of(y, **parts):
    return Rows(table=Table(len(y), np.empty(0)), y=y[None], **parts)


def with_huge_targets(size, n_rows=3000):
    """The last feature tells them from the others."""
    X, y = signal(n_rows)
    X[:, 4] = huge = np.arange(n_rows) % 120 == 0
    return X, np.where(huge, size, np.exp(y / 2)), huge


@pytest.mark.parametrize("task", ["binary", "classes", "labels", "squared_error", "poisson"])
@pytest.mark.parametrize("weight", [1e10, 1e12])
def test_one_huge_weight_leaves_the_other_rows_learnt(task, weight):
    data, unseen = problem(task, 2000), problem(task, seed=1)
    heavy, plain = (
        data.fit(np.r_[first, np.ones(1999)], max_iter=60).score(unseen.X, unseen.y)
        for first in (weight, 1)
    )
    assert heavy > plain - 0.03


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "tweedie", "gamma"])
@pytest.mark.parametrize("size", [1e9, 1e12])
def test_huge_targets_and_the_others_are_both_learnt(loss, size):
    X, y, huge = with_huge_targets(size)
    model = HistGBRegressor(loss).fit(X, y)
    assert model.score(X[~huge], y[~huge]) > 0.9
    assert np.median(model.predict(X[huge])) == pytest.approx(size, rel=0.15)


@pytest.mark.parametrize("power", [1.9, 2])
def test_huge_targets_that_no_feature_explains_are_not_overshot(power):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(5000, 4)), 1000 * (rng.random(5000) < 0.015) + 1e-3 * rng.random(5000)
    model = HistGBRegressor("tweedie", tweedie_power=power, max_iter=20).fit(X, y)
    assert model.predict(X).max() < y.max()


def test_huge_targets_do_not_round_the_others_away_on_many_weighted_rows():
    X, y = signal(30_000)
    X[:, 4] = is_huge = np.arange(30_000) < 25
    weights = 1 + np.arange(30_000) % 3
    model = HistGBRegressor().fit(X, np.where(is_huge, 1e9, y), weights)
    without = HistGBRegressor().fit(X[25:], y[25:], weights[25:])
    assert model.score(X[25:], y[25:]) > without.score(X[25:], y[25:]) - 0.01


def test_what_would_drown_the_other_rows_is_refused():
    X, y, huge = with_huge_targets(1e20)
    with pytest.raises(ValueError, match=r"Nearly all of y .* limit is 1e\+12"):
        HistGBRegressor().fit(X, y)
    assert HistGBRegressor("huber").fit(X, y).score(X[~huge], y[~huge]) > 0.9
    with pytest.raises(ValueError, match=r"A weight is 1e\+13 times .* limit is 1e\+12"):
        HistGBClassifier().fit(X, y > 1, np.where(huge, 1e13, 1))


@pytest.mark.parametrize("weight", [1e2, 1e4, 1e6, 1e10])
def test_a_light_class_is_learnt_beside_many_heavy_rows(weight):
    X = signal(300)[0]
    y = X[:, 0] > np.quantile(X[:, 0], 0.51)
    assert HistGBClassifier(class_weight={True: weight}).fit(X, y).score(X, y) > 0.97


def test_weights_may_decay_steeply():
    X, y = signal(6000)
    model = HistGBClassifier().fit(X, y > 0, 0.5 ** (np.arange(6000) / 50))
    assert model.score(X, y > 0) > 0.8


def test_heavy_tails_and_rare_events_are_not_extreme():
    draws = np.random.default_rng(0).lognormal(sigma=3, size=50_000)
    for one_in in 1, 100, 48, 44, 40:
        rows = rows_of(draws * (np.arange(50_000) % one_in == 0))
        assert with_clipped_targets(rows) is rows
    balanced = rows_of(draws, weights=np.r_[49_999, np.ones(49_999)])
    assert with_clipped_weights(balanced) is balanced


@pytest.mark.parametrize("queries", [None, np.arange(1000) // 10])
def test_a_row_that_outweighs_all_others_is_never_held_out(queries):
    rows = rows_of(np.zeros(1000), weights=np.r_[1e6, np.ones(999)], queries=queries)
    held = np.array([Splitter(rows, seed).hold_out(0.5) for seed in range(20)])
    assert not held[:, : 1 if queries is None else 10].any()
    assert held[:, 10:].mean() == pytest.approx(0.5, abs=0.01)


def test_workers_agree_with_one_machine():
    X, y, _ = with_huge_targets(1e9, 12_000)
    model, weights = HistGBRegressor(max_iter=3), np.r_[1e9, np.ones(11_999)]
    shared = fit_on_threads(model, X, y, sample_weight=weights)
    assert_same_model(shared, model.fit(X, y, weights))
