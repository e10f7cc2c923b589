"""Finds rows that are copies of each other, as after oversampling or a join.

A copy has its original's target. A target statistic that let one see the other would leak it.
"""

import math

import numpy as np

from .._core.edges import sample_rows
from .._core.reader import Reader
from .._core.row_hashes import hash_rows
from .._core.threads import Team
from .rows import Rows

# A sample of this many times the root of the rows holds about 1,000 pairs if each row has a copy.
_SAMPLE_FACTOR = 50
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
    if not _has_copies(rows, team):
        return [numbers] * len(columns)
    features = np.arange(rows.table.n_features, dtype=np.int32)
    hashes = hash_rows(Reader(rows.table, features), team)
    others = hash_rows(Reader(rows.table, np.delete(features, columns)), team)
    keys = hashes.astype(np.uint32)
    return [keys if _are_copies(rows, column, hashes, others) else numbers for column in columns]


def _has_copies(rows: Rows, team: Team) -> bool:
    """Whether some rows are equal, and such rows nearly always have equal targets too."""
    chosen = rows.shard.sample(len(rows), math.ceil(_SAMPLE_FACTOR * math.sqrt(rows.n_all)))
    features = np.arange(rows.table.n_features, dtype=np.int32)
    hashes = rows.cluster.join(hash_rows(Reader(rows.table.take(chosen), features), team))
    n_repeats = len(hashes) - _count_distinct(hashes)
    if n_repeats == 0:
        return False
    targets = np.unique(rows.cluster.join(rows.y[:, chosen]), axis=1, return_inverse=True)[1]
    n_differing = _count_distinct(hashes + targets.astype(np.uint64)) - len(hashes) + n_repeats
    chance = 1 - np.square(np.bincount(targets)).sum() / len(targets) ** 2
    return bool(_AGREEMENT_FACTOR * n_differing < chance * n_repeats)


def _are_copies(rows: Rows, column: int, hashes: np.ndarray, others: np.ndarray) -> bool:
    """In a table of few patterns, such as one of this column alone, equal rows are no copies.

    `others` are hashes without the columns that get statistics.
    """
    codes = rows.table.column(column).astype(np.uint32)
    chosen = sample_rows(len(rows), _SAMPLED_ROWS / rows.n_all, codes)
    n_levels, n_rows, n_patterns = (
        _count_distinct(rows.cluster.join(each[chosen])) for each in (codes, hashes, others)
    )
    return n_patterns >= _IDENTIFYING_SHARE * n_rows or n_rows >= _AMPLE_DISTINCT_ROWS * n_levels


def _count_distinct(values: np.ndarray) -> int:
    values = np.sort(values)
    return len(values) - int(np.count_nonzero(values[1:] == values[:-1]))
