from libc.stdint cimport int32_t

from .forest_view cimport FlatTerm, PredictionJob, RowPointers


cdef void add_leaves(
    PredictionJob job, const int32_t* reached, Py_ssize_t first, Py_ssize_t last,
    const RowPointers* block,
) noexcept nogil


cdef inline double term_value(
    const FlatTerm* term, const RowPointers* block, Py_ssize_t row
) noexcept nogil:
    cdef const char* cell = block.rows[row] + term.columns[block.is_copy] * block.column_stride
    cdef double value = (<const float*>cell)[0] if block.is_float32 else (<const double*>cell)[0]
    return term.slope * (value - term.centre)
