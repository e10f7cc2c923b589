import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.inspection import partial_dependence

from gbdt_hist import HistGBClassifier, HistGBRegressor
from tests.problems import REGRESSIONS, problem, pseudo_huber, signal


@pytest.mark.parametrize("task", REGRESSIONS)
@pytest.mark.parametrize("scale", [1e-12, 1e20])
@pytest.mark.parametrize("n_rows", [1000, 12_000])
def test_scale_of_y(task, scale, n_rows):
    data = problem(task, n_rows)
    parameters = {
        **{"early_stopping": True, "n_iter_no_change": 2, "max_iter": 60, "learning_rate": 0.4},
        **{"l2_regularization": 2.0, "monotonic_cst": {0: 1}, "max_leaf_nodes": 8},
    }
    plain, scaled = data.fit(**parameters), data._replace(y=data.y * scale).fit(**parameters)
    assert scaled.n_iter_ == plain.n_iter_
    assert_allclose(scaled.predict(data.X) / scale, plain.predict(data.X), atol=1e-6)


@pytest.mark.parametrize("task", REGRESSIONS[:4])
def test_shift_of_y(task):
    data = problem(task)
    data = data._replace(y=data.y + 1e9 - 1e9)
    plain, shifted = (data._replace(y=data.y + by).fit(early_stopping=True) for by in (0, 1e9))
    assert shifted.n_iter_ == plain.n_iter_
    assert_allclose(shifted.predict(data.X) - 1e9, plain.predict(data.X), atol=1e-4)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber"])
def test_ordinary_rows_are_learnt_beside_huge_targets(loss):
    X, y = signal(30_000)
    huge = np.arange(30_000) % 500 == 0
    # Squared error must follow the huge targets, and spares the rest only if X tells them apart.
    X[:, 4] = huge if loss == "squared_error" else X[:, 4]
    model = HistGBRegressor(loss, learning_rate=0.3, random_state=0).fit(X, np.where(huge, 1e9, y))
    assert model.score(X[~huge], y[~huge]) > 0.9


@pytest.mark.parametrize("loss", ["absolute_error", "quantile", "huber"])
def test_median_of_mostly_zeros_learns_steps_up_and_down(loss):
    X = np.random.default_rng(0).uniform(size=(3000, 2))
    y = np.select([X[:, 0] > 0.95, X[:, 0] > 0.8, X[:, 0] < 0.1], [5.0, 1.0, -3.0])
    model = HistGBRegressor(loss, quantile=0.5).fit(X, y)
    probes = [[0.05, 0.5], [0.5, 0.5], [0.9, 0.5], [0.98, 0.5]]
    assert_allclose(model.predict(probes), [-3, 0, 1, 5], atol=0.02)


def test_quantiles_cover_and_never_cross():
    (X, y), (X_test, y_test) = signal(8000, noise=1), signal(8000, seed=1, noise=1)
    quantiles = [0.1, 0.49, 0.5, 0.9]
    model = HistGBRegressor("quantile", quantile=quantiles, max_leaf_nodes=6).fit(X, y)
    predictions = model.predict(X_test)
    assert (np.diff(predictions) >= 0).all()
    assert_allclose((y_test[:, None] < predictions).mean(axis=0), quantiles, atol=0.025)
    assert model.set_params(quantile=[0.5]).fit(X, y).predict(X).shape == (8000, 1)


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_goss_keeps_the_coverage_of_a_quantile(quantile):
    (X, y), (X_test, y_test) = signal(10_000, noise=1), signal(10_000, seed=1, noise=1)
    plain, sampled = (
        HistGBRegressor("quantile", quantile=quantile, goss_a=top, random_state=0).fit(X, y)
        for top in (None, 0.2)
    )
    coverage = [(y_test < model.predict(X_test)).mean() for model in (plain, sampled)]
    assert coverage[1] == pytest.approx(coverage[0], abs=0.015)
    assert coverage[1] == pytest.approx(quantile, abs=0.04)


@pytest.mark.parametrize("task", REGRESSIONS)
def test_several_targets_equal_one_model_each(task):
    data = problem(task)
    targets = np.column_stack([data.y, 100 * data.y[::-1]])
    together, *alone = (
        data._replace(y=y).fit(early_stopping=False).predict(data.X) for y in (targets, *targets.T)
    )
    assert_array_equal(together.T, alone)


@pytest.mark.parametrize("task", ["squared_error", "targets"])
def test_callable_equals_the_built_in_loss(task):
    data, weights = problem(task), np.random.default_rng(0).uniform(size=1000)
    called = data.fit(weights, loss=lambda y, raw: (raw - y, np.ones_like(y)))
    assert_allclose(called.predict(data.X), data.fit(weights).predict(data.X), atol=1e-8)


@pytest.mark.parametrize("scale", [1e-6, 1e-30, 1e9])
def test_the_unit_of_a_callable_does_not_matter(scale):
    data = problem("callable")
    scaled = data.fit(loss=lambda y, raw: [scale * each for each in pseudo_huber(y, raw)])
    assert_allclose(scaled.predict(data.X), data.fit().predict(data.X), atol=1e-8)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda y, raw: raw - y, "pair"),
        (lambda y, raw: ((raw - y)[1:], 1), "shape"),
        (lambda y, raw: (raw - y, -1), "must be positive"),
        (lambda y, raw: (raw - y, 0), "must be positive"),
        (lambda y, raw: (raw * np.nan, 1), "not finite"),
        (lambda y, raw: (np.subtract(raw, y, out=raw), 1), "read-only"),
    ],
)
def test_faulty_callable(loss, message):
    with pytest.raises((ValueError, TypeError), match=message):
        HistGBRegressor(loss).fit(*signal(100))


def log_cosh(y, raw):
    return np.tanh(raw - y), 1 - np.tanh(raw - y) ** 2


def welsch(y, raw):
    bell = np.exp(-((raw - y) ** 2) / 2)
    return (raw - y) * bell, (1 - (raw - y) ** 2) * bell


@pytest.mark.parametrize(
    ("loss", "scale"), [(welsch, 1), (log_cosh, 30), (log_cosh, 1e6), (pseudo_huber, 1e3)]
)
def test_a_hessian_may_vanish_or_turn_negative_far_from_y(loss, scale):
    (X, y), (X_new, y_new) = signal(2000), signal(2000, seed=1)
    assert HistGBRegressor(loss).fit(X, scale * y).score(X_new, scale * y_new) > 0.9


def test_focal_loss():
    def focal(y, raw):
        def at(shift):
            margin = (2 * y - 1) * (raw + shift)
            return np.logaddexp(0, -margin) / (1 + np.exp(margin)) ** 2

        return (at(1e-3) - at(-1e-3)) / 2e-3, (at(1e-3) - 2 * at(0) + at(-1e-3)) / 1e-6

    X, y = signal(4000, noise=0.1)
    y = (y > 1) ^ (np.arange(4000) % 100 == 0)
    model = HistGBRegressor(focal).fit(X[:2000], y[:2000])
    usual = HistGBClassifier().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])
    assert np.mean((model.predict(X[2000:]) > 0) == y[2000:]) > usual - 0.01


def test_a_callable_with_a_link_takes_newtons_steps():
    def poisson(y, raw):
        return np.exp(raw) - y, np.exp(raw)

    data = problem("poisson")
    called, built_in = (data.fit(loss=loss, l2_regularization=0) for loss in (poisson, "poisson"))
    assert_allclose(np.exp(called.predict(data.X)), built_in.predict(data.X), rtol=1e-6)


def test_callable_may_be_flat_far_from_y():
    X, y = signal(1000)
    model = HistGBRegressor(lambda y, raw: ((raw - y).clip(-9, 9), np.abs(raw - y) < 9))
    assert model.fit(X, y + 1e4).score(X, y + 1e4) > 0.9


def test_huber_is_squared_error_within_delta():
    data = problem("huber")
    wide, squared = (
        data.fit(huber_delta=1e3, max_iter=1, learning_rate=1.0),
        problem("squared_error"),
    )
    expected = squared.fit(max_iter=1, learning_rate=1.0, l2_regularization=0).predict(data.X)
    assert_allclose(wide.predict(data.X), expected, atol=1e-9)


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_offset_is_the_log_of_exposure(loss):
    rng = np.random.default_rng(0)
    X, exposure = rng.integers(2, size=(9000, 1)), rng.uniform(0.5, 40, size=9000)
    counts = rng.poisson(exposure * np.where(X[:, 0], 0.6, 0.2))
    model = HistGBRegressor(loss).fit(X, counts, offset=np.log(exposure))
    assert_allclose(model.predict([[0], [1]]), [0.2, 0.6], rtol=0.03)
    assert_allclose(model.predict(X, offset=np.log(exposure)), model.predict(X) * exposure)
    with pytest.raises(ValueError, match="logarithm of an exposure"):
        model.fit(X, counts, offset=exposure * 365)


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
def test_log_link_does_not_diverge_on_a_heavy_tail(loss):
    X, y = signal(3000, noise=3)
    model = HistGBRegressor(loss, learning_rate=1.0, early_stopping=True, validation_fraction=None)
    assert (np.diff(model.fit(X, np.exp(2 * y)).train_score_) > 0).all()


def test_l1_and_least_gain_on_one_split():
    X, y = np.repeat([[0], [1]], 50, axis=0), np.repeat([-1.0, 1.0], 50)
    one_step = {"max_iter": 1, "learning_rate": 1.0, "l2_regularization": 0.0}

    def step(**parameters):
        return HistGBRegressor(**one_step, **parameters).fit(X, y).predict([[1]])[0]

    assert step(l1_regularization=10.0) == pytest.approx(0.8)
    assert step(l1_regularization=51.0) == 0
    assert step(min_split_gain=99.0) == pytest.approx(1)
    assert step(min_split_gain=101.0) == pytest.approx(0)


@pytest.mark.parametrize(
    ("parameters", "y", "message"),
    [
        ({"loss": "poisson"}, [1, -1, 2], "non-negative y, but it has -1"),
        ({"loss": "tweedie"}, [0, 0, 0], r"sum\(y\) > 0"),
        ({"loss": "gamma"}, [1, 0, 2], "strictly positive y, but it has 0"),
        ({"loss": "quantile"}, [1, 2, 3], "needs the parameter quantile"),
        ({"quantile": [0.9, 0.1]}, [1, 2, 3], "increasing sequence"),
        ({"loss": "quantile", "quantile": [0.1, 0.9]}, np.eye(3), "quantile.*several targets"),
        ({}, np.zeros((3, 4097)), "limit is 4096"),
        ({}, [1, np.nan, 3], "NaN"),
        ({}, [1, np.inf, 3], "infinity"),
        ({}, [1, 2], "inconsistent numbers"),
        ({"max_leaf_nodes": 2**20 + 1}, [1, 2, 3], "max_leaf_nodes"),
    ],
)
def test_refusals(parameters, y, message):
    model = HistGBRegressor(**parameters)
    with pytest.raises(ValueError, match=message):
        model.fit([[1], [2], [3]], y)
    assert vars(model) == vars(HistGBRegressor(**parameters))


@pytest.mark.parametrize("weights", [[1, np.nan, 1], [1, -1, 1], [0, 0, 0], [1, 1]])
def test_bad_weights(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        HistGBRegressor().fit([[1], [2], [3]], [1, 2, 3], weights)


def test_partial_dependence():
    X, y = signal(3000)
    found = partial_dependence(HistGBRegressor().fit(X, y), X[:300], [0], grid_resolution=9)
    assert np.polyfit(found["grid_values"][0], found["average"][0], 1)[0] == pytest.approx(
        1, abs=0.1
    )


@pytest.mark.parametrize("scale", [1e160, 1e-170])
def test_targets_whose_squares_leave_the_range_of_a_double_are_refused(scale):
    with pytest.raises(ValueError, match="largest size in y"):
        HistGBRegressor().fit([[0], [1]], [scale, -2 * scale])


def test_integer_parameters_of_any_type_and_size():
    X = np.arange(40_000.0)[:, None]
    narrow = {"min_samples_leaf": np.int8(5), "max_leaf_nodes": np.int8(9), "max_depth": np.int8(9)}
    model = HistGBRegressor(max_iter=1, max_cat_threshold=10**30, **narrow).fit(X, X[:, 0])
    assert len(np.unique(model.predict(X))) == 9
