"""The fitted model: trees in flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._core.predict import add_leaf_values
from .._core.threads import Team
from .._core.tree import LEAF, SPLIT, Tree
from .._data.table import Table


@dataclass(frozen=True, eq=False)
class Forest:
    """Tree `t` adds to output `t % n_outputs`. The fields of a tree are described in tree.pxd."""

    #: Per output, the raw score before any tree.
    base_score: np.ndarray
    splits: np.ndarray
    leaves: np.ndarray
    levels: np.ndarray
    #: Where each tree starts, and the last one ends. A tree has one more leaf than splits.
    split_offsets: np.ndarray
    level_offsets: np.ndarray

    @classmethod
    def from_trees(cls, base_score: np.ndarray, trees: Sequence[Tree]) -> "Forest":
        return cls(
            base_score=base_score,
            splits=_join([tree.splits for tree in trees], SPLIT),
            leaves=_join([tree.leaves for tree in trees], LEAF),
            levels=_join([tree.levels for tree in trees], np.dtype(np.int32)),
            split_offsets=np.cumsum([0, *(len(tree.splits) for tree in trees)], dtype=np.int64),
            level_offsets=np.cumsum([0, *(len(tree.levels) for tree in trees)], dtype=np.int64),
        )

    @property
    def n_outputs(self) -> int:
        return len(self.base_score)

    @property
    def n_trees(self) -> int:
        return len(self.split_offsets) - 1

    @property
    def n_rounds(self) -> int:
        return self.n_trees // self.n_outputs

    def tree(self, index: int) -> Tree:
        start, stop = self.split_offsets[index : index + 2]
        return Tree(
            self.splits[start:stop],
            self.leaves[start + index : stop + index + 1],
            self.levels[self.level_offsets[index] : self.level_offsets[index + 1]],
        )

    def rounds(self, start: int, stop: int) -> "Forest":
        """The trees of some rounds, with the same base score and without a copy."""
        first, last = start * self.n_outputs, stop * self.n_outputs
        splits, levels = self.split_offsets[first : last + 1], self.level_offsets[first : last + 1]
        return Forest(
            base_score=self.base_score,
            splits=self.splits[splits[0] : splits[-1]],
            leaves=self.leaves[splits[0] + first : splits[-1] + last],
            levels=self.levels[levels[0] : levels[-1]],
            split_offsets=splits - splits[0],
            level_offsets=levels - levels[0],
        )

    def raw_scores(self, table: Table, team: Team, offset: np.ndarray | None = None) -> np.ndarray:
        """Rows by outputs: the base score, plus the offset, plus each tree's value in turn."""
        scores = np.tile(self.base_score, (table.n_rows, 1))
        if offset is not None:
            scores += offset
        self.add_scores(table, scores, team)
        return scores

    def add_scores(self, table: Table, scores: np.ndarray, team: Team) -> None:
        """Add each tree's value in turn to `scores`, which is rows by outputs with any strides."""
        add_leaf_values(self, table, scores, team)


def _join(arrays: list[np.ndarray], dtype: np.dtype) -> np.ndarray:
    # np.concatenate compares the fields of every pair of record types, which is far slower.
    return np.frombuffer(b"".join(array.tobytes() for array in arrays), dtype)
