"""Reads blocks of a table as doubles, straight from the user's memory in its own type."""

import numpy as np

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.string cimport memset

from ..common.platform cimport doubles_out, hot_void

cdef enum:
    # Rows that `read` takes at a time, so that a row-major table is fetched from memory only once.
    ROWS_AT_ONCE = 256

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
        self.columns = <Column*>PyMem_Calloc(self.n_features + 1, sizeof(Column))
        if self.columns == NULL:
            raise MemoryError

        matrix = table.matrix
        if isinstance(matrix, ndarray):
            first = first_column(matrix, &feature_stride)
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
        cdef Py_ssize_t i, j, row, entry
        for j in range(n_features):
            if self.columns[first + j].data == NULL:
                memset(out + j * out_stride, 0, n_rows * sizeof(double))
            else:
                self.load_dense(first + j, start, n_rows, out + j * out_stride)
        if not self.has_sparse:
            return
        for i in range(n_rows):
            row = stored_row(self, start + i)
            for entry in range(first_entry(self, row), first_entry(self, row + 1)):
                j = position_of(self, entry) - first
                if 0 <= j < n_features:
                    out[j * out_stride + i] = value_at(self.stored, entry)

    cdef void load_dense(
        self, Py_ssize_t feature, Py_ssize_t start, Py_ssize_t n_rows, double* out
    ) noexcept nogil:
        """As `load`, for one feature that is not a column of the sparse matrix."""
        cdef const Py_ssize_t* rows = &self.rows[start] if self.has_rows else NULL
        load_column(self.columns[feature], rows, start, n_rows, out)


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
    else:
        copy(column, rows, start, n_rows, out)


cdef inline void copy(
    Column column, const Py_ssize_t* rows, Py_ssize_t start, Py_ssize_t n_rows, doubles_out out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_rows):
        out[i] = value_at(column, rows[i] if rows else start + i)
