"""Turns a table into the binned dataset that trees are grown on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._core.binning import bin_dense, row_major
from .._core.dataset import BYTE_BINS, FEATURE, LANES, Dataset, Storage, aligned_zeros
from .._core.entries import Encoder, by_feature
from .._core.reader import Reader
from .._core.threads import Team
from . import ragged
from .bundling import Bundles, bundle, split_off_sparse
from .edges import EdgeFinder, Edges, midway
from .layout import Block, Layout, lay_out, slots_of_bins
from .shard import WHOLE, Shard
from .table import Table

_ROWS_PER_TASK = 2**15


@dataclass(frozen=True, kw_only=True)
class BinSettings:
    max_bins: int
    #: Features that could never fill a leaf are left out.
    min_samples_leaf: int
    #: None bundles nothing.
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
    sparse_table, in_sparse = split_off_sparse(
        table, settings.conflict_rate is not None, team, shard
    )
    is_dense = table.n_levels < 0
    is_dense[in_sparse] = False
    in_dense = np.flatnonzero(is_dense).astype(np.int32)
    finder = EdgeFinder(weights, settings.max_bins, settings.min_samples_leaf, team, shard)
    sparse_edges = finder.learn(sparse_table, in_sparse)
    features, edges = _describe(
        table, (in_dense, finder.learn(table, in_dense)), (in_sparse, sparse_edges)
    )

    in_sparse = in_sparse[sparse_edges.lengths > 0]
    bundles = bundle(sparse_table, in_sparse, settings.conflict_rate, team)
    from_sparse = np.searchsorted(features["source"], in_sparse)
    zero_bins = 1 + np.add.reduceat(edges < 0, features["first_bin"], dtype=np.int32)[from_sparse]
    numbers, stored = _plan_storage(features, from_sparse, zero_bins, bundles)
    n_all_rows = table.n_rows + shard.n_others
    shape = n_all_rows, table.n_features
    layout = lay_out(features, numbers, stored, shape, team.size, settings.n_sharers)

    coder = _Coder(layout, edges, table.n_rows, team)
    coder.code_dense(table, np.setdiff1d(np.arange(len(features)), from_sparse))
    coder.code_sparse(sparse_table, from_sparse, zero_bins, bundles.counts < n_all_rows)
    return coder.finish(n_all_rows)


def _describe(table: Table, *numeric: tuple[np.ndarray, Edges]) -> tuple[np.ndarray, np.ndarray]:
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
    """Mark the features that leave out their zero bin. Return all bundles, and the stored bins."""
    numbers = np.arange(len(features))
    numbers[from_sparse] = len(features) + bundles.number
    features["storage"][from_sparse[bundles.is_thin]] = Storage.SPARSE
    implicit = bundles.is_thin | (np.bincount(bundles.number)[bundles.number] > 1)
    features["zero_bin"][from_sparse[implicit]] = zero_bins[implicit]
    stored = np.ones(features["n_bins"].sum(), bool)
    firsts = features["first_bin"][from_sparse[implicit]]
    stored[firsts] = bundles.has_missing[implicit]
    stored[firsts + zero_bins[implicit]] = False
    return numbers, stored


class _Coder:
    """Fills the arrays of a dataset. Here features stand in the order of the user's columns."""

    def __init__(self, layout: Layout, edges: np.ndarray, n_rows: int, team: Team) -> None:
        self.layout, self.edges, self.n_rows, self.team = layout, edges, n_rows, team
        self.features = layout.features[np.argsort(layout.features["source"])]
        self.smallest = np.full(len(edges), np.inf)
        self.bytes = np.zeros((layout.count_columns(Storage.BYTES), n_rows), np.uint8)
        wide_type = _code_type(layout.block_of(Storage.WIDE))
        self.wide: np.ndarray = np.zeros((layout.count_columns(Storage.WIDE), n_rows), wide_type)
        self.sparse_rows: list[tuple[np.ndarray, np.ndarray | None]] = []
        self.entries = np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.uint8)

    def code_dense(self, table: Table, chosen: np.ndarray) -> None:
        features = self.features[chosen]
        n_edges = features["n_bins"] * (1 - features["categorical"])
        bins = ragged.ranges(features["first_bin"], n_edges)
        used = np.arange(BYTE_BINS) < n_edges[:, None]
        edges = np.full(used.shape, np.inf)
        edges[used] = self.edges[bins]
        reader = Reader(table, features["source"].copy())
        self.smallest[bins] = bin_dense(
            reader, features, edges, self.layout.codes, self.bytes, self.wide, self.team
        )[used]

    def code_sparse(
        self, table: Table, chosen: np.ndarray, zero_bins: np.ndarray, has_zero: np.ndarray
    ) -> None:
        if len(chosen) == 0:
            return
        features = self.features[chosen]
        self.smallest[(features["first_bin"] + zero_bins)[has_zero]] = 0
        alone = features["zero_bin"] == 0
        self.bytes[features["column"][alone]] = zero_bins[alone, None]
        if block := self.layout.block_of(Storage.WIDE):
            panels = self.layout.panels[block.first_panel :][: block.n_columns]
            bundled = panels["n_features"] == 0
            self.wide[bundled] = panels["first_slot"][bundled, None] - block.first_slot
        reader = Reader(table, features["source"].copy())
        encoder = Encoder(reader, features, self.edges, self.layout.codes, self.bytes, self.wide)

        def encode(part: tuple[int, int]) -> tuple[np.ndarray, ...]:
            smallest = np.full(len(self.edges), np.inf)
            return smallest, *encoder.encode(*part, smallest)

        # Each task has its own `smallest`, so with very many bins there are fewer.
        n_tasks = max(self.team.size, self.n_rows // max(_ROWS_PER_TASK, len(self.edges)))
        parts = ragged.cut(self.n_rows, n_tasks) or [(0, 0)]
        smallest, counts, bins = zip(*self.team.map(encode, parts), strict=True)
        self.smallest = np.min([self.smallest, *smallest], axis=0)
        if block := self.layout.block_of(Storage.SPARSE):
            self._store_entries(block, np.concatenate(counts), np.concatenate(bins))

    def finish(self, n_all_rows: int) -> Dataset:
        rows = [(codes, None) for codes in self._row_major()] + self.sparse_rows
        between = midway(self.edges, np.roll(self.team.cluster.min(self.smallest), -1))
        thresholds = np.where(self.edges < np.inf, between, np.inf)
        columns = self.bytes, self.wide, self.entries
        return Dataset(self.n_rows, self.layout, thresholds, rows, *columns, n_all_rows)

    def _row_major(self) -> Iterator[np.ndarray]:
        widths = [block.n_columns for block in self.layout.blocks if block.storage == Storage.BYTES]
        strides = [-(-width // LANES) * LANES for width in widths]
        # One allocation is large enough for huge pages where each block's would not be.
        padded_rows = -(-self.n_rows // LANES) * LANES
        memory = aligned_zeros(sum(strides) * padded_rows, np.uint8)
        columns = self.bytes
        for width, stride in zip(widths, strides, strict=True):
            rows = memory[: stride * self.n_rows].reshape(self.n_rows, stride)
            row_major(columns[:width], rows, self.team)
            columns, memory = columns[width:], memory[stride * padded_rows :]
            yield rows
        if len(self.wide):
            rows = np.empty(self.wide.shape[::-1], self.wide.dtype)
            row_major(self.wide, rows, self.team)
            yield rows

    def _store_entries(self, block: Block, counts: np.ndarray, bins: np.ndarray) -> None:
        """Keep the sparse features' entries both by row, as slots, and by feature, as codes."""
        slots = (slots_of_bins(self.features) - block.first_slot).astype(_code_type(block))
        offsets = np.append(ragged.starts(counts), len(bins))
        # The row loop looks ahead into rows that may lie past the last.
        self.sparse_rows = [(slots.take(bins), np.pad(offsets, (0, 128), "edge"))]
        columns = self.features["column"].repeat(self.features["n_bins"]).take(bins)
        codes = self.layout.codes.astype(np.uint8).take(bins)
        shape = self.n_rows, block.n_columns
        matrix = sparse.csr_array((codes, columns, ragged.narrow(offsets)), shape=shape)
        table = Table(self.n_rows, np.full(block.n_columns, -1), matrix)
        reader = Reader(table, np.arange(block.n_columns, dtype=np.int32))
        starts, rows, codes = by_feature(reader, True, self.team)
        self.entries = starts, rows, codes.astype(np.uint8)


def _code_type(block: Block | None) -> type:
    return np.uint16 if block is None or block.n_slots <= 2**16 else np.uint32
