"""Numeric stand-ins for columns of many levels: in the table that trees are grown on, and back."""

from dataclasses import replace

import numpy as np

from .._core.categorical import FEW_LEVELS
from .._core.threads import Team
from .._core.tree import NO_RANKS, RANKED
from .._data import ragged
from .._data.layout import Layout
from .._data.table import Table
from .._model.forest import MAX_RANKS, Forest
from .level_ranks import Derived, Slopes, derive
from .rows import Rows

# With this many rows a level, Fisher splits hardly overfit, and statistics would only cost time.
_AMPLE_ROWS = 1000


class Statistics:
    """`table` is the rows' table with the derived columns appended. Trees are grown on it.

    No other row's statistic depends on the target of a row that is marked `last`.
    """

    def __init__(
        self,
        rows: Rows,
        columns: list[int],
        slopes: Slopes,
        n_outputs: int,
        team: Team,
        last: np.ndarray | None = None,
    ) -> None:
        derived, noises, replaced = derive(rows, columns, slopes, n_outputs, team, last)
        self.table = _extended(rows.table, derived, replaced)
        #: Per output, the root of what a Fisher split gains from each level by chance alone.
        #: Empty if none of the columns has such splits.
        self.level_noise = noises if self.table.n_levels[columns].any() else []
        self.derived_from = [each.column for each in derived]
        self._n_features = rows.table.n_features
        self._starts = ragged.starts(np.array([len(each.level_ranks) for each in derived], int))
        self._ranks = np.concatenate([NO_RANKS, *(each.level_ranks for each in derived)])
        self._check_size()

    def resume(self, forest: Forest) -> Forest:
        """Take over an earlier forest's rankings, and return that forest as it reads `table`.

        If it was fitted on these rows, they go the ways that they went then.
        """
        n_earlier = len(forest.ranks) - len(self._ranks)
        if len(self._ranks) == 0 or not np.array_equal(forest.ranks[n_earlier:], self._ranks):
            self._starts += len(forest.ranks)
            self._ranks = np.append(forest.ranks, self._ranks)
            self._check_size()
            return forest
        self._starts += n_earlier
        self._ranks, splits = forest.ranks, forest.splits.copy()
        own = (splits["categorical"] == RANKED) & np.isin(splits["first_level"], self._starts)
        derived = self._starts.searchsorted(splits["first_level"][own])
        splits["feature"][own], splits["categorical"][own] = self._n_features + derived, 0
        return replace(forest, splits=splits)

    def for_model(self, forest: Forest) -> Forest:
        """The forest over the user's columns alone."""
        if len(self._ranks) == 0:
            return forest
        splits = forest.splits.copy()
        own = np.flatnonzero(splits["feature"] >= self._n_features)
        derived = splits["feature"][own] - self._n_features
        starts, thresholds = self._starts[derived], np.floor(splits["threshold"][own])
        splits["feature"][own] = np.array(self.derived_from, int)[derived]
        splits["categorical"][own], splits["first_level"][own] = RANKED, starts
        splits["threshold"][own] = thresholds
        splits["missing_left"][own] = self._ranks[starts] <= thresholds
        is_used = (splits["categorical"] == RANKED).any()
        return replace(forest, splits=splits, ranks=self._ranks if is_used else NO_RANKS)

    def count_bundles(self, layout: Layout) -> int:
        """A column counts once, with all that is derived from it."""
        sources = layout.features["source"]
        derived = sources[sources >= self._n_features] - self._n_features
        stood_in_for = {self.derived_from[each] for each in derived}.difference(sources.tolist())
        return layout.n_bundles - len(derived) + len(stood_in_for)

    def _check_size(self) -> None:
        if len(self._ranks) > MAX_RANKS:
            raise ValueError(
                f"The target statistics would hold {len(self._ranks):,} ranks of levels, but the "
                f"limit is {MAX_RANKS:,}. Set target_statistics=False."
            )


def columns_of_many_levels(rows: Rows) -> list[int]:
    return np.flatnonzero(rows.table.n_levels > max(FEW_LEVELS, rows.n_all / _AMPLE_ROWS)).tolist()


def _extended(table: Table, derived: list[Derived], replaced: list[int]) -> Table:
    """Binning skips a column that claims no levels."""
    n_levels = np.append(table.n_levels, np.full(len(derived), -1, table.n_levels.dtype))
    n_levels[replaced] = 0
    added = dict(enumerate((each.row_ranks for each in derived), table.n_features))
    return replace(table, n_levels=n_levels, columns=table.columns | added)
