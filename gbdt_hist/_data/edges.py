"""Bin edges of numeric features, the same whether the values are stored dense or sparse."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._core.edges import find_edges
from .._core.entries import by_feature
from .._core.reader import Reader
from .._core.threads import Team
from . import ragged
from .pooling import Rules, Tally, pool_edges, tally
from .shard import WHOLE, Shard
from .table import Table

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
            return self._on_rows(table, features, None)[0]
        rows = self.shard.sample(table.n_rows, SAMPLE_ROWS)
        sampled, n_numbers = self._on_rows(table, features, rows)
        wanted = np.minimum(_MIN_SAMPLED, _MIN_SAMPLED_PER_BIN * sampled.lengths)
        poor = (n_numbers < wanted) | (sampled.lengths == 0)
        whole, _ = self._on_rows(table, features[poor], None)
        firsts, lengths = ragged.starts(sampled.lengths), sampled.lengths
        firsts[poor] = len(sampled.values) + ragged.starts(whole.lengths)
        lengths[poor] = whole.lengths
        values = np.concatenate([sampled.values, whole.values])
        return Edges(lengths, values[ragged.ranges(firsts, lengths)])

    def _on_rows(
        self, table: Table, features: np.ndarray, rows: np.ndarray | None
    ) -> tuple[Edges, np.ndarray]:
        """The edges, and how many of each feature's values are neither zero nor missing."""
        if len(features) == 0:
            return Edges(np.zeros(0, np.int32), np.zeros(0)), np.zeros(0)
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
        rules = Rules(n_rows, total_mass, self.max_bins, rows_per_rare_bin)
        is_sparse = sparse.issparse(table.matrix) and features[0] not in table.columns
        if cluster.size == 1:
            find = self._sparse if is_sparse else self._dense
        else:
            find = self._pooled_sparse if is_sparse else self._pooled_dense
        found = find(table, features, masses, rules)

        values = np.concatenate([values for values, _ in found])
        lengths, n_nonzero, n_missing = np.hstack([counts for _, counts in found])
        usable = lengths + (n_missing > 0) > 1
        if rows is None:
            # The zeros stay together, and the other rows could not fill a leaf.
            usable &= n_nonzero >= self.min_samples_leaf
        return Edges(lengths * usable, values[usable.repeat(lengths)]), n_nonzero - n_missing

    def _dense(
        self, table: Table, features: np.ndarray, masses: np.ndarray | None, rules: Rules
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
        self, table: Table, features: np.ndarray, masses: np.ndarray | None, rules: Rules
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        offsets, rows, values = by_feature(Reader(table, features), True, self.team)
        entry_masses = None if masses is None else masses[rows]

        def edges_of(group: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
            return find_edges(offsets[group[0] : group[1] + 1], values, entry_masses, False, *rules)

        return self.team.map(edges_of, self._groups(len(features), len(values)))

    def _pooled_dense(
        self, table: Table, features: np.ndarray, masses: np.ndarray | None, rules: Rules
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
        self, table: Table, features: np.ndarray, masses: np.ndarray | None, rules: Rules
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        offsets, rows, values = by_feature(Reader(table, features), True, self.team)
        tallies = [tally(offsets, values, None if masses is None else masses[rows])]
        return pool_edges(tallies, rules, self.shard.cluster)

    def _groups(self, n_features: int, n_values: int) -> list[tuple[int, int]]:
        size = self.team.size
        return ragged.cut(n_features, -(-n_values // (_VALUES_PER_TASK * size)) * size)


def midway(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """Thresholds that `below` does not exceed and `above` does, infinities included."""
    with np.errstate(invalid="ignore"):
        middle = np.fmax(below, np.minimum(below / 2 + above / 2, np.nextafter(above, -np.inf)))
    # LightGBM reads tiny values as zero. A threshold of zero would hide them from the export.
    return np.where((middle == 0) & (above <= np.float32(1e-35)), below / 2, middle)
