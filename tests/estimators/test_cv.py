"""Validation on whole groups, and on the last split of `cv`."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from scipy.signal import lfilter
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    GroupShuffleSplit,
    KFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gbdt_hist import HistGBClassifier, HistGBRanker, HistGBRegressor, load
from gbdt_hist._training.rows import Rows
from gbdt_hist._training.validation_split import Splitter
from tests.cluster.threads import assert_same_model, fit_on_threads


def panel(n_groups, seed, size=15):
    """Three constant columns identify a group, and each group has an effect of its own."""
    rng = np.random.default_rng(seed)
    groups = np.arange(n_groups).repeat(size)
    X = np.c_[rng.normal(size=(n_groups, 3))[groups], rng.normal(size=len(groups))]
    y = X[:, 3] + rng.normal(size=n_groups)[groups] + 0.2 * rng.normal(size=len(groups))
    return X, y, groups


X, Y, GROUPS = panel(60, 0)
SMALL = {"max_iter": 12, "max_leaf_nodes": 6, "n_jobs": 1}


def error(model, X, y):
    return np.mean((model.predict(X) - y) ** 2)


@pytest.mark.parametrize("max_iter", [200, "auto"])
def test_a_panel_stops_and_is_better_on_new_groups(max_iter):
    (X, y, groups), (X_new, y_new, _) = panel(150, 1), panel(300, 2)
    model = HistGBRegressor(max_iter=max_iter, early_stopping=True, random_state=0, n_jobs=1)
    at_random = sklearn.clone(model).fit(X, y)
    model.fit(X, y, groups=groups)
    assert model.best_iteration_ < at_random.best_iteration_ / 3
    assert error(model, X_new, y_new) < 0.95 * error(at_random, X_new, y_new)


def test_a_time_series_stops_and_is_better_on_later_dates():
    rng, day = np.random.default_rng(0), np.arange(4000) // 8
    slow = lfilter([0.3], [1, -0.95], rng.normal(size=(4, 500)))[:, day]
    X = np.c_[slow[:3].T, rng.normal(size=4000)]
    y = X[:, 3] + slow[3] + 0.3 * rng.normal(size=4000)
    at_random = HistGBRegressor(max_iter=200, early_stopping=True, n_jobs=1).fit(X[:2500], y[:2500])
    model = HistGBRegressor(max_iter=200, cv=TimeSeriesSplit(gap=80), n_jobs=1).fit(
        X[:2500], y[:2500]
    )
    assert model.n_iter_ < at_random.n_iter_ / 3
    assert error(model, X[2500:], y[2500:]) < 0.95 * error(at_random, X[2500:], y[2500:])


@pytest.mark.parametrize(
    ("cv", "splitter"),
    [
        (TimeSeriesSplit(3, gap=50, max_train_size=400), None),
        (GroupShuffleSplit(2, random_state=0), None),
        (list(KFold(4).split(X)), KFold(4)),
        ([(GROUPS < 40, GROUPS > 45)], None),
        (3, KFold(3)),
        (3, GroupKFold(3)),
    ],
)
def test_the_last_split_acts_as_x_val(cv, splitter):
    splitter = splitter or cv
    groups = GROUPS if "Group" in type(splitter).__name__ else None
    *_, (train, test) = splitter if isinstance(splitter, list) else splitter.split(X, Y, groups)
    expected = HistGBRegressor(**SMALL).fit(X[train], Y[train], X_val=X[test], y_val=Y[test])
    model = HistGBRegressor(cv=cv, early_stopping=True, **SMALL).fit(X, Y, groups=groups)
    assert_same_model(model, expected)


def test_an_int_keeps_the_shares_of_classes():
    model = HistGBClassifier(cv=3, **SMALL).fit(X, Y > 1)
    assert_same_model(model, HistGBClassifier(cv=StratifiedKFold(3), **SMALL).fit(X, Y > 1))


def test_the_default_stops_without_the_gap_and_then_learns_all_rows():
    frame = pd.DataFrame(X).assign(shop=pd.Categorical(np.arange(len(X)) % 100))
    frame.columns, y = list("abcde"), Y + np.arange(len(X)) % 100 / 30
    cv = [(np.arange(500), np.arange(700, 900))]
    model = HistGBRegressor(cv=cv, **SMALL).fit(frame, y)
    other_gap = HistGBRegressor(cv=cv, **SMALL).fit(frame, y + 50 * (np.arange(900) // 100 == 6))
    assert_array_equal(model.validation_score_, other_gap.validation_score_)
    on_all = HistGBRegressor(**SMALL | {"max_iter": model.best_iteration_}).fit(frame, y)
    assert_array_equal(model.predict(frame), on_all.predict(frame))


def test_a_class_of_the_latest_dates_does_not_end_the_fit():
    model, is_late = HistGBClassifier(cv=TimeSeriesSplit(3), **SMALL), np.arange(900) > 800
    assert model.fit(X, np.where(is_late, 2, X[:, 3] > 0)).best_iteration_ == 12
    with pytest.raises(ValueError, match=r"trains only on the classes \[False\]"):
        model.fit(X, is_late)


@pytest.mark.parametrize(
    ("loss", "y", "fault"),
    [
        ("squared_error", np.c_[Y, np.where(GROUPS > 50, Y, np.nan)], "no value of column 1 of y"),
        ("huber", np.where(GROUPS[:, None] > 40, np.nan, X), "targets are all missing"),
        ("poisson", 1.0 * (GROUPS > 50), "no positive value of y"),
    ],
)
def test_a_split_that_cannot_tell_is_named(loss, y, fault):
    with pytest.raises(ValueError, match=f"split by cv or groups .* {fault}"):
        HistGBRegressor(loss, cv=TimeSeriesSplit(3), **SMALL).fit(X, y)


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_a_target_of_one_group_is_learnt_whichever_groups_are_drawn(loss):
    groups, have_stopped = GROUPS // 12, set()
    for group in range(5):
        rare = np.where(groups == group, 5.0, np.nan if loss == "squared_error" else 0.0)
        model = HistGBRegressor(loss, **SMALL).fit(X, np.c_[np.abs(Y), rare], groups=groups)
        have_stopped.add(model.do_early_stopping_)
    assert have_stopped == {False, True}


def test_indices_count_rows_of_weight_zero():
    weights, cv = (np.arange(900) % 3 > 0) * 1.0, [(np.arange(600), np.arange(600, 900))]
    model = HistGBRegressor(cv=cv, early_stopping=True, **SMALL).fit(X, Y, weights)
    validation = {"X_val": X[600:], "y_val": Y[600:], "sample_weight_val": weights[600:]}
    expected = HistGBRegressor(**SMALL).fit(X[:600], Y[:600], weights[:600], **validation)
    assert_same_model(model, expected)


@pytest.mark.parametrize("seed", range(5))
def test_groups_stay_whole_and_give_each_class_to_both_sides(seed):
    groups = np.r_[np.zeros(1000, int), GROUPS + 1]
    labels = np.isin(groups, [7, 30]).astype(np.int32)
    table = HistGBRegressor(max_iter=1).fit(X, Y)._read(np.zeros((1900, 4))).whole
    split = Splitter(Rows(table=table, y=labels[None]), seed, True).hold_out_groups(groups, 0.2)
    assert not set(groups[split.training]) & set(groups[split.validation])
    assert set(labels[split.training]) == set(labels[split.validation]) == {0, 1}
    assert split.training[0]
    assert 10 <= len(set(groups[split.validation])) <= 14


def test_groups_may_be_text_or_dates():
    expected = HistGBRegressor(**SMALL).fit(X, Y, groups=GROUPS)
    for groups in [f"{each:02}" for each in GROUPS], pd.Series(pd.to_datetime(GROUPS, unit="D")):
        assert_same_model(HistGBRegressor(**SMALL).fit(X, Y, groups=groups), expected)


def test_both_are_inert_without_validation():
    expected = HistGBRegressor(early_stopping=False, **SMALL).fit(X, Y)
    model = HistGBRegressor(early_stopping=False, cv=3, **SMALL).fit(X, Y, groups=GROUPS)
    assert_same_model(model, expected)
    assert_same_model(HistGBRegressor(**SMALL).fit(X, Y, groups=np.zeros(900)), expected)


@pytest.mark.parametrize("cv", [None, 3, GroupKFold(3), TimeSeriesSplit(6)])
def test_a_ranker_keeps_queries_whole(cv):
    qid, grades = np.arange(900) // 5, (Y > 0) + (Y > 1) * 1
    groups = GROUPS if cv is None else None
    model = HistGBRanker(cv=cv, early_stopping=True, **SMALL)
    on_cluster = fit_on_threads(model, X, grades, qid=qid, groups=groups)
    assert_same_model(model.fit(X, grades, qid=qid, groups=groups), on_cluster)
    if isinstance(cv, TimeSeriesSplit):
        validation = {"X_val": X[775:], "y_val": grades[775:], "qid_val": qid[775:]}
        expected = HistGBRanker(**SMALL).fit(X[:775], grades[:775], qid=qid[:775], **validation)
        assert_same_model(model, expected)


@pytest.mark.parametrize(
    ("mode", "cv", "groups"),
    [("data", None, GROUPS), ("data", TimeSeriesSplit(gap=9), None), ("feature", 4, GROUPS)],
)
def test_a_cluster_gives_the_same_model(mode, cv, groups):
    model, weights = HistGBClassifier(cv=cv, **SMALL), np.arange(900) % 3
    on_cluster = fit_on_threads(model, X, Y > 0, mode, groups=groups, sample_weight=weights)
    assert_same_model(on_cluster, model.fit(X, Y > 0, weights, groups=groups))


def test_workers_agree_on_a_split_without_a_seed():
    fit_on_threads(HistGBRegressor(cv=ShuffleSplit(1), **SMALL), X, Y, "feature")


@pytest.mark.parametrize("is_routed", [False, True])
def test_groups_pass_through_pipelines_and_searches(is_routed):
    model = HistGBRegressor(cv=GroupKFold(3), **SMALL)
    search = GridSearchCV(
        make_pipeline(StandardScaler(), model),
        {"histgbregressor__max_depth": [None]},
        cv=GroupKFold(2),
        error_score="raise",
    )
    with sklearn.config_context(enable_metadata_routing=is_routed):
        search.fit(
            X, Y, groups=GROUPS, **({} if is_routed else {"histgbregressor__groups": GROUPS})
        )
    model.fit(StandardScaler().fit_transform(X), Y, groups=GROUPS)
    assert_same_model(search.best_estimator_[-1], model)


@pytest.mark.parametrize("loss", ["squared_error", "quantile"])
def test_a_warm_start_gives_one_longer_fit(loss):
    model = HistGBRegressor(loss, quantile=0.8, cv=TimeSeriesSplit(3), **SMALL)
    resumed = sklearn.clone(model).set_params(max_iter=4, warm_start=True).fit(X, Y)
    resumed = pickle.loads(pickle.dumps(resumed)).set_params(max_iter=12).fit(X, Y)
    assert_array_equal(resumed.predict(X), model.fit(X, Y).predict(X))


def test_a_file_keeps_the_name_of_a_splitter():
    model, file = HistGBRegressor(cv=TimeSeriesSplit(), **SMALL).fit(X, Y), io.BytesIO()
    model.save(file)
    loaded = load(io.BytesIO(file.getvalue()))
    assert_same_model(loaded, model)
    with pytest.raises(ValueError, match=r"TimeSeriesSplit.*set_params\(cv="):
        loaded.fit(X, Y)


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({"cv": GroupKFold()}, {}, "needs groups"),
        ({"cv": 3}, {"X_val": X, "y_val": Y}, "cv and X_val"),
        ({"cv": "time"}, {}, "'cv' parameter"),
        ({"cv": KFold().split(X)}, {}, "'cv' parameter"),
        ({"cv": []}, {}, "at least one split"),
        ({"cv": [([0, 1], [900])]}, {}, "does not index the 900 rows"),
        ({"cv": [([0, 1], [1])]}, {}, "row 1 on both"),
        ({"cv": [([0, 1], [])]}, {}, "no validation row"),
        ({"cv": 100}, {"groups": GROUPS}, "cv cannot split"),
        ({}, {"groups": GROUPS[1:]}, "groups has 899 rows"),
        ({}, {"groups": np.where(GROUPS, GROUPS, np.nan)}, "groups contains NaN"),
        ({"early_stopping": True}, {"groups": np.zeros(900)}, "groups"),
    ],
)
def test_bad_input_is_named(parameters, arguments, message):
    model = HistGBRegressor(**parameters)
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y, **arguments)
    assert not hasattr(model, "n_iter_")
