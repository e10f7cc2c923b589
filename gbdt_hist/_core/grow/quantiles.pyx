"""Weighted quantiles in linear time, and the leaf values that a line search takes from them.

    for leaf in leaves:
        value[leaf] = quantile of (y - score) over the leaf's rows, by quickselect

Weights are scaled and rounded to integers, called *masses*, so no result depends on the order of
the rows. Residuals are first grouped by leaf in one array, by a counting sort.
"""

import numpy as np

from ..common.cluster import ALONE
from ..common.exact_sums import exact_sum
from .distributed_quantiles import reduce_to_two_values

from libc.math cimport INFINITY, isnan, nextafter
from libc.stdint cimport int64_t
from libc.string cimport memset

from ..common.leaf_index cimport LeafIndex, leaf_index_of, leaf_at
from ..common.maths cimport clip, random_bits
from ..common.platform cimport hot_void
from ..common.exact_sums cimport Sum, add_terms, pool, value_of
from ..common.threads cimport ROWS_PER_TASK, THREAD_WORDS, Job, Team
from ..common.tree cimport Leaf

# Weights closer than this share of their total count as equal. It is well above the error of
# rounding the weights to integers.
cdef double TIE = 2.0**-44


cdef struct Sample:
    double* values
    int64_t* masses  # NULL if all are 1
    Py_ssize_t size


cdef struct Masses:
    int64_t under, equal


def weighted_quantile(values, weights, double quantile, cluster=ALONE):
    """The value with `quantile` of the weight below it, or the midpoint if that is a range."""
    # Adding zero turns -0.0 into 0.0: which of the two is selected would depend on the order.
    cdef double[::1] copy = np.add(values, 0.0, dtype=np.float64)
    cdef int64_t[::1] masses = None
    if weights is not None:
        masses = masses_of(weights, cluster)
    if cluster.size > 1:
        own = copy.base, None if weights is None else masses.base
        return select_on_cluster([own], quantile, cluster).item()
    cdef Sample sample = Sample(&copy[0], NULL, copy.shape[0])
    if weights is not None:
        sample.masses = &masses[0]
    with nogil:
        quantile = select(sample, quantile)
    return quantile


cdef masses_of(weights, cluster):
    return np.maximum(weights * (2.0**62 / exact_sum(weights, cluster)), 1).astype(np.int64)


cdef double select(Sample sample, double quantile) noexcept nogil:
    """Quickselect. It reorders the sample."""
    cdef double total = mass_of(sample), above = INFINITY, pivot
    # The answer is midway between the first values that bring the mass to `low` and past `high`.
    cdef double low = (quantile - TIE) * total, high = (quantile + TIE) * total
    cdef int64_t passed = 0
    cdef Py_ssize_t i, n_front
    cdef Masses found
    while True:
        pivot = choose_pivot(sample)
        weigh(sample, pivot, &found)
        if found.under and passed + found.under >= low:
            move_to_front(sample, pivot, &sample.size)
            above = pivot
            continue
        passed += found.under + found.equal
        if passed > high or not pivot < INFINITY:
            return pivot
        move_to_front(sample, nextafter(pivot, INFINITY), &n_front)
        sample = part(sample, n_front, sample.size - n_front)
        if passed >= low or sample.size == 0:
            for i in range(sample.size):
                above = min(above, sample.values[i])
            return pivot if above == INFINITY else 0.5 * pivot + 0.5 * above


cdef select_on_cluster(samples, double quantile, cluster):
    """The quantile of each sample, of which every worker has a part. An empty one has 0."""
    cdef double[:, ::1] values
    cdef int64_t[:, ::1] masses
    cdef Py_ssize_t i
    values, masses = reduce_to_two_values(samples, quantile - TIE, cluster)
    return np.array([
        select(Sample(&values[i, 0], &masses[i, 0], 2), quantile) if masses[i, 0] else 0
        for i in range(len(samples))
    ])


cdef inline Sample part(Sample sample, Py_ssize_t start, Py_ssize_t size) noexcept nogil:
    sample.values += start
    if sample.masses:
        sample.masses += start
    sample.size = size
    return sample


cdef inline int64_t mass_of(Sample sample) noexcept nogil:
    cdef int64_t total = 0
    cdef Py_ssize_t i
    if not sample.masses:
        return sample.size
    for i in range(sample.size):
        total += sample.masses[i]
    return total


cdef inline double choose_pivot(Sample sample) noexcept nogil:
    """The median of three values at random."""
    cdef double[3] drawn
    cdef int draw
    for draw in range(3):
        drawn[draw] = sample.values[random_bits(draw, sample.size) * <int64_t>sample.size >> 32]
    return clip(drawn[0], min(drawn[1], drawn[2]), max(drawn[1], drawn[2]))


cdef hot_void weigh(Sample sample, double pivot, Masses* found) noexcept nogil:
    """Sum the masses of the values under the pivot, and of those equal to it."""
    cdef int64_t under = 0, equal = 0, mass
    cdef Py_ssize_t i
    for i in range(sample.size):
        mass = sample.masses[i] if sample.masses else 1
        under += mass if sample.values[i] < pivot else 0
        equal += mass if sample.values[i] == pivot else 0
    found[0] = Masses(under, equal)


cdef hot_void move_to_front(Sample sample, double bound, Py_ssize_t* n_moved) noexcept nogil:
    """Bring the values under `bound` to the front, without a branch on them."""
    cdef Py_ssize_t i, front = 0
    cdef double value
    for i in range(sample.size):
        value = sample.values[i]
        sample.values[i], sample.values[front] = sample.values[front], value
        if sample.masses:
            sample.masses[i], sample.masses[front] = sample.masses[front], sample.masses[i]
        front += value < bound
    n_moved[0] = front


cdef void add_clipped_deviations(
    Sample sample, double median, double delta, Sum* total
) noexcept nogil:
    """Add each value's weighted deviation from the median to `total`. Overwrites the values."""
    cdef Py_ssize_t i
    for i in range(sample.size):
        sample.values[i] = clip(sample.values[i] - median, -delta, delta)
        if sample.masses:
            sample.values[i] *= sample.masses[i]
    if sample.size:
        add_terms(total, sample.values, sample.size)


cdef enum Phase:
    COUNT
    GATHER
    SELECT
    SUM_DEVIATIONS


cdef class LineSearch(Job):
    """Groups the residuals by leaf, with a chunk of rows per task, then selects in each leaf."""

    cdef object leaf_of_row
    cdef LeafIndex leaf_index
    cdef const double[::1] y, scores
    cdef const int64_t[::1] row_masses
    cdef double[::1] residuals
    cdef int64_t[::1] masses
    cdef int64_t[:, ::1] cursors  # by chunk and leaf
    cdef Leaf[::1] leaves
    cdef Py_ssize_t chunk_rows
    cdef double quantile, delta
    cdef bint weighted
    cdef Sum* deviations  # by leaf, during `add_huber_corrections`
    cdef Phase phase
    cdef Team team

    def __init__(self, leaf_of_row, Py_ssize_t max_leaves, weights, Team team):
        cdef Py_ssize_t n_rows = len(leaf_of_row)
        self.leaf_of_row, self.leaf_index, self.team = leaf_of_row, leaf_index_of(leaf_of_row), team
        self.chunk_rows = max(ROWS_PER_TASK, n_rows // (2 * team.size) + 1)
        self.cursors = np.zeros(
            (max(n_rows - 1, 0) // self.chunk_rows + 1, max_leaves + THREAD_WORDS), np.int64
        )
        self.residuals = np.empty(n_rows)
        self.weighted = weights is not None
        if self.weighted:
            self.row_masses = masses_of(weights, team.cluster)
            self.masses = np.empty(n_rows, np.int64)

    def fit(self, leaves, y, scores, double quantile, double delta=0):
        """Set each leaf to a quantile of its rows' residuals, or with `delta` to Huber's value.

        Rows whose y is NaN are left out, and a leaf without any other gets 0.
        """
        cdef Py_ssize_t leaf, chunk, count, start = 0, n_rows = self.residuals.shape[0]
        self.leaves, self.y, self.scores = leaves, y, scores
        self.quantile, self.delta = 0.5 if delta else quantile, delta
        with nogil:
            self.phase = COUNT
            self.team.run(self, n_rows, self.chunk_rows)
            for leaf in range(self.leaves.shape[0]):
                for chunk in range(self.cursors.shape[0]):
                    count = self.cursors[chunk, leaf]
                    self.cursors[chunk, leaf] = start
                    start += count
            self.phase = GATHER
            self.team.run(self, n_rows, self.chunk_rows)
        if self.team.cluster.size > 1:
            samples = self.arrays_by_leaf()
            leaves["value"] = select_on_cluster(samples, self.quantile, self.team.cluster)
        else:
            self.run_leaves(SELECT)
        if delta:
            self.add_huber_corrections()

    cdef add_huber_corrections(self):
        """Add to each leaf's median the mean clipped deviation from it (Friedman, 2001)."""
        cdef Py_ssize_t leaf, n_leaves = self.leaves.shape[0]
        cdef unsigned char[::1] memory = np.zeros(n_leaves * sizeof(Sum), np.uint8)
        cdef int64_t[::1] totals = np.empty(n_leaves, np.int64)
        self.deviations = <Sum*>&memory[0]
        self.run_leaves(SUM_DEVIATIONS)
        for leaf in range(n_leaves):
            totals[leaf] = mass_of(self.sample_of(leaf))
        pool(self.deviations, n_leaves, self.team.cluster)
        totals = self.team.cluster.sum(totals.base).copy()
        for leaf in range(n_leaves):
            if totals[leaf]:
                self.leaves[leaf].value += value_of(&self.deviations[leaf]) / totals[leaf]

    cdef run_leaves(self, Phase phase):
        # With few rows a leaf is little work, so a task takes several.
        cdef Py_ssize_t per_task = 1 + ROWS_PER_TASK * 8 // max(self.residuals.shape[0], 1)
        self.phase = phase
        with nogil:
            self.team.run(self, self.leaves.shape[0], per_task)

    cdef arrays_by_leaf(self):
        ends = self.cursors.base[self.cursors.shape[0] - 1, :self.leaves.shape[0]]
        # After the last leaf come the unused places of missing targets.
        residuals = np.split(self.residuals.base, ends)[:len(ends)]
        masses = np.split(self.masses.base, ends) if self.weighted else [None] * len(residuals)
        return list(zip(residuals, masses))

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef Py_ssize_t leaf
        if self.phase == COUNT:
            self.count(start, stop)
        elif self.phase == GATHER:
            self.gather(start, stop)
        else:
            for leaf in range(start, stop):
                self.search(leaf)

    cdef void count(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef int64_t* counts = &self.cursors[start // self.chunk_rows, 0]
        cdef LeafIndex leaf_index = self.leaf_index
        cdef Py_ssize_t row
        memset(counts, 0, self.leaves.shape[0] * sizeof(int64_t))
        for row in range(start, stop):
            counts[leaf_at(leaf_index, row)] += not isnan(self.y[row])

    cdef void gather(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef int64_t* cursors = &self.cursors[start // self.chunk_rows, 0]
        cdef Py_ssize_t row, place
        for row in range(start, stop):
            if isnan(self.y[row]):
                continue
            place = cursors[leaf_at(self.leaf_index, row)]
            cursors[leaf_at(self.leaf_index, row)] = place + 1
            self.residuals[place] = self.y[row] - self.scores[row] + 0.0
            if self.weighted:
                self.masses[place] = self.row_masses[row]

    cdef void search(self, Py_ssize_t leaf) noexcept nogil:
        cdef Sample sample = self.sample_of(leaf)
        cdef double* value = &self.leaves[leaf].value
        if self.phase == SUM_DEVIATIONS:
            add_clipped_deviations(sample, value[0], self.delta, &self.deviations[leaf])
        else:
            value[0] = select(sample, self.quantile) if sample.size else 0

    cdef Sample sample_of(self, Py_ssize_t leaf) noexcept nogil:
        """This worker's residuals in one leaf, once they are gathered."""
        cdef const int64_t* ends = &self.cursors[self.cursors.shape[0] - 1, 0]
        cdef Py_ssize_t start = ends[leaf - 1] if leaf else 0
        if ends[leaf] == start:
            return Sample(NULL, NULL, 0)
        cdef int64_t* masses = &self.masses[start] if self.weighted else NULL
        return Sample(&self.residuals[start], masses, ends[leaf] - start)
