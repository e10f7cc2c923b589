"""Exclusive feature bundling: finds the mostly-zero features, and lets them share columns.

Two features *conflict* on a row where both are non-zero.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._core.common.threads import Team
from .._core.data.bundling import find_bundles, find_colliding
from .._core.data.reader import Reader
from .._core.data.sparse_binning import by_feature, count_nonzeros, extract_nonzeros
from .._input import ragged
from .._input.shard import Shard
from .._input.table import Table

# An entry of a sparse row costs about as much as this many rows of a dense column.
_ENTRY_COST = 5
# Fewer sparse bundles than this do not pay for a further pass over the rows.
_MIN_SPARSE_BUNDLES = 8
# Rows sampled to tell which features are mostly zero. A mistake costs time, and changes no result.
_PROBE_ROWS = 1000
# Features of that sample that are read at a time, so that they stay in the second-level cache.
_PROBE_FEATURES = 64
# Values that a thread reads at a time, which bounds its buffer to 16 MB.
_VALUES_PER_TASK = 2**20


class Bundles(NamedTuple):
    """Each array has an element for each feature."""

    #: The feature's bundle.
    number: np.ndarray
    #: Whether its bundle is so empty that it is stored as entries rather than as a column.
    is_sparse: np.ndarray
    #: The feature's number of non-zeros.
    counts: np.ndarray
    has_missing: np.ndarray


def split_off_sparse(
    table: Table, from_dense: bool, team: Team, shard: Shard
) -> tuple[Table, np.ndarray]:
    """The features to be handled by their non-zeros, and a table that has them in sparse rows."""
    numeric = table.n_levels < 0
    beside_sparse_matrix = sparse.issparse(table.matrix) and frozenset(table.columns)
    if len(set(shard.cluster.gather(beside_sparse_matrix))) > 1:
        raise ValueError(
            "X must be sparse in the same columns on all workers, or on none. "
            "Convert every worker's part to the same kind of container."
        )
    if sparse.issparse(table.matrix):
        numeric[list(table.columns)] = False
        return table, np.flatnonzero(numeric).astype(np.int32)
    features = np.flatnonzero(numeric & from_dense).astype(np.int32)
    features = features[_mostly_zero(table, features, team, shard)]
    if len(features) < 2:
        return table, features[:0]
    return Table(table.n_rows, table.n_levels, _nonzeros(table, features, team)), features


def _nonzeros(table: Table, features: np.ndarray, team: Team) -> sparse.csr_array:
    found, shuffled = [], []
    for places, batch in table.batches(features):
        found += _extract(Reader(batch, features), features, team)
        if not isinstance(places, slice):
            shuffled.append(places)
    counts, indices, values = map(np.concatenate, zip(*found, strict=True))
    offsets = ragged.narrow(np.append(ragged.starts(counts), len(values)))
    matrix = sparse.csr_array((values, indices, offsets), shape=(table.n_rows, table.n_features))
    return matrix[np.hstack(shuffled).argsort()] if shuffled else matrix


def _extract(reader: Reader, features: np.ndarray, team: Team) -> list[tuple[np.ndarray, ...]]:
    parts = ragged.cut(reader.n_rows, -(-reader.n_rows * len(features) // _VALUES_PER_TASK))
    return team.map(lambda part: extract_nonzeros(reader, features, *part), parts or [(0, 0)])


def bundle(table: Table, features: np.ndarray, conflict_rate: float | None, team: Team) -> Bundles:
    """Bundle features of a sparse table on all its rows. With no rate, each stays alone."""
    if len(features) == 0:
        return Bundles(np.zeros(0, np.int32), *np.zeros((3, 0), bool))
    reader = Reader(table, features)
    counts, *maxima = count_nonzeros(reader, team)
    counts, n_rows = team.cluster.sum(counts), team.cluster.sum(table.n_rows)
    has_missing, last_conflict, most_conflicts = team.cluster.max(maxima)
    number = np.arange(len(features))
    if conflict_rate is not None:
        number = _bundle_neighbours(last_conflict)
        budget = int(conflict_rate * n_rows) if team.cluster.size == 1 else 0
        # No lossless bundling has fewer bundles than the fullest row has non-zeros.
        if budget or number.max() > most_conflicts.max():
            number = _bundle_greedily(reader, counts, budget, team)
    is_sparse = np.bincount(number, counts) * _ENTRY_COST < n_rows
    is_sparse &= is_sparse.sum() >= _MIN_SPARSE_BUNDLES
    return Bundles(number, is_sparse[number], counts, has_missing > 0)


def _bundle_neighbours(last_conflict: np.ndarray) -> np.ndarray:
    """The longest runs of features without a conflict, such as each one-hot variable."""
    firsts = [0]
    for feature, conflict in enumerate(last_conflict.tolist()):
        if conflict > firsts[-1]:
            firsts.append(feature)
    return np.arange(len(firsts)).repeat(np.diff(firsts, append=len(last_conflict)))


def _bundle_greedily(reader: Reader, counts: np.ndarray, budget: int, team: Team) -> np.ndarray:
    """The better of two orders: the user's, and the fullest features first."""
    offsets, rows, _ = by_feature(reader, False, team)
    orders = [np.arange(len(counts)), np.argsort(-counts, kind="stable")]
    cluster, number = team.cluster, None
    # On a cluster, the worker with most rows proposes the bundles. A feature that has a conflict on
    # any worker then leaves its bundle.
    leader = int(np.argmax(cluster.gather(reader.n_rows)))
    if cluster.rank == leader:
        trials = team.map(
            lambda order: find_bundles(offsets, rows, order, reader.n_rows, budget), orders
        )
        number = min(trials, key=np.max)
    number = cluster.gather(number)[leader]
    if cluster.size > 1:
        must_leave = cluster.max(find_colliding(offsets, rows, number, reader.n_rows))
        number = np.where(must_leave, number.max() + must_leave.cumsum(), number)
    return number


def _mostly_zero(table: Table, features: np.ndarray, team: Team, shard: Shard) -> np.ndarray:
    probe = table.take(shard.sample(table.n_rows, _PROBE_ROWS)).loaded(features)
    nonzero = np.empty((len(features), probe.n_rows), bool)

    def read_group(first: int) -> None:
        group = slice(first, first + _PROBE_FEATURES)
        np.not_equal(Reader(probe, features[group]).read(), 0, out=nonzero[group])

    team.map(read_group, range(0, len(features), _PROBE_FEATURES))
    counts, n_rows = (
        shard.cluster.sum(nonzero.sum(axis=1, dtype=np.int32)),
        shard.cluster.sum(probe.n_rows),
    )
    chosen = counts * _ENTRY_COST < n_rows
    # The common levels of a one-hot variable are not rare, but they exclude their neighbours.
    conflicts_with_next = shard.cluster.max((nonzero[:-1] & nonzero[1:]).any(axis=1))
    excludes_next = ~conflicts_with_next & (counts[:-1] + counts[1:] > 0)
    chosen[:-1] |= excludes_next
    chosen[1:] |= excludes_next
    return chosen & (counts < n_rows)
