"""Weights and targets that dwarf all others.

They would set the base score far from every other row, and the rounds would be spent undoing it.
So the base score comes from clipped values, and only the trees see the true ones.
"""

import operator
from dataclasses import replace

import numpy as np

from .rows import Rows

#: Beyond this ratio, the other rows would be lost in the rounding of the extreme ones' sums.
MAX_RATIO = 1e12
# Up to this ratio to the usual values nothing is extreme, so heavy tails stay as they are.
_ORDINARY_RATIO = 1e4
# The share of the rows at each end that can be extreme. More are the data's own scale.
_TAIL_SHARE = 0.02
# The usual range is estimated on this many rows, of which 200 lie beyond each end.
_SAMPLED_ROWS = 10_000


def check_weights(rows: Rows) -> None:
    if rows.weights is None:
        return
    largest, usual = rows.greatest(rows.weights), _usual_weight(rows, rows.weights)
    if largest > MAX_RATIO * usual:
        raise ValueError(
            f"A weight is {largest / usual:.3g} times as large as {1 - _TAIL_SHARE:.0%} of the "
            f"others, which could not be learnt beside it. The limit is {MAX_RATIO:g} times. "
            "Clip sample_weight or class_weight."
        )


def with_clipped_weights(rows: Rows) -> Rows:
    """Takes normalized weights. A clipped weight is at most the number of rows."""
    if rows.weights is None or rows.greatest(rows.weights) <= (limit := _weight_limit(rows)):
        return rows
    clipped = min(_usual_weight(rows, rows.weights), rows.n_all)
    return replace(rows, weights=np.where(rows.weights > limit, clipped, rows.weights))


def with_clipped_targets(rows: Rows) -> Rows:
    """Nothing is clipped if there is an offset, since the offset may explain any target."""
    if rows.offset is not None:
        return rows
    own = list(rows.y)
    clipped = [_clip_target(rows, y) for y in own]
    return rows if all(map(operator.is_, clipped, own)) else replace(rows, y=np.array(clipped))


def has_extreme_weight(rows: Rows) -> np.ndarray:
    """A mask of the few rows that would decide a score alone. The weights have any unit."""
    if rows.weights is None:
        return np.zeros(len(rows), bool)
    return rows.weights > _weight_limit(rows) * _usual_weight(rows, rows.weights)


def _weight_limit(rows: Rows) -> float:
    """In median weights. Balanced class weights never reach this limit."""
    return max(rows.n_all, _ORDINARY_RATIO)


def _clip_target(rows: Rows, y: np.ndarray) -> np.ndarray:
    low, high = _usual_targets(rows, y)
    excess, width = max(low - rows.least(y), rows.greatest(y) - high), high - low
    if width == 0 or excess <= _ORDINARY_RATIO * width:
        return y
    if excess > MAX_RATIO * width:
        raise ValueError(
            f"Nearly all of y is between {low:g} and {high:g}, and could not be learnt beside a "
            f"value that lies {excess:.3g} outside. The limit is {MAX_RATIO:g} times that range. "
            "Drop or clip such values, or use loss='huber'. If the range is mere noise, round y."
        )
    usual = y.clip(low, high)
    return np.where(np.abs(y - usual) > _ORDINARY_RATIO * width, usual, y)


def _usual_weight(rows: Rows, weights: np.ndarray) -> float:
    return _usual_range(_sorted_sample(rows, weights))[1]


def _usual_targets(rows: Rows, y: np.ndarray) -> tuple[float, float]:
    """The range also covers the targets that differ from the median, like claims among zeros."""
    sample = _sorted_sample(rows, y)
    low, high = _usual_range(sample) if len(sample) else (0.0, 0.0)
    if low == high:
        return low, high
    other_low, other_high = _usual_range(sample[sample != sample[len(sample) // 2]])
    return min(low, other_low), max(high, other_high)


def _sorted_sample(rows: Rows, values: np.ndarray) -> np.ndarray:
    sample = values[rows.shard.sample(len(rows), _SAMPLED_ROWS)]
    return np.sort(rows.cluster.join(rows.without_missing(sample)))


def _usual_range(sample: np.ndarray) -> tuple[float, float]:
    n_outside = int(_TAIL_SHARE * len(sample))
    return float(sample[n_outside]), float(sample[-1 - n_outside])
