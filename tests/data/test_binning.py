import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from gbdt_hist import HistGBRegressor
from gbdt_hist._binning.edges import SAMPLE_ROWS, EdgeFinder, midway
from gbdt_hist._core.common.threads import Team
from gbdt_hist._core.data.bin_edges import sample_rows
from gbdt_hist._input.schema_inference import learn_schema
from tests.cluster.threads import assert_same_model, fit_on_threads

ONE_STEP = {"max_iter": 1, "learning_rate": 1, "l2_regularization": 0, "early_stopping": False}


def edges_of(values, weights=None, max_bins=255):
    _, table = learn_schema(values[:, None])
    with Team(1) as team:
        return EdgeFinder(weights, max_bins, 1, team).learn(table, np.zeros(1, np.int32)).values


def test_few_distinct_values_get_a_bin_each():
    values = np.array([3, -np.inf, 0.0, np.nan, 3, -0.0, 1e-300, np.inf])
    assert edges_of(values).tolist() == [-np.inf, 0, 1e-300, 3, np.inf]


@pytest.mark.parametrize("max_bins", [2, 10, 20])
def test_bins_are_quantiles(max_bins):
    values = np.random.default_rng(0).lognormal(size=max_bins * 20)
    np.testing.assert_array_equal(edges_of(values, max_bins=max_bins), np.sort(values)[19::20])


def test_a_common_value_leaves_the_other_bins_to_the_rest():
    values = np.concatenate([np.full(9000, 500.5), np.arange(1, 1001)])
    edges = edges_of(values, max_bins=101)
    counts = np.bincount(np.searchsorted(edges, values))
    assert (len(edges), counts.max(), np.sort(counts)[-2]) == (101, 9000, 13)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1000), max_bins=st.integers(2, 120))
def test_whole_weights_give_the_edges_of_repeated_rows(seed, max_bins):
    rng = np.random.default_rng(seed)
    values, weights = rng.zipf(1.2, 400) - 3.0, rng.integers(1, 7, 400)
    edges = edges_of(values, weights / np.median(weights), max_bins)
    np.testing.assert_array_equal(edges, edges_of(values.repeat(weights), None, max_bins))
    assert len(edges) <= max_bins


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.floats(allow_nan=False), min_size=2, max_size=2, unique=True).map(sorted))
def test_a_threshold_parts_its_neighbours(pair):
    below, above = np.array(pair)
    assert below <= midway(below, above) < above


@pytest.mark.parametrize("n_rows", [500, 2 * SAMPLE_ROWS])
def test_thresholds_lie_midway_between_training_values(n_rows):
    x = np.random.default_rng(0).normal(size=n_rows)
    model = HistGBRegressor(max_iter=5, early_stopping=False).fit(x[:, None], np.sin(3 * x))
    thresholds, x = model._model.forest.splits["threshold"], np.sort(x)
    thresholds = thresholds[thresholds != 0]
    above = np.searchsorted(x, thresholds)
    # The edges of a sample leave a margin for rounding errors.
    rtol = 1e-15 if n_rows < SAMPLE_ROWS else 1e-10
    np.testing.assert_allclose(thresholds, (x[above - 1] + x[above]) / 2, rtol=rtol)


@pytest.mark.parametrize("usual", [0.0, 7.0, np.nan])
def test_a_rare_flag_is_found_beyond_the_sample(usual):
    n_rows = 3 * SAMPLE_ROWS
    flagged = np.setdiff1d(np.arange(100), sample_rows(n_rows, 1 / 3))
    X, y = np.full((n_rows, 1), usual), np.zeros(n_rows)
    X[flagged], y[flagged] = 1, 1
    model = HistGBRegressor(**ONE_STEP)
    np.testing.assert_allclose(model.fit(X, y).predict(X[:100]), y[:100], atol=1e-9)


@pytest.mark.parametrize("n_rows", [3000, 2 * SAMPLE_ROWS])
def test_a_step_at_zero_is_fitted_exactly(n_rows):
    x = np.random.default_rng(0).normal(0.3, size=(n_rows, 1))
    model = HistGBRegressor(**ONE_STEP).fit(x, x[:, 0] > 0)
    np.testing.assert_allclose(model.predict([[-1e-9], [1e-9]]), [0, 1], atol=1e-9)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1000), max_bins=st.integers(16, 60), n_zeros=st.sampled_from([0, 1, 99]))
def test_signs_share_no_bin_and_no_bin_is_empty(seed, max_bins, n_zeros):
    rng = np.random.default_rng(seed)
    values = np.append(rng.normal(rng.uniform(-4, 4), size=200), np.zeros(n_zeros))
    edges = edges_of(values, max_bins=max_bins)
    bins = np.searchsorted(edges, values)
    assert len(set(zip(bins, np.sign(values), strict=True))) == len(set(bins)) == len(edges)
    assert len(edges) <= max_bins


def with_missed_values():
    """Columns of few values, each with one more on the same rows, all outside the sample."""
    n_rows, rng = 2 * SAMPLE_ROWS, np.random.default_rng(0)
    missed = np.setdiff1d(np.arange(0, n_rows, 2000), sample_rows(n_rows, 1 / 2))
    X = rng.choice([0, 0, 0, 0, 0, 0, 1, 3.0], (n_rows, 5)) + np.array([0, 0, 0, 1, 0])
    X[::7, 2], X[:, 4] = np.nan, rng.integers(255, size=n_rows)
    X[missed] = [9, 2, -np.inf, 0, 0.5]
    return X, missed


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_few_values_get_a_bin_each_though_the_sample_misses_some(container):
    X, _ = with_missed_values()
    with Team(2) as team:
        finder = EdgeFinder(None, 255, 20, team)
        found = finder.learn(learn_schema(container(X))[1], np.arange(5, dtype=np.int32))
    # The last column has no bin to spare.
    expected = [np.unique(x[~np.isnan(x)]) for x in X.T[:4]] + [np.arange(255)]
    assert found.lengths.tolist() == list(map(len, expected))
    np.testing.assert_array_equal(found.values, np.concatenate(expected))


def test_a_missed_value_is_learnt_on_one_machine_and_on_workers():
    X, missed = with_missed_values()
    X, y = X[:, 1:2], np.isin(np.arange(len(X)), missed)
    model = HistGBRegressor(**ONE_STEP).fit(X, y)
    np.testing.assert_allclose(model.predict([[1], [2], [3]]), [0, 1, 0], atol=1e-9)
    assert_same_model(fit_on_threads(HistGBRegressor(**ONE_STEP), X, y), model)


@pytest.mark.parametrize(("n_columns", "n_bins"), [(1, 61), (3000, 10)])
def test_a_rare_feature_gets_fewer_bins_only_in_a_wide_table(n_columns, n_bins):
    X = sparse.coo_array((np.arange(1.0, 61), (np.arange(60), [0] * 60)), (50_000, n_columns))
    with Team(1) as team:
        found = EdgeFinder(None, 255, 20, team).learn(learn_schema(X)[1], np.zeros(1, np.int32))
    assert found.lengths.tolist() == [n_bins]
