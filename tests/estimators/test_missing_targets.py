"""Each of several outputs learns from the rows that have its target."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import f1_score, log_loss, r2_score, roc_auc_score

from gbdt_hist import HistGBClassifier, HistGBRegressor


def problem(n_rows=900, labels=False):
    """The features have few values, so that any subset of the rows gets the same bins."""
    rng = np.random.default_rng(0)
    X = rng.integers(6, size=(n_rows, 4)).astype(float)
    y = expit(X[:, :3] - 2.5 + rng.normal(size=(n_rows, 3)))
    y = y.round() if labels else y
    y[rng.random(y.shape) < [0.3, 0.7, 0.0]] = np.nan
    return X, y


def cauchy(y, raw):
    return (raw - y) / (1 + (raw - y) ** 2), (1 - (raw - y) ** 2) / (1 + (raw - y) ** 2) ** 2


def logistic(y, raw):
    return expit(raw) - y, expit(raw) * expit(-raw)


LOSSES = "squared_error", "absolute_error", "huber", "poisson", "gamma", "tweedie", cauchy
MODELS = [
    *map(HistGBRegressor, LOSSES),
    HistGBRegressor("quantile", quantile=0.8),
    HistGBRegressor("cross_entropy", l2_regularization=1.0),
    HistGBClassifier(),
    HistGBClassifier(logistic),
]


@pytest.mark.parametrize("has_extras", [False, True])
@pytest.mark.parametrize("model", MODELS)
def test_each_output_equals_a_fit_on_its_own_rows(model, has_extras):
    is_classifier = isinstance(model, HistGBClassifier)
    X, y = problem(labels=is_classifier)
    rng = np.random.default_rng(1)
    # Most weights are 1, so that their median is the same in any subset.
    weights = np.where(rng.random(len(X)) < 0.3, rng.uniform(0.5, 2, len(X)), 1.0)
    extras = {"sample_weight": weights, "offset": rng.normal(0, 0.1, len(X))} if has_extras else {}
    model = clone(model).set_params(max_iter=5, max_leaf_nodes=5, early_stopping=False)
    if has_extras and model.loss in ("poisson", "gamma", "tweedie"):
        # Pruning sizes its large leaves by weight here, and by count alone.
        model.set_params(l2_regularization=1.0)
    method = "decision_function" if is_classifier else "predict"
    together = getattr(model.fit(X, y, **extras), method)(X)
    for target, rows in enumerate(~np.isnan(y.T)):
        model.fit(X[rows], y[rows, target], **{key: each[rows] for key, each in extras.items()})
        assert_allclose(together[:, target], getattr(model, method)(X), atol=1e-6)


def with_a_local_target():
    """The second target is far smaller than the first, and known only where x0 is small."""
    X, y = problem()
    return X, np.c_[1e6 * (X[:, 0] + y[:, 2]), np.where(X[:, 0] < 3, y[:, 2] + X[:, 0], np.nan)]


@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
def test_a_shared_leaf_without_a_target_adds_nothing_to_it(loss):
    X, y = with_a_local_target()
    model = HistGBRegressor(loss, max_iter=1, multi_strategy="shared_tree").fit(X, y)
    leaves = model.apply(X)[:, 0]
    lacks_it = ~np.isin(leaves, leaves[X[:, 0] < 3])
    assert lacks_it.any()
    assert_array_equal(model.predict(X)[lacks_it, 1], np.nanmedian(y[:, 1]))


def test_linear_leaves_equal_those_of_a_fit_on_the_targets_own_rows():
    X, y = problem()
    X[np.isnan(y[:, 1]) & (X[:, 1] == 5), 1] = np.nan
    model = HistGBRegressor(max_iter=5, max_leaf_nodes=4, linear_leaves=True, l2_regularization=1.0)
    together, rows = model.fit(X, y).predict(X)[:, 1], ~np.isnan(y[:, 1])
    assert_allclose(together[rows], model.fit(X[rows], y[rows, 1]).predict(X[rows]), atol=1e-6)


@pytest.mark.parametrize("labels", [False, True])
def test_frames_may_hold_nulls_and_threads_change_nothing(labels):
    X, y = problem(labels=labels)
    model = (HistGBClassifier if labels else HistGBRegressor)(max_iter=3, n_jobs=1)
    expected = model.fit(X, y).predict(X), model.score(X, y)
    frame = pd.DataFrame(y).astype("boolean" if labels else "Float64")
    for given in frame, pl.DataFrame(y).fill_nan(None), np.where(np.isnan(y), None, y).tolist():
        assert_array_equal(model.set_params(n_jobs=3).fit(X, given).predict(X), expected[0])
        assert model.score(X, given) == expected[1]


def test_scores_of_targets_skip_the_missing():
    X, y = problem()
    model = HistGBRegressor(learning_rate=0.5).fit(X[:600], y[:600], X_val=X[600:], y_val=y[600:])
    X, y, weights = X[600:], y[600:], np.linspace(1, 2, 300)
    predictions = model.predict(X)
    loss = np.nanmean((predictions - y) ** 2) / 2
    assert model.n_iter_ < 100
    assert_allclose(model.validation_score_[model.best_iteration_], -loss)
    each = [
        r2_score(y[rows, target], predictions[rows, target], sample_weight=weights[rows])
        for target, rows in enumerate(~np.isnan(y.T))
    ]
    assert_allclose(model.score(X, y, weights), np.mean(each))


def test_scores_of_labels_skip_the_missing():
    X, y = problem(labels=True)
    y[-50:] = np.nan
    model = HistGBClassifier(max_iter=10).fit(X[:600], y[:600], X_val=X[600:], y_val=y[600:])
    X, y = X[600:], y[600:]
    is_known = ~np.isnan(y)
    loss = log_loss(y[is_known], model.predict_proba(X)[is_known])
    assert_allclose(model.validation_score_[model.best_iteration_], -loss)
    is_wrong = ((model.predict(X) != y) & is_known).any(axis=1)
    assert_allclose(model.score(X, y), 1 - is_wrong[:-50].mean())


@pytest.mark.parametrize(
    ("scoring", "metric", "method"),
    [
        ("r2", r2_score, "predict"),
        ("roc_auc", roc_auc_score, "decision_function"),
        ("f1_macro", f1_score, "predict"),
        ("f1_weighted", f1_score, "predict"),
        ("f1_micro", f1_score, "predict"),
        ("accuracy", None, "predict"),
    ],
)
def test_named_scores_skip_the_missing(scoring, metric, method):
    X, y = problem(labels=scoring != "r2")
    model = (HistGBRegressor if scoring == "r2" else HistGBClassifier)(max_iter=3, scoring=scoring)
    weights = np.linspace(1, 2, len(X))
    model.set_params(early_stopping=False).fit(X, y, X_val=X, y_val=y, sample_weight_val=weights)
    found, is_known = getattr(model, method)(X), ~np.isnan(y)
    if scoring == "accuracy":
        expected = model.score(X, y, weights)
    elif scoring == "f1_micro":
        expected = metric(
            y[is_known], found[is_known], sample_weight=weights[is_known.nonzero()[0]]
        )
    else:
        each = [
            metric(y[rows, target], found[rows, target], sample_weight=weights[rows])
            for target, rows in enumerate(is_known.T)
        ]
        positives = weights @ np.nan_to_num(y)
        expected = np.average(each, weights=positives if scoring == "f1_weighted" else None)
    assert_allclose(model.validation_score_[-1], expected)


def test_quantiles_are_calibrated_on_the_known_targets():
    X, y = problem(4000)
    model = HistGBRegressor("quantile", quantile=0.9, max_iter=20).fit(X[:2000], y[:2000])
    covered = (y[2000:] <= model.predict(X[2000:])).sum(axis=0) / np.isfinite(y[2000:]).sum(axis=0)
    assert_allclose(covered, 0.9, atol=0.03)


def test_target_statistics_come_from_the_known_targets():
    model = HistGBRegressor(categorical_features=[0], max_iter=40, early_stopping=False)
    levels, errors = np.arange(300)[:, None], np.zeros(2)
    for rng in map(np.random.default_rng, range(8)):
        codes, effects = rng.integers(300, size=12_000), rng.normal(size=(300, 2))
        y = 100 + effects[codes] + rng.normal(size=(len(codes), 2))
        rows = rng.random(len(y)) >= 0.7
        y[~rows, 1] = np.nan
        together = model.fit(codes[:, None], y).predict(levels)[:, 1]
        alone = model.fit(codes[rows, None], y[rows, 1]).predict(levels)
        errors += np.square(np.array([together, alone]) - 100 - effects[:, 1]).mean(axis=1)
    assert errors[0] < 1.1 * errors[1]


def test_what_cannot_be_learnt_or_scored_is_refused():
    X, y = problem()
    model, lacks_one = HistGBRegressor(max_iter=2), y * [1, np.nan, 1]
    model.fit(X, y, X_val=X, y_val=lacks_one).score(X, lacks_one)
    for given, message in [
        ({"y": lacks_one}, "Column 1 of y"),
        ({"y": y[:, 0]}, "contains NaN"),
        ({"y": y * [1, np.inf, 1]}, "contains infinity"),
        ({"y": y, "X_val": X, "y_val": y * np.nan}, "Every value of y_val"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(X, **given)


def test_a_wholly_missing_target_is_refused_before_dates_are_screened():
    days = pd.DataFrame({"day": pd.date_range("2020", periods=200)})
    targets = np.column_stack([np.arange(200.0), np.full(200, np.nan)])
    with pytest.raises(ValueError, match="Column 1 of y"):
        HistGBRegressor().fit(days, targets)
