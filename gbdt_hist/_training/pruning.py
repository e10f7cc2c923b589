"""Prunes the splits of a tree that noise explains."""

import random

import numpy as np

from .._core.common.tree import Tree
from .._core.grow.pruning import prune
from .penalties import Penalties

# A tree with fewer splits than this, half of the default size, was mostly pruned away.
_FEW_SPLITS = 15
# A large leaf holds at least 1/24 to 1/6 of the rows. The range varies where the root is split.
_LARGE_LEAF_SHARES = 1 / 24, 1 / 6


def large_leaf_share(round_index: int) -> float:
    """The least share of the rows in a leaf, if the last tree was mostly pruned away. Often 0."""
    generator = random.Random(round_index)
    return generator.uniform(*_LARGE_LEAF_SHARES) if generator.random() < 0.5 else 0.0


class Pruner:
    def __init__(self, min_samples_leaf: int, n_rows: int) -> None:
        self._min_samples_leaf, self._n_rows = min_samples_leaf, n_rows
        self._round_index, self._split_cost, self._known_share = 0, 0.0, 1.0

    def start_round(self, round_index: int, penalties: Penalties) -> None:
        """Subtrees whose splits gain less than the split cost on average will be pruned."""
        self._round_index, self._split_cost = round_index, penalties.split_cost
        self._known_share = penalties.known_share

    def min_samples_leaf(self, previous: Tree | None) -> int:
        """For the tree that follows `previous`, the last tree of the same output.

        A tree that is mostly pruned away barely changes the gradients, so the next tree would
        repeat it. Half of the time, that tree therefore gets large leaves. Its splits then lie
        near the middle of a feature, where they reveal interactions.
        """
        if not self._split_cost or previous is None or len(previous.splits) >= _FEW_SPLITS:
            return self._min_samples_leaf
        share = large_leaf_share(self._round_index)
        return max(self._min_samples_leaf, int(share * self._n_rows * self._known_share))

    def prune(self, tree: Tree, leaf_of_row: np.ndarray, bounds: np.ndarray) -> Tree:
        return prune(tree, self._split_cost, leaf_of_row, bounds) if self._split_cost else tree
