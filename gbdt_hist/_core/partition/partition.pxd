from libc.stdint cimport int32_t

from .split_predicate cimport SplitPredicate
from ..common.threads cimport Job, Stripes, Team

cdef enum:
    # How far the row loops look ahead. A list of rows may be read this far past its end.
    LOOK_AHEAD = 96


cdef struct Span:
    int32_t* rows
    Py_ssize_t n_rows


cdef struct Run:
    Py_ssize_t start, n_rows


cdef struct Listed:
    Py_ssize_t leaf  # whose spans are wanted, or -1
    double share  # of all rows


cdef enum Operation:
    RESET, SPLIT, WRITE_INDICES


cdef class Partition(Job):
    cdef Py_ssize_t n_rows, n_stripes, stripe_capacity
    cdef Stripes stripes
    cdef object leaf_of_row
    cdef Team team
    # The operation in hand.
    cdef Operation operation
    cdef const float* factors
    cdef const SplitPredicate* predicate
    cdef Py_ssize_t leaf, new_leaf, n_leaves
    cdef Listed[2] listed

    cdef int reset(self, const float* factors) except -1 nogil
    cdef int split(
        self, Py_ssize_t leaf, Py_ssize_t new_leaf, const SplitPredicate* predicate, const Listed* listed
    ) except -1 nogil
    cdef int write_leaf_indices(self, Py_ssize_t n_leaves) except -1 nogil
    cdef int apply(self, Operation operation) except -1 nogil
    cdef Span span(self, Py_ssize_t stripe, Py_ssize_t leaf) noexcept nogil
    cdef Py_ssize_t count_rows(self, Py_ssize_t leaf) noexcept nogil
    cdef Run run_of(self, Py_ssize_t stripe, Py_ssize_t index) noexcept nogil
    cdef void apply_to_stripe(self, Py_ssize_t stripe) noexcept nogil
