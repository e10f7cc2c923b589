import numpy as np
import pytest

from gbdt_hist._core.bin_mapping import MAX_EDGES, BinMapper
from tests.reference import kernels

pytestmark = pytest.mark.builds

HUGE = np.finfo(float).max
DRAWS = {
    "even": lambda rng, n: rng.uniform(-1, 1, n),
    "skewed": lambda rng, n: rng.lognormal(sigma=5, size=n),
    "long-lower-tail": lambda rng, n: -rng.lognormal(sigma=5, size=n),
    "any-size": lambda rng, n: rng.normal(size=n) * 10.0 ** rng.integers(-320, 308, n),
    "adjacent-doubles": lambda rng, n: 1 + rng.permutation(n) * 2.0**-52,
    "subnormal": lambda rng, n: (rng.permutation(n) - n // 2) * 5e-324,
    "infinite": lambda rng, n: np.append([-np.inf, np.inf], rng.normal(size=n))[:n],
    "widest": lambda rng, n: np.append([-HUGE, HUGE], rng.normal(size=n))[:n],
}


@pytest.mark.parametrize("n_values", [1, np.inf], ids=["without-grid", "with-grid"])
@pytest.mark.parametrize("kind", DRAWS)
def test_a_bin_counts_the_edges_below_the_value(probe, kind, n_values):
    rng = np.random.default_rng(0)
    sizes = [*range(10), 31, 32, 33, 100, MAX_EDGES, 0]
    edges = [np.unique(DRAWS[kind](rng, size)) for size in sizes]
    mapper = BinMapper(np.concatenate(edges), np.array([*map(len, edges)]), n_values)
    for feature, own in enumerate(edges):
        with np.errstate(over="ignore"):
            beside = [np.nextafter(own, -np.inf), np.nextafter(own, np.inf)]
        special = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, HUGE, -HUGE]
        values = rng.permutation(np.concatenate([own, *beside, special, DRAWS[kind](rng, 300)]))
        for found in probe.map_to_bins(mapper, feature, values):
            np.testing.assert_array_equal(found, kernels.map_to_bins(own, values))
