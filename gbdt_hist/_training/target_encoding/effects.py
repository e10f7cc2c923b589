"""Tests whether the levels of a column have an effect on the target, and estimates its size.

All arrays of sums are blocks by levels, with missing values as level 0. The rows of one block may
be copies of each other, so only agreement between different blocks counts as evidence.
"""

import numpy as np

# Standard errors that prove an effect. Noise passes about once in 700 tries.
_EFFECT_EVIDENCE = 3.0
# Standard errors that prove exclusion. A false alarm only drops statistics that are mostly noise.
_EXCLUSION_EVIDENCE = 2.0
# Bounds on the prior, in rows of median weight. Trees read only the order of the statistics, and a
# stronger prior gave no better order on real tables.
_MIN_PRIOR_ROWS, _MAX_PRIOR_ROWS = 0.01, 5.0


def find_priors(
    gradients: np.ndarray, hessians: np.ndarray, is_large: np.ndarray, row_hessian: float
) -> np.ndarray:
    """Per level, the prior: a hessian that shrinks its statistic to 0, infinite for no effect.

    Missing values, large levels and small levels are judged apart. So an effect of a few large
    customers gives rare ones no statistic. `row_hessian` is that of a row of median weight.
    """
    is_missing = np.arange(len(is_large)) == 0
    groups = [is_missing]
    if not _rows_exclude_each_other(gradients[:, 1:], hessians[:, 1:]):
        groups += [is_large & ~is_missing, ~is_large & ~is_missing]
    n_blocks = np.count_nonzero(hessians, axis=0)
    priors = np.full(len(is_large), np.inf)
    for group in groups:
        repeated = group & (n_blocks > 1)
        own_gradients = gradients[:, repeated]
        if _has_effect(own_gradients):
            prior_rows = _noise_over_signal(own_gradients, hessians[:, repeated]) / row_hessian
            priors[group] = row_hessian * min(max(prior_rows, _MIN_PRIOR_ROWS), _MAX_PRIOR_ROWS)
    return priors


def noise_share(prior: float, row_hessian: float) -> float:
    """The share of the variance that lies within levels of this prior. It is 1 at its bound."""
    return prior / (prior + row_hessian) if prior < _MAX_PRIOR_ROWS * row_hessian else 1.0


def _has_effect(gradients: np.ndarray) -> bool:
    """Whether a level's blocks agree. Without an effect, their products have random signs."""
    squares = np.square(gradients)
    sums_of_squares = squares.sum(axis=0)
    products = np.sum(np.square(gradients.sum(axis=0)) - sums_of_squares) / 2
    variance = np.sum(np.square(sums_of_squares) - np.square(squares).sum(axis=0)) / 2
    return bool(variance > 0 and products > _EFFECT_EVIDENCE * np.sqrt(variance))


def _noise_over_signal(gradients: np.ndarray, hessians: np.ndarray) -> float:
    """The variance within levels over that between them, by a one-way analysis of variance."""
    n_levels = gradients.shape[1]
    by_block = np.sum(np.square(gradients) / np.maximum(hessians, 1))
    by_level = np.sum(np.square(gradients.sum(axis=0)) / hessians.sum(axis=0))
    noise = (by_block - by_level) / (np.count_nonzero(hessians) - n_levels)
    signal = (by_level - noise * n_levels) / hessians.sum()
    return noise / signal if signal > 0 else np.inf


def _rows_exclude_each_other(gradients: np.ndarray, hessians: np.ndarray) -> bool:
    """Whether a high target in one half of a level's rows means a low one in the other half.

    A customer leaves only once, and a race has one winner. A statistic of the level's other rows
    would then tell a training row's target, and mean the opposite on new rows.
    """
    gradients, hessians = (
        np.array([sums[::2].sum(axis=0), sums[1::2].sum(axis=0)]) for sums in (gradients, hessians)
    )
    in_both = hessians.all(axis=0)
    if not in_both.any():
        return False
    means = gradients[:, in_both] / hessians[:, in_both]
    products = (means - means.mean(axis=1, keepdims=True)).prod(axis=0)
    return bool(products.sum() < -_EXCLUSION_EVIDENCE * np.sqrt(np.square(products).sum()))
