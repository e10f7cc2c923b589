"""Target statistics as columns of the table that trees are grown on, and back in the model."""

from dataclasses import replace

import numpy as np

from ..._binning.layout import Layout
from ..._core.common.tree import NO_RANKS, RANKED
from ..._input.table import Table
from ..._model.forest import MAX_RANKS, Forest, ranks_for
from ..._model.levels import rankings_in_use, sides_of_ranks
from .encoder import Encoding
from .ordered_statistics import DerivedColumn

# What a table's `n_levels` holds for a numeric column, and for one that binning is to skip.
_NUMERIC, _SKIPPED = -1, 0


class EncodedTable:
    """`table` is the rows' table with the derived columns appended. Trees are grown on it."""

    def __init__(self, table: Table, encoding: Encoding) -> None:
        self._user_table, self._earlier = table, encoding.earlier
        self.table = _with_fisher_codes(table, encoding)
        self.level_rules = {column: rule for column, rule in encoding.rules.items() if rule}
        #: Empty if no split is charged for its levels.
        self.level_noise = encoding.level_noise if self.level_rules else []
        #: For each appended column, the user's column.
        self.derived_from: list[int] = []
        #: By derived column of `table`, its ranking and where that starts in `ranks`.
        self._rankings: dict[int, tuple[DerivedColumn, int]] = {}
        self.ranks = NO_RANKS
        self._append_derived(encoding.derived)

    def resume(self, forest: Forest) -> Forest:
        """Take over an earlier forest's rankings, and return that forest as it reads `table`.

        If it was fitted on these rows, they go the ways that they went then, so that the result
        is that of one longer fit. Other rows go the ways that they do in `predict`.
        """
        splits = forest.splits.copy()
        has_other_rows = {column for column, each in self._earlier.items() if len(each.absent)}
        for column, start, own in rankings_in_use(forest):
            found = self._find_ranking(column, forest.ranks[start:], splits["threshold"][own])
            if found is None:
                has_other_rows.add(column)
            else:
                splits["feature"][own], splits["categorical"][own] = found, 0
        ranked = splits["categorical"] == RANKED
        splits["first_level"][ranked] += len(self.ranks)
        self.ranks = np.append(self.ranks, forest.ranks)
        self._check_size()
        for column in sorted(has_other_rows & self._earlier.keys()):
            codes = self._user_table.columns[column]
            splits["feature"][splits["feature"] == column] = self._append(column, codes, _SKIPPED)
            if (ranks := self._earlier[column].ranks()) is not None:
                self._append_derived([DerivedColumn(column, ranks[codes.astype(int) + 1], ranks)])
        return replace(forest, splits=splits)

    def for_model(self, forest: Forest) -> Forest:
        """The forest over the user's columns alone."""
        if not self.derived_from and len(self.ranks) == 0:
            return forest
        for column, earlier in self._earlier.items():
            forest = earlier.follow_majority(forest, column)
        splits, features = forest.splits.copy(), forest.splits["feature"]
        starts = np.full(self.table.n_features, -1)
        starts[list(self._rankings)] = [start for _, start in self._rankings.values()]
        own = np.flatnonzero(starts[features] >= 0)
        starts, thresholds = starts[features[own]], np.floor(splits["threshold"][own])
        splits["feature"] = np.r_[: self._user_table.n_features, self.derived_from][features]
        splits["categorical"][own], splits["first_level"][own] = RANKED, starts
        splits["threshold"][own] = thresholds
        splits["missing_left"][own] = self.ranks[starts] <= thresholds
        return replace(forest, splits=splits, ranks=ranks_for(splits, self.ranks))

    def hidden_by_output(self, n_outputs: int) -> np.ndarray | None:
        """Outputs by columns of `table`: 1 for the statistics of other outputs. None if none is."""
        hidden = np.zeros((n_outputs, self.table.n_features), np.uint8)
        for column, (derived, _) in self._rankings.items():
            if derived.outputs is not None:
                hidden[:, column] = True
                hidden[derived.outputs, column] = False
        return hidden if hidden.any() else None

    def count_bundles(self, layout: Layout) -> int:
        """A column counts once, with all that is derived from it."""
        sources, n_features = layout.features["source"], self._user_table.n_features
        derived = sources[sources >= n_features] - n_features
        stood_in_for = {self.derived_from[each] for each in derived}.difference(sources.tolist())
        return layout.n_bundles - len(derived) + len(stood_in_for)

    def _append(self, source: int, values: np.ndarray, n_levels: int) -> int:
        """Append a column that is derived from the user's column `source`, and return its index."""
        table, index = self.table, self.table.n_features
        all_n_levels = np.append(table.n_levels, table.n_levels.dtype.type(n_levels))
        self.table = replace(table, n_levels=all_n_levels, columns=table.columns | {index: values})
        self.derived_from.append(source)
        return index

    def _append_derived(self, derived: list[DerivedColumn]) -> None:
        start = len(self.ranks)
        for each in derived:
            self._rankings[self._append(each.column, each.row_ranks, _NUMERIC)] = each, start
            start += len(each.level_ranks)
        self.ranks = np.concatenate([self.ranks, *(each.level_ranks for each in derived)])
        self._check_size()

    def _find_ranking(self, column: int, ranks: np.ndarray, thresholds: np.ndarray) -> int | None:
        """The derived column that these thresholds divide as they do the ranks, if any.

        The two may differ otherwise, since the model has dropped the levels that act as unseen.
        """
        sides = sides_of_ranks(thresholds)
        n_equal = {}
        for index, (each, _) in self._rankings.items():
            old, new = ranks[: len(each.level_ranks)], each.level_ranks
            if each.column == column and np.array_equal(sides[old], sides[new]):
                n_equal[index] = np.count_nonzero(old == new)
        return max(n_equal, key=n_equal.__getitem__, default=None)

    def _check_size(self) -> None:
        if len(self.ranks) > MAX_RANKS:
            raise ValueError(
                f"The target statistics would hold {len(self.ranks):,} ranks of levels, but the "
                f"limit is {MAX_RANKS:,}. Set target_statistics=False."
            )


def _with_fisher_codes(table: Table, encoding: Encoding) -> Table:
    """The table as Fisher splits read it."""
    n_levels = table.n_levels.copy()
    n_levels[[column for column, rule in encoding.rules.items() if rule is None]] = _SKIPPED
    n_levels[list(encoding.codes)] += 1
    return replace(table, n_levels=n_levels, columns=table.columns | encoding.codes)
