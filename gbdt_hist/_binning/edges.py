"""Bin edges of numeric features, the same whether the values are stored dense or sparse.

A bin's edge is the largest value in it. The edges of a large table come from a sample of its rows.
Two kinds of feature are then read on all rows: one with too few non-zeros in the sample, and one
with so few distinct values that each should have its own bin.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._core.common.threads import Team
from .._core.data.bin_edges import find_edges
from .._core.data.dataset import BYTE_BINS
from .._core.data.near_duplicates import merge_edges
from .._core.data.reader import Reader
from .._core.data.sparse_binning import by_feature
from .._core.data.unsampled_values import find_unsampled
from .._input import ragged
from .._input.shard import WHOLE, Shard
from .._input.table import Table
from .distributed_edges import EdgeRules, ValueCounts, count_values, find_distributed_edges

#: About 400 rows for each of 255 bins.
SAMPLE_ROWS = 100_000
# The sample grows to give each of many more bins this many rows. Their sizes then vary by a third.
_MIN_SAMPLE_ROWS_PER_BIN = 8
# A feature is undersampled if its non-zeros in the sample fall short of both of these: a number in
# all, and a number for each bin.
_MIN_SAMPLED, _MIN_SAMPLED_PER_BIN = 200, 20
# In a table with more features than this, those that are rarely non-zero get fewer bins.
# A wide sparse table would otherwise have about as many bins as non-zeros.
_MAX_FINE_FEATURES = 2000
# Values that one thread holds at a time: few enough to stay in its cache.
_VALUES_PER_TASK = 800_000
# Dense features whose samples a worker receives at a time, which bounds its memory.
_FEATURES_PER_WORKER = 32
# A weight of 1, as an integer that all small whole numbers divide: such weights then give the very
# edges that repeated rows would.
_UNIT_WEIGHT = 2 * 720_720
# Weights are clipped to this, or a few huge ones would take all the bins from the other rows.
_MAX_WEIGHT = 256


def sample_size(max_bins: int) -> int:
    return max(SAMPLE_ROWS, _MIN_SAMPLE_ROWS_PER_BIN * max_bins)


class Edges(NamedTuple):
    """Per feature the number of bins, 0 if it cannot split; and each bin's largest value."""

    lengths: np.ndarray
    values: np.ndarray

    def features_of_values(self) -> np.ndarray:
        """Each value's feature."""
        return np.arange(len(self.lengths), dtype=np.int32).repeat(self.lengths)

    def has_zero(self) -> np.ndarray:
        return (
            np.bincount(self.features_of_values()[self.values == 0], minlength=len(self.lengths))
            > 0
        )

    def without_near_duplicates(self) -> "Edges":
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
        """Either all of the features must be in the table's sparse matrix, or none."""
        n_sampled = sample_size(self.max_bins)
        if table.n_rows + self.shard.n_others <= n_sampled:
            return self._on_rows(table, features, None).edges
        rows = self.shard.sample(table.n_rows, n_sampled)
        sampled, n_numbers, has_few_values = self._on_rows(table, features, rows)
        wanted = np.minimum(_MIN_SAMPLED, _MIN_SAMPLED_PER_BIN * sampled.lengths)
        undersampled = (n_numbers < wanted) | (sampled.lengths == 0)
        # A sample of this many distinct values misses too many others to collect them one by one.
        undersampled |= has_few_values & (sampled.lengths >= BYTE_BINS)
        edges = sampled.replace(
            undersampled, self._on_rows(table, features[undersampled], None).edges
        )
        few = has_few_values & ~undersampled
        # Where zero already has a bin, only a sparse matrix's stored entries need to be read.
        by_entries = few & _are_sparse(table, features) & sampled.has_zero()
        for chosen, entries_only in (by_entries, True), (few & ~by_entries, False):
            if chosen.any():
                own = sampled.take(chosen)
                unsampled = self._find_unsampled(own, table, features[chosen], entries_only)
                whole = self._with_unsampled_values(own, unsampled)
                edges = edges.replace(chosen, whole)
        return edges

    def _find_unsampled(
        self, sampled: Edges, table: Table, features: np.ndarray, by_entries: bool
    ) -> set[tuple[int, float]]:
        """The values of this worker that the sample missed, each with its feature's position."""
        found = set()
        for is_own, _, piece in table.pieces(features):
            own, positions = sampled.take(is_own), np.flatnonzero(is_own).tolist()
            reader, owners = Reader(piece, features[is_own]), own.features_of_values()
            pairs = find_unsampled(reader, owners, own.values, by_entries, self.team)
            found |= {(positions[j], value) for j, value in pairs}
        return found

    def _with_unsampled_values(self, sampled: Edges, own: set[tuple[int, float]]) -> Edges:
        """Add a bin for each value that the sample missed, unless that exceeds `max_bins`."""
        owners = sampled.features_of_values()
        unsampled = np.reshape(list(set().union(*self.shard.cluster.gather(own))), (-1, 2))
        owners = np.append(owners, unsampled[:, 0].astype(np.int32))
        values = np.append(sampled.values, unsampled[:, 1])
        whole = Edges(np.bincount(owners), values[np.lexsort((values, owners))])
        whole = whole.without_near_duplicates()
        too_many = whole.lengths > self.max_bins
        return whole.replace(too_many, sampled.take(too_many).without_near_duplicates())

    def _on_rows(self, table: Table, features: np.ndarray, rows: np.ndarray | None) -> _Found:
        if len(features) == 0:
            return _Found(Edges(np.zeros(0, np.int32), np.zeros(0)), np.zeros(0), np.zeros(0, bool))
        cluster, weights = self.shard.cluster, None
        n_all_rows = table.n_rows + self.shard.n_others
        if rows is not None:
            table = table.take(rows)
        if self.weights is not None:
            weights = _as_integers(self.weights if rows is None else self.weights[rows])
        n_rows = cluster.sum(table.n_rows)
        total_weight = n_rows if weights is None else cluster.sum(int(weights.sum()))
        is_wide = table.n_features > _MAX_FINE_FEATURES
        rows_per_rare_bin = n_rows / n_all_rows * self.min_samples_leaf / 2 if is_wide else 0
        rules = EdgeRules(n_rows, total_weight, self.max_bins, rows_per_rare_bin, rows is not None)
        is_sparse = _are_sparse(table, features)
        if cluster.size == 1:
            find = self._sparse if is_sparse else self._dense
        else:
            find = self._distributed_sparse if is_sparse else self._distributed_dense
        groups = _loaded_together(table, features)
        found = [each for own in groups for each in find(table.loaded(own), own, weights, rules)]

        values = np.concatenate([values for values, _ in found])
        lengths, n_nonzero, n_missing, has_few = np.hstack([counts for _, counts in found])
        usable = lengths + (n_missing > 0) > 1
        if rows is None:
            # All zeros go to one child, so the non-zeros must be able to fill the other.
            usable &= n_nonzero >= self.min_samples_leaf
        edges = Edges(lengths * usable, values[usable.repeat(lengths)])
        return _Found(edges, n_nonzero - n_missing, has_few > 0)

    def _dense(
        self, table: Table, features: np.ndarray, weights: np.ndarray | None, rules: EdgeRules
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        def edges_of(group: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
            values, sorted_weights = Reader(table, features[slice(*group)]).read(), None
            if weights is None:
                values.sort()
            else:
                order = values.argsort()
                values, sorted_weights = (
                    np.take_along_axis(values, order, 1),
                    weights[order].ravel(),
                )
            offsets = np.arange(len(values) + 1) * table.n_rows
            return find_edges(offsets, values.ravel(), sorted_weights, True, *rules)

        return self.team.map(edges_of, self._groups(len(features), len(features) * table.n_rows))

    def _sparse(
        self, table: Table, features: np.ndarray, weights: np.ndarray | None, rules: EdgeRules
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        offsets, rows, values = by_feature(Reader(table, features), True, self.team)
        entry_weights = None if weights is None else weights[rows]

        def edges_of(group: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
            return find_edges(
                offsets[group[0] : group[1] + 1], values, entry_weights, False, *rules
            )

        return self.team.map(edges_of, self._groups(len(features), len(values)))

    def _distributed_dense(
        self, table: Table, features: np.ndarray, weights: np.ndarray | None, rules: EdgeRules
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        def count_feature(feature: np.ndarray) -> ValueCounts:
            values = Reader(table, feature).read()[0]
            kept = np.flatnonzero(values)
            if not rules.is_sample and len(kept) > SAMPLE_ROWS:
                kept = kept[values[kept].argsort()]  # so that each distinct value is sent once
            values = values[kept]
            return count_values(
                np.array([0, len(values)]), values, None if weights is None else weights[kept]
            )

        cluster, found = self.shard.cluster, []
        at_once = _FEATURES_PER_WORKER * cluster.size
        for first in range(0, len(features), at_once):
            counted = self.team.map(count_feature, features[first : first + at_once, None])
            found += find_distributed_edges(counted, rules, cluster)
        return found

    def _distributed_sparse(
        self, table: Table, features: np.ndarray, weights: np.ndarray | None, rules: EdgeRules
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        offsets, rows, values = by_feature(Reader(table, features), True, self.team)
        counted = [count_values(offsets, values, None if weights is None else weights[rows])]
        return find_distributed_edges(counted, rules, self.shard.cluster)

    def _groups(self, n_features: int, n_values: int) -> list[tuple[int, int]]:
        size = self.team.size
        return ragged.cut(n_features, -(-n_values // (_VALUES_PER_TASK * size)) * size)


def _loaded_together(table: Table, features: np.ndarray) -> list[np.ndarray]:
    """Groups of features whose floats take about the memory of the bins, which are not made yet."""
    if not table.are_streamed(features).any():
        return [features]
    size = max(table.n_features // np.dtype(np.float64).itemsize, 1)
    return np.split(features, range(size, len(features), size))


def _as_integers(weights: np.ndarray) -> np.ndarray:
    """Integer weights add up exactly, in any order."""
    return np.rint(np.minimum(weights, _MAX_WEIGHT) * _UNIT_WEIGHT).astype(np.int64).clip(1)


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
