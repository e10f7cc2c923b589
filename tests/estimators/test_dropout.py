"""DART, whose later rounds rescale its earlier ones."""

import io
import pickle

import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from gbdt_hist import HistGBClassifier, HistGBRanker, HistGBRegressor, load
from gbdt_hist._estimators.fitting import Fit
from gbdt_hist._model.forest import Forest
from gbdt_hist.export import from_lightgbm, to_lightgbm
from tests.cluster.threads import assert_same_model, fit_on_threads
from tests.export.test_onnx import run
from tests.problems import signal

X, Y = signal(700)
DART = {"dropout_rate": 0.4, "max_iter": 14, "max_leaf_nodes": 6, "random_state": 0, "n_jobs": 1}
CLASSES = np.digitize(Y, np.quantile(Y, [0.3, 0.7]))
WITH_LEVELS = np.c_[np.argsort(np.argsort(Y + X[:, 0])) // 8, X]
CASES = {
    "regression": (HistGBRegressor(**DART), X, Y, {"sample_weight": np.abs(Y), "offset": X[:, 0]}),
    "median": (HistGBRegressor("absolute_error", **DART), X, Y, {}),
    "linear": (HistGBRegressor(linear_leaves=True, **DART), X, Y, {}),
    "levels": (HistGBRegressor(categorical_features=[0], **DART), WITH_LEVELS, Y, {}),
    "classes": (HistGBClassifier(multi_strategy="tree_per_output", **DART), X, CLASSES, {}),
    "shared": (HistGBClassifier(multi_strategy="shared_tree", **DART), X, CLASSES, {}),
    "ranking": (HistGBRanker(**DART), X, CLASSES, {"qid": np.arange(700) // 10}),
}


def saved(model):
    file = io.BytesIO()
    model.save(file)
    return load(io.BytesIO(file.getvalue()))


def test_each_round_fits_what_the_kept_rounds_leave():
    model = HistGBRegressor(l2_regularization=0, **DART).fit(X, Y)
    counts, base = model._dropout["n_dropped"], Y.mean()
    assert counts.max() > 1
    trees = []
    by_round = np.split(model._dropout["dropped"], counts.cumsum())
    for leaves, dropped, stage in zip(
        model.apply(X).T, by_round, model.staged_predict(X), strict=False
    ):
        residuals = Y - base - sum(tree for i, tree in enumerate(trees) if i not in dropped)
        means = np.bincount(leaves, residuals) / np.bincount(leaves)
        trees.append(0.1 / (len(dropped) + 1) * means[leaves])
        for i in dropped:
            trees[i] *= len(dropped) / (len(dropped) + 1)
        assert_allclose(stage, base + sum(trees), atol=1e-6)


@pytest.mark.parametrize("case", CASES)
def test_truncated_stages_and_warm_starts_are_those_of_other_fits(case):
    model, X, y, rest = CASES[case]
    long = saved(clone(model).fit(X, y, **rest))
    short = clone(model).set_params(max_iter=9, warm_start=True).fit(X, y, **rest)
    for truncated in long.truncated(9), long.truncated(12).truncated(9):
        assert_array_equal(truncated._model.forest.values, short._model.forest.values)
        assert_array_equal(truncated.apply(X), short.apply(X))
    stages = list(getattr(long, "staged_predict_proba", long.staged_predict)(X))
    assert_allclose(stages[8], getattr(short, "predict_proba", short.predict)(X), 0, 1e-13)
    assert_array_equal(stages[-1], getattr(long, "predict_proba", long.predict)(X))
    resumed = pickle.loads(pickle.dumps(short)).set_params(max_iter=14).fit(X, y, **rest)
    assert_array_equal(getattr(resumed, "predict_proba", resumed.predict)(X), stages[-1])


@pytest.mark.parametrize(("first", "second"), [(0.0, 0.5), (0.5, 0.0)])
def test_a_warm_start_may_change_the_rate(first, second):
    model = HistGBRegressor(**DART | {"dropout_rate": first, "warm_start": True})
    before = model.fit(X, Y).predict(X)
    model.set_params(dropout_rate=second, max_iter=24).fit(X, Y)
    assert_array_equal(model.truncated(14).predict(X), before)


def test_early_stopping_keeps_the_model_of_the_best_round():
    model = HistGBRegressor(**DART | {"max_iter": 300, "learning_rate": 1.0})
    noisy = Y + 3 * np.random.default_rng(0).normal(size=700)
    model.fit(X[:400], noisy[:400], X_val=X[400:], y_val=noisy[400:])
    assert model.best_iteration_ < model.n_iter_ < 300
    error = np.mean((model.predict(X[400:]) - noisy[400:]) ** 2) / 2
    assert_allclose(-model.validation_score_.max(), error)
    shorter = clone(model).set_params(max_iter=model.best_iteration_).fit(X[:400], noisy[:400])
    assert_array_equal(model.predict(X), shorter.predict(X))


def test_a_stretch_of_dropped_rounds_does_not_stop_the_fit():
    model = HistGBRegressor(**DART | {"max_iter": 80, "n_iter_no_change": 3})
    scores = model.fit(X[:400], Y[:400], X_val=X[400:], y_val=Y[400:]).validation_score_
    peaks = np.maximum.accumulate(scores)
    assert (peaks[3:20] == peaks[:17]).any()
    assert model.best_iteration_ > 60


@pytest.mark.parametrize("parameters", [{"cv": 3}, {"loss": "quantile", "quantile": 0.7}])
def test_held_out_rows_are_learnt_afterwards(parameters):
    model, sets = HistGBRegressor(scoring="r2", **DART | parameters), {"all": (X, Y)}
    resumed = clone(model).set_params(max_iter=6, warm_start=True).fit(X, Y)
    model.fit(X, Y, eval_sets=sets)
    assert_allclose(model.history_["all"]["r2"][model.best_iteration_], model.score(X, Y))
    assert_array_equal(resumed.set_params(max_iter=14).fit(X, Y).predict(X), model.predict(X))


def test_a_cluster_gives_the_same_model():
    model = HistGBRegressor(**DART | {"max_iter": 8})
    assert_same_model(fit_on_threads(model, X, Y), model.fit(X, Y))


def test_exports_and_explanations_have_the_final_values():
    model = HistGBRegressor(**DART).fit(X, Y)
    text, expected = to_lightgbm(model), model.predict(X)
    for served in lightgbm.Booster(model_str=text), from_lightgbm(text):
        assert_allclose(served.predict(X), expected, atol=1e-12)
    assert_allclose(np.ravel(run(model, X)), expected, atol=1e-12)


def test_a_damaged_record_is_refused():
    model = HistGBRegressor(**DART).fit(X, Y)
    model._dropout["dropped"][0] = 13
    with pytest.raises(ValueError, match="record of dropout"):
        saved(model).truncated(3)


def test_a_stage_predicts_only_the_rounds_that_it_changes(monkeypatch):
    model, n_trees = HistGBRegressor(**DART).fit(X, Y), []
    raw_scores = Forest.raw_scores

    def counted(forest, *rest):
        n_trees.append(forest.n_trees)
        return raw_scores(forest, *rest)

    monkeypatch.setattr(Forest, "raw_scores", counted)
    for n, stage in enumerate(model.staged_predict(X, offset=Y), 1):
        assert n == 14 or n_trees[-1] == 1 + model._dropout["n_dropped"][n - 1]
        assert_allclose(stage, model.truncated(n).predict(X, offset=Y), 0, 1e-13)
        stage[:] = np.nan


def test_a_restarted_booster_has_dropped_nothing(monkeypatch):
    again, train = [], Fit._train

    def train_twice(fit):
        state, booster = train(fit), fit._booster
        other = booster.restarted(booster._settings, booster.team)
        for _ in range(14):
            other.add_round()
        again.extend([other.forest(), len(booster.drops.by_round)])
        return state

    monkeypatch.setattr(Fit, "_train", train_twice)
    model = HistGBRegressor(**DART).fit(X, Y)
    assert_array_equal(again[0].values, model._model.forest.values)
    assert again[1] == 14
