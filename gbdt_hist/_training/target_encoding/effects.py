"""Tests whether the levels of a column have an effect on the target, and estimates its size.

All arrays of sums are blocks by levels, with missing values as level 0. The rows of one block may
be copies of each other, so only agreement between different blocks counts as evidence.
"""

import numpy as np

from ..._core.common.threads import Team
from .slices import map_levels

# Standard errors that prove an effect. Noise passes about once in 700 tries.
_EFFECT_EVIDENCE = 3.0
# Standard errors that prove exclusion. A false alarm only drops statistics that are mostly noise.
_EXCLUSION_EVIDENCE = 2.0
# Bounds on the prior, in rows of median weight. Trees read only the order of the statistics, and a
# stronger prior gave no better order on real tables.
_MIN_PRIOR_ROWS, _MAX_PRIOR_ROWS = 0.01, 5.0


def find_priors(
    gradients: np.ndarray,
    hessians: np.ndarray,
    is_large: np.ndarray,
    row_hessian: float,
    team: Team,
) -> np.ndarray:
    """Per level, the prior: a hessian that shrinks its statistic to 0, infinite for no effect.

    Missing values, large levels and small levels are judged apart. So an effect of a few large
    customers gives rare ones no statistic. `row_hessian` is that of a row of median weight.
    """
    is_missing = np.arange(len(is_large)) == 0
    groups = [is_missing]
    if not _rows_exclude_each_other(gradients[:, 1:], hessians[:, 1:], team):
        groups += [is_large & ~is_missing, ~is_large & ~is_missing]
    (n_blocks,) = map_levels(
        lambda own: (np.count_nonzero(hessians[:, own], axis=0),), len(is_large), team
    )
    priors = np.full(len(is_large), np.inf)
    for group in groups:
        repeated = np.flatnonzero(group & (n_blocks > 1))
        if _has_effect(gradients, repeated, team):
            prior_rows = _noise_over_signal(gradients, hessians, repeated, team) / row_hessian
            priors[group] = row_hessian * min(max(prior_rows, _MIN_PRIOR_ROWS), _MAX_PRIOR_ROWS)
    return priors


def noise_share(prior: float, row_hessian: float) -> float:
    """The share of the variance that lies within levels of this prior. It is 1 at its bound."""
    return prior / (prior + row_hessian) if prior < _MAX_PRIOR_ROWS * row_hessian else 1.0


def _has_effect(gradients: np.ndarray, levels: np.ndarray, team: Team) -> bool:
    """Whether a level's blocks agree. Without an effect, their products have random signs."""

    def terms(part: slice) -> tuple[np.ndarray, ...]:
        own = gradients[:, levels[part]]
        squares = np.square(own)
        sums_of_squares = squares.sum(axis=0)
        return (
            np.square(own.sum(axis=0)) - sums_of_squares,
            np.square(sums_of_squares) - np.square(squares).sum(axis=0),
        )

    products, variance = (each.sum() / 2 for each in map_levels(terms, len(levels), team))
    return bool(variance > 0 and products > _EFFECT_EVIDENCE * np.sqrt(variance))


def _noise_over_signal(
    gradients: np.ndarray, hessians: np.ndarray, levels: np.ndarray, team: Team
) -> float:
    """The variance within levels over that between them, by a one-way analysis of variance."""

    def terms(part: slice) -> tuple[np.ndarray, ...]:
        own, weights = gradients[:, levels[part]], hessians[:, levels[part]]
        return (
            (np.square(own) / np.maximum(weights, 1)).T,
            np.square(own.sum(axis=0)) / weights.sum(axis=0),
            np.count_nonzero(weights, axis=0),
            weights.sum(axis=0),
        )

    by_block, by_level, n_filled, weight = map(np.sum, map_levels(terms, len(levels), team))
    noise = (by_block - by_level) / (n_filled - len(levels))
    signal = (by_level - noise * len(levels)) / weight
    return noise / signal if signal > 0 else np.inf


def _rows_exclude_each_other(gradients: np.ndarray, hessians: np.ndarray, team: Team) -> bool:
    """Whether a high target in one half of a level's rows means a low one in the other half.

    A customer leaves only once, and a race has one winner. A statistic of the level's other rows
    would then tell a training row's target, and mean the opposite on new rows.
    """

    def means_of_halves(part: slice) -> tuple[np.ndarray]:
        own, weights = (
            np.array([sums[::2, part].sum(axis=0), sums[1::2, part].sum(axis=0)])
            for sums in (gradients, hessians)
        )
        in_both = weights.all(axis=0)
        return ((own[:, in_both] / weights[:, in_both]).T,)

    means = map_levels(means_of_halves, gradients.shape[1], team)[0].T
    if means.size == 0:
        return False
    products = (means - means.mean(axis=1, keepdims=True)).prod(axis=0)
    return bool(products.sum() < -_EXCLUSION_EVIDENCE * np.sqrt(np.square(products).sum()))
