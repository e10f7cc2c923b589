"""Several scores on several sets, `truncated` and `time_budget`."""

import io
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn.metrics import log_loss, make_scorer, mean_pinball_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

from gbdt_hist import HistGBClassifier, HistGBRanker, HistGBRegressor, load
from gbdt_hist._training import deadline
from gbdt_hist._training.boosting import Booster
from gbdt_hist.plotting import plot_learning_curve
from tests.cluster.threads import assert_same_model, fit_on_threads
from tests.problems import signal

X, Y = signal(900)
IS_HIGH, WEIGHTS = np.median(Y) < Y, 1.0 + np.arange(900) % 3
OLD, NEW = slice(600), slice(600, None)
SMALL = {"max_iter": 8, "max_leaf_nodes": 6, "n_jobs": 1}


def watched(**parameters):
    model = HistGBClassifier(**SMALL | {"scoring": ["roc_auc", "loss"]} | parameters)
    sets = {"_march $x$": (X[NEW], IS_HIGH[NEW], WEIGHTS[NEW])}
    return model.fit(X[OLD], IS_HIGH[OLD], eval_sets=sets)


def saved(model):
    file = io.BytesIO()
    model.save(file)
    return load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("parameters", [{}, {"early_stopping": True}, {"cv": 3}])
def test_a_watched_set_has_the_scores_of_the_stages_and_changes_nothing(parameters):
    model = watched(**parameters)
    scores, weights = model.history_["_march $x$"], {"sample_weight": WEIGHTS[NEW]}
    for n, stage in enumerate(model.staged_predict_proba(X[NEW]), 1):
        assert_allclose(scores["roc_auc"][n], roc_auc_score(IS_HIGH[NEW], stage[:, 1], **weights))
        assert_allclose(scores["loss"][n], -log_loss(IS_HIGH[NEW], stage, **weights))
    plain = HistGBClassifier(scoring="roc_auc", **SMALL | parameters).fit(X[OLD], IS_HIGH[OLD])
    assert_array_equal(model.predict_proba(X), plain.predict_proba(X))
    assert_array_equal(
        model.history_.get("validation", {}).get("roc_auc", []), plain.validation_score_
    )


@pytest.mark.parametrize("first", ["loss", "accuracy"])
def test_only_the_first_score_stops_the_fit(first):
    rounds = iter(range(10**6))
    model = HistGBClassifier(max_iter=99, learning_rate=0.5, early_stopping=True, scoring=first)
    alone = sklearn.clone(model).fit(X, IS_HIGH)
    model.set_params(scoring={"first": first, "rising": lambda *_: next(rounds)}).fit(X, IS_HIGH)
    assert model.n_iter_ < 99
    assert_same_model(model, alone)


def test_a_watched_set_includes_offsets_and_calibration():
    offset, model = X[:, 0], HistGBRegressor("quantile", quantile=0.9, **SMALL)
    sets = {"new": (X[NEW], Y[NEW], None, offset[NEW])}
    model.fit(X[OLD], Y[OLD], offset=offset[OLD], eval_sets=sets)
    expected = mean_pinball_loss(Y[NEW], model.predict(X[NEW], offset=offset[NEW]), alpha=0.9)
    assert_allclose(model.history_["new"]["loss"][model.best_iteration_], -expected)


def test_a_ranker_watches_queries():
    qid, model = np.arange(900) // 10, HistGBRanker(**SMALL)
    sets = {"new": (X[NEW], IS_HIGH[NEW], None, qid[NEW])}
    model.fit(X[OLD], IS_HIGH[OLD], qid=qid[OLD], eval_sets=sets)
    assert model.history_["new"]["loss"][-1] == model.score(X[NEW], IS_HIGH[NEW], qid=qid[NEW])


def test_the_history_is_saved_and_resumed():
    model = watched(scoring=["loss", make_scorer(roc_auc_score)], early_stopping=True)
    assert list(model.history_["train"]) == ["loss", "roc_auc_score"]
    for copy in saved(model), pickle.loads(pickle.dumps(model)):
        assert_equal(copy.history_, model.history_)
    resumed = saved(watched(max_iter=3, warm_start=True, early_stopping=True))
    sets = {"_march $x$": (X[NEW], IS_HIGH[NEW], WEIGHTS[NEW])}
    resumed.set_params(max_iter=8).fit(X[OLD], IS_HIGH[OLD], eval_sets=sets)
    assert_equal(resumed.history_, watched(early_stopping=True).history_)


def test_eval_sets_reach_the_fits_of_a_search():
    search = GridSearchCV(HistGBRegressor(**SMALL), {"max_depth": [2]}, cv=2)
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(X, Y, eval_sets={"new": (X[NEW], Y[NEW])})
    assert list(search.best_estimator_.history_) == ["train", "new"]


def test_the_bar_and_the_plot_show_every_score(capsys, monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)  # tqdm would cut the bar to that width.
    model = watched(verbose=1)
    last = model.history_["_march $x$"]["loss"][-1]
    assert f"_march $x$ loss={last:.6g}, train roc_auc=" in capsys.readouterr().err
    first, second = plot_learning_curve(model).figure.axes
    assert (first.get_ylabel(), second.get_ylabel()) == ("roc_auc", "Loss")
    assert [text.get_text() for text in first.get_legend().get_texts()] == [
        "training",
        "_march $x$",
    ]
    assert second.lines[1].get_ydata()[-1] == -last
    with pytest.raises(ValueError, match="scoring must be one of"):
        plot_learning_curve(model, scoring="f1")


@pytest.mark.parametrize(
    ("sets", "message"),
    [
        ([(X, Y)], "must be a dict"),
        ({"train": (X, Y)}, "other than 'train'"),
        ({"a": X}, r"eval_sets\['a'\] must be \(X, y\)"),
        ({"a": (X, Y[1:])}, r"eval_sets\['a'\].*899 rows"),
        ({"a": (X[:, 1:], Y)}, r"eval_sets\['a'\].*features"),
        ({"a": (None, None)}, r"eval_sets\['a'\]"),
    ],
)
def test_bad_sets_are_named(sets, message):
    with pytest.raises(ValueError, match=message):
        HistGBRegressor().fit(X, Y, eval_sets=sets)


@pytest.mark.parametrize("scoring", [[], ["r2", "r2"], ["r3"], {1: "r2"}, {"r2"}])
def test_bad_lists_of_scores_are_refused(scoring):
    with pytest.raises(ValueError, match="scoring"):
        HistGBRegressor(scoring=scoring).fit(X, Y)


def test_truncated_is_a_shorter_fit():
    model = watched()
    before, short, expected = model.predict_proba(X), saved(model.truncated(3)), watched(max_iter=3)
    assert_same_model(short, expected)
    assert_equal(short.history_, expected.history_)
    assert (short.n_iter_, short.best_iteration_) == (3, 3)
    assert_array_equal(model.predict_proba(X), before)
    assert_array_equal(
        short.set_params(warm_start=True).fit(X[OLD], IS_HIGH[OLD]).predict_proba(X), before
    )
    for n in 0, 9, 2.0, True:
        with pytest.raises(ValueError, match="n must be an int from 1 to best_iteration_=8"):
            model.truncated(n)


@pytest.fixture
def clock(monkeypatch):
    """A clock on which a round takes a second for each 900 rows."""
    clock, add_round = SimpleNamespace(now=0.0), Booster.add_round

    def timed_round(booster):
        clock.now += len(booster.rows) / 900
        add_round(booster)

    monkeypatch.setattr(Booster, "add_round", timed_round)
    monkeypatch.setattr(deadline, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    return clock


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"cv": TimeSeriesSplit(3)},
        {"loss": "quantile", "quantile": 0.5},
        {"max_iter": "auto", "learning_rate": "auto"},
        {"max_iter": "auto", "learning_rate": "auto", "cv": 3},
    ],
)
def test_the_whole_fit_ends_in_time_and_uses_it(clock, parameters):
    slow = {"max_iter": 10**6, "learning_rate": 0.01, "time_budget": 60, "random_state": 0}
    model = HistGBRegressor(**SMALL | slow | parameters).fit(X, Y)
    assert 45 < clock.now <= 60
    assert model.best_iteration_ >= 8


def test_a_budget_leaves_one_round_and_an_ample_one_changes_nothing():
    assert HistGBRegressor(time_budget=1e-9, cv=2).fit(X, Y).best_iteration_ == 1
    model = HistGBRegressor(**SMALL | {"max_iter": "auto", "random_state": 0})
    assert_same_model(sklearn.clone(model).fit(X, Y), model.set_params(time_budget=1e6).fit(X, Y))


def test_workers_end_in_the_same_round(clock):
    model = HistGBRegressor(**SMALL | {"max_iter": 10**6, "time_budget": 12, "cv": 3})
    assert fit_on_threads(model, X, Y).best_iteration_ < 12


def test_warnings_point_at_the_caller():
    with pytest.warns(UserWarning, match="No tree could be split") as caught:
        HistGBRegressor().fit(X[:9], Y[:9])
    assert caught[0].filename == __file__


def test_a_truncated_model_is_saved_without_the_target_statistics_of_later_rounds():
    levels = np.arange(900) % 90
    table, y = np.c_[IS_HIGH, levels], 4 * IS_HIGH + levels * 7 % 3
    model = HistGBRegressor(max_iter=5, learning_rate=1, max_depth=1, categorical_features=[1])
    short = model.fit(table, y).truncated(1)
    assert len(model._model.forest.ranks)
    assert_array_equal(saved(short).predict(table), next(model.staged_predict(table)))
