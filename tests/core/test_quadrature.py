import numpy as np
import pytest

from gbdt_hist._core.predict import quadrature


@pytest.mark.parametrize("n_points", [8, 16, 512])
def test_a_rule_is_exact_below_twice_its_size(n_points):
    points, weights = quadrature.legendre_rule(n_points)
    degrees = np.arange(2 * n_points)
    np.testing.assert_allclose(points ** degrees[:, None] @ weights, 1 / (degrees + 1), rtol=1e-12)


def test_the_last_bits_of_scipys_roots_do_not_matter(monkeypatch):
    expected, (roots, _) = quadrature.legendre_rule(16), quadrature.roots_legendre(16)
    monkeypatch.setattr(quadrature, "roots_legendre", lambda _: (roots * (1 + 1e-15), None))
    np.testing.assert_array_equal(quadrature.legendre_rule(16), expected)
