"""Bins in a feature's tails, and around values that differ only by rounding."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from gbdt_hist import HistGBRegressor
from gbdt_hist._binning.edges import SAMPLE_ROWS
from tests.cluster.threads import assert_same_model, fit_on_threads
from tests.data.test_binning import ONE_STEP, edges_of

STEPS = np.arange(3000)


def bins_of(values):
    return np.searchsorted(edges_of(values)[:-1], values)


@pytest.mark.parametrize("n_rows", [SAMPLE_ROWS, 2 * SAMPLE_ROWS])
def test_bins_get_finer_towards_both_ends(n_rows):
    shares = np.bincount(bins_of(np.random.default_rng(0).lognormal(size=n_rows))) / n_rows
    assert len(shares) == 255
    np.testing.assert_allclose(shares[12:-12], 1 / 237, rtol=0.2)
    for tail in shares[:11], shares[:-12:-1]:
        np.testing.assert_allclose(tail.cumsum(), 2 / 255 / 1.5 ** np.arange(11)[::-1], 0.15, 1e-4)


def test_a_small_table_spends_no_bins_on_its_tails():
    values = np.random.default_rng(0).lognormal(size=255 * 4)
    np.testing.assert_array_equal(edges_of(values), np.sort(values)[3::4])


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("share", [0.0007, 0.003])
def test_a_rule_on_the_most_extreme_rows_is_learnt(sign, share):
    x, new = np.random.default_rng(0).random((2, 60_000, 1))
    model = HistGBRegressor(**ONE_STEP).fit(sign * x, x[:, 0] < share)
    found, expected = model.predict(sign * new) > 0.5, new[:, 0] < share
    assert (found != expected).sum() < 0.3 * expected.sum()


def noisy_columns():
    """Pairs of a column with rounding errors, and the whole numbers that it stands for."""
    rng = np.random.default_rng(0)
    k, other = rng.integers(-20, 20, 3000), rng.integers(10_000, size=3000) / 10
    yield (k / 10 + other) - other, k
    yield ((k / 10 + other) - other) * 1e-50, k
    yield np.where(other < 500, k * 0.1, k / 10) + 1e6, k
    yield (
        np.append(k[2:] * (0.1 / other[2:].clip(1)) * other[2:].clip(1), [-np.inf, np.inf]),
        np.append(k[2:], [-99, 99]),
    )
    yield (0.1 + other) * (1 / (0.1 + other)), 0 * k + 1
    for hours in (STEPS % 24).astype("f4"), STEPS % 24, STEPS:
        for wave in np.sin, np.cos:
            yield wave(hours * np.pi / 12), np.rint(1000 * wave(STEPS * np.pi / 12))


@pytest.mark.parametrize(("values", "meant"), list(noisy_columns()))
def test_values_that_differ_by_rounding_share_a_bin(values, meant):
    np.testing.assert_array_equal(bins_of(values), np.unique(meant, return_inverse=True)[1])


@pytest.mark.parametrize(
    "values",
    [
        1.7e9 + STEPS[:100] / 1000,
        np.append(1.7e9 + STEPS[:100] / 10, 0),
        np.append(1e15 + STEPS[:100], 0),
        1_700_000_000_000_000_000 + 1000 * STEPS[:100],
        (1.7e9 + STEPS[:100]) * 1e-50,
        np.append(STEPS[:100] * 1e-13, -1),
        np.append(STEPS[:100] * 1e-50, -999),
        np.array([0, 0.5, 1e12, 2e12, 3e12]),
        np.append(STEPS[:100] / 7, 3e38),
        10.0 ** np.arange(-300, 1, 12),
        np.float32(40.7) + STEPS[:100].astype("f4") * np.spacing(np.float32(40.7)),
    ],
)
def test_small_differences_that_are_meant_stay_apart(values):
    assert len(edges_of(values)) == len(values)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.floats(), min_size=2, max_size=200), st.integers(2, 70))
def test_edges_rise_and_leave_no_bin_empty(values, max_bins):
    values = np.array(values)
    edges = edges_of(values, max_bins=max_bins)
    assert len(edges) <= max_bins
    assert (edges[1:] > edges[:-1]).all()
    if len(edges):
        assert set(np.searchsorted(edges, values[~np.isnan(values)])) == set(range(len(edges)))


@pytest.mark.parametrize("n_rows", [5000, 2 * SAMPLE_ROWS])
def test_no_threshold_rests_on_noise_in_any_container_or_on_workers(n_rows):
    rng = np.random.default_rng(0)
    # Few values, more values than bins, and mostly zeros.
    cents = rng.integers(-5, [9, 20_000, 900], (n_rows, 3))
    cents[:, 2] *= rng.random(n_rows) < 0.1
    other = rng.integers(1, 3, cents.shape) ** rng.integers(8, size=cents.shape) / 10
    X = (cents / 100 + other) - other
    X[:, 2] += np.where(rng.random(n_rows) < 0.05, np.sin(np.pi), 0)
    # The target would reward a split on the noise.
    y = np.sin(cents / [1, 900, 50]).sum(axis=1) + np.sign(X - cents / 100).sum(axis=1)
    weights, model = rng.integers(1, 4, n_rows), HistGBRegressor(max_iter=6, early_stopping=False)
    on_workers = fit_on_threads(model, X, y, sample_weight=weights)
    assert_same_model(model.fit(sparse.csr_array(X), y, weights), on_workers)
    assert_same_model(model.fit(X, y, weights), on_workers)
    for same in cents / 100, X.astype("f4"):
        np.testing.assert_array_equal(model.predict(same), model.predict(X))
