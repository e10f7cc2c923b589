from libc.stdint cimport int32_t, uint8_t


cdef void interleave_columns(
    const uint8_t* columns, Py_ssize_t column_size, const int32_t* chosen, Py_ssize_t n_chosen,
    Py_ssize_t n_rows, uint8_t* rows,
) noexcept nogil
