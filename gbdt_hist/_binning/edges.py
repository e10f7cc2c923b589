"""Bin edges of numeric features, the same whether the values are stored dense or sparse."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._core.common.threads import Team
from .._core.data.bin_edges import find_edges
from .._core.data.near_duplicates import merge_edges
from .._core.data.reader import Reader
from .._core.data.sparse_binning import by_feature
from .._core.data.unsampled_values import find_unseen
from .._input import ragged
from .._input.shard import WHOLE, Shard
from .._input.table import Table
from .distributed_edges import EdgeRules, Tally, pool_edges, tally

#: About 400 rows for each of 255 bins.
SAMPLE_ROWS = 100_000
# A feature is read on all rows instead if the sample has too few of its numbers other than zero,
# both in all and for each bin.
_MIN_SAMPLED, _MIN_SAMPLED_PER_BIN = 200, 20
# In a table with more features than this, rare ones get fewer bins.
_MAX_FINE_FEATURES = 2000
# Values that one thread holds at a time: few enough to stay in its cache.
_VALUES_PER_TASK = 800_000
# Dense features whose samples a worker receives at a time.
_FEATURES_PER_WORKER = 32
# A weight of 1, as an integer that all small whole numbers divide: such weights then give the very
# edges that repeated rows would.
_UNIT_MASS = 2 * 720_720
# Else a few huge weights would take all the bins from the other rows.
_MAX_WEIGHT = 256


class Edges(NamedTuple):
    """Per feature the number of bins, 0 if it cannot split; and each bin's largest value."""

    lengths: np.ndarray
    values: np.ndarray

    def owners(self) -> np.ndarray:
        """Each value's feature."""
        return np.arange(len(self.lengths), dtype=np.int32).repeat(self.lengths)

    def has_zero(self) -> np.ndarray:
        return np.bincount(self.owners()[self.values == 0], minlength=len(self.lengths)) > 0

    def without_noise(self) -> "Edges":
        """For edges that are all distinct values: those that differ by rounding share a bin."""
        return Edges(*merge_edges(self.lengths.astype(np.int32), self.values))

    def take(self, mask: np.ndarray) -> "Edges":
        return Edges(self.lengths[mask], self.values[mask.repeat(self.lengths)])

    def replace(self, mask: np.ndarray, others: "Edges") -> "Edges":
        firsts, lengths = ragged.starts(self.lengths), self.lengths.copy()
        firsts[mask] = len(self.values) + ragged.starts(others.lengths)
        lengths[mask] = others.lengths
        return Edges(lengths, np.append(self.values, others.values)[ragged.ranges(firsts, lengths)])


class _Found(NamedTuple):
    edges: Edges
    #: By feature: its values that are neither zero nor missing, and whether each has its own bin.
    n_numbers: np.ndarray
    has_few_values: np.ndarray


@dataclass(frozen=True)
class EdgeFinder:
    weights: np.ndarray | None
    max_bins: int
    min_samples_leaf: int
    team: Team
    shard: Shard = WHOLE

    def learn(self, table: Table, features: np.ndarray) -> Edges:
        """The features are all in the table's sparse matrix, or none is."""
        if table.n_rows + self.shard.n_others <= SAMPLE_ROWS:
            return self._on_rows(table, features, None).edges
        rows = self.shard.sample(table.n_rows, SAMPLE_ROWS)
        sampled, n_numbers, has_few_values = self._on_rows(table, features, rows)
        wanted = np.minimum(_MIN_SAMPLED, _MIN_SAMPLED_PER_BIN * sampled.lengths)
        poor = (n_numbers < wanted) | (sampled.lengths == 0)
        edges = sampled.replace(poor, self._on_rows(table, features[poor], None).edges)
        few = has_few_values & ~poor
        # Absent entries are zeros, so they need no look where zero is known.
        by_entries = few & _are_sparse(table, features) & sampled.has_zero()
        for chosen, entries_only in (by_entries, True), (few & ~by_entries, False):
            if chosen.any():
                reader = Reader(table, features[chosen])
                whole = self._completed(sampled.take(chosen), reader, entries_only)
                edges = edges.replace(chosen, whole)
        return edges

    def _completed(self, sampled: Edges, reader: Reader, by_entries: bool) -> Edges:
        """With a bin for each value that the sample missed, where all values then have one."""
        owners = sampled.owners()
        own = find_unseen(reader, owners, sampled.values, by_entries, self.team)
        unseen = np.reshape(list(set().union(*self.shard.cluster.gather(own))), (-1, 2))
        owners = np.append(owners, unseen[:, 0].astype(np.int32))
        values = np.append(sampled.values, unseen[:, 1])
        whole = Edges(np.bincount(owners), values[np.lexsort((values, owners))])
        whole = whole.without_noise()
        too_many = whole.lengths > self.max_bins
        return whole.replace(too_many, sampled.take(too_many).without_noise())

    def _on_rows(self, table: Table, features: np.ndarray, rows: np.ndarray | None) -> _Found:
        if len(features) == 0:
            return _Found(Edges(np.zeros(0, np.int32), np.zeros(0)), np.zeros(0), np.zeros(0, bool))
        cluster, weights, masses = self.shard.cluster, self.weights, None
        n_all_rows = table.n_rows + self.shard.n_others
        if rows is not None:
            table = table.take(rows)
            weights = None if weights is None else weights[rows]
        if weights is not None:
            masses = np.rint(np.minimum(weights, _MAX_WEIGHT) * _UNIT_MASS).astype(np.int64).clip(1)
        n_rows = cluster.sum(table.n_rows)
        total_mass = n_rows if masses is None else cluster.sum(int(masses.sum()))
        # Else a wide sparse table would have about as many bins as entries.
        is_wide = table.n_features > _MAX_FINE_FEATURES
        rows_per_rare_bin = n_rows / n_all_rows * self.min_samples_leaf / 2 if is_wide else 0
        rules = EdgeRules(n_rows, total_mass, self.max_bins, rows_per_rare_bin, rows is not None)
        is_sparse = _are_sparse(table, features)
        if cluster.size == 1:
            find = self._sparse if is_sparse else self._dense
        else:
            find = self._pooled_sparse if is_sparse else self._pooled_dense
        found = find(table, features, masses, rules)

        values = np.concatenate([values for values, _ in found])
        lengths, n_nonzero, n_missing, has_few = np.hstack([counts for _, counts in found])
        usable = lengths + (n_missing > 0) > 1
        if rows is None:
            # The zeros stay together, and the other rows could not fill a leaf.
            usable &= n_nonzero >= self.min_samples_leaf
        edges = Edges(lengths * usable, values[usable.repeat(lengths)])
        return _Found(edges, n_nonzero - n_missing, has_few > 0)

    def _dense(
        self, table: Table, features: np.ndarray, masses: np.ndarray | None, rules: EdgeRules
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        def edges_of(group: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
            values, sorted_masses = Reader(table, features[slice(*group)]).read(), None
            if masses is None:
                values.sort()
            else:
                order = values.argsort()
                values, sorted_masses = np.take_along_axis(values, order, 1), masses[order].ravel()
            offsets = np.arange(len(values) + 1) * table.n_rows
            return find_edges(offsets, values.ravel(), sorted_masses, True, *rules)

        return self.team.map(edges_of, self._groups(len(features), len(features) * table.n_rows))

    def _sparse(
        self, table: Table, features: np.ndarray, masses: np.ndarray | None, rules: EdgeRules
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        offsets, rows, values = by_feature(Reader(table, features), True, self.team)
        entry_masses = None if masses is None else masses[rows]

        def edges_of(group: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
            return find_edges(offsets[group[0] : group[1] + 1], values, entry_masses, False, *rules)

        return self.team.map(edges_of, self._groups(len(features), len(values)))

    def _pooled_dense(
        self, table: Table, features: np.ndarray, masses: np.ndarray | None, rules: EdgeRules
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        def tally_of(feature: np.ndarray) -> Tally:
            values = Reader(table, feature).read()[0]
            kept = values != 0
            values = values[kept]
            return tally(
                np.array([0, len(values)]), values, None if masses is None else masses[kept]
            )

        cluster, found = self.shard.cluster, []
        step = _FEATURES_PER_WORKER * cluster.size
        for first in range(0, len(features), step):
            tallies = self.team.map(tally_of, features[first : first + step, None])
            found += pool_edges(tallies, rules, cluster)
        return found

    def _pooled_sparse(
        self, table: Table, features: np.ndarray, masses: np.ndarray | None, rules: EdgeRules
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        offsets, rows, values = by_feature(Reader(table, features), True, self.team)
        tallies = [tally(offsets, values, None if masses is None else masses[rows])]
        return pool_edges(tallies, rules, self.shard.cluster)

    def _groups(self, n_features: int, n_values: int) -> list[tuple[int, int]]:
        size = self.team.size
        return ragged.cut(n_features, -(-n_values // (_VALUES_PER_TASK * size)) * size)


def _are_sparse(table: Table, features: np.ndarray) -> bool:
    return sparse.issparse(table.matrix) and table.columns.keys().isdisjoint(features[:1].tolist())


def midway(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """Thresholds that `below` does not exceed and `above` does, infinities included.

    The edge -0.0 stands between values of opposite signs, which are then parted at zero.
    """
    with np.errstate(invalid="ignore"):
        middle = np.fmax(below, np.minimum(below / 2 + above / 2, np.nextafter(above, -np.inf)))
    # LightGBM reads tiny values as zero. A threshold of zero would hide them from the export.
    is_tiny = above <= np.float32(1e-35)
    middle = np.where((middle == 0) & is_tiny, below / 2, middle)
    return np.where((below == 0) & np.signbit(below) & ~is_tiny, 0.0, middle)
