"""l2_regularization="auto", judged on new rows."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss, mean_tweedie_deviance, r2_score

from gbdt_hist import HistGBClassifier, HistGBRanker, HistGBRegressor
from tests.cluster.threads import assert_same_model, fit_on_threads
from tests.problems import signal

POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}


def noisy(loss, n_rows, seed=0, exposure=1.0):
    """Rare or heavy-tailed targets with a weak signal."""
    rng, (X, score) = np.random.default_rng(seed + 100), signal(n_rows, seed, noise=0)
    mean, sizes = exposure * np.exp(0.3 * score), rng.lognormal(0, 1.5, n_rows)
    counts = rng.poisson(0.06 * mean)
    return X, {"poisson": counts, "tweedie": counts * sizes, "gamma": mean * sizes}[loss]


def assert_as_good_as_a_constant(loss, y, predicted, constant):
    got, bound = (mean_tweedie_deviance(y, p, power=POWERS[loss]) for p in (predicted, constant))
    assert got < 1.02 * bound
    assert predicted.sum() == pytest.approx(constant.sum(), rel=0.15)


@pytest.mark.parametrize("loss", POWERS)
@pytest.mark.parametrize("n_rows", [300, 3000])
def test_noisy_targets_are_fitted_no_worse_than_by_their_mean(loss, n_rows):
    (X, y), (X_new, y_new) = noisy(loss, n_rows), noisy(loss, 10_000, seed=1)
    predicted = HistGBRegressor(loss).fit(X, y).predict(X_new)
    assert_as_good_as_a_constant(loss, y_new, predicted, np.full(10_000, y.mean()))


@pytest.mark.parametrize("as_offset", [False, True])
def test_rare_claims_with_exposures(as_offset):
    years = np.random.default_rng(0).lognormal(size=13_000)
    X, y = noisy("tweedie", 13_000, exposure=years)
    model, old, new = HistGBRegressor("tweedie"), slice(3000), slice(3000, None)
    if as_offset:
        model.fit(X[old], y[old], offset=np.log(years[old]))
    else:
        model.fit(X[old], (y / years)[old], years[old])
    constant = y[old].sum() / years[old].sum() * years[new]
    assert_as_good_as_a_constant("tweedie", y[new], model.predict(X[new]) * years[new], constant)


def test_one_claim_as_large_as_all_others_does_not_lift_the_pruning():
    (X, y), (X_new, y_new) = noisy("tweedie", 1000), noisy("tweedie", 10_000, seed=1)
    y[y.argmax()] = y.sum()
    predicted = HistGBRegressor("tweedie").fit(X, y).predict(X_new)
    constant = np.full(10_000, y.mean())
    got, bound = (mean_tweedie_deviance(y_new, p, power=1.5) for p in (predicted, constant))
    assert got < 1.02 * bound


@pytest.mark.parametrize("loss", POWERS)
@pytest.mark.parametrize("shape", ["steep", "checkerboard"])
def test_pruning_costs_nothing_on_a_clean_signal(loss, shape):
    X, score = signal(6000, noise=0.05)
    y = np.exp(1.5 * score if shape == "steep" else np.sign(X[:, 0] * X[:, 1]))
    y *= np.random.default_rng(1).gamma(20, size=6000)
    models = (HistGBRegressor(loss, l2_regularization=l2) for l2 in ("auto", 1.0))
    pruned, whole = (
        mean_tweedie_deviance(y[3000:], p, power=POWERS[loss])
        for p in (model.fit(X[:3000], y[:3000]).predict(X[3000:]) for model in models)
    )
    assert pruned < 1.1 * whole


@pytest.mark.parametrize(("n_rows", "choice"), [(4000, "auto"), (12_000, "auto"), (12_000, False)])
def test_pruning_finds_an_interaction_among_many_features(n_rows, choice):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows + 4000, 30))
    mean = np.where(X[:, 7] * X[:, 19] > 0, 3.0, 1.0)
    y = rng.poisson(mean)
    model = HistGBRegressor("poisson", early_stopping=choice).fit(X[:n_rows], y[:n_rows])
    assert r2_score(mean[n_rows:], model.predict(X[n_rows:])) > 0.5


def test_a_rare_class_keeps_its_share():
    X, score = signal(13_000)
    y = np.random.default_rng(1).random(13_000) < 0.006 * np.exp(0.3 * score)
    chances = HistGBClassifier().fit(X[:3000], y[:3000]).predict_proba(X[3000:])[:, 1]
    share = y[:3000].mean()
    assert chances.mean() == pytest.approx(share, rel=0.1)
    assert log_loss(y[3000:], chances) < 1.01 * log_loss(y[3000:], np.full(10_000, share))


def test_a_rare_class_that_a_rule_gives_is_learnt():
    X = signal(2000)[0]
    y = X[:, 0] > 2.2
    assert HistGBClassifier().fit(X, y).score(X, y) > 0.998


@pytest.mark.parametrize("max_leaves", [31, 100])
def test_pruned_trees_are_valid_monotone_and_the_same_everywhere(max_leaves):
    X, score = signal(9000)
    X[:, 3] = np.arange(9000) % 12
    y = np.random.default_rng(1).poisson(0.3 * np.exp(score / 2 + X[:, 3] % 3 / 3))
    model = HistGBRegressor(
        "poisson",
        max_iter=25,
        max_leaf_nodes=max_leaves,
        categorical_features=[3],
        monotonic_cst={0: 1},
        n_jobs=1,
    )
    shared = fit_on_threads(model, X, y)
    assert_same_model(shared, model.fit(X, y))
    forest, predicted = model._model.forest, model.predict(X)
    assert forest.levels.size
    assert len(forest.tree(24).leaves) < max_leaves
    # Each leaf's count is of the rows that the pruned tree sends there.
    assert model.expected_value_ == pytest.approx(np.log(predicted).mean())
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), predicted)
    assert (model.predict(X + np.eye(5)[0] / 2) >= predicted).all()
    assert_array_equal(model.set_params(n_jobs=3).fit(X, y).predict(X), predicted)


@pytest.mark.parametrize("weighted", [False, True])
def test_predictions_keep_the_mean_of_a_skewed_target(weighted):
    rng, (X, score) = np.random.default_rng(1), signal(2000)
    y, weights = np.exp(score) * rng.pareto(1.2, 2000), rng.random(2000) if weighted else None
    predicted = HistGBRegressor(max_iter=15).fit(X, y, weights).predict(X)
    assert_allclose(np.average(predicted, weights=weights), np.average(y, weights=weights))


def test_the_penalty_does_not_hold_back_a_ranker_of_few_queries():
    rng = np.random.default_rng(0)
    X, qid = rng.normal(size=(12_000, 15)), np.arange(12_000) // 100
    y = np.digitize(X.sum(axis=1) + rng.normal(size=12_000), [1, 3, 5, 7])
    auto, none = (
        HistGBRanker(l2_regularization=l2)
        .fit(X[:2000], y[:2000], qid=qid[:2000])
        .score(X[2000:], y[2000:], qid=qid[2000:])
        for l2 in ("auto", 0)
    )
    assert auto > none - 0.01


def test_many_small_classes_are_not_overfitted():
    rng = np.random.default_rng(0)
    X = rng.integers(60, size=(4000, 3))
    scores = 0.7 * rng.normal(size=(3, 60, 20))[range(3), X].sum(axis=1)
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    model = HistGBClassifier(categorical_features=[0, 1, 2]).fit(X[:2000], y[:2000])
    assert log_loss(y[2000:], model.predict_proba(X[2000:])) < np.log(20)
