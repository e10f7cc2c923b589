from libc.stdint cimport int32_t

from .split_predicate cimport SplitPredicate
from ..common.threads cimport Job, Stripes, Team

cdef enum:
    # The prefetch distance of the row loops, which hides the latency of main memory. A span may be
    # read this far past its end, so its buffer is padded.
    PREFETCH_ROWS = 96


cdef struct Span:
    # The numbers of one leaf's rows within one stripe.
    int32_t* rows
    Py_ssize_t n_rows


cdef struct Run:
    # Consecutive rows. A stripe consists of runs.
    Py_ssize_t start, n_rows


cdef struct Listed:
    # A leaf whose rows must be listed as spans, because its histogram is built next.
    Py_ssize_t tag  # -1 for none
    double share  # its fraction of all rows


cdef struct LeafSplit:
    # The rows with `tag` that go right get `new_tag`.
    Py_ssize_t tag, new_tag
    SplitPredicate predicate
    Listed[2] listed


cdef enum Operation:
    RESET, SPLIT, WRITE_INDICES


cdef class Partition(Job):
    cdef Py_ssize_t n_rows, n_stripes, stripe_capacity
    cdef Stripes stripes
    cdef object leaf_of_row
    cdef Team team
    # The current operation and its arguments.
    cdef Operation operation
    cdef const float* factors
    cdef const LeafSplit* splits
    cdef const int32_t* leaf_of_tag
    cdef Py_ssize_t n_splits, n_tags

    cdef int reset(self, const float* factors) except -1 nogil
    cdef int split(self, const LeafSplit* splits, Py_ssize_t n_splits) except -1 nogil
    cdef int write_leaf_indices(self, const int32_t* leaf_of_tag, Py_ssize_t n_tags) except -1 nogil
    cdef int apply(self, Operation operation) except -1 nogil
    cdef void scatter_stripe(
        self, Py_ssize_t stripe, const SplitPredicate* predicate, bint clear
    ) noexcept nogil
    cdef Span span(self, Py_ssize_t stripe, Py_ssize_t tag) noexcept nogil
    cdef Py_ssize_t count_rows(self, Py_ssize_t tag) noexcept nogil
    cdef Run run_of(self, Py_ssize_t stripe, Py_ssize_t index) noexcept nogil
    cdef void reset_stripe(self, Py_ssize_t stripe) noexcept nogil
    cdef void split_stripe(self, Py_ssize_t stripe, const LeafSplit* split) noexcept nogil
    cdef void write_stripe(self, Py_ssize_t stripe) noexcept nogil
