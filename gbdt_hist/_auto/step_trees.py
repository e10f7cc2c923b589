"""A step function of one or two features, as a balanced tree."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from .._core.common.tree import LEAF, NO_RANKS, RANKED, SPLIT, Tree
from .ridge import ratio
from .steps import N_STEPS, Axis, Steps, level_axis


def step_tree(steps: Steps, effects: np.ndarray, totals: np.ndarray) -> Tree:
    """The tree that gives each code its effect.

    `totals` has three rows: each code's training rows, their hessians and their sample weights.
    """
    if steps.axes:
        return _balanced_tree(steps.axes, effects, totals)
    # Levels of about the same effect share a leaf. Those with almost no effect act as unseen
    # levels.
    width = np.ptp(effects) / N_STEPS or 1.0
    rounded, ranks = np.unique(np.rint(effects / width), return_inverse=True)
    sums = np.bincount(ranks, effects * totals[0])
    totals = np.array([np.bincount(ranks, each) for each in totals])
    values = np.where(rounded == 0, 0.0, sums / np.maximum(totals[0], 1))
    return _balanced_tree([level_axis(steps.features[0], ranks)], values, totals)


def _balanced_tree(axes: Sequence[Axis], values: np.ndarray, totals: np.ndarray) -> Tree:
    """A leaf for each of the `values`. Those of two axes are a table, row after row."""
    width = axes[-1].size
    start, middle, stop, left, right = _halvings(len(values), width)
    splits, ranks = np.zeros(len(middle), SPLIT), NO_RANKS
    row, column = np.divmod(middle, width)
    for axis, own, first_right in (axes[0], column == 0, row), (axes[-1], column > 0, column):
        if own.any():
            splits["feature"][own] = axis.feature
            splits["threshold"][own] = axis.thresholds[first_right[own] - 1]
            splits["missing_left"][own] = axis.missing < first_right[own]
            if axis.ranks is not None:
                splits["categorical"][own], splits["first_level"][own] = RANKED, len(ranks)
                ranks = np.append(ranks, axis.ranks)
    counts, hessians, _ = totals
    sums = np.zeros((3, len(values) + 1))
    np.cumsum([counts, hessians, hessians * values], axis=1, out=sums[:, 1:])
    below, above = sums[:, middle] - sums[:, start], sums[:, stop] - sums[:, middle]
    splits["left"], splits["right"] = left, right
    splits["count"], splits["weight"], _ = below + above
    difference = ratio(below[2], below[1]) - ratio(above[2], above[1])
    splits["gain"] = ratio(below[1], splits["weight"]) * above[1] * np.square(difference)
    leaves, order = np.zeros(len(values), LEAF), np.append(0, middle)
    leaves["value"] = values[order]
    leaves["count"], leaves["weight"], leaves["cover"] = totals[:, order]
    return Tree(splits, leaves, np.zeros(0, np.int32), ranks)


@lru_cache(maxsize=4 * N_STEPS)
def _halvings(n_leaves: int, width: int) -> np.ndarray:
    """Five rows, by split: the start, middle and stop of the leaves under it, and its children.

    The leaves are a table of this width, which is halved between its rows first.
    """
    nodes = [(0, n_leaves, 0)] if n_leaves > 1 else []
    splits = []
    for index, (start, stop, leaf) in enumerate(nodes):  # The list grows meanwhile.
        unit = width if stop - start > width else 1
        middle, children = (start + stop) // (2 * unit) * unit, []
        for child in (start, middle, leaf), (middle, stop, index + 1):
            is_leaf = child[1] - child[0] == 1
            children.append(~child[2] if is_leaf else len(nodes))
            nodes += [] if is_leaf else [child]
        splits.append((start, middle, stop, *children))
    return np.array(splits, np.int64).reshape(-1, 5).T
