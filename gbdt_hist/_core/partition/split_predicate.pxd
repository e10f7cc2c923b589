from libc.stdint cimport int32_t, uint8_t, uint32_t

from ..data.dataset cimport Dataset, Feature

cdef enum:
    # As many as the default `max_cat_threshold` allows. With more, a table look-up is faster.
    MAX_RANGES = 32


cdef struct SplitPredicate:
    # Which rows go right at a split, by the codes of one column.
    const void* codes
    int code_size
    const uint8_t* goes_right  # by code
    # The same as ranges of codes that go one way, while all others go the other way. Each has the
    # codes from `low` to `low + width`. If there are more than MAX_RANGES, the table must be used.
    Py_ssize_t n_ranges
    bint ranges_go_right
    uint32_t[MAX_RANGES] lows, widths
    # The entries of a sparse feature, by rising row. `codes` is all 0 until they are scattered.
    const int32_t* entry_rows
    const void* entry_codes
    Py_ssize_t n_entries


cdef void scatter(
    const SplitPredicate* predicate, Py_ssize_t start, Py_ssize_t stop, bint clear
) noexcept nogil


cdef class PredicateBuilder:
    cdef Dataset dataset
    cdef uint8_t[:, ::1] goes_right  # by place in a batch of splits, and code
    cdef uint8_t[::1] scattered  # a sparse feature's codes as a column; else all 0

    cdef SplitPredicate build(
        self, Py_ssize_t place, const Feature* feature, const uint8_t* left_bins
    ) noexcept nogil
