"""A ridge regression in each leaf, on the numeric features of its path.

    for leaf in leaves:
        Z = [1, *features scaled to [-1, 1]] of the leaf's rows that miss none of them
        A, b = Z.T @ (hessian * Z), Z.T @ gradient
        slopes = ridge regression from A and b, as in ridge.pyx

The features are centred at their means, weighted by the hessians. So the slopes leave the leaf's
best constant as it is, and a row that misses a feature can do without them.

Each product is rounded to fixed point before it is added, so the sums do not depend on the order of
the rows. A leaf with n features has a square of side n + 2 in `sums`. The lower triangle of its
first n + 1 rows is A, and its last row is b and then the sum of the squared gradients.
leaf_columns.pyx describes the input.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, fabs, isfinite
from libc.stdint cimport int64_t, uint64_t

from .leaf_columns cimport CHUNK_ROWS, FEATURES, GRADIENT, HESSIAN, LeafColumns, Range, Segment
from .ridge cimport LeafPlan, Scaled, find_slopes
from .shrinkage cimport shrunk
from ..common.address cimport address_of
from ..common.platform cimport as_bits, doubles_out, hot_void
from ..common.threads cimport Job
from ..common.tree cimport Term, is_usable

from ..common.tree import TERM

cdef enum:
    # Rows whose scaled columns are multiplied at a time, so that they stay in the L1 cache.
    ROWS_AT_ONCE = 256

# Adding this to a double below 2**51 leaves the nearest integer in its low bits. Unlike a cast,
# that vectorises on any processor.
cdef double ROUNDER = 1.5 * 2.0**52
# The largest fixed-point product, and the largest sum of them.
cdef double MAX_PRODUCT = 2.0**50, MAX_SUM = 2.0**62
# A narrower range of values counts as a constant, since its inverse could overflow.
cdef double MIN_RANGE = 1e-290
# A leaf does without a feature that more than this share of its rows miss. They would lose all
# other slopes too.
cdef double MAX_MISSING_SHARE = 0.2

cdef Scaled scaled_
cdef object SCALED = np.asarray(<Scaled[:1]>&scaled_).dtype


@cython.final
cdef class LinearFitter(Job):
    cdef LeafColumns columns
    cdef double signal, l2, rate, growth
    cdef object plan_memory
    cdef LeafPlan* plans
    cdef Scaled[::1] scaled
    cdef int64_t[:, ::1] sums  # by thread
    cdef double[:, ::1] scratch  # by thread
    cdef object term_memory
    cdef Term* terms
    cdef int64_t[::1] term_columns  # per term, its column in its leaf
    # Set while scores are added to.
    cdef const double[:] values
    cdef double[::1] scores
    cdef bint is_adding

    def __init__(self, LeafColumns columns):
        self.columns = columns

    def fit(self, tree, double signal, double l2, double rate, double growth):
        """The terms of the tree last grown. `rate` and `growth` are as in `shrink`.

        `signal` is the mean square of the leaves' Newton values.
        """
        self.signal, self.l2, self.rate, self.growth = signal, l2, rate, growth
        cdef LeafColumns columns = self.columns
        columns.gather(tree)
        cdef Py_ssize_t leaf, n_terms = 0, side = columns.max_columns
        cdef Py_ssize_t n_sums = self.plan()
        self.sums = sums = np.zeros((columns.team.size, n_sums), np.int64)
        self.scratch = np.empty((columns.team.size, side * max(ROWS_AT_ONCE, side)))
        self.is_adding = False
        with nogil:
            columns.team.run(self, columns.reader.n_rows, CHUNK_ROWS)
        cdef const int64_t[::1] pooled = columns.team.cluster.sum(sums.sum(axis=0))
        self.term_memory = np.zeros(self.scaled.shape[0], TERM)
        self.terms = <Term*>address_of(self.term_memory)
        self.term_columns = np.empty(self.scaled.shape[0], np.int64)
        for leaf in range(columns.n_leaves):
            self.plans[leaf].first_term = n_terms
            self.fit_leaf(leaf, &pooled[self.plans[leaf].first_sum])
            n_terms += self.plans[leaf].n_terms
        return self.term_memory[:n_terms].copy()

    def add_to_scores(self, values, scores):
        """Add the leaves' `values` and the terms last fitted, to the same bits as in prediction."""
        self.values, self.scores, self.is_adding = values, scores, True
        with nogil:
            self.columns.team.run(self, self.columns.reader.n_rows, CHUNK_ROWS)

    cdef Py_ssize_t plan(self) except -1:
        """Choose each leaf's features and scales. Returns the number of sums."""
        cdef Py_ssize_t leaf, first, column, n_sums = 0, n_leaves = self.columns.n_leaves
        cdef const Range* ranges
        cdef LeafPlan* plan
        cdef double radius
        self.plan_memory = np.zeros(n_leaves * sizeof(LeafPlan), np.uint8)
        self.plans = <LeafPlan*>address_of(self.plan_memory)
        self.scaled = np.empty(self.columns.first_columns[n_leaves], SCALED)
        for leaf in range(n_leaves):
            plan, first = &self.plans[leaf], self.columns.first_columns[leaf]
            ranges = self.columns.ranges + first
            plan.features, plan.first_sum = &self.scaled[first], n_sums
            plan.gradient_factor = inverse_size(ranges[GRADIENT])
            plan.hessian_factor = inverse_size(ranges[HESSIAN])
            plan.n_rows = max(<int64_t>ranges[HESSIAN].n_finite, 1)
            plan.unit = min(MAX_PRODUCT, MAX_SUM / plan.n_rows)
            for column in range(FEATURES, self.columns.first_columns[leaf + 1] - first):
                radius = ranges[column].high / 2 - ranges[column].low / 2
                if (
                    radius > MIN_RANGE
                    and plan.n_rows - ranges[column].n_finite <= MAX_MISSING_SHARE * plan.n_rows
                ):
                    plan.features[plan.n_features] = scaling(ranges[column], column)
                    plan.n_features += 1
            n_sums += (plan.n_features + 2) * (plan.n_features + 2)
        return n_sums

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef Py_ssize_t leaf
        cdef const LeafPlan* plan
        for leaf in range(self.columns.n_leaves):
            plan = &self.plans[leaf]
            if self.is_adding:
                add_leaf(
                    self.columns.segment(start, leaf), self.values[leaf],
                    self.terms + plan.first_term, &self.term_columns[plan.first_term], plan.n_terms,
                    &self.scores[start],
                )
            elif plan.n_features:
                sum_products(
                    self.columns.segment(start, leaf), plan, &self.scratch[thread, 0],
                    &self.sums[thread, plan.first_sum],
                )

    cdef void fit_leaf(self, Py_ssize_t leaf, const int64_t* sums) noexcept:
        cdef LeafPlan* plan = &self.plans[leaf]
        cdef Py_ssize_t j, n = plan.n_features, side = n + 2
        cdef double* system = &self.scratch[0, 0]
        cdef double* slopes = system + n * side
        cdef double mean, slope, rate, reach = 0
        cdef Scaled feature
        if n == 0 or not find_slopes(sums, plan, self.signal, self.l2, system):
            return
        for j in range(n):
            reach += fabs(slopes[j]) * (1 + fabs(<double>sums[(j + 1) * side] / sums[0]))
        # The terms add at most `reach` to a training row, and are capped as a leaf's value is.
        rate = shrunk(reach, self.rate, self.growth) / reach if 0 < reach < INFINITY else 0
        cdef Py_ssize_t first = self.columns.first_columns[leaf]
        for j in range(n):
            feature, mean = plan.features[j], <double>sums[(j + 1) * side] / sums[0]
            slope = rate * slopes[j] * feature.factor
            if slope != 0 and isfinite(slope):
                self.term_columns[plan.first_term + plan.n_terms] = feature.column
                self.terms[plan.first_term + plan.n_terms] = Term(
                    feature.middle + mean / feature.factor, slope, leaf,
                    self.columns.features[self.columns.column_positions[first + feature.column]], 0,
                )
                plan.n_terms += 1


cdef inline double inverse_size(Range span) noexcept:
    return 1 / max(fabs(span.low), fabs(span.high), MIN_RANGE)


cdef inline Scaled scaling(Range span, Py_ssize_t column) noexcept:
    cdef double middle = span.low / 2 + span.high / 2
    # Between neighbouring doubles the middle rounds to one end.
    cdef double factor = 1 / max(span.high - middle, middle - span.low)
    return Scaled(middle, factor, span.share, span.coverage, column)


cdef hot_void sum_products(
    Segment own, const LeafPlan* plan, double* scratch, int64_t* sums
) noexcept nogil:
    cdef Py_ssize_t i, j, k, size, n = plan.n_features, side = n + 2, start = 0
    cdef double[ROWS_AT_ONCE] ones, hessians, weighted
    cdef double* gradients = scratch + (n + 1) * ROWS_AT_ONCE
    cdef const double* values
    while start < own.n_rows:
        size, values = min(ROWS_AT_ONCE, own.n_rows - start), own.values + start
        # The rows of `scratch` are Z's columns, and then the gradients.
        for i in range(size):
            ones[i] = 1
        for j in range(n):
            scale(
                values + plan.features[j].column * own.n_rows, size, plan.features[j],
                scratch + (j + 1) * ROWS_AT_ONCE, ones,
            )
        for i in range(size):
            scratch[i] = 1
            hessians[i] = values[HESSIAN * own.n_rows + i] * plan.hessian_factor * ones[i]
            gradients[i] = values[GRADIENT * own.n_rows + i] * plan.gradient_factor * ones[i]
        for j in range(side):
            for i in range(size):
                weighted[i] = scratch[j * ROWS_AT_ONCE + i] * plan.unit
            for i in range(size if j <= n else 0):
                weighted[i] *= hessians[i]
            for k in range(j + 1):
                sums[j * side + k] += rounded_dot(weighted, scratch + k * ROWS_AT_ONCE, size)
        start += size


cdef inline void scale(
    const double* values, Py_ssize_t size, Scaled feature, doubles_out out, doubles_out is_complete
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double value
    cdef bint is_there
    for i in range(size):
        value = (values[i] - feature.middle) * feature.factor
        is_there = fabs(value) < 2
        out[i] = value if is_there else 0
        is_complete[i] = is_complete[i] if is_there else 0


cdef inline int64_t rounded_dot(const double* a, const double* b, Py_ssize_t size) noexcept nogil:
    cdef uint64_t total = 0
    cdef Py_ssize_t i
    for i in range(size):
        total += as_bits(a[i] * b[i] + ROUNDER)
    return <int64_t>(total - <uint64_t>size * as_bits(ROUNDER))


cdef hot_void add_leaf(
    Segment own, double value, const Term* terms, const int64_t* columns, Py_ssize_t n_terms,
    double* scores,
) noexcept nogil:
    cdef double[CHUNK_ROWS] totals
    cdef const double* values
    cdef Py_ssize_t i, k
    cdef Term term
    for i in range(own.n_rows):
        totals[i] = 0
    for k in range(n_terms):
        term, values = terms[k], own.values + columns[k] * own.n_rows
        for i in range(own.n_rows):
            totals[i] += term.slope * (values[i] - term.centre)
    for i in range(own.n_rows):
        totals[i] = value + (totals[i] if is_usable(totals[i]) else 0)
    for i in range(own.n_rows):
        scores[own.rows[i]] += totals[i]
