"""Tells whether the rows of a leaf still share an error that is far beyond chance.

Held-out rows cannot judge an effect that only a few rows show: either none of those rows is held
out, or too few are left to fill a leaf. The training rows can, if the effect is strong.
"""

import numpy as np

from .._core.common.cluster import Cluster

# In standard errors of a leaf's mean gradient. The best leaf of a tree on pure noise has about 5.
_MIN_T_STATISTIC = 10.0
# Gradients are rounded to integers up to this size, so that the sums of their squares are exact.
_GRADIENT_LEVELS = 2**10


def has_underfitted_leaf(
    gradients: np.ndarray, leaf_of_row: np.ndarray, n_leaves: int, cluster: Cluster
) -> bool:
    """A t-test of each leaf's mean gradient.

    The variance is the larger of the leaf's own, so that one outlier is not significant, and that
    of all rows, so that a leaf which happens to hold only one class is not.
    """
    largest = cluster.max(float(np.abs(gradients).max(initial=0)))
    if largest == 0:
        return False
    rounded = np.rint(gradients / largest * _GRADIENT_LEVELS)
    by_leaf = [np.bincount(leaf_of_row, each, n_leaves) for each in (None, rounded, rounded**2)]
    counts, sums, squares = cluster.sum(np.array(by_leaf, np.int64)).astype(np.float64)
    own_variation = squares - sums**2 / np.maximum(counts, 1)
    usual_variation = counts * max(squares.sum() / counts.sum(), 1.0)
    return bool((sums**2 > _MIN_T_STATISTIC**2 * np.maximum(own_variation, usual_variation)).any())
