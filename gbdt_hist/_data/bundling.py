"""Finds the mostly-zero features, and the bundles in which they share a column."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._core.bundling import find_bundles
from .._core.edges import sample_rows
from .._core.entries import by_feature, extract, survey
from .._core.reader import Reader
from .._core.threads import Team
from . import ragged
from .table import Table

# An entry of a sparse row costs about as much as this many rows of a dense column.
_ENTRY_COST = 5
# Fewer thin bundles than this do not pay for a further pass over the rows.
_MIN_SPARSE_BUNDLES = 8
# Dense features are told apart on this many rows. A mistake costs time, and changes no result.
_PROBE_ROWS = 1000
_CELLS_PER_TASK = 2**20


class Bundles(NamedTuple):
    """All by feature."""

    number: np.ndarray
    #: Whether its bundle is so empty that it is stored as entries rather than as a column.
    is_thin: np.ndarray
    has_zero: np.ndarray
    has_missing: np.ndarray


def split_off_sparse(table: Table, from_dense: bool, team: Team) -> tuple[Table, np.ndarray]:
    """The features to be handled by their non-zeros, and a table that has them in sparse rows."""
    numeric = table.n_levels < 0
    if sparse.issparse(table.matrix):
        numeric[list(table.columns)] = False
        return table, np.flatnonzero(numeric).astype(np.int32)
    features = np.flatnonzero(numeric & from_dense).astype(np.int32)
    features = features[_mostly_zero(table, features)]
    if len(features) < 2:
        return table, features[:0]
    reader = Reader(table, features)
    parts = ragged.cut(table.n_rows, -(-table.n_rows * len(features) // _CELLS_PER_TASK))
    found = team.map(lambda part: extract(reader, features, *part), parts)
    counts, indices, values = map(np.concatenate, zip(*found, strict=True))
    offsets = ragged.narrow(np.append(ragged.starts(counts), len(values)))
    matrix = sparse.csr_array((values, indices, offsets), shape=(table.n_rows, table.n_features))
    return Table(table.n_rows, table.n_levels, matrix), features


def bundle(table: Table, features: np.ndarray, conflict_rate: float | None, team: Team) -> Bundles:
    """Bundle features of a sparse table on all its rows. With no rate, each stays alone."""
    if len(features) == 0:
        return Bundles(np.zeros(0, np.int32), *np.zeros((3, 0), bool))
    reader = Reader(table, features)
    counts, has_missing, last_met, most_met = survey(reader, team)
    number = np.arange(len(features))
    if conflict_rate is not None:
        number = _bundle_neighbours(last_met)
        budget = int(conflict_rate * table.n_rows)
        # No lossless bundling has fewer bundles than the fullest row has non-zeros.
        if budget or number.max() > most_met.max():
            number = _bundle_greedily(reader, counts, budget, team)
    is_thin = np.bincount(number, counts) * _ENTRY_COST < table.n_rows
    is_thin &= is_thin.sum() >= _MIN_SPARSE_BUNDLES
    return Bundles(number, is_thin[number], counts < table.n_rows, has_missing > 0)


def _bundle_neighbours(last_met: np.ndarray) -> np.ndarray:
    """The longest runs of features that never meet. For one-hot output they are its variables."""
    firsts = [0]
    for feature, met in enumerate(last_met.tolist()):
        if met > firsts[-1]:
            firsts.append(feature)
    return np.arange(len(firsts)).repeat(np.diff(firsts, append=len(last_met)))


def _bundle_greedily(reader: Reader, counts: np.ndarray, budget: int, team: Team) -> np.ndarray:
    """The better of two orders: the user's, and the fullest features first."""
    offsets, rows, _ = by_feature(reader, False, team)
    orders = [np.arange(len(counts)), np.argsort(-counts, kind="stable")]
    trials = team.map(
        lambda order: find_bundles(offsets, rows, order, reader.n_rows, budget), orders
    )
    return min(trials, key=np.max)


def _mostly_zero(table: Table, features: np.ndarray) -> np.ndarray:
    probe = table.take(sample_rows(table.n_rows, _PROBE_ROWS / table.n_rows))
    groups = np.array_split(features, len(features) * probe.n_rows // _CELLS_PER_TASK + 1)
    nonzero = np.vstack([Reader(probe, group).read() != 0 for group in groups])
    counts = nonzero.sum(axis=1)
    chosen = counts * _ENTRY_COST < probe.n_rows
    # The common levels of a one-hot variable are not rare, but they exclude their neighbours.
    excludes_next = ~(nonzero[:-1] & nonzero[1:]).any(axis=1) & (counts[:-1] + counts[1:] > 0)
    chosen[:-1] |= excludes_next
    chosen[1:] |= excludes_next
    return chosen & (counts < probe.n_rows)
