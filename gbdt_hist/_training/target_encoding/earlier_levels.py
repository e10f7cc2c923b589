"""What the new trees of a warm start do with the levels of the earlier model.

The earlier trees have learnt those levels, and predict all others as unseen. So the new trees must
correct the two groups differently, and must not give an earlier level that the new rows lack the
correction that is meant for new levels.

Arrays by entry have one item for missing values and then one for each level.
"""

from typing import NamedTuple

import numpy as np

from ..._core.common.tree import LISTED, Tree
from ..._model.forest import Forest

# The largest earlier levels that vote on a split. More would only cost time.
_MAX_VOTERS = 256


class EarlierLevels(NamedTuple):
    """Of one column."""

    #: By entry, whether the earlier model knew it.
    is_earlier: np.ndarray
    #: By entry, its number of new rows.
    counts: np.ndarray

    @property
    def absent(self) -> np.ndarray:
        """The earlier entries that the new rows lack."""
        return np.flatnonzero(self.is_earlier & (self.counts == 0))

    @property
    def present(self) -> np.ndarray:
        """The earlier levels that the new rows hold, as entries."""
        return np.flatnonzero(self.is_earlier[1:] & (self.counts[1:] > 0)) + 1

    def ranks(self) -> np.ndarray | None:
        """A ranking that tells earlier levels from new ones, if the new rows hold both."""
        if len(self.present) == 0 or self.is_earlier[1:].all():
            return None
        ranks = np.append(self.is_earlier, False).astype(np.uint8) + 1
        ranks[0] += 2 * (self.counts[0] > 0 and not self.is_earlier[0])
        return ranks

    def follow_majority(self, forest: Forest, column: int) -> Forest:
        """At the column's Fisher splits, absent levels go where most earlier levels' rows go."""
        absent, present = self.absent, self.present
        if len(absent) == 0 or len(present) == 0:
            return forest
        voters = present[np.argsort(-self.counts[present], kind="stable")[:_MAX_VOTERS]]
        trees = map(forest.tree, range(forest.n_trees))
        placed = [
            _place(tree, column, absent - 1, voters - 1, self.counts[voters]) for tree in trees
        ]
        return Forest.from_trees(forest.base_score, placed)


def _place(
    tree: Tree, column: int, absent: np.ndarray, voters: np.ndarray, votes: np.ndarray
) -> Tree:
    """`absent` and `voters` are level codes, with -1 for missing values."""
    splits, lists = tree.splits.copy(), [tree.levels[:0]]
    votes_at = {0: votes}  # By node, the votes of the levels that can reach it.
    for index, split in enumerate(splits):
        votes_at[split["left"]] = votes_at[split["right"]] = votes = votes_at[index]
        if split["categorical"] != LISTED:
            continue
        listed = tree.levels[split["first_level"] :][: split["n_levels"]]
        if split["feature"] == column:
            left_votes = votes * np.isin(voters, listed)
            votes_at[split["left"]], votes_at[split["right"]] = left_votes, votes - left_votes
            goes_left = 2 * left_votes.sum() > votes.sum()
            if absent[0] < 0:
                split["missing_left"] = goes_left
            if goes_left:
                listed = np.union1d(listed, absent[absent >= 0]).astype(np.int32)
        split["first_level"], split["n_levels"] = sum(map(len, lists)), len(listed)
        lists.append(listed)
    return tree._replace(splits=splits, levels=np.concatenate(lists))
