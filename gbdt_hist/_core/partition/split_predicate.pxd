from libc.stdint cimport int32_t, uint8_t, uint32_t

from ..data.dataset cimport Dataset, Feature
from ..common.threads cimport Job, Team


cdef struct SplitPredicate:
    # Which rows go right at a split, by the codes of one column.
    const void* codes
    int code_size
    const uint8_t* goes_right  # by code
    # Often the codes from `low` to `high` go one way and all others the other way. Two comparisons
    # then replace the table, and they vectorise.
    bint is_range, range_goes_right
    uint32_t low, high


cdef class PredicateBuilder(Job):
    cdef Dataset dataset
    cdef Team team
    cdef SplitPredicate predicate
    cdef uint8_t[::1] goes_right
    cdef uint8_t[::1] scattered  # a sparse feature's codes as a column; else all 0
    cdef const int32_t* rows
    cdef const uint8_t* codes

    cdef int open(self, const Feature* feature, const uint8_t* left_bins) except -1 nogil
    cdef int close(self, const Feature* feature) except -1 nogil
    cdef int scatter(self, const Feature* feature, bint clear) except -1 nogil
