from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t

from ..bin_mapping cimport BinMapper
from ..data.reader cimport Reader

cdef enum:
    # Rows in a block: four AVX-512 vectors of bytes.
    MAX_BLOCK_ROWS = 256


cdef struct FeatureColumns:
    # A feature's columns in a block. predict_bins.pyx describes the three kinds.
    # Numeric: its edge sets in the BinMapper. Set `j` fills columns `2 * j` and `2 * j + 1`.
    int32_t first_edge_set
    int32_t n_edge_sets
    # Listed levels: a level's bitset is the `n_words` words from
    # `bitset_starts[first_code + 1 + code]`. Codes past the feature's last entry share that entry.
    # Each word fills four columns, from `first_column`.
    int32_t first_code
    int32_t n_codes
    int32_t n_words
    int32_t first_column
    # Ranked levels: each of its rankings fills one column.
    int32_t first_ranking
    int32_t n_rankings


cdef struct ByteTest:
    # A split sends a row right if its byte in this column, masked, reaches the limit.
    int32_t column
    uint16_t mask, limit  # wide enough to leave no padding, which NumPy would misplace


cdef struct RowBlock:
    Py_ssize_t start, n_rows
    uint8_t* columns
    Py_ssize_t width  # bytes in a column


cdef struct SparseEntry:
    Py_ssize_t index  # in the sparse matrix's arrays
    int32_t position  # of its feature among those that the forest uses
    int32_t row


cdef class RowBinner:
    cdef Py_ssize_t n_columns
    cdef BinMapper mapper
    cdef uint8_t[::1] zero_bins  # per edge set
    cdef const FeatureColumns[::1] features
    cdef const int32_t[::1] bitset_starts, rankings
    cdef const uint32_t[::1] words
    cdef const uint8_t[::1] ranks

    cdef void bin_rows(self, Reader reader, RowBlock block) noexcept nogil
    cdef void bin_dense(
        self, Py_ssize_t position, const double* values, RowBlock block
    ) noexcept nogil
    cdef void bin_zeros(self, Py_ssize_t position, RowBlock block) noexcept nogil
    cdef void bin_sparse(self, Reader reader, RowBlock block) noexcept nogil
    cdef void bin_entries(
        self, Reader reader, const SparseEntry* entries, Py_ssize_t n_entries, RowBlock block
    ) noexcept nogil
