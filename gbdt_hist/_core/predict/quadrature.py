"""Gauss-Legendre rules that have the same bits on every platform."""

import numpy as np
from scipy.special import roots_legendre

# Each iteration doubles the correct digits, from float32's to beyond float64's.
_NEWTON_ITERATIONS = 4


def legendre_rule(n_points: int) -> tuple[np.ndarray, np.ndarray]:
    """The points and weights on [0, 1]."""
    # SciPy's last bits depend on LAPACK, so they are dropped and found again by plain arithmetic.
    x = roots_legendre(n_points)[0].astype(np.float32).astype(np.float64)
    for _ in range(_NEWTON_ITERATIONS):
        lower, value = np.ones(n_points), x
        for degree in range(1, n_points):
            lower, value = value, ((2 * degree + 1) * x * value - degree * lower) / (degree + 1)
        derivative = n_points * (lower - x * value) / (1 - x * x)
        x = x - value / derivative
    return (1 + x) / 2, 1 / ((1 - x * x) * derivative * derivative)
