"""Fills the arrays of a dataset with the codes of a table's values."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from .._core.bin_mapping import BinMapper
from .._core.common.threads import Team
from .._core.data.dataset import BYTE_BINS, LANES, Dataset, Storage, aligned_zeros
from .._core.data.dense_binning import bin_dense, row_major
from .._core.data.reader import Reader
from .._core.data.sparse_binning import SparseBinner, by_feature, keep_range
from .._input import ragged
from .._input.table import Table
from .byte_blocks import joint_codes
from .edges import midway
from .layout import BlockLayout, Layout, slots_of_bins

# Sparse rows that one call bins: enough to hide the cost of a call from Python.
_ROWS_PER_TASK = 2**15
# The histogram kernel prefetches past the end of a list of rows, where a row number may exceed the
# last by 63. The offsets of sparse rows are padded for that.
_SPARE_ROWS = 128


class BinWriter:
    """Call `write_dense` and `write_sparse`, then `finish`.

    Here features stand in the order of the user's columns, and not in that of their panels.
    """

    def __init__(self, layout: Layout, edges: np.ndarray, n_rows: int, team: Team) -> None:
        self.layout, self.edges, self.n_rows, self.team = layout, edges, n_rows, team
        self.features = layout.features[np.argsort(layout.features["source"])]
        # The smallest value in each bin. A threshold lies midway between that and the edge below.
        self.smallest = np.full(len(edges), np.inf)
        self.bytes = np.zeros((layout.count_columns(Storage.BYTES), n_rows), np.uint8)
        wide_type = _code_type(max([0, *(each.n_slots for each in layout.blocks_of(Storage.WIDE))]))
        self.wide: np.ndarray = np.zeros((layout.count_columns(Storage.WIDE), n_rows), wide_type)
        self.sparse_rows: list[tuple[np.ndarray, np.ndarray | None]] = []
        no_codes: np.ndarray = np.zeros(0, np.uint8)
        self.entries = np.zeros(1, np.int64), np.zeros(0, np.int32), no_codes

    def write_dense(self, table: Table, chosen: np.ndarray) -> None:
        columns = {Storage.BYTES: self.bytes, Storage.WIDE: self.wide}
        self.smallest = bin_features(
            table, self.features[chosen], self.edges, self.layout.codes, columns, self.team
        )

    def write_sparse(
        self, table: Table, chosen: np.ndarray, zero_bins: np.ndarray, has_zero: np.ndarray
    ) -> None:
        if len(chosen) == 0:
            return
        features = self.features[chosen]
        self.smallest[(features["first_bin"] + zero_bins)[has_zero]] = 0
        # Fill the columns with the code of zero, as only the non-zeros are visited below.
        zero_codes = self.layout.codes[features["first_bin"] + zero_bins]
        for storage, columns in (Storage.BYTES, self.bytes), (Storage.WIDE, self.wide):
            alone = (features["zero_bin"] == 0) & (features["storage"] == storage)
            columns[features["column"][alone]] = zero_codes[alone, None]
        for block, columns in self._columns_by_block(Storage.WIDE, self.wide):
            panels = self.layout.panels[block.first_panel :][: block.n_columns]
            bundled = panels["n_features"] == 0
            columns[bundled] = panels["first_slot"][bundled, None] - block.first_slot
        reader = Reader(table, features["source"].copy())
        binner = SparseBinner(
            reader, features, self.edges, self.layout.codes, self.bytes, self.wide
        )

        def encode(part: tuple[int, int]) -> tuple[np.ndarray, ...]:
            smallest = np.full(len(self.edges), np.inf)
            return smallest, *binner.encode(*part, smallest)

        # Each task has its own `smallest`, so with very many bins there are fewer.
        n_tasks = max(self.team.size, self.n_rows // max(_ROWS_PER_TASK, len(self.edges)))
        parts = ragged.cut(self.n_rows, n_tasks) or [(0, 0)]
        smallest, counts, bins = zip(*self.team.map(encode, parts), strict=True)
        self.smallest = np.min([self.smallest, *smallest], axis=0)
        if self.layout.blocks_of(Storage.SPARSE):
            self._store_entries(np.concatenate(counts), np.concatenate(bins))

    def finish(self, n_all_rows: int) -> Dataset:
        rows = [(codes, None) for codes in self._row_major()] + self.sparse_rows
        between = midway(self.edges, np.roll(self.team.cluster.min(self.smallest), -1))
        thresholds = np.where(self.edges < np.inf, between, np.inf)
        columns = self.bytes, self.wide, self.entries
        return Dataset(self.n_rows, self.layout, thresholds, rows, *columns, n_all_rows)

    def _row_major(self) -> Iterator[np.ndarray]:
        for block, columns in self._columns_by_block(Storage.BYTES, self.bytes):
            if block.members is not None:
                columns = joint_codes(block.members, columns, self.team)
            rows = aligned_zeros((self.n_rows, -(-len(columns) // LANES) * LANES), np.uint8)
            row_major(columns, rows, self.team)
            yield rows
        for _, columns in self._columns_by_block(Storage.WIDE, self.wide):
            rows = np.empty(columns.shape[::-1], columns.dtype)
            row_major(columns, rows, self.team)
            yield rows

    def _columns_by_block(
        self, storage: Storage, columns: np.ndarray
    ) -> Iterator[tuple[BlockLayout, np.ndarray]]:
        for block in self.layout.blocks_of(storage):
            yield block, columns[: block.n_columns]
            columns = columns[block.n_columns :]

    def _store_entries(self, counts: np.ndarray, bins: np.ndarray) -> None:
        """Keep the sparse features' entries both by row, as slots, and by feature, as codes."""
        offsets, slots = np.append(ragged.starts(counts), len(bins)), slots_of_bins(self.features)

        def rows_of(block: BlockLayout) -> tuple[np.ndarray, np.ndarray]:
            own_offsets, kept = keep_range(offsets, bins, slots, block.first_slot, block.n_slots)
            padded = np.pad(own_offsets, (0, _SPARE_ROWS), "edge")
            return kept.astype(_code_type(block.n_slots)), padded

        self.sparse_rows = self.team.map(rows_of, self.layout.blocks_of(Storage.SPARSE))
        n_columns = self.layout.count_columns(Storage.SPARSE)
        columns = self.features["column"].repeat(self.features["n_bins"]).take(bins)
        most_bins = self.features["n_bins"][self.features["storage"] == Storage.SPARSE].max()
        code_type = np.uint8 if most_bins <= BYTE_BINS else np.uint16
        codes = self.layout.codes.astype(code_type).take(bins)
        matrix = sparse.csr_array(
            (codes, columns, ragged.narrow(offsets)), (self.n_rows, n_columns)
        )
        table = Table(self.n_rows, np.full(n_columns, -1), matrix)
        reader = Reader(table, np.arange(n_columns, dtype=np.int32))
        starts, rows, codes = by_feature(reader, True, self.team)
        self.entries = starts, rows, codes.astype(code_type)


def bin_features(
    table: Table,
    features: np.ndarray,
    edges: np.ndarray,
    codes: np.ndarray,
    columns: dict[Storage, np.ndarray],
    team: Team,
) -> np.ndarray:
    """Fill the columns of features that have one each. Returns the smallest value in each bin."""
    smallest = np.full(len(edges), np.inf)
    for is_own, places, piece in table.pieces(features["source"]):
        own, filled = features[is_own], columns
        if piece is not table:
            # The kernel writes whole columns. Those that it leaves untouched take no memory.
            filled = {k: np.empty((len(v), piece.n_rows), v.dtype) for k, v in columns.items()}
        # The bin of missing values and the last bin have no edge.
        n_edges = np.where(own["categorical"], 0, own["n_bins"] - 2).astype(np.int64)
        mapper = BinMapper(
            edges[ragged.ranges(own["first_bin"] + 1, n_edges)], n_edges, piece.n_rows
        )
        reader = Reader(piece, own["source"].copy())
        targets = filled[Storage.BYTES], filled[Storage.WIDE]
        np.minimum(smallest, bin_dense(reader, own, mapper, codes, *targets, team), out=smallest)
        if piece is not table:
            for storage, column in own[["storage", "column"]].tolist():
                columns[storage][column, places] = filled[storage][column]
    return smallest


def _code_type(n_slots: int) -> type:
    return np.uint16 if n_slots <= 2**16 else np.uint32
