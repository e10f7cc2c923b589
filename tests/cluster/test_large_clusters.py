"""Many workers, both ways of merging histograms, and every kind of model in every mode."""

import copy

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from gbdt_hist import HistGBClassifier, HistGBRegressor
from gbdt_hist._core.grow import exchange
from tests.cluster.test_same_model import SMALL, check
from tests.cluster.threads import assert_same_model, fit_on_threads
from tests.core.engine import mixed_problem
from tests.problems import signal


@pytest.fixture(params=["data", "reduce-scatter", "feature"])
def mode(request, monkeypatch):
    if request.param != "reduce-scatter":
        return request.param
    monkeypatch.setattr(exchange, "MAX_ALL_REDUCED_SLOTS", 0)
    return "data"


@pytest.mark.parametrize("n_workers", [8, 11, 16])
def test_many_workers(n_workers, mode):
    cuts = {"shares": np.linspace(0, 1, n_workers + 1)[1:-1] ** 2, "owners": range(n_workers)}
    model = HistGBRegressor(**SMALL, categorical_features=[0, 1, 2])
    check(model, *mixed_problem(2000), mode, cuts)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("share", [0.1, 0.6])
def test_columns_drawn_for_each_tree(store, share, mode):
    X, y = mixed_problem(2000)
    X = np.column_stack([X, np.random.default_rng(0).normal(size=(2000, 30))])
    model = HistGBRegressor(**SMALL, categorical_features=[0, 1, 2], max_features_per_tree=share)
    check(model, store(X), y, mode)


def cases():
    X, y = signal(1200)
    frame = (
        pd.DataFrame(X)
        .add_prefix("x")
        .assign(
            day=pd.Timestamp("2024") + pd.to_timedelta((y * 40).round(), "D"),
            note=[
                f"{'good' if each > 0 else 'bad'} item no {i} of many" for i, each in enumerate(y)
            ],
        )
    )
    targets = np.column_stack([y, np.where(X[:, 0] > 1, np.nan, X[:, 1])])
    shared = HistGBClassifier(**SMALL, multi_strategy="shared_tree")
    model = HistGBRegressor
    return {
        "shared trees": (shared, X, np.digitize(y, [-1, 0, 1]), {}),
        "linear leaves": (model(**SMALL, linear_leaves=True), X, y, {}),
        "dropout": (model(**SMALL, dropout_rate=0.5), X, y, {}),
        "many bins": (model(**SMALL, max_bins=1000), X, y, {}),
        "columns a tree": (model(**SMALL, max_features_per_tree=0.6), X, y, {}),
        "derived features": (model(**SMALL), frame, y, {}),
        "groups": (model(**SMALL, early_stopping=True), X, y, {"groups": np.arange(1200) % 40}),
        "watched sets": (model(**SMALL), X, y, {"eval_sets": {"new": (X, -y)}}),
        "time budget": (model(**SMALL, time_budget=1000), X, y, {}),
        "missing targets": (model(**SMALL), X, targets, {}),
    }


CASES = cases()


@pytest.mark.parametrize("name", CASES)
def test_kinds_of_model(name, mode):
    model, X, y, arguments = CASES[name]
    together, alone = check(model, X, y, mode, **arguments)
    np.testing.assert_equal(together.history_, alone.history_)


@pytest.mark.parametrize("name", CASES)
def test_kinds_of_model_by_vote(name):
    model, X, y, arguments = CASES[name]
    alone = copy.copy(model).fit(X, y, **arguments)
    one_voter = fit_on_threads(model, X, y, "voting", (), [2], top_k=1, **arguments)
    assert_same_model(one_voter, alone)
    voted = fit_on_threads(model, X, y, "voting", top_k=1, **arguments)
    assert len(voted._model.forest.splits) > 0.8 * len(alone._model.forest.splits)
