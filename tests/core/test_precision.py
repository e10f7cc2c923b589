"""Low precision must cost no accuracy against high precision, which is exact."""

import numpy as np
import pytest

from gbdt_hist import HistGBClassifier, HistGBRegressor
from gbdt_hist._core.common.exact_sums import exact_sum
from gbdt_hist._training import learner
from gbdt_hist._training.packing import high_precision_packing, low_precision_packing


def outliers(rng, X, y, weights):
    y[rng.choice(len(y), 5)] = 1e9
    weights[:] = 1


def weighted_outliers(rng, X, y, weights):
    y[rng.choice(len(y), 5)] = 1e9


def cluster_of_outliers(rng, X, y, weights):
    X[:, 4] = rng.random(len(y)) < 0.01
    y += 1e7 * X[:, 4]


def heavy_tails(rng, X, y, weights):
    y += rng.standard_t(1.5, len(y))


def one_huge_weight(rng, X, y, weights):
    weights[0] = 1e8


def heavy_cluster(rng, X, y, weights):
    X[:, 4] = heavy = rng.random(len(y)) < 0.01
    y[heavy], weights[heavy] = 1.0, 1e7


def spread_weights(rng, X, y, weights):
    weights[:] = rng.lognormal(sigma=4, size=len(y))


def signal(X):
    return X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * (X[:, 3] > 0)


def error(estimator, spoil, n_rows, seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(n_rows, 5)), rng.uniform(0.5, 2, n_rows)
    X[:, 4] = 0
    y = signal(X) + 0.3 * rng.normal(size=n_rows)
    spoil(rng, X, y, weights)
    test = rng.normal(size=(20_000, 5)) * [1, 1, 1, 1, 0]
    model = estimator(max_iter=40, learning_rate=0.4, early_stopping=False)
    if estimator is HistGBClassifier:
        return 1 - model.fit(X, y > 0, weights).score(test, signal(test) > 0)
    return np.median(np.abs(model.fit(X, y, weights).predict(test) - signal(test)))


@pytest.mark.parametrize("n_rows", [20_000, 70_000])
@pytest.mark.parametrize(
    ("estimator", "spoil"),
    [
        *((HistGBRegressor, spoil) for spoil in (outliers, weighted_outliers, heavy_tails)),
        (HistGBRegressor, cluster_of_outliers),
        *(
            (estimator, spoil)
            for estimator in (HistGBRegressor, HistGBClassifier)
            for spoil in (one_huge_weight, heavy_cluster, spread_weights)
        ),
    ],
)
def test_awkward_gradients_cost_no_accuracy(estimator, spoil, n_rows, monkeypatch):
    # One fit's error varies by 5%.
    fast = np.mean([error(estimator, spoil, n_rows, seed) for seed in range(4)])
    monkeypatch.setattr(learner, "MAX_ALWAYS_PRECISE_ROWS", np.inf)
    assert fast <= 1.07 * np.mean([error(estimator, spoil, n_rows, seed) for seed in range(4)])


@pytest.mark.parametrize("n_rows", [20_000, 70_000])
def test_ordinary_data_takes_low_precision(n_rows, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 5))
    y = signal(X) + rng.logistic(size=n_rows)
    monkeypatch.delattr(learner.TreeLearner, "_grow_high_precision")
    for model, target in ((HistGBRegressor(), y), (HistGBClassifier(), y > 0)):
        assert model.set_params(early_stopping=False).fit(X, target).n_iter_ == 100


@pytest.mark.parametrize("constant_hessian", [False, True])
@pytest.mark.parametrize("bits", range(1, 32))
def test_no_field_can_overflow(bits, constant_hessian):
    n_rows = 2**bits - 1

    def check(cells, count, gradient, hessian):
        assert count <= cells["count"]["mask"]
        assert gradient < cells["gradient"]["sign"]
        assert constant_hessian or hessian <= cells["hessian"]["mask"]
        for name in ("count", "hessian", "gradient"):
            assert cells[name]["mask"] < 2**52
            assert cells[name]["mask"] << cells[name]["shift"] < 2**64

    cells, gradient, hessian = low_precision_packing(n_rows, constant_hessian)
    for name, count in ("rows", cells["rows_per_flush"] or n_rows), ("sums", n_rows):
        check(cells[name], count, count * gradient, count * hessian)
    cells, gradient, hessian = high_precision_packing(n_rows, constant_hessian)
    check(cells["sums"], n_rows, gradient + n_rows, hessian + n_rows)


def test_exact_sum_does_not_depend_on_order():
    rng = np.random.default_rng(0)
    values = rng.normal(size=10_000) * 10.0 ** rng.integers(-5, 5, 10_000)
    assert exact_sum(values) == exact_sum(rng.permutation(values))
    assert exact_sum(values) == pytest.approx(values.astype(np.longdouble).sum(), rel=1e-13)
