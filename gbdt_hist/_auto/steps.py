"""Features discretised to a few dozen steps (coarse bins), on which the ridge regression is fitted.

A linear model of steps can be written as a forest. So prediction, SHAP and the exports need no
special case for it, and an extreme value has a bounded effect.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

#: Rounding a straight line to this many steps loses about 0.1% of its variance.
N_STEPS = 48
# The thresholds are quantiles of up to this many values, which bounds the time of sorting.
_SAMPLED_VALUES = 10_000


class Axis(NamedTuple):
    """How a tree finds the step of a feature's value."""

    feature: int
    #: The boundaries between consecutive steps.
    thresholds: np.ndarray
    #: The step of missing values.
    missing: int
    #: Of a categorical feature, the step of missing values, of each level and of unseen levels.
    ranks: np.ndarray | None = None

    @property
    def size(self) -> int:
        return len(self.thresholds) + 1


@dataclass(frozen=True)
class Steps:
    """One feature or a pair, with each row's step as a code."""

    features: tuple[int, ...]
    codes: np.ndarray
    #: By code, whether it has a coefficient of its own.
    is_free: np.ndarray
    #: Two numbers for each code, which each have a slope: its value and its rank, standardised.
    trends: np.ndarray
    #: Empty for a single categorical feature, whose levels are put in order by their effects.
    axes: tuple[Axis, ...] = ()


def level_axis(feature: int, ranks: np.ndarray) -> Axis:
    return Axis(feature, np.arange(ranks.max()), ranks[0], ranks.astype(np.uint8))


def level_steps(feature: int, levels: np.ndarray, is_free: np.ndarray) -> Steps:
    """The codes are for missing values, each level, and unseen levels."""
    return Steps((feature,), levels.astype(np.int32) + 1, is_free, np.zeros((2, len(is_free))))


def numeric_steps(feature: int, values: np.ndarray) -> Steps | None:
    """None if the feature has fewer than two values."""
    sample = values[:: len(values) // _SAMPLED_VALUES + 1]
    sample = np.sort(sample[np.isfinite(sample)])
    if len(sample) == 0 or sample[0] == sample[-1]:
        return None
    # The outermost steps are half as wide, since the values are furthest apart there.
    quantiles = sample[np.arange(1, 2 * N_STEPS, 2) * len(sample) // (2 * N_STEPS)]
    firsts, stops = (sample.searchsorted(quantiles, side) for side in ("left", "right"))
    # A value that fills a step gets one to itself, so that a rare flag is set apart from its 0.
    is_common = (stops - firsts) * N_STEPS > len(sample)
    bounds = np.unique(np.concatenate([[0, len(sample)], firsts[is_common], stops]))
    below, above = sample[bounds[1:-1] - 1], sample[bounds[1:-1]]
    middles = below / 2 + above / 2
    thresholds = np.where(middles < above, middles, below)
    ranks, shares = (bounds[:-1] + bounds[1:]) // 2, np.diff(bounds) / len(sample)
    trends = np.array([_standardised(each, shares) for each in (sample[ranks], ranks)])
    is_free, missing = np.zeros(len(ranks), bool), int(np.abs(trends[1]).argmin())
    if np.isnan(values).any():
        # Missing values come last, beyond an infinite threshold.
        thresholds, missing = np.append(thresholds, np.inf), len(ranks)
        is_free, trends = np.append(is_free, True), np.column_stack([trends, [0, 0]])
    codes = thresholds.searchsorted(values).astype(np.int32)
    return Steps((feature,), codes, is_free, trends, (Axis(feature, thresholds, missing),))


def _standardised(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    values = values / (np.abs(values).max() or 1.0)  # Squares must not overflow.
    values = values - (values * shares).sum()
    return values / (np.sqrt((values * values * shares).sum()) or 1.0)
