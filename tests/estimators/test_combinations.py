"""What must hold for any mix of settings, tasks and columns, on mixes drawn at random.

For a longer search, set GBDT_HIST_COMBINATIONS to the number of mixes.
"""

import copy
import io
import json
import os
import pickle
from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn.base import clone, is_classifier
from sklearn.model_selection import TimeSeriesSplit

from gbdt_hist import HistGBClassifier, HistGBRanker, HistGBRegressor, load
from gbdt_hist.export import from_lightgbm, to_lightgbm, to_onnx
from tests.export.runtime import run

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

N_ROWS, N_NEW = 900, 120


def squared(y, raw):
    return raw - y, np.ones_like(raw)


def logistic(y, raw):
    p = special.expit(raw) if raw.ndim == 1 else special.softmax(raw, axis=1)
    return p - (y if raw.ndim == 1 else np.eye(raw.shape[1])[y.astype(int)]), p * (1 - p)


def grades(y, n):
    return pd.qcut(y, n, labels=False)


def several(y):
    return np.column_stack([y, np.abs(y), np.sin(y)])


def with_gaps(y):
    return np.where(np.arange(y.size).reshape(y.shape) % 5 == 0, np.nan, y)


TASKS = {
    "mean": (HistGBRegressor(), lambda y: y),
    "own loss": (HistGBRegressor(squared), lambda y: y),
    "huber": (HistGBRegressor("huber"), lambda y: y),
    "quantiles": (HistGBRegressor("quantile", quantile=[0.2, 0.5, 0.9]), lambda y: y),
    "counts": (HistGBRegressor("poisson"), lambda y: np.floor(np.exp(y / 3))),
    "rates": (HistGBRegressor("cross_entropy"), special.expit),
    "targets": (HistGBRegressor(), several),
    "some targets": (HistGBRegressor(), lambda y: with_gaps(several(y))),
    "some medians": (HistGBRegressor("absolute_error"), lambda y: with_gaps(several(y))),
    "some rates": (
        HistGBRegressor("cross_entropy"),
        lambda y: with_gaps(special.expit(several(y))),
    ),
    "binary": (HistGBClassifier(), lambda y: grades(y, 2)),
    "own binary loss": (HistGBClassifier(logistic), lambda y: grades(y, 2)),
    "classes": (HistGBClassifier(), lambda y: grades(y, 4)),
    "own class loss": (HistGBClassifier(logistic), lambda y: grades(y, 3)),
    "some labels": (HistGBClassifier(), lambda y: with_gaps(1.0 * (several(y) > 0.7))),
    "ranking": (HistGBRanker(), lambda y: grades(y, 4)),
}
# Each is drawn with this chance, as one of its values.
SETTINGS = {
    "multi_strategy": (0.5, ["shared_tree"]),
    "linear_leaves": (0.35, [True]),
    "dropout_rate": (0.35, [0.3, 1.0]),
    "max_bins": (0.4, [3, 256, 300, 65535]),
    "max_features_per_tree": (0.35, [0.01, 0.5, 0.8]),
    "max_features": (0.2, [0.5]),
    "random_thresholds": (0.25, [True]),
    "path_smooth": (0.25, [2.0, 100.0]),
    "max_leaf_value": (0.15, [0.3]),
    "subsample": (0.2, [0.5]),
    "subsample_method": (0.5, ["mvs"]),
    "l1_regularization": (0.1, [0.5]),
    "l2_regularization": (0.3, [0.0, 3.0]),
    "min_samples_leaf": (0.5, [1, 5, 400]),
    "max_leaf_nodes": (0.6, [2, 7]),
    "learning_rate": (0.5, [0.5]),
    "target_statistics": (0.3, [False]),
    "derived_features": (0.3, [False]),
    "interaction_cst": (0.2, ["pairwise", [[0, 1], [1, 2]]]),
    "monotonic_cst": (0.25, [{0: 1}]),
    "early_stopping": (0.5, [False, False, True]),
    "n_iter_no_change": (0.5, [2]),
    "cv": (0.15, [3, TimeSeriesSplit(2, gap=10)]),
    "time_budget": (0.1, [1e6]),
}


def columns_and_signal(rng, form):
    """All numbers are exact in float32. The first column is the one that may be constrained."""
    n_rows = N_ROWS + N_NEW
    X = rng.normal(size=(n_rows, 7)).astype(np.float32).astype(float)
    X[:, 2] = X[:, 2].round()
    X[:, 3:] *= rng.random((n_rows, 4)) < [0.5, 0.1, 0.02, 0.02]
    y = X[:, 0] + np.sin(3 * X[:, 1]) + X[:, 2] * X[:, 3] + 3 * X[:, 4] + rng.normal(size=n_rows)
    X[:, 1:4][rng.random((n_rows, 3)) < 0.08] = np.nan
    if form in ("array", "sparse"):
        return X, y
    X = pd.DataFrame(X).add_prefix("x")
    towns, shops = rng.integers(90, size=n_rows), rng.integers(5, size=n_rows)
    X.insert(2, "town", pd.Categorical([f"town {each}" for each in towns]))
    X["shop"] = pd.Categorical(np.where(shops, shops, np.nan))
    y += towns * 7 % 3 + shops % 2 - 1.5
    if form == "dates and text":
        days, is_urgent = rng.integers(2000, size=n_rows), rng.random(n_rows) < 0.4
        X["day"] = pd.Timestamp("2020-01-06") + pd.to_timedelta(days, "D")
        words = np.where(is_urgent, "very urgent", "quite calm")
        X["note"] = [f"the order number {row} is {each} today" for row, each in enumerate(words)]
        y += 2 * (days % 7 > 4) + 2 * is_urgent - 1.5
    return X, y


@dataclass
class Case:
    task: str
    model: Any
    X: Any
    y: np.ndarray
    arguments: dict
    X_new: Any
    y_new: np.ndarray

    def fit(self, model=None, **changes):
        model = clone(self.model) if model is None else model
        return model.set_params(**changes).fit(self.X, self.y, **self.arguments)


def draw(seed):
    rng = np.random.default_rng(seed)
    task = list(TASKS)[seed % len(TASKS)]
    form = rng.choice(["array", "sparse", "levels", "dates and text"])
    (X, y), (model, target) = columns_and_signal(rng, form), TASKS[task]
    X, y = sparse.csr_array(X) if form == "sparse" else X, target(y)
    settings = {
        name: values[rng.integers(len(values))]
        for name, (chance, values) in SETTINGS.items()
        if rng.random() < chance
    }
    if settings.get("linear_leaves") or task in ("classes", "own class loss"):
        settings.pop("monotonic_cst", None)
    if "own" in task:
        settings["scoring"] = "neg_log_loss" if is_classifier(model) else "r2"
    model = clone(model).set_params(max_iter=8, n_jobs=1, random_state=seed, **settings)
    rows, arguments = np.arange(N_ROWS), {}
    if task == "ranking":
        arguments["qid"] = rows // 10
    elif rng.random() < 0.25:
        arguments["offset"] = np.sin(rows) / 2
    if rng.random() < 0.35 and task != "ranking":
        arguments["sample_weight"] = rows % 4 / 2
    if rng.random() < 0.15:
        arguments["groups"] = rows // 30
    return Case(task, model, X[:N_ROWS], y[:N_ROWS], arguments, X[N_ROWS:], y[N_ROWS:])


def answers(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def raw_scores(model, X):
    """Rows by outputs."""
    return model._predict(X, None, np.asarray)


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


def check_predictions(case, model):
    X, expected = case.X_new, answers(model, case.X_new)
    assert np.isfinite(expected).all()
    for row in range(3):
        assert_array_equal(answers(model, dense(X[row : row + 1])), expected[row : row + 1])
    many = np.arange(3000) % N_NEW
    assert_array_equal(
        answers(model, X.iloc[many] if hasattr(X, "iloc") else X[many]), expected[many]
    )
    stages = list(getattr(model, "staged_predict_proba", model.staged_predict)(X))
    assert len(stages) == model.best_iteration_
    assert_array_equal(stages[-1], expected)
    middle = len(stages) // 2
    assert_allclose(answers(model.truncated(middle + 1), X), stages[middle], 1e-12, 1e-12)


def check_copies(case, model):
    for each in model, model.truncated(1):
        each.save(file := io.BytesIO())
        for read in load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(each)):
            assert_array_equal(answers(read, case.X_new), answers(each, case.X_new))
            assert_array_equal(read.shap_values(case.X_new[:3]), each.shap_values(case.X_new[:3]))


def check_explanations(case, model):
    X = case.X_new[:20]
    raw, values = raw_scores(model, X), model.shap_values(X)
    assert_allclose((values.sum(axis=1) + model.expected_value_).reshape(raw.shape), raw, atol=1e-9)
    assert_allclose(model.shap_interaction_values(X[:3]).sum(axis=2), values[:3], atol=1e-9)
    nodes = pd.DataFrame(model.nodes())
    splits = nodes[nodes["feature"] >= 0]
    for kind, weights in ("gain", splits["gain"]), ("splits", None), ("cover", splits["count"]):
        totals = np.bincount(splits["feature"], weights, model.n_features_in_)
        assert_allclose(model.importances(kind), totals)
    assert (nodes["count"][nodes["parent"] >= 0] >= model.min_samples_leaf).all()


def check_nodes(case, model):
    """The table of nodes and `apply` give the raw scores."""
    X, nodes = case.X_new[:5], model.nodes()
    frame = X if hasattr(X, "iloc") else pd.DataFrame(dense(X)).add_prefix("x")
    expected = raw_scores(model, X)
    scores = np.zeros_like(expected).reshape(5, model.n_trees_per_iteration_, -1)
    for (row, tree), leaf in np.ndenumerate(model.apply(X)):
        (node,) = np.flatnonzero((nodes["tree"] == tree) & (nodes["leaf"] == leaf))
        own = scores[row, tree % scores.shape[1]]
        own += nodes["value"][node]
        for term in json.loads(nodes["terms"][node]) if "terms" in nodes else []:
            if term["feature_name"] not in frame or term["feature_name"] == "day":
                return
            value = frame[term["feature_name"]].iloc[row]
            if np.isnan(value):
                return
            own[term["output"]] += term["slope"] * (value - term["centre"])
    assert_allclose(scores.reshape(expected.shape), expected, atol=1e-9)


def check_constraints(case, model):
    if model.monotonic_cst:
        X, scores = pd.DataFrame(dense(case.X_new)).copy(), []
        for value in np.linspace(-3, 3, 12):
            X.iloc[:, 0] = value
            scores.append(raw_scores(model, X if hasattr(case.X, "iloc") else X.to_numpy()))
        assert (np.diff(scores, axis=0) >= -1e-12).all()
    if isinstance(model.interaction_cst, list):
        pairs = model.shap_interaction_values(case.X_new[:3])
        assert_allclose(pairs[:, 0, 2:], 0, atol=1e-12)


def check_exports(case, model):
    if model._model.schema.derived or "day" in getattr(case.X, "columns", ()):
        return
    X, expected = dense(case.X_new), answers(model, case.X_new)
    for dtype, tolerance in (np.float64, 1e-9), (np.float32, 1e-6):
        assert_allclose(run(to_onnx(model, dtype), X)[0], expected, tolerance, tolerance)
    if case.task in ("quantiles", "some rates"):
        return
    text = to_lightgbm(model)
    served = lightgbm.Booster(model_str=text).predict(X, raw_score=True, num_threads=1)
    assert_allclose(served.reshape(N_NEW, -1), raw_scores(model, X), atol=1e-9)
    assert_allclose(raw_scores(from_lightgbm(text), X), raw_scores(model, X), atol=1e-9)


def check_other_fits(case, model):
    """Threads, a watched set and dense input change nothing, and a warm start is one long fit."""
    X, expected = case.X_new, raw_scores(model, case.X_new)
    extra = {"offset": np.zeros(N_NEW), "qid": np.arange(N_NEW) // 10}
    extra = {name: extra[name] for name in extra.keys() & case.arguments.keys()}
    sets = {"new": (X, case.y_new, None, *extra.values())}
    watched = clone(model).set_params(n_jobs=2, scoring=[model.scoring, None])
    watched.fit(dense(case.X), case.y, eval_sets=sets, **case.arguments)
    assert_array_equal(raw_scores(watched, X), expected)
    for n in 1, watched.best_iteration_:
        score = watched.truncated(n).score(X, case.y_new, **extra)
        assert_allclose(watched.history_["new"]["score"][n], score, atol=1e-9)
    if not model.do_early_stopping_:
        for start in case.fit(max_iter=3), model.truncated(3):
            resumed = case.fit(start, max_iter=8, warm_start=True)
            assert_array_equal(raw_scores(resumed, X), expected)


def check_a_warm_start_on_other_rows(case, model):
    """It adds to the model, and leaves its rounds as they were."""
    n_rounds, rows = model.best_iteration_, slice(N_ROWS // 2, None)
    arguments = {name: values[rows] for name, values in case.arguments.items()}
    longer = copy.copy(model).set_params(max_iter=11, warm_start=True, early_stopping=False)
    longer.fit(case.X[rows], case.y[rows], **arguments)
    assert longer.best_iteration_ == 11
    assert_array_equal(answers(longer.truncated(n_rounds), case.X_new), answers(model, case.X_new))
    check_copies(case, longer)


CHECKS = [value for name, value in list(globals().items()) if name.startswith("check_")]


@pytest.mark.parametrize("seed", range(int(os.environ.get("GBDT_HIST_COMBINATIONS", len(TASKS)))))
def test_invariants(seed):
    case = draw(seed)
    model = case.fit()
    for check in CHECKS:
        check(case, model)
