from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t

from ..bin_mapping cimport BinMapper
from ..data.reader cimport Reader

cdef enum:
    MAX_BLOCK_ROWS = 256


cdef struct Coding:
    # How a feature becomes columns. FeatureEdges `j` fills column `2 * j` with its bins, where NaN is the
    # lowest, and the next column with the bins less one, where NaN wraps round to the highest.
    int32_t first_ladder
    int32_t n_ladders
    # Or else its levels are looked up. `records[first_record + 1 + code]`, or the feature's last
    # record for a code past it, tells where `n_words` words start. They hold a bit per split, set
    # to go right, and each fills four columns.
    int32_t first_record
    int32_t n_records
    int32_t n_words
    int32_t first_column
    # Each ranking of its levels fills a column with the rows' ranks.
    int32_t first_ranking
    int32_t n_rankings


cdef struct Test:
    # A split sends a row right if its byte in this column, masked, reaches the limit.
    int32_t column
    uint16_t mask, limit  # wide enough to leave no padding, which NumPy would misplace


cdef struct RowBlock:
    Py_ssize_t start, n_rows
    uint8_t* columns
    Py_ssize_t width  # bytes in a column


cdef struct Entry:
    Py_ssize_t position
    int32_t slot
    int32_t row


cdef class RowCoder:
    cdef Py_ssize_t n_columns
    cdef BinMapper ladders
    cdef const Coding[::1] codings
    cdef const int32_t[::1] records, rankings
    cdef const uint32_t[::1] words
    cdef const uint8_t[::1] ranks

    cdef void code(self, Reader reader, RowBlock block) noexcept nogil
    cdef void code_dense(self, Reader reader, Py_ssize_t slot, RowBlock block) noexcept nogil
    cdef void code_zeros(self, Py_ssize_t slot, RowBlock block) noexcept nogil
    cdef void code_stored(self, Reader reader, RowBlock block) noexcept nogil
    cdef void code_entries(
        self, Reader reader, const Entry* entries, Py_ssize_t n_entries, RowBlock block
    ) noexcept nogil
