"""Which rows are in which leaf. Small trees track that by tags, and large trees by lists.

The rows are dealt into one stripe per thread, and each stripe is divided by itself, so threads
never exchange rows.
"""

cdef enum:
    # Stripes take turns at runs of rows, so that sorted data loads them evenly. Short runs would
    # have each core prefetch the others' data.
    RUNS_PER_STRIPE = 8
    MIN_RUN_ROWS = 4096
    MIN_STRIPE_ROWS = 1024
    # Less work than this many rows' is done sooner than other threads hear of it.
    MIN_SHARED_ROWS = 1024


cdef class Partition(Job):
    def __init__(self, Py_ssize_t n_rows, Team team):
        self.n_rows = n_rows
        self.team = team
        cdef Py_ssize_t n_wanted = min(team.size, max(1, n_rows // MIN_STRIPE_ROWS))
        n_wanted *= min(RUNS_PER_STRIPE, max(1, n_rows // (n_wanted * MIN_RUN_ROWS)))
        self.run_length = ((self.n_rows - 1) // (n_wanted * 64) + 1) * 64
        cdef Py_ssize_t n_runs = (self.n_rows - 1) // self.run_length + 1
        self.n_stripes = min(team.size, n_runs)
        self.room = ((n_runs - 1) // self.n_stripes + 1) * self.run_length + LOOK_AHEAD

    cdef int reset(self, const float* factors) except -1 nogil:
        """Put all rows in leaf 0. Those of factor 0 follow the splits but appear in no span."""
        self.factors = factors
        self.listed[0], self.listed[1] = 0, -1
        return self.take_step(RESET)

    cdef int divide(
        self, Py_ssize_t leaf, Py_ssize_t new_leaf, const Route* route, const Py_ssize_t* listed
    ) except -1 nogil:
        """Move the rows of `leaf` that go right to `new_leaf`.

        `listed` has two leaves, or -1 for none, whose spans are valid until the next step.
        """
        self.leaf, self.new_leaf, self.route = leaf, new_leaf, route
        self.listed[0], self.listed[1] = listed[0], listed[1]
        return self.take_step(DIVIDE)

    cdef int label(self, Py_ssize_t n_leaves) except -1 nogil:
        """Write each row's leaf to `leaf_of_row`."""
        self.n_leaves = n_leaves
        return self.take_step(LABEL)

    cdef int take_step(self, Step step) except -1 nogil:
        self.step = step
        cdef Py_ssize_t per_task = 1 if self.cost() >= MIN_SHARED_ROWS else self.n_stripes
        return self.team.run(self, self.n_stripes, per_task)

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef Py_ssize_t stripe
        for stripe in range(start, stop):
            self.step_stripe(stripe)

    cdef Py_ssize_t count_rows(self, Py_ssize_t leaf) noexcept nogil:
        cdef Py_ssize_t stripe, n_rows = 0
        for stripe in range(self.n_stripes):
            n_rows += self.span(stripe, leaf).n_rows
        return n_rows

    # For each kind of partition to fill in.

    cdef Span span(self, Py_ssize_t stripe, Py_ssize_t leaf) noexcept nogil:
        """The leaf's sampled rows within one stripe."""

    cdef Py_ssize_t cost(self) noexcept nogil:
        """The work of the step in hand, in rows."""

    cdef void step_stripe(self, Py_ssize_t stripe) noexcept nogil:
        """Take the step in hand on one stripe."""
