"""The row partition: which rows are in which leaf.

    def split(tag, new_tag, predicate):
        for row in rows_with(tag):
            if predicate.goes_right[code_of(row)]:
                give the row new_tag

A *tag* identifies a leaf while the tree grows. It may differ from the leaf's number in the finished
tree, since speculative splits take tags too (see grow/node.pxd).

`RowTags` implements this for small trees, and `RowLists` for large ones.

Rows are cut into *runs* of consecutive rows, which are dealt round-robin into one *stripe* per
thread. Each stripe is partitioned by itself, so threads never exchange rows. A *span* is the list
of one leaf's sampled rows within one stripe, and is what histogram construction reads.
"""

from ..common.threads cimport start_of, stripes_of
from .split_predicate cimport scatter


cdef class Partition(Job):
    def __init__(self, Py_ssize_t n_rows, Team team):
        self.n_rows = n_rows
        self.team = team
        self.stripes = stripes_of(n_rows, team.size)
        self.n_stripes = self.stripes.n_stripes
        self.stripe_capacity = self.stripes.n_runs_each * self.stripes.run_length + PREFETCH_ROWS

    cdef int reset(self, const float* factors) except -1 nogil:
        """Give all rows tag 0. Unsampled rows (factor 0) follow splits but are in no span."""
        self.factors = factors
        return self.apply(RESET)

    cdef int split(self, const LeafSplit* splits, Py_ssize_t n_splits) except -1 nogil:
        """Split several leaves. The spans of the listed ones are valid until the next operation."""
        self.splits, self.n_splits = splits, n_splits
        return self.apply(SPLIT)

    cdef int write_leaf_indices(
        self, const int32_t* leaf_of_tag, Py_ssize_t n_tags
    ) except -1 nogil:
        """Set `leaf_of_row` to `leaf_of_tag[tag]`, for each row's tag."""
        self.leaf_of_tag, self.n_tags = leaf_of_tag, n_tags
        return self.apply(WRITE_INDICES)

    cdef int apply(self, Operation operation) except -1 nogil:
        self.operation = operation
        return self.team.run(self, self.n_stripes, 1)

    cdef void run(self, Py_ssize_t stripe, Py_ssize_t stop, int thread) noexcept nogil:
        cdef Py_ssize_t i
        if self.operation == RESET:
            self.reset_stripe(stripe)
        elif self.operation == WRITE_INDICES:
            self.write_stripe(stripe)
        else:
            for i in range(self.n_splits):
                self.scatter_stripe(stripe, &self.splits[i].predicate, False)
                self.split_stripe(stripe, &self.splits[i])
                self.scatter_stripe(stripe, &self.splits[i].predicate, True)

    cdef void scatter_stripe(
        self, Py_ssize_t stripe, const SplitPredicate* predicate, bint clear
    ) noexcept nogil:
        cdef Py_ssize_t index
        cdef Run run
        for index in range(self.stripes.n_runs_each if predicate.n_entries else 0):
            run = self.run_of(stripe, index)
            scatter(predicate, run.start, run.start + run.n_rows, clear)

    cdef Py_ssize_t count_rows(self, Py_ssize_t tag) noexcept nogil:
        """The number of sampled rows of this worker in the leaf."""
        cdef Py_ssize_t stripe, n_rows = 0
        for stripe in range(self.n_stripes):
            n_rows += self.span(stripe, tag).n_rows
        return n_rows

    cdef Run run_of(self, Py_ssize_t stripe, Py_ssize_t index) noexcept nogil:
        cdef Py_ssize_t start = start_of(self.stripes, stripe * self.stripes.n_runs_each + index)
        return Run(start, max(0, min(self.stripes.run_length, self.n_rows - start)))

    # Subclasses implement these. Each of the last three does its operation on one stripe.

    cdef Span span(self, Py_ssize_t stripe, Py_ssize_t tag) noexcept nogil:
        """The leaf's sampled rows within one stripe."""

    cdef void reset_stripe(self, Py_ssize_t stripe) noexcept nogil:
        pass

    cdef void split_stripe(self, Py_ssize_t stripe, const LeafSplit* split) noexcept nogil:
        pass

    cdef void write_stripe(self, Py_ssize_t stripe) noexcept nogil:
        pass
