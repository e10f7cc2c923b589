"""Finds rows that are copies of each other, as after oversampling or a join.

A copy has its original's target. A target statistic that let one see the other would leak it.
"""

import numpy as np

from ..._core.common.threads import Team
from ..._core.data.bin_edges import sample_rows
from ..._core.data.reader import Reader
from ..._core.data.row_hashes import hash_rows
from ..._input.table import Table
from ..rows import Rows

# Every fit with statistics looks for copies, so it reads no more values than this.
_SAMPLED_VALUES, _MIN_SAMPLED_ROWS = 50_000, 300
# Equal rows are copies if their targets differ this much less often than those of any two rows.
_AGREEMENT_FACTOR = 10
# Rows that are gathered to judge one column.
_SAMPLED_ROWS = 20_000
# The other columns identify a row if they have this many patterns for each distinct row.
_IDENTIFYING_SHARE = 0.75
# With this many distinct rows a level, a statistic loses little by skipping a row's equals.
_AMPLE_DISTINCT_ROWS = 4


def row_keys(rows: Rows, columns: list[int], team: Team) -> list[np.ndarray]:
    """For each column, a uint32 for each row. Rows of one key must not see each other's targets."""
    if rows.queries is not None:
        return [rows.queries.astype(np.uint32)] * len(columns)
    numbers = rows.shard.numbered(len(rows))
    if not _has_copies(rows, max(columns, key=rows.table.n_levels.item), team):
        return [numbers] * len(columns)
    others = _hash_rows(rows.table, np.delete(np.arange(rows.table.n_features), columns), team)
    hashes = others ^ _hash_rows(rows.table, np.array(columns), team) >> 1
    keys = hashes.astype(np.uint32)
    return [keys if _are_copies(rows, column, hashes, others) else numbers for column in columns]


def _has_copies(rows: Rows, column: int, team: Team) -> bool:
    """Whether some rows are equal, and such rows nearly always have equal targets too."""
    n_features = rows.table.n_features
    n_wanted = max(_SAMPLED_VALUES // n_features, _MIN_SAMPLED_ROWS)
    chosen = _sample_levels(rows, column, n_wanted)
    hashes = rows.cluster.join(_hash_rows(rows.table.take(chosen), np.arange(n_features), team))
    n_repeats = len(hashes) - _count_distinct(hashes)
    if n_repeats == 0:
        return False
    y = Table(len(chosen), np.full(len(rows.y), -1), rows.y.T, rows=chosen)
    targets = rows.cluster.join(_hash_rows(y, np.arange(y.n_features), team))
    n_differing = _count_distinct(hashes ^ targets >> 1) - len(hashes) + n_repeats
    chance = 1 - np.square(np.unique(targets, return_counts=True)[1] / len(targets)).sum()
    return bool(_AGREEMENT_FACTOR * n_differing < chance * n_repeats)


def _are_copies(rows: Rows, column: int, hashes: np.ndarray, others: np.ndarray) -> bool:
    """In a table of few patterns, such as one of this column alone, equal rows are no copies.

    `others` are hashes without the columns that get statistics.
    """
    codes, chosen = rows.table.column(column), _sample_levels(rows, column, _SAMPLED_ROWS)
    n_levels, n_rows, n_patterns = (
        _count_distinct(rows.cluster.join(each[chosen])) for each in (codes, hashes, others)
    )
    return n_patterns >= _IDENTIFYING_SHARE * n_rows or n_rows >= _AMPLE_DISTINCT_ROWS * n_levels


def _sample_levels(rows: Rows, column: int, n_wanted: int) -> np.ndarray:
    """About so many rows, in whole levels, so that a row comes with all its copies."""
    codes = rows.table.column(column).astype(np.uint32)
    return sample_rows(len(rows), n_wanted / rows.n_all, codes)


def _hash_rows(table: Table, features: np.ndarray, team: Team) -> np.ndarray:
    return hash_rows(Reader(table, features.astype(np.int32)), team)


def _count_distinct(values: np.ndarray) -> int:
    values = np.sort(values)
    return len(values) - int(np.count_nonzero(values[1:] == values[:-1]))
