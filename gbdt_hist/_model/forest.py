"""The fitted model: trees in flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._core.predict import Trees, walk
from .._core.replay import replay
from .._core.shap import Explainer
from .._core.threads import Team
from .._core.tree import LEAF, NO_RANKS, SPLIT, Tree
from .._data.table import Table
from .plan import make_plan

#: A split finds its ranking by an int32.
MAX_RANKS = 2**31 - 1
#: One row walks down a tree in the time that a vector of rows replays so many splits.
_SPLITS_PER_WALK = 24
#: Rows times trees that repay making a plan for one call.
_MIN_PAIRS_FOR_PLAN = 2**14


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
    # Layouts for the kernels, made on first use. Threads that race make equal ones, so there is
    # no lock that a fork could leave held.
    _layouts: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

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

    def listed_levels(self, chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The level codes that the chosen splits list, split after split."""
        trees = self.split_offsets.searchsorted(np.arange(len(self.splits))[chosen], "right") - 1
        starts = self.level_offsets[trees] + self.splits["first_level"][chosen]
        counts = self.splits["n_levels"][chosen]
        shifts = np.repeat(starts - (counts.cumsum() - counts), counts)
        return self.levels[shifts + np.arange(len(shifts))]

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
            ranks=self.ranks,
        )

    def raw_scores(self, table: Table, team: Team, offset: np.ndarray | None = None) -> np.ndarray:
        """Rows by outputs: the base score, plus the offset, plus each tree's value in turn."""
        scores = np.empty((table.n_rows, len(self.base_score)))
        scores[...] = self.base_score
        if offset is not None:
            scores += offset
        self._predict(table, scores, team)
        return scores

    def add_scores(self, table: Table, scores: np.ndarray, team: Team) -> None:
        """Add each tree's value in turn to `scores`, which is rows by outputs with any strides.

        It suits the few trees of a round, which are used once.
        """
        self._predict(table, scores, team, table.n_rows * self.n_trees >= _MIN_PAIRS_FOR_PLAN)

    def find_leaves(self, table: Table, leaves: np.ndarray, team: Team) -> None:
        """Fill `leaves`, which is int32 rows by trees, with the leaf that each row reaches."""
        self._predict(table, leaves, team)

    def explainer(self) -> Explainer:
        if "explainer" not in self._layouts:
            self._layouts["explainer"] = Explainer(self._trees())
        return self._layouts["explainer"]

    def __reduce__(self) -> tuple[Any, ...]:
        return Forest, tuple(value for name, value in vars(self).items() if name != "_layouts")

    def _trees(self) -> Trees:
        if "trees" not in self._layouts:
            self._layouts["trees"] = Trees(self)
        return self._layouts["trees"]

    def _predict(self, table: Table, out: np.ndarray, team: Team, may_plan: bool = True) -> None:
        layouts, trees = self._layouts, self._trees()
        if may_plan and (table.n_rows - 1) * trees.n_trees * _SPLITS_PER_WALK > len(self.splits):
            if "plan" not in layouts:
                layouts["plan"] = make_plan(self, trees)
            if layouts["plan"] is not None:
                return replay(layouts["plan"], table, out, team)
        return walk(trees, table, out, team)


def _join(arrays: list[np.ndarray], dtype: np.dtype) -> np.ndarray:
    # np.concatenate compares the fields of every pair of record types, which is far slower.
    return np.frombuffer(b"".join(array.tobytes() for array in arrays), dtype)
