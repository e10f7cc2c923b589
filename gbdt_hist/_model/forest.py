"""The fitted model: trees in flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._core.common.threads import Team
from .._core.common.tree import LEAF, NO_RANKS, RANKED, SPLIT, TERM, Tree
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
    """Each round's trees add to the outputs in order, `leaf_width` outputs for each tree.

    The fields of a tree are described in tree.pxd.
    """

    #: Per output, the raw score before any tree.
    base_score: np.ndarray
    splits: np.ndarray
    leaves: np.ndarray
    levels: np.ndarray
    #: Where each tree starts, and the last one ends. A tree has one more leaf than splits.
    split_offsets: np.ndarray
    level_offsets: np.ndarray
    ranks: np.ndarray
    #: Leaves by outputs if the outputs share their trees, and otherwise None.
    vectors: np.ndarray | None
    terms: np.ndarray
    term_offsets: np.ndarray

    @classmethod
    def from_trees(
        cls, base_score: np.ndarray, trees: Sequence[Tree], ranks: np.ndarray = NO_RANKS
    ) -> "Forest":
        vectors = [tree.vectors for tree in trees if tree.vectors is not None]
        return cls(
            base_score=base_score,
            splits=_join([tree.splits for tree in trees], SPLIT),
            leaves=_join([tree.leaves for tree in trees], LEAF),
            levels=_join([tree.levels for tree in trees], np.dtype(np.int32)),
            split_offsets=_offsets([tree.splits for tree in trees]),
            level_offsets=_offsets([tree.levels for tree in trees]),
            ranks=ranks,
            vectors=np.concatenate(vectors) if vectors else None,
            terms=_join([tree.terms for tree in trees], TERM),
            term_offsets=_offsets([tree.terms for tree in trees]),
        )

    @property
    def n_outputs(self) -> int:
        return len(self.base_score)

    @property
    def n_trees(self) -> int:
        return len(self.split_offsets) - 1

    @property
    def leaf_width(self) -> int:
        """The outputs that one tree adds to."""
        return 1 if self.vectors is None else self.vectors.shape[1]

    @property
    def trees_per_round(self) -> int:
        return self.n_outputs // self.leaf_width

    @property
    def n_rounds(self) -> int:
        return self.n_trees // self.trees_per_round

    @property
    def values(self) -> np.ndarray:
        """Leaves by `leaf_width`: what each leaf adds, apart from its terms."""
        return self.leaves["value"][:, None] if self.vectors is None else self.vectors

    @lazy
    def row_nanoseconds(self) -> float:
        """Roughly the nanoseconds that a row of a batch takes."""
        return self._costs.row_nanoseconds

    def tree(self, index: int) -> Tree:
        start, stop = self.split_offsets[index : index + 2]
        leaves = slice(start + index, stop + index + 1)
        return Tree(
            self.splits[start:stop],
            self.leaves[leaves],
            self.levels[self.level_offsets[index] : self.level_offsets[index + 1]],
            self.ranks,
            None if self.vectors is None else self.vectors[leaves],
            self.terms[self.term_offsets[index] : self.term_offsets[index + 1]],
        )

    def split_trees(self) -> np.ndarray:
        """Per split, its tree."""
        return np.repeat(np.arange(self.n_trees), np.diff(self.split_offsets))

    def leaf_trees(self) -> np.ndarray:
        """Per leaf, its tree."""
        return np.repeat(np.arange(self.n_trees), np.diff(self.split_offsets) + 1)

    def term_leaves(self) -> np.ndarray:
        """Per term, its leaf among those of the whole forest."""
        first_leaves = self.split_offsets[:-1] + np.arange(self.n_trees)
        return first_leaves.repeat(np.diff(self.term_offsets)) + self.terms["leaf"]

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
        first, last = start * self.trees_per_round, stop * self.trees_per_round
        splits, levels = self.split_offsets[first : last + 1], self.level_offsets[first : last + 1]
        leaves = slice(splits[0] + first, splits[-1] + last)
        terms = self.term_offsets[first : last + 1]
        own = self.splits[splits[0] : splits[-1]]
        return replace(
            self,
            splits=own,
            ranks=ranks_for(own, self.ranks),
            leaves=self.leaves[leaves],
            levels=self.levels[levels[0] : levels[-1]],
            split_offsets=splits - splits[0],
            level_offsets=levels - levels[0],
            vectors=None if self.vectors is None else self.vectors[leaves],
            terms=self.terms[terms[0] : terms[-1]],
            term_offsets=terms - terms[0],
        )

    def as_one_round(self) -> "Forest":
        """The same trees as a single round, so that each has outputs of its own."""
        return replace(self, base_score=np.zeros(self.n_trees * self.leaf_width))

    def with_tree_per_output(self) -> "Forest":
        """A forest that predicts the same, with a copy of each shared tree for each output."""
        if self.vectors is None:
            return self
        trees = map(self.tree, range(self.n_trees))
        copies = [_for_output(tree, output) for tree in trees for output in range(self.leaf_width)]
        return Forest.from_trees(self.base_score, copies, self.ranks)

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

    @property
    def features(self) -> np.ndarray:
        """The features that a prediction reads."""
        return self._view.features

    def direct_predictor(self, n_features: int) -> DirectPredictor:
        return DirectPredictor(
            lambda: self._flat, self.base_score, n_features, self._costs.max_direct_rows
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Forest, tuple(getattr(self, each.name) for each in fields(self))

    # Layouts for the kernels are made on first use, and never saved.

    @lazy
    def explainer(self) -> Explainer:
        return Explainer(self._view, self.values)

    def column_explainer(self, owners: np.ndarray) -> Explainer:
        """An explainer that takes the features of one owner for one."""
        return Explainer(self._view, self.values, owners)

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
        return estimate_costs(
            self.splits, self.split_offsets, len(self._view.features), self._n_addends
        )

    @property
    def _n_addends(self) -> float:
        """The terms and further values that a row reads, beyond one value in each tree."""
        return self.n_trees * (self.leaf_width - 1 + len(self.terms) / max(len(self.leaves), 1))

    @lazy
    def _base_row(self) -> np.ndarray:
        return self.base_score[None]

    def _faster_layout(self, table: Table) -> BatchForest | FlatForest:
        costs = self._costs
        is_traversed = table.n_rows <= costs.max_traversed_rows and (
            table.n_rows <= costs.max_traversed_sparse_rows or not sparse.issparse(table.matrix)
        )
        return self._flat if is_traversed else self._batch or self._flat


def ranks_for(splits: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """A model holds ranks only if a split reads them."""
    return ranks if len(ranks) and (splits["categorical"] == RANKED).any() else NO_RANKS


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


def _for_output(tree: Tree, output: int) -> Tree:
    """One output's part of a shared tree, with an equal share of its gains."""
    assert tree.vectors is not None
    splits, leaves = tree.splits.copy(), tree.leaves.copy()
    terms = tree.terms[tree.terms["output"] == output]
    splits["gain"] /= tree.vectors.shape[1]
    leaves["value"], terms["output"] = tree.vectors[:, output], 0
    return Tree(splits, leaves, tree.levels, terms=terms)


def _offsets(arrays: list[np.ndarray]) -> np.ndarray:
    return np.array([0, *map(len, arrays)], np.int64).cumsum()


def _join(arrays: list[np.ndarray], dtype: np.dtype) -> np.ndarray:
    # np.concatenate compares the fields of every pair of structured dtypes, which is slow.
    parts: list[Any] = [np.ascontiguousarray(array) for array in arrays if len(array)]
    return np.frombuffer(b"".join(parts), dtype)
