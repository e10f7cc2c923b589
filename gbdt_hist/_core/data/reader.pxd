from libc.stdint cimport int32_t, int64_t


cdef enum Kind:
    FLOAT32, FLOAT64, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64


cdef struct Column:
    const char* data  # NULL for a column of the sparse matrix
    Py_ssize_t stride
    Kind kind


cdef inline Py_ssize_t size_of(Kind kind) noexcept nogil:
    """Bytes in a value."""
    if kind in (INT8, UINT8):
        return 1
    if kind in (INT16, UINT16):
        return 2
    return 4 if kind in (FLOAT32, INT32, UINT32) else 8


cdef class Reader:
    cdef readonly Py_ssize_t n_rows, n_features
    cdef object table, sparse_arrays  # keep the memory alive
    cdef Column* columns
    cdef const Py_ssize_t[::1] rows
    cdef bint has_rows, has_sparse
    cdef Py_ssize_t first_row  # of the stored rows if the table's are consecutive, and else -1
    # The bounds of the matrix's first row, if that holds at least LANES floats side by side.
    cdef const char* row_start
    cdef const char* row_end
    cdef Kind row_kind
    cdef Py_ssize_t row_stride
    cdef Column offsets, indices, stored  # the sparse matrix's own arrays
    cdef Py_ssize_t n_entries, n_stored_rows
    cdef int32_t[::1] positions  # of each sparse column among the chosen features, or -1

    cdef void load(
        self, Py_ssize_t first, Py_ssize_t n_features, Py_ssize_t start, Py_ssize_t n_rows,
        double* out, Py_ssize_t out_stride,
    ) noexcept nogil
    cdef Py_ssize_t count_adjacent(self, Py_ssize_t first, Py_ssize_t stop) noexcept nogil
    cdef void load_adjacent(
        self, Py_ssize_t first, Py_ssize_t n_features, Py_ssize_t start, Py_ssize_t n_rows,
        double* out, Py_ssize_t out_stride,
    ) noexcept nogil
    cdef const Py_ssize_t* listed_rows(self, Py_ssize_t start) noexcept nogil
    cdef void load_dense(
        self, Py_ssize_t feature, Py_ssize_t start, Py_ssize_t n_rows, double* out
    ) noexcept nogil


cdef inline Py_ssize_t index_at(Column column, Py_ssize_t position) noexcept nogil:
    """An element of a sparse matrix's offsets or indices, which are contiguous."""
    if column.kind == INT32:
        return (<const int32_t*>column.data)[position]
    return (<const int64_t*>column.data)[position]


cdef inline Py_ssize_t stored_row(Reader reader, Py_ssize_t row) noexcept nogil:
    return reader.rows[row] if reader.has_rows else row


# Another thread or a callback may change the user's matrix after it was checked. So the next two
# functions keep whatever they read from it within bounds.

cdef inline Py_ssize_t first_entry(Reader reader, Py_ssize_t stored_row) noexcept nogil:
    cdef size_t entry = index_at(reader.offsets, min(stored_row, reader.n_stored_rows))
    return min(entry, <size_t>reader.n_entries)


cdef inline Py_ssize_t position_of(Reader reader, Py_ssize_t entry) noexcept nogil:
    """Of a sparse entry's column among the chosen features, or -1."""
    cdef size_t column = index_at(reader.indices, entry)
    return reader.positions[column] if column < <size_t>reader.positions.shape[0] else -1


cdef inline double value_at(Column column, Py_ssize_t row) noexcept nogil:
    cdef const char* cell = column.data + row * column.stride
    if column.kind == FLOAT32:
        return (<const float*>cell)[0]
    elif column.kind == FLOAT64:
        return (<const double*>cell)[0]
    elif column.kind == INT8:
        return (<const signed char*>cell)[0]
    elif column.kind == INT16:
        return (<const short*>cell)[0]
    elif column.kind == INT32:
        return (<const int*>cell)[0]
    elif column.kind == INT64:
        return (<const long long*>cell)[0]
    elif column.kind == UINT8:
        return (<const unsigned char*>cell)[0]
    elif column.kind == UINT16:
        return (<const unsigned short*>cell)[0]
    elif column.kind == UINT32:
        return (<const unsigned int*>cell)[0]
    return (<const unsigned long long*>cell)[0]
