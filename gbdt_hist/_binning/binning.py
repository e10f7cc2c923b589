"""Turns a table into the binned dataset that trees are grown on.

1. Set the mostly-zero features apart, to be read by their non-zeros (`bundling`).
2. Find the bin edges of the numeric features (`edges`). A categorical level is its own bin.
3. Bundle the mostly-zero features that are mutually exclusive (`bundling`).
4. Decide where each feature is stored, and where its bins lie in a histogram (`histogram_layout`,
   `byte_blocks`).
5. Map every value to its bin, and store the bin's code (`bin_writer`).
"""

from dataclasses import dataclass

import numpy as np

from .._core.common.threads import Team
from .._core.data.dataset import FEATURE, Dataset, Storage
from .._input import ragged
from .._input.shard import WHOLE, Shard
from .._input.table import Table
from .bin_writer import BinWriter
from .bundling import Bundles, bundle, split_off_sparse
from .byte_blocks import cut_byte_block
from .edges import EdgeFinder, Edges, sample_size
from .histogram_layout import Workload, lay_out


@dataclass(frozen=True, kw_only=True)
class BinSettings:
    max_bins: int
    #: Features that could never fill a leaf are left out.
    min_samples_leaf: int
    #: The share of rows on which a bundle may lose a value. None bundles nothing.
    conflict_rate: float | None
    #: On a cluster, how many workers divide the blocks of features.
    n_sharers: int | None


def bin_table(
    table: Table,
    weights: np.ndarray | None,
    settings: BinSettings,
    team: Team,
    shard: Shard = WHOLE,
) -> Dataset:
    finder = EdgeFinder(weights, settings.max_bins, settings.min_samples_leaf, team, shard)
    if table.streamed:
        table.take(shard.sample(table.n_rows, sample_size(settings.max_bins))).keep_as_sample()
    sparse_table, in_sparse = split_off_sparse(
        table, settings.conflict_rate is not None, team, shard
    )
    is_dense = table.n_levels < 0
    is_dense[in_sparse] = False
    in_dense = np.flatnonzero(is_dense).astype(np.int32)
    sparse_edges = finder.learn(sparse_table, in_sparse)
    features, edges = _describe_features(
        table, (in_dense, finder.learn(table, in_dense)), (in_sparse, sparse_edges)
    )
    if table.streamed:
        table.streamed.forget()

    in_sparse = in_sparse[sparse_edges.lengths > 0]
    bundles = bundle(sparse_table, in_sparse, settings.conflict_rate, team)
    from_sparse = np.searchsorted(features["source"], in_sparse)
    zero_bins = 1 + np.add.reduceat(edges < 0, features["first_bin"], dtype=np.int32)[from_sparse]
    bundle_of, stored = _plan_storage(features, from_sparse, zero_bins, bundles)
    n_all_rows = table.n_rows + shard.n_others
    n_entries = int(bundles.counts[bundles.is_sparse].sum())
    work = Workload(n_all_rows, table.n_features, n_entries, team.size, settings.n_sharers)

    layout = lay_out(features, bundle_of, stored, work)
    layout = cut_byte_block(layout, table.n_rows, settings.n_sharers or 1)
    writer = BinWriter(layout, edges, table.n_rows, team)
    writer.write_dense(table, np.delete(np.arange(len(features)), from_sparse))
    writer.write_sparse(sparse_table, from_sparse, zero_bins, bundles.counts < n_all_rows)
    return writer.finish(n_all_rows)


def _describe_features(
    table: Table, *numeric: tuple[np.ndarray, Edges]
) -> tuple[np.ndarray, np.ndarray]:
    """The features that can split, and each bin's edge: infinite for first and last bins."""
    n_values = table.n_levels.copy()
    for sources, found in numeric:
        n_values[sources] = found.lengths
    features = np.zeros(np.count_nonzero(n_values), FEATURE)
    features["source"] = np.flatnonzero(n_values)
    features["categorical"] = table.n_levels[features["source"]] >= 0
    features["n_bins"] = n_values[features["source"]] + 1
    features["first_bin"] = ragged.starts(features["n_bins"])

    edges = np.full(features["n_bins"].sum(), np.inf)
    for sources, found in numeric:
        own = features[np.searchsorted(features["source"], sources[found.lengths > 0])]
        edges[ragged.ranges(own["first_bin"] + 1, own["n_bins"] - 1)] = found.values
    edges[features["first_bin"] + features["n_bins"] - 1] = np.inf
    return features, edges


def _plan_storage(
    features: np.ndarray, from_sparse: np.ndarray, zero_bins: np.ndarray, bundles: Bundles
) -> tuple[np.ndarray, np.ndarray]:
    """Set the storage and zero bin of the features that are sparse or bundled.

    Returns each feature's bundle, and for each bin whether it is stored.
    """
    bundle_of = np.arange(len(features))
    bundle_of[from_sparse] = len(features) + bundles.number
    features["storage"][from_sparse[bundles.is_sparse]] = Storage.SPARSE
    implicit = bundles.is_sparse | (np.bincount(bundles.number)[bundles.number] > 1)
    features["zero_bin"][from_sparse[implicit]] = zero_bins[implicit]
    stored = np.ones(features["n_bins"].sum(), bool)
    firsts = features["first_bin"][from_sparse[implicit]]
    stored[firsts] = bundles.has_missing[implicit]
    stored[firsts + zero_bins[implicit]] = False
    return bundle_of, stored
