import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import log_loss

from gbdt_hist import HistGBClassifier, HistGBRegressor
from tests.cluster.threads import assert_same_model, fit_on_threads
from tests.core.engine import mixed_problem

EVEN = {"shares": (0.25, 0.5, 0.75), "owners": range(4)}


def wide_problem(n_rows, n_features):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_features), np.float32)
    signal = np.sin(X[:, :30]) @ rng.normal(size=30) + X[:, 0] * X[:, 1]
    return X, signal + rng.normal(size=n_rows) > 0


@pytest.mark.parametrize("by_label", [False, True])
def test_loss_is_within_half_a_percent_of_the_data_mode(by_label):
    X, y = wide_problem(40_000, 120)
    rows = np.argsort(y[:20_000], kind="stable") if by_label else np.arange(20_000)
    model = HistGBClassifier(max_iter=25, early_stopping=False, n_jobs=1)
    voted = fit_on_threads(model, X[rows], y[rows], "voting", **EVEN)
    model.fit(X[rows], y[rows])
    losses = [log_loss(y[20_000:], each.predict_proba(X[20_000:])) for each in (voted, model)]
    assert losses[0] < 1.005 * losses[1]


def test_traffic_does_not_grow_with_the_features():
    def bytes_for_two_trees(mode, n_features):
        X, y = wide_problem(1200, n_features)
        sent = []
        for rounds in (1, 3):
            model = HistGBClassifier(max_iter=rounds, max_depth=3, max_bins=32)
            links = fit_on_threads(model, X, y, mode, **EVEN).links
            sent.append(sum(link.n_bytes for link in links))
        return sent[1] - sent[0]

    voting = bytes_for_two_trees("voting", 2000)
    assert voting < 1.1 * bytes_for_two_trees("voting", 200)
    assert voting < 0.1 * bytes_for_two_trees("data", 2000)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("options", [{}, {"subsample": 0.6}, {"max_features": 0.5}], ids=str)
def test_one_voter_elects_the_best_split(store, options):
    """The other workers have no rows, so the vote must lead to the very model of one machine."""
    X, y = mixed_problem(12_000)
    model = HistGBRegressor(max_iter=4, categorical_features=[0, 1, 2], random_state=0, **options)
    voted = fit_on_threads(model, store(X), y, "voting", shares=(), owners=[2], top_k=3)
    assert_same_model(voted, model.fit(store(X), y))


def test_merged_sums_are_those_of_all_rows():
    X, y = mixed_problem(12_000)
    model = HistGBRegressor(
        max_iter=5, min_samples_leaf=50, categorical_features=[0, 1, 2], early_stopping=False
    )
    voted = fit_on_threads(model, X, y, "voting", top_k=5)
    assert voted._model.forest.leaves["count"].min() >= 50
    assert voted.score(X, y) > 0.99 * model.fit(X, y).score(X, y)
