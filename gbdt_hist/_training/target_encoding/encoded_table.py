"""Target statistics as columns of the table that trees are grown on, and back in the model."""

from dataclasses import replace

import numpy as np

from ..._binning.layout import Layout
from ..._core.common.tree import NO_RANKS, RANKED
from ..._input import ragged
from ..._input.table import Table
from ..._model.forest import MAX_RANKS, Forest
from ..._model.levels import rankings_in_use
from .encoder import Encoding


class EncodedTable:
    """`table` is the rows' table with the derived columns appended. Trees are grown on it."""

    def __init__(self, table: Table, encoding: Encoding) -> None:
        self._derived = derived = encoding.derived
        self.table = _extended(table, encoding)
        self.level_rules = {column: rule for column, rule in encoding.rules.items() if rule}
        #: Empty if no split is charged for its levels.
        self.level_noise = encoding.level_noise if self.level_rules else []
        self.derived_from = [each.column for each in derived]
        self._n_features = table.n_features
        self._starts = ragged.starts(np.array([len(each.level_ranks) for each in derived], int))
        self.ranks = np.concatenate([NO_RANKS, *(each.level_ranks for each in derived)])
        self._check_size()

    def resume(self, forest: Forest) -> Forest:
        """Take over an earlier forest's rankings, and return that forest as it reads `table`.

        If it was fitted on these rows, they go the ways that they went then.
        """
        self._starts += len(forest.ranks)
        self.ranks = np.append(forest.ranks, self.ranks)
        self._check_size()
        splits = forest.splits.copy()
        for column, start, own in rankings_in_use(forest):
            derived = self._find_ranking(column, forest.ranks[start:], splits["threshold"][own])
            if derived is not None:
                splits["feature"][own], splits["categorical"][own] = self._n_features + derived, 0
        return replace(forest, splits=splits)

    def _find_ranking(self, column: int, ranks: np.ndarray, thresholds: np.ndarray) -> int | None:
        """The derived column that these thresholds divide as they do the ranks, if any.

        The two may differ otherwise, since the model has dropped the levels that act as unseen.
        """
        sides = np.unique(thresholds).searchsorted(np.arange(256))
        n_equal = {}
        for index, each in enumerate(self._derived):
            old, new = ranks[: len(each.level_ranks)], each.level_ranks
            if each.column == column and np.array_equal(sides[old], sides[new]):
                n_equal[index] = np.count_nonzero(old == new)
        return max(n_equal, key=n_equal.__getitem__, default=None)

    def for_model(self, forest: Forest) -> Forest:
        """The forest over the user's columns alone."""
        if len(self.ranks) == 0:
            return forest
        splits = forest.splits.copy()
        own = np.flatnonzero(splits["feature"] >= self._n_features)
        derived = splits["feature"][own] - self._n_features
        starts, thresholds = self._starts[derived], np.floor(splits["threshold"][own])
        splits["feature"][own] = np.array(self.derived_from, int)[derived]
        splits["categorical"][own], splits["first_level"][own] = RANKED, starts
        splits["threshold"][own] = thresholds
        splits["missing_left"][own] = self.ranks[starts] <= thresholds
        is_used = (splits["categorical"] == RANKED).any()
        return replace(forest, splits=splits, ranks=self.ranks if is_used else NO_RANKS)

    def count_bundles(self, layout: Layout) -> int:
        """A column counts once, with all that is derived from it."""
        sources = layout.features["source"]
        derived = sources[sources >= self._n_features] - self._n_features
        stood_in_for = {self.derived_from[each] for each in derived}.difference(sources.tolist())
        return layout.n_bundles - len(derived) + len(stood_in_for)

    def _check_size(self) -> None:
        if len(self.ranks) > MAX_RANKS:
            raise ValueError(
                f"The target statistics would hold {len(self.ranks):,} ranks of levels, but the "
                f"limit is {MAX_RANKS:,}. Set target_statistics=False."
            )


def _extended(table: Table, encoding: Encoding) -> Table:
    """Binning skips a column that claims no levels."""
    n_levels = np.append(table.n_levels, np.full(len(encoding.derived), -1, table.n_levels.dtype))
    n_levels[[column for column, rule in encoding.rules.items() if rule is None]] = 0
    n_levels[list(encoding.codes)] += 1
    added = dict(enumerate((each.row_ranks for each in encoding.derived), table.n_features))
    return replace(table, n_levels=n_levels, columns=table.columns | encoding.codes | added)
