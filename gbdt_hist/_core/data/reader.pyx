"""Reads blocks of a table as doubles, straight from the user's memory in its own type.

    for j, feature in enumerate(features):
        for i, row in enumerate(rows):
            out[j, i] = table[row, feature]

A `Column` is the address, stride and type of one feature. In a row-major matrix of floats, AVX-512
transposes tiles of eight rows by eight columns, which is faster than reading each with a stride.
"""

import numpy as np

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.string cimport memset

from ..common.lanes cimport HAS_PERMUTES, LANES, doubles8, every_other, load_doubles, load_floats
from ..common.lanes cimport store_doubles
from ..common.platform cimport doubles_out, hot_void, prefetch_early

cdef enum:
    # Rows that `read` takes at a time, so that a row-major table is fetched from memory only once.
    ROWS_AT_ONCE = 256
    # A row of up to this many bytes is prefetched a block ahead, which then fits in cache twice.
    # A longer one is prefetched two cache lines ahead.
    SHORT_ROW_BYTES = 1024

cdef object ndarray = np.ndarray
cdef dict KINDS = {
    np.dtype(np.float32): FLOAT32,
    np.dtype(np.float64): FLOAT64,
    np.dtype(np.int8): INT8,
    np.dtype(np.int16): INT16,
    np.dtype(np.int32): INT32,
    np.dtype(np.int64): INT64,
    np.dtype(np.bool_): UINT8,
    np.dtype(np.uint8): UINT8,
    np.dtype(np.uint16): UINT16,
    np.dtype(np.uint32): UINT32,
    np.dtype(np.uint64): UINT64,
}


cdef class Reader:
    """The chosen features of a `Table`, numbered from 0 in the order given.

    `positions` may come from a reader of the same features and the same `columns` keys.
    """

    def __cinit__(self, table, const int32_t[::1] features, positions=None):
        cdef Py_ssize_t j, feature_stride = 0
        cdef Column first = Column(NULL, 0, FLOAT64)
        cdef dict columns = table.columns
        self.table = table
        self.n_rows = table.n_rows
        self.n_features = features.shape[0]
        self.has_rows = table.rows is not None
        if self.has_rows:
            self.rows = table.rows
            self.first_row = first_if_consecutive(self.rows)
        self.columns = <Column*>PyMem_Calloc(self.n_features + 1, sizeof(Column))
        if self.columns == NULL:
            raise MemoryError

        matrix = table.matrix
        if isinstance(matrix, ndarray):
            first = first_column(matrix, &feature_stride)
            if first.kind in (FLOAT32, FLOAT64) and feature_stride == size_of(first.kind):
                if HAS_PERMUTES and (width := matrix.shape[1]) >= LANES:
                    self.row_start, self.row_kind = first.data, first.kind
                    self.row_stride = first.stride
                    self.row_end = first.data + feature_stride * <Py_ssize_t>width
        elif matrix is not None:
            self.has_sparse = True
            self.sparse_arrays = offsets, indices, data = matrix.indptr, matrix.indices, matrix.data
            self.offsets, self.indices = index_column(offsets), index_column(indices)
            self.stored = first_column(data, NULL)
            self.n_entries, self.n_stored_rows = min(len(data), len(indices)), len(offsets) - 1
            if self.n_stored_rows < 0:
                raise changed_matrix()
            if positions is None:
                positions = np.full(table.n_features, -1, np.int32)
                positions[np.asarray(features)] = np.arange(self.n_features)
                positions[list(columns)] = -1
            self.positions = positions

        for j in range(self.n_features):
            if columns and features[j] in columns:
                self.columns[j] = first_column(columns[features[j]], NULL)
            elif not self.has_sparse:
                self.columns[j] = first
                self.columns[j].data += features[j] * feature_stride

    def __dealloc__(self):
        PyMem_Free(self.columns)

    def read(self):
        """All values, as an array of features by rows."""
        values = np.empty((self.n_features, self.n_rows))
        cdef double[:, ::1] out = values
        cdef Py_ssize_t start = 0
        with nogil:
            while start < self.n_rows and self.n_features:
                self.load(
                    0, self.n_features, start, min(ROWS_AT_ONCE, self.n_rows - start),
                    &out[0, start], self.n_rows,
                )
                start += ROWS_AT_ONCE
        return values

    cdef void load(
        self, Py_ssize_t first, Py_ssize_t n_features, Py_ssize_t start, Py_ssize_t n_rows,
        double* out, Py_ssize_t out_stride,
    ) noexcept nogil:
        """Put feature `first + j` of row `start + i` in `out[j * out_stride + i]`."""
        cdef Py_ssize_t i, row, entry, count, j = 0
        while j < n_features:
            count = self.count_adjacent(first + j, first + n_features)
            if self.columns[first + j].data == NULL:
                memset(out + j * out_stride, 0, n_rows * sizeof(double))
            else:
                self.load_adjacent(
                    first + j, count, start, n_rows, out + j * out_stride, out_stride
                )
            j += count
        if not self.has_sparse:
            return
        for i in range(n_rows):
            row = stored_row(self, start + i)
            for entry in range(first_entry(self, row), first_entry(self, row + 1)):
                j = position_of(self, entry) - first
                if 0 <= j < n_features:
                    out[j * out_stride + i] = value_at(self.stored, entry)

    cdef Py_ssize_t count_adjacent(self, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
        """How many features from `first`, and before `stop`, lie in one tile. At least one."""
        cdef const char* start = self.columns[first].data
        cdef Py_ssize_t j = first
        if not self.row_start <= start < self.row_end:
            return 1
        cdef const char* end = min(start + LANES * size_of(self.row_kind), self.row_end)
        while (
            j < stop
            and start <= self.columns[j].data < end
            and self.columns[j].kind == self.row_kind
            and self.columns[j].stride == self.row_stride
        ):
            start = self.columns[j].data + size_of(self.row_kind)
            j += 1
        return max(1, j - first)

    cdef void load_adjacent(
        self, Py_ssize_t first, Py_ssize_t n_features, Py_ssize_t start, Py_ssize_t n_rows,
        double* out, Py_ssize_t out_stride,
    ) noexcept nogil:
        """As `load`, for dense features that `count_adjacent` has counted."""
        cdef (double*)[LANES] targets = [NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL]
        cdef Column tile = self.columns[first]
        cdef Py_ssize_t j, size = size_of(tile.kind)
        cdef Py_ssize_t n_tiled = n_rows - n_rows % LANES if n_features > 1 else 0
        if n_tiled:
            tile.data = min(tile.data, self.row_end - LANES * size)
            for j in range(n_features):
                targets[(self.columns[first + j].data - tile.data) // size] = out + j * out_stride
            transpose(tile, self.listed_rows(start), self.first_row + start, n_tiled, targets)
        if n_tiled < n_rows:
            out += n_tiled
            for j in range(n_features):
                self.load_dense(first + j, start + n_tiled, n_rows - n_tiled, out + j * out_stride)

    cdef const Py_ssize_t* listed_rows(self, Py_ssize_t start) noexcept nogil:
        """The stored rows from the table's row `start` on, or NULL if they are consecutive."""
        return &self.rows[start] if self.first_row < 0 else NULL

    cdef void load_dense(
        self, Py_ssize_t feature, Py_ssize_t start, Py_ssize_t n_rows, double* out
    ) noexcept nogil:
        """As `load`, for one feature that is not a column of the sparse matrix."""
        cdef Column column = self.columns[feature]
        load_column(column, self.listed_rows(start), self.first_row + start, n_rows, out)


cdef Py_ssize_t first_if_consecutive(const Py_ssize_t[::1] rows) noexcept:
    cdef Py_ssize_t i
    for i in range(rows.shape[0]):
        if rows[i] != rows[0] + i:
            return -1
    return rows[0] if rows.shape[0] else -1


def changed_matrix():
    return ValueError(
        "The sparse matrix X was changed while it was being read. Leave it as it is until the call "
        "returns, or pass a copy."
    )


cdef Column index_column(array) except *:
    cdef Column column = first_column(array, NULL)
    cdef Py_ssize_t size = 4 if column.kind == INT32 else 8
    if column.kind not in (INT32, INT64) or (column.stride != size and len(array) > 1):
        raise changed_matrix()
    return column


cdef Column first_column(array, Py_ssize_t* feature_stride) except *:
    cdef Kind kind = KINDS[array.dtype]
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef Column column = Column(<const char*>view.buf, view.strides[0], kind)
    if feature_stride:
        feature_stride[0] = view.strides[1]
    PyBuffer_Release(&view)
    return column


cdef hot_void load_column(
    Column column, const Py_ssize_t* rows, Py_ssize_t start, Py_ssize_t n_rows, doubles_out out
) noexcept nogil:
    # Spelling out the usual kinds gives each a loop with no test of the kind inside.
    if column.kind == FLOAT32:
        copy(Column(column.data, column.stride, FLOAT32), rows, start, n_rows, out)
    elif column.kind == FLOAT64:
        copy(Column(column.data, column.stride, FLOAT64), rows, start, n_rows, out)
    elif column.kind == INT64:
        copy(Column(column.data, column.stride, INT64), rows, start, n_rows, out)
    elif column.kind == INT32:
        copy(Column(column.data, column.stride, INT32), rows, start, n_rows, out)
    else:
        copy(column, rows, start, n_rows, out)


cdef inline void copy(
    Column column, const Py_ssize_t* rows, Py_ssize_t start, Py_ssize_t n_rows, doubles_out out
) noexcept nogil:
    cdef Py_ssize_t i, size = size_of(column.kind)
    if rows or column.stride != size:
        for i in range(n_rows):
            out[i] = value_at(column, rows[i] if rows else start + i)
        return
    # The hardware prefetcher tracks too few streams to cover all columns.
    for i in range(n_rows * size // 64):
        prefetch_early(column.data + (start + n_rows) * size + 64 * i)
    for i in range(n_rows):
        out[i] = value_at(Column(column.data, size, column.kind), start + i)


cdef hot_void transpose(
    Column tile, const Py_ssize_t* rows, Py_ssize_t start, Py_ssize_t n_rows, double** targets
) noexcept nogil:
    """Write each of LANES adjacent columns to its target, unless that is NULL."""
    cdef doubles8[LANES] vectors, mixed
    cdef doubles8 low, high
    cdef const char* cells
    cdef Py_ssize_t block, i, lane, _
    cdef Py_ssize_t ahead = n_rows * tile.stride if 0 < tile.stride <= SHORT_ROW_BYTES else 128
    for block in range(n_rows // LANES):
        i = block * LANES
        for lane in range(LANES):
            cells = tile.data + (rows[i + lane] if rows else start + i + lane) * tile.stride
            prefetch_early(cells + ahead)
            if tile.kind == FLOAT32:
                vectors[lane] = load_floats(<const float*>cells)
            else:
                vectors[lane] = load_doubles(<const double*>cells)
        # Three rounds of separating even from odd positions transpose an 8 x 8 tile.
        for _ in range(3):
            for lane in range(LANES // 2):
                low, high = vectors[2 * lane], vectors[2 * lane + 1]
                mixed[lane] = every_other(low, high, False)
                mixed[lane + LANES // 2] = every_other(low, high, True)
            for lane in range(LANES):
                vectors[lane] = mixed[lane]
        for lane in range(LANES):
            if targets[lane]:
                store_doubles(targets[lane] + i, vectors[lane])
