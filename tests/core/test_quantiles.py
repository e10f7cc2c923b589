import numpy as np
import pytest

from gbdt_hist._core.common.threads import Team
from gbdt_hist._core.common.tree import LEAF
from gbdt_hist._core.grow.quantiles import LineSearch, weighted_quantile


def slow_quantile(values, repeats, quantile):
    return np.quantile(np.repeat(values, repeats), quantile, method="averaged_inverted_cdf")


@pytest.mark.parametrize("quantile", [1e-20, 0.125, 0.5, 0.75, 1 - 1e-16])
def test_quantile_equals_that_of_repeated_values(quantile):
    rng = np.random.default_rng(0)
    for size in [*range(1, 40), 1000]:
        for values in (rng.normal(size=size), rng.integers(3, size=size), np.arange(size)):
            repeats = rng.integers(1, 4, size=size)
            expected = slow_quantile(values, repeats, quantile), slow_quantile(values, 1, quantile)
            found = [weighted_quantile(values, w, quantile) for w in (repeats / 3, None)]
            np.testing.assert_allclose(found, expected, rtol=1e-14)


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("delta", [0, 0.7])
def test_line_search(n_threads, weighted, delta):
    rng = np.random.default_rng(0)
    leaf_of_row = rng.geometric(0.4, size=30_000).clip(max=12).astype(np.int32) - 1
    y, scores = rng.standard_cauchy(size=(2, 30_000))
    repeats = rng.integers(1, 5 if weighted else 2, size=30_000)
    leaves = np.zeros(12, LEAF)
    with Team(n_threads) as team:
        search = LineSearch(leaf_of_row, 20, repeats / 7 if weighted else None, team)
        search.fit(leaves, y, scores, 0.25, delta)
    for leaf, value in enumerate(leaves["value"]):
        residuals = np.repeat((y - scores)[leaf_of_row == leaf], repeats[leaf_of_row == leaf])
        expected = slow_quantile(residuals, 1, 0.5 if delta else 0.25)
        expected += np.clip(residuals - expected, -delta, delta).mean()
        assert value == pytest.approx(expected, rel=1e-11)
