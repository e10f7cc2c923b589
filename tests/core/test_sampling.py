import numpy as np
import pytest

from gbdt_hist import HistGBClassifier, HistGBRegressor
from gbdt_hist._core.common.threads import Team
from gbdt_hist._core.objective.sampling import Sample
from gbdt_hist._training.sampling import MinimalVariance, OneSide, Uniform
from tests.core.engine import assert_same_forest, given_gradients, grow_tree, mixed_problem

METHODS = [Uniform(0.3), OneSide(0.2, 0.1), MinimalVariance(0.3)]
RNG = np.random.default_rng(0)
GRADIENT, HESSIAN = RNG.standard_t(3, 20_000) + 0.3, RNG.uniform(0.1, 1, 20_000)


def draw(method, seed, gradient=GRADIENT, threads=1):
    with Team(threads) as team:
        gradients = given_gradients(gradient, HESSIAN, team, sampled=True)
        return method.draw(Sample(gradients, team), gradients, seed, team)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("gradient", [GRADIENT, np.sign(GRADIENT)], ids=["spread", "tied"])
def test_sampled_sums_are_unbiased(method, gradient):
    factors = np.array([draw(method, seed, gradient) for seed in range(200)])
    assert (factors > 0).mean() == pytest.approx(0.3, rel=0.01)
    for values in (gradient, HESSIAN, gradient * (np.arange(20_000) < 500)):
        sums = factors @ values
        assert abs(sums.mean() - values.sum()) < 4 * sums.std() / np.sqrt(len(sums))


def test_goss_keeps_the_largest_gradients_and_weights_the_rest():
    factors = draw(OneSide(0.2, 0.1), 0)[np.argsort(-np.abs(GRADIENT))]
    assert (factors[:3900] == 1).all()
    assert np.unique(factors[4100:]).tolist() == [0, (1 - 0.2) / 0.1]


def test_minimal_variance_has_the_least():
    spread = [np.std([draw(method, seed) @ GRADIENT for seed in range(300)]) for method in METHODS]
    assert spread[2] < 0.9 * min(spread[:2])


@pytest.mark.parametrize("method", METHODS)
def test_the_sample_is_the_same_on_any_number_of_threads(method):
    np.testing.assert_array_equal(draw(method, 7), draw(method, 7, threads=3))
    assert not np.array_equal(draw(method, 7), draw(method, 8))


@pytest.mark.parametrize("max_leaves", [31, 100])
@pytest.mark.parametrize("method", METHODS)
def test_rows_outside_the_sample_reach_their_leaves(method, max_leaves):
    X, y = mixed_problem(20_000)
    tree, _ = grow_tree(X, y, HESSIAN, [0, 1, 2], 2, sampling=method, max_leaves=max_leaves)
    assert len(tree.leaves) == max_leaves
    assert tree.leaves["count"].sum() == 20_000


@pytest.mark.parametrize(
    "sampling",
    [
        {"goss_a": 0.2},
        {"goss_b": 0.2},
        {"subsample": 0.3},
        {"max_features": 0.3},
        {"subsample": 0.3, "subsample_method": "mvs"},
    ],
)
def test_sampled_fits_learn_and_follow_the_seed(sampling):
    X, y = mixed_problem(16_000)
    fits = [
        HistGBRegressor(max_iter=40, random_state=seed, **chosen).fit(X[:8000], y[:8000])
        for seed, chosen in ((0, sampling), (0, sampling), (1, sampling), (0, {}))
    ]
    assert_same_forest(fits[0], fits[1])
    assert not np.array_equal(fits[0].predict(X), fits[2].predict(X))
    assert fits[0].score(X[8000:], y[8000:]) > fits[3].score(X[8000:], y[8000:]) - 0.03


@pytest.mark.parametrize("sampling", [{"goss_a": 0.0, "goss_b": 1e-9}, {"subsample": 1e-9}])
def test_an_empty_sample_changes_nothing(sampling):
    X, y = mixed_problem(100)
    np.testing.assert_allclose(HistGBRegressor(**sampling).fit(X, y).predict(X), y.mean())


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({"goss_a": 0.1, "subsample": 0.5}, "GOSS.*subsample"), ({"goss_b": 0.9}, "goss_a . goss_b")],
)
def test_contradictions_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        HistGBClassifier(**parameters).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("categorical", [None, [0]])
def test_unseen_missing_values_follow_the_child_with_more_of_all_rows(categorical):
    rng = np.random.default_rng(0)
    x = (rng.random(5000) < 0.3) * 1.0
    y = 5 * x + np.where(x > 0, 20, 0.01) * rng.normal(size=5000)
    model = HistGBRegressor(goss_a=0.3, goss_b=0.05, categorical_features=categorical)
    usual, missing = model.fit(x[:, None], y).predict([[0], [np.nan]])
    assert missing == usual
