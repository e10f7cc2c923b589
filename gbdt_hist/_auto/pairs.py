"""Finds pairs of features whose combinations each have an effect, such as month and day.

Trees need two splits for each combination, and so take many rounds to learn a table of them.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from .ridge import ratio
from .steps import Axis, Steps, level_axis

# Only so many features are paired, since the time grows as their square.
_MAX_FEATURES = 16
_MAX_PAIRS = 3
# The most combinations of a pair (the leaves of its tree), and the fewest rows per combination.
_MAX_CELLS, _MIN_ROWS_PER_CELL = 800, 8
# A rank must fit in a byte.
_MAX_LEVELS = 255
# The z-score that a pair needs. Far fewer than one in a hundred pairs reach it by chance.
_MIN_EVIDENCE = 5.0
# Rows times outputs that the tests read, at most.
_MAX_TESTED = 40_000


def find_pairs(all_steps: Sequence[Steps], gradients: np.ndarray) -> list[Steps]:
    """The pairs with an effect on the pilot's `gradients`. `all_steps` is sorted by usefulness."""
    n_rows, n_outputs = gradients.shape
    tested = slice(None, None, n_rows * n_outputs // _MAX_TESTED + 1)
    gradients = gradients[tested].T
    gradients = ratio(gradients, np.abs(gradients).max(axis=1, keepdims=True))
    powers = np.array([gradients, np.square(gradients), np.square(np.square(gradients))])
    usable = [steps for steps in all_steps if steps.is_free.sum() < _MAX_LEVELS]
    found = []
    for (a, a_codes), (b, b_codes) in combinations(map(_with_axis, usable[:_MAX_FEATURES]), 2):
        if a.size * b.size <= min(_MAX_CELLS, n_rows // _MIN_ROWS_PER_CELL):
            evidence = _evidence(a_codes[tested] * b.size + b_codes[tested], powers)
            if evidence > _MIN_EVIDENCE:
                found.append((evidence, (a, b), a_codes, b_codes))
    found.sort(key=lambda pair: -pair[0])
    return [_pair_steps(*pair[1:]) for pair in found[:_MAX_PAIRS]]


def _with_axis(steps: Steps) -> tuple[Axis, np.ndarray]:
    """With each row's step. Levels without a coefficient share the step of unseen levels."""
    if steps.axes:
        return steps.axes[0], steps.codes
    ranks = steps.is_free.cumsum(dtype=np.int32) * steps.is_free
    return level_axis(steps.features[0], ranks), ranks[steps.codes]


def _evidence(codes: np.ndarray, powers: np.ndarray) -> float:
    """A z-score for how much the gradients of different rows in the same cell agree.

    Without an effect their products have random signs. Each cell has equal weight.
    """
    counts = np.maximum(np.bincount(codes), 1)
    sums, squares, fourths = ([np.bincount(codes, own) for own in each] for each in powers)
    products = ((np.square(sums) - squares) / counts).sum()
    variance = 2 * ((np.square(squares) - fourths) / (counts * counts)).sum()
    return products / np.sqrt(variance) if variance > 0 else 0.0


def _pair_steps(axes: tuple[Axis, Axis], first: np.ndarray, second: np.ndarray) -> Steps:
    codes, size = first * axes[1].size + second, axes[0].size * axes[1].size
    is_free = np.bincount(codes, minlength=size) > 0
    return Steps((axes[0].feature, axes[1].feature), codes, is_free, np.zeros((2, size)), axes)
