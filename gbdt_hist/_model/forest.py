"""The fitted model: trees in flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._core.common.threads import Team
from .._core.common.tree import LEAF, NO_RANKS, SPLIT, Tree
from .._core.predict.batch_predict import BatchForest
from .._core.predict.forest_view import ForestView
from .._core.predict.shap import Explainer
from .._core.predict.traversal import DirectPredictor, FlatForest
from .._input.lazy import lazy
from .._input.table import Table
from .batch_layout import make_batch_forest
from .costs import Costs, estimate_costs

#: Bytes in all rankings, at most. A split holds the start of its ranking as an int32.
MAX_RANKS = 2**31 - 1
# Rows times trees from which making the batch layout for a single call saves time.
_MIN_PAIRS_FOR_BATCH = 2**14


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
    ranks: np.ndarray

    @classmethod
    def from_trees(
        cls, base_score: np.ndarray, trees: Sequence[Tree], ranks: np.ndarray = NO_RANKS
    ) -> "Forest":
        return cls(
            base_score=base_score,
            splits=_join([tree.splits for tree in trees], SPLIT),
            leaves=_join([tree.leaves for tree in trees], LEAF),
            levels=_join([tree.levels for tree in trees], np.dtype(np.int32)),
            split_offsets=np.cumsum([0, *(len(tree.splits) for tree in trees)], dtype=np.int64),
            level_offsets=np.cumsum([0, *(len(tree.levels) for tree in trees)], dtype=np.int64),
            ranks=ranks,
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

    @lazy
    def row_nanoseconds(self) -> float:
        """Roughly the nanoseconds that a row of a batch takes."""
        return self._costs.row_nanoseconds

    def tree(self, index: int) -> Tree:
        start, stop = self.split_offsets[index : index + 2]
        return Tree(
            self.splits[start:stop],
            self.leaves[start + index : stop + index + 1],
            self.levels[self.level_offsets[index] : self.level_offsets[index + 1]],
            self.ranks,
        )

    def split_trees(self) -> np.ndarray:
        """Per split, its tree."""
        return np.repeat(np.arange(self.n_trees), np.diff(self.split_offsets))

    def leaf_trees(self) -> np.ndarray:
        """Per leaf, its tree."""
        return np.repeat(np.arange(self.n_trees), np.diff(self.split_offsets) + 1)

    def listed_levels(self, chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The level codes that the chosen splits list, split after split."""
        if len(self.levels) == 0:
            return self.levels
        trees = self.split_offsets.searchsorted(np.arange(len(self.splits))[chosen], "right") - 1
        starts = self.level_offsets[trees] + self.splits["first_level"][chosen]
        counts = self.splits["n_levels"][chosen]
        shifts = np.repeat(starts - (counts.cumsum() - counts), counts)
        return self.levels[shifts + np.arange(len(shifts))]

    def rounds(self, start: int, stop: int) -> "Forest":
        """The trees of some rounds, with the same base score and without a copy."""
        first, last = start * self.n_outputs, stop * self.n_outputs
        splits, levels = self.split_offsets[first : last + 1], self.level_offsets[first : last + 1]
        return replace(
            self,
            splits=self.splits[splits[0] : splits[-1]],
            leaves=self.leaves[splits[0] + first : splits[-1] + last],
            levels=self.levels[levels[0] : levels[-1]],
            split_offsets=splits - splits[0],
            level_offsets=levels - levels[0],
        )

    def one_output_per_tree(self) -> "Forest":
        """The same trees as a single round, so that each has an output of its own."""
        return replace(self, base_score=np.zeros(self.n_trees))

    def first_scores(self, n_rows: int, offset: np.ndarray | None) -> np.ndarray:
        """Rows by outputs: the base score plus the offset."""
        scores = self._base_row.repeat(n_rows, 0)
        if offset is not None:
            scores += offset
        return scores

    def raw_scores(self, table: Table, team: Team, offset: np.ndarray | None = None) -> np.ndarray:
        """Rows by outputs: `first_scores` plus each tree's value, in the trees' order."""
        scores = self.first_scores(table.n_rows, offset)
        self._faster_layout(table).predict(table, scores, team)
        return scores

    def add_scores(self, table: Table, scores: np.ndarray, team: Team) -> None:
        """Add each tree's value in turn to `scores`, which is rows by outputs with any strides.

        This is for trees that predict only once, such as a round's during training.
        """
        is_small = table.n_rows * self.n_trees < _MIN_PAIRS_FOR_BATCH
        (self._flat if is_small else self._faster_layout(table)).predict(table, scores, team)

    def find_leaves(self, table: Table, leaves: np.ndarray, team: Team) -> None:
        """Fill `leaves`, which is int32 rows by trees, with the leaf that each row reaches."""
        self._faster_layout(table).predict(table, leaves, team)

    def direct_predictor(self, n_features: int) -> DirectPredictor:
        return DirectPredictor(
            lambda: self._flat, self.base_score, n_features, self._costs.max_direct_rows
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Forest, tuple(getattr(self, each.name) for each in fields(self))

    # Layouts for the kernels are made on first use, and never saved.

    @lazy
    def explainer(self) -> Explainer:
        return Explainer(self._view)

    @lazy
    def _view(self) -> ForestView:
        return ForestView(self)

    @lazy
    def _flat(self) -> FlatForest:
        return FlatForest(self._view)

    @lazy
    def _batch(self) -> BatchForest | None:
        return make_batch_forest(
            self._view, self.splits, self.split_offsets, self.ranks, self.listed_levels
        )

    @lazy
    def _costs(self) -> Costs:
        return estimate_costs(self.splits, self.split_offsets, len(self._view.features))

    @lazy
    def _base_row(self) -> np.ndarray:
        return self.base_score[None]

    def _faster_layout(self, table: Table) -> BatchForest | FlatForest:
        costs = self._costs
        is_traversed = table.n_rows <= costs.max_traversed_rows and (
            table.n_rows <= costs.max_traversed_sparse_rows or not sparse.issparse(table.matrix)
        )
        return self._flat if is_traversed else self._batch or self._flat


def place_levels(splits: np.ndarray, split_offsets: np.ndarray) -> np.ndarray:
    """Set `first_level` for lists that stand split after split, and return the level offsets.

    Wrong split offsets give a meaningless result, which `check_forest` then refuses.
    """
    if not splits["n_levels"].any():
        return np.zeros(len(split_offsets), np.int64)
    starts = np.append(0, splits["n_levels"].cumsum(dtype=np.int64))
    inside = split_offsets.clip(0, len(splits))
    tree_starts = np.zeros(len(starts), np.int64)
    tree_starts[inside] = starts[inside]
    splits["first_level"] = (starts - np.maximum.accumulate(tree_starts))[:-1]
    return starts[inside]


def _join(arrays: list[np.ndarray], dtype: np.dtype) -> np.ndarray:
    # np.concatenate compares the fields of every pair of structured dtypes, which is slow.
    return np.frombuffer(b"".join(array.tobytes() for array in arrays), dtype)
