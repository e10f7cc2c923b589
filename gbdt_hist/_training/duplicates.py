"""Finds duplicated rows, as after oversampling or a join, so that validation keeps them together.

A validation row whose duplicate is trained on would reward overfitting. But in a lookup table,
new rows repeat the training rows too, and validation rows should do the same.
"""

from dataclasses import replace

import numpy as np

from .._core.common.threads import Team
from .._core.data.bin_edges import sample_rows
from .._core.data.reader import Reader
from .._core.data.row_hashes import hash_rows
from .._input.streamed import UNREAD
from .._input.table import Table
from .rows import Rows

# Rows that the tests below read. Each share that they estimate is then within about 1%.
_SAMPLED_ROWS = 4000
# Under this share of the rows, duplicates cannot sway a score.
_MIN_DUPLICATE_SHARE = 0.02
# With more rows than this for each distinct one, the table is taken for a lookup table. It is the
# default size of a leaf, so a tree can give each pattern its own value.
_MAX_ROWS_PER_PATTERN = 20
# The share of equal rows that may differ in their targets. More are repeated measurements.
_MAX_DIFFERING_SHARE = 0.1
# Half of the features must tell apart this share of the distinct rows. Otherwise the features
# have so few values that rows are equal by chance.
_MIN_IDENTIFIED_SHARE = 0.75


def duplicate_keys(rows: Rows, team: Team) -> np.ndarray | None:
    """A uint32 for each row, which its duplicates share. None if the table has no duplicates."""
    if rows.queries is not None:
        return None
    features = np.arange(rows.table.n_features)
    hashes = hash_columns(rows.table, features, team)
    keys = hashes.astype(np.uint32)
    # Sampling by key takes a row together with its duplicates.
    sample = sample_rows(len(rows), _SAMPLED_ROWS / rows.n_all, keys)

    def count_all(values: np.ndarray) -> int:
        return count_distinct(rows.cluster.join(values))

    n_rows, n_distinct = rows.cluster.sum(len(sample)), count_all(hashes[sample])
    n_repeats = n_rows - n_distinct
    if n_repeats <= _MIN_DUPLICATE_SHARE * n_rows or n_rows > _MAX_ROWS_PER_PATTERN * n_distinct:
        return None
    y = Table(len(sample), np.full(len(rows.y), -1), rows.y.T, rows=sample)
    with_targets = hashes[sample] ^ hash_columns(y, np.arange(len(rows.y)), team) >> 1
    if count_all(with_targets) - n_distinct > _MAX_DIFFERING_SHARE * n_repeats:
        return None
    table = rows.table.take(sample).loaded(features)
    halves = np.array_split(features, 2)[: len(features) // 2 * 2]
    n_identified = max((count_all(hash_columns(table, half, team)) for half in halves), default=0)
    return keys if n_identified >= _MIN_IDENTIFIED_SHARE * n_distinct else None


def hash_columns(table: Table, features: np.ndarray, team: Team) -> np.ndarray:
    features, streamed = features.astype(np.int32), table.streamed
    # A value's hash depends on its position in `features`. The first pass took that to be its own.
    in_place = features[features == np.arange(len(features))]
    if streamed and streamed.row_hashes is not None and np.isin(streamed.features, in_place).all():
        others = {j: column for j, column in table.columns.items() if column is not UNREAD}
        hashes = hash_rows(Reader(replace(table, columns=others), features), team)
        hashes += streamed.row_hashes if table.rows is None else streamed.row_hashes[table.rows]
        return hashes
    hashes = np.empty(table.n_rows, np.uint64)
    for places, batch in table.batches(features):
        hashes[places] = hash_rows(Reader(batch, features), team)
    return hashes


def count_distinct(values: np.ndarray) -> int:
    values = np.sort(values)
    return len(values) - int(np.count_nonzero(values[1:] == values[:-1]))
