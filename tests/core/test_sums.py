import math

import numpy as np
import pytest

from gbdt_hist._core.common.exact_sums import exact_sum
from gbdt_hist._core.objective.losses import logarithm


@pytest.mark.parametrize("scale", [1e-290, 1e-12, 1.0, 3e9, 1e290])
def test_sum_is_accurate_and_free_of_order(scale):
    rng = np.random.default_rng(0)
    terms = rng.normal(size=5000) * rng.lognormal(sigma=5, size=5000) * scale
    assert exact_sum(terms) == pytest.approx(math.fsum(terms), rel=1e-13, abs=0)
    assert exact_sum(terms) == exact_sum(rng.permutation(terms))


def test_sum_of_nothing_and_of_terms_that_are_not_finite():
    assert exact_sum(np.empty(0)) == exact_sum(np.zeros(3)) == 0
    assert math.isnan(exact_sum(np.array([1.0, np.inf])))


def test_logarithm():
    values = [1.0, *np.geomspace(1e-300, 1e300, 501), *np.linspace(0.5, 2, 501)]
    np.testing.assert_allclose(list(map(logarithm, values)), np.log(values), rtol=1e-15)
