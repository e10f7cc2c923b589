"""The penalty that decays, small tables, calibrated quantiles, and max_iter="auto"."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris, load_wine, make_blobs
from sklearn.metrics import log_loss, mean_pinball_loss
from sklearn.model_selection import StratifiedKFold, cross_val_score

from gbdt_hist import HistGBClassifier, HistGBRanker, HistGBRegressor
from gbdt_hist._training import auto_rounds, boosting
from tests.problems import TASKS, problem, raw_scores, signal


def held_out_error(noise, seed=0, **settings):
    X, y = signal(4000, seed=1, noise=0)
    model = HistGBRegressor(random_state=0, **settings).fit(*signal(2000, seed, noise))
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def test_the_penalty_helps_on_noise_and_costs_little_without():
    assert held_out_error(3) < 0.98 * held_out_error(3, l2_regularization=0)
    # One ratio varies by 2%.
    ratios = [
        held_out_error(0, seed) / held_out_error(0, seed, l2_regularization=0)
        for seed in range(2, 14)
    ]
    assert np.mean(ratios) < 1.02


def test_the_penalty_lets_a_rare_class_be_learnt():
    X = np.random.default_rng(0).normal(size=(4000, 3))
    y = X[:, 0] > 2.4
    assert log_loss(y, HistGBClassifier().fit(X, y).predict_proba(X)) < 0.002


def test_separable_classes_are_not_split_beyond_certainty():
    X, y = make_blobs(2000, 8, centers=6, cluster_std=3.5, random_state=0)
    default, unbounded = (
        log_loss(y[600:], HistGBClassifier(**given).fit(X[:600], y[:600]).predict_proba(X[600:]))
        for given in ({}, {"min_hessian_leaf": 1e-3})
    )
    assert default < 0.95 * unbounded


@pytest.mark.parametrize("load", [load_iris, load_wine])
@pytest.mark.parametrize("max_iter", [100, "auto"])
def test_tiny_data(load, max_iter):
    model = HistGBClassifier(max_iter=max_iter, random_state=0)
    folds = StratifiedKFold(4, shuffle=True, random_state=0)
    assert cross_val_score(model, *load(return_X_y=True), cv=folds).mean() > 0.93


@pytest.mark.filterwarnings("error")
def test_a_table_too_small_to_split_warns_with_advice_that_works():
    (X, y), unseen = signal(39), signal(1000, seed=1)
    with pytest.warns(UserWarning, match=r"39 training rows.*min_samples_leaf=7\b") as caught:
        HistGBRegressor().fit(X, y)
    assert caught[0].filename == __file__
    assert HistGBRegressor(min_samples_leaf=7).fit(X, y).score(*unseen) > 0.4


def uneven_noise(n_rows, seed):
    X, y = signal(n_rows, seed, noise=0)
    return X, y + np.exp(X[:, 3] / 2) * np.random.default_rng(seed + 9).exponential(size=n_rows)


@pytest.mark.parametrize(
    ("n_rows", "settings"), [(600, {}), (600, {"max_iter": "auto"}), (4000, {}), (10_500, {})]
)
def test_quantiles_cover_new_rows(n_rows, settings):
    (X, y), (X_new, y_new), quantiles = uneven_noise(n_rows, 0), uneven_noise(9000, 1), [0.1, 0.97]
    model = HistGBRegressor("quantile", quantile=quantiles, random_state=0, **settings)
    found, plain = (
        model.set_params(early_stopping=choice).fit(X, y).predict(X_new).T
        for choice in ("auto", False)
    )
    assert_allclose((y_new <= found).mean(axis=1), quantiles, atol=0.025)
    for quantile, *both in zip(quantiles, found, plain, strict=True):
        losses = [mean_pinball_loss(y_new, each, alpha=quantile) for each in both]
        assert losses[0] < 1.03 * losses[1]


def test_an_upper_quantile_stays_above_a_mass_of_zeros():
    X, y = signal(6000)
    y = np.where(X[:, 0] > 0.5, np.ceil(np.exp(y)), 0)
    model = HistGBRegressor("quantile", quantile=0.9).fit(X[:3000], y[:3000])
    assert np.mean(y[3000:] <= model.predict(X[3000:]) + 0.01) > 0.87


def test_a_generator_seeds_the_fit():
    X, y = signal(200)
    first, same, other = (
        HistGBRegressor(max_iter=3, subsample=0.5, random_state=np.random.default_rng(seed))
        .fit(X, y)
        .predict(X)
        for seed in (0, 0, 1)
    )
    assert_array_equal(first, same)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("kind", [HistGBClassifier, HistGBRegressor, HistGBRanker])
@pytest.mark.parametrize("method", ["fit", "apply", "shap_values", "save"])
def test_a_wrong_argument_names_the_users_class(kind, method):
    with pytest.raises(TypeError, match=rf"^{kind.__name__}\.{method}\(\)"):
        getattr(kind(), method)(eval_set=None)


@pytest.mark.parametrize("noise", [0, 3])
def test_auto_beats_the_defaults(noise):
    assert held_out_error(noise, max_iter="auto") < 0.95 * held_out_error(noise)


@pytest.mark.parametrize("task", TASKS)
def test_auto_is_one_plain_fit_on_all_rows(task):
    data, weights = problem(task, 400), 1 + np.arange(400) % 3
    data.parameters["early_stopping"] = False  # It would calibrate quantiles.
    model = data.fit(weights, max_iter="auto", learning_rate=0.15, n_jobs=2)
    assert model.learning_rate_ == 0.15
    assert 7 < model.n_iter_ < 300  # Neither the shortest path nor the longest.
    if task == "classes":  # So few rows share their trees.
        data.parameters["multi_strategy"] = "shared_tree"
    plain = data.fit(weights, max_iter=model.n_iter_, learning_rate=0.15, max_features=0.35)
    assert_array_equal(raw_scores(model, data.X), raw_scores(plain, data.X))


@pytest.mark.parametrize("settings", [{}, {"loss": "absolute_error"}, {"goss_a": 0.3}])
def test_auto_stops_soon_on_noise(settings):
    X, y = np.split(np.random.default_rng(0).normal(size=(3000, 6)), [5], axis=1)
    model = HistGBRegressor(max_iter="auto", random_state=0, **settings).fit(X, y[:, 0])
    assert model.n_iter_ * model.learning_rate_ < 2


def test_auto_bins_once_and_ignores_the_scale_of_y(monkeypatch):
    calls, bin_table = [], boosting.bin_table
    monkeypatch.setattr(boosting, "bin_table", lambda *given: calls.append(1) or bin_table(*given))
    X, y = signal(500, noise=1)
    model = HistGBRegressor(max_iter="auto", random_state=0)
    expected = model.fit(X, y).predict(X)
    assert len(calls) == 1
    assert_allclose(model.fit(X, y * 1e-12).predict(X) * 1e12, expected, atol=1e-6)


def test_the_step_grows_with_the_rows_and_the_rounds_have_a_cap():
    assert [auto_rounds.learning_rate_for(n) for n in (100, 40_000, 10**7)] == [0.03, 0.05, 0.1]
    model = HistGBRegressor(max_iter="auto", learning_rate=1e-6, max_leaf_nodes=2)
    assert model.fit(*signal(100)).n_iter_ == 2000


def test_auto_stops_on_given_rows():
    (X, y), (X_val, y_val) = signal(500, noise=2), signal(500, seed=1, noise=2)
    model = HistGBRegressor(max_iter="auto", random_state=0).fit(X, y, X_val=X_val, y_val=y_val)
    assert len(model.validation_score_) == model.n_iter_ + 1 < 1000
    assert model.validation_score_.argmax() == model.n_iter_ - 67


@pytest.mark.filterwarnings("ignore:The number of unique classes", "ignore:No tree could be")
def test_auto_with_nothing_to_hold_out():
    X, y = signal(100)
    for model in (
        HistGBRegressor(max_iter="auto").fit(X[:1], y[:1]),
        HistGBRanker(max_iter="auto").fit(X, y > 0, qid=np.zeros(100, int)),
        HistGBClassifier(max_iter="auto", learning_rate=1).fit(X[:50], np.arange(50)),
    ):
        assert model.n_iter_ * model.learning_rate_ == pytest.approx(10, abs=0.03)


def test_auto_does_not_depend_on_early_stopping():
    X, y = signal(100)
    off, on = (
        HistGBRegressor(max_iter="auto", early_stopping=flag, random_state=0).fit(X, y)
        for flag in (False, True)
    )
    np.testing.assert_array_equal(off.predict(X), on.predict(X))


def test_auto_with_a_callable_loss_gives_advice_that_works():
    X, y = signal(100)
    model = HistGBRegressor(lambda y, raw: (raw - y, np.ones_like(y)), max_iter="auto")
    with pytest.raises(ValueError, match=r"scoring to a scorer.*leave out .*max_iter='auto'"):
        model.fit(X, y)
    assert model.set_params(scoring="r2").fit(X, y).score(X, y) > 0.3
    assert model.set_params(scoring="loss", max_iter=5, early_stopping=False).fit(X, y).n_iter_ == 5


def test_auto_refuses_what_it_cannot_honour():
    X, y = signal(100)
    model = HistGBRegressor(max_iter="auto", warm_start=True).fit(X, y)
    with pytest.raises(ValueError, match=r"warm_start.*max_iter='auto'"):
        model.fit(X, y)
