"""Draws the rows that one tree is grown on, in linear time and the same on any number of threads.

    for row in rows:
        p = probability(importance(gradient[row], hessian[row]))
        factor[row] = 1 / p if hash(seed, row) < p else 0

Weighting by 1 / p keeps sums unbiased. GOSS and MVS need quantiles of the importance, which they
read from a histogram of it in logarithmic *buckets*, so nothing is sorted.
"""

import numpy as np

from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t

from .gradients cimport GradientBlock
from ..common.maths cimport magnitude_bits, random_share
from ..common.platform cimport as_bits, as_double, hot_void
from ..common.threads cimport ROWS_PER_TASK

cdef enum:
    # Importances from 2**-32 to 2**32 are counted in 64 buckets per doubling, each about 1% wide.
    # A bucket's number is the double's exponent and its first 6 bits of mantissa.
    BUCKET_SHIFT = 46
    N_BUCKETS = 4096
    LOWEST_BUCKET = (1023 - 32) * 64

#: The least importance of each bucket, and infinity.
BUCKET_EDGES = ((np.arange(N_BUCKETS + 1) + LOWEST_BUCKET) << BUCKET_SHIFT).view(np.float64)
BUCKET_EDGES[[0, N_BUCKETS]] = 0, np.inf


cdef class Sample(Job):
    """Sets the factors of the gradients: the inverse of a row's chance if it is drawn, else 0."""

    def __init__(self, Gradients gradients, Team team):
        self.gradients = gradients
        self.team = team
        self.by_thread = np.empty((team.size, N_BUCKETS), np.int64)

    def restrict_to(self, is_eligible):
        """Later draws give the factor 0 to all rows outside this mask."""
        self.is_eligible, self.is_restricted = is_eligible.view(np.uint8), True

    def count_buckets(self, double gradient_factor, double hessian_factor):
        """Set how importance is measured, and count the rows of each bucket."""
        self.importance = Importance(gradient_factor, hessian_factor)
        self.counting = True
        self.run_all(N_BUCKETS)
        return self.team.cluster.sum(self.by_thread.base.sum(axis=0))

    def draw(self, uint32_t seed, double flat=0, double slope=0, double low=np.inf,
             double high=np.inf, double between=0):
        """Draw rows by these `Probabilities`, and return every row's factor."""
        self.chances = Probabilities(low, high, between, flat, slope)
        self.seed = seed
        self.counting = False
        self.run_all(2)
        cdef int64_t gradient = 0, hessian = 0
        cdef int thread
        for thread in range(self.team.size):
            gradient = max(gradient, self.by_thread[thread, 0])
            hessian = max(hessian, self.by_thread[thread, 1])
        if self.gradients.n_workers > 1:
            gradient, hessian = self.team.cluster.max((gradient, hessian))
        # An empty sample still needs a quantization scale.
        self.gradients.largest_gradient = as_double(gradient) or self.gradients.largest_gradient
        self.gradients.largest_hessian = as_double(hessian) or self.gradients.largest_hessian
        self.gradients.is_drawn, self.gradients.sum_bounds = True, None
        return self.gradients.factors.base[:self.gradients.n_rows]

    cdef run_all(self, Py_ssize_t n_used):
        self.by_thread[:, :n_used] = 0
        with nogil:
            self.team.run_rows(self, self.gradients.n_rows)

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef GradientBlock rows = self.gradients.read(start, stop, thread)
        if self.counting:
            count(rows, self.importance, &self.by_thread[thread, 0])
        else:
            draw(
                rows, self.importance, self.chances, self.seed,
                &self.gradients.factors[start], &self.by_thread[thread, 0],
            )
            if self.is_restricted:
                restrict(&self.gradients.factors[start], &self.is_eligible[start], rows.n_rows)


cdef inline double importance_of(double gradient, double hessian, Importance scales) noexcept nogil:
    gradient *= scales.gradient_factor
    hessian *= scales.hessian_factor
    if scales.hessian_factor == 0:
        return fabs(gradient)
    return sqrt(gradient * gradient + hessian * hessian)


cdef hot_void restrict(float* factors, const uint8_t* is_eligible, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        factors[i] *= is_eligible[i] != 0  # clang would turn a choice into a branch


cdef hot_void count(GradientBlock rows, Importance scales, int64_t* counts) noexcept nogil:
    cdef int32_t[ROWS_PER_TASK] buckets
    cdef int32_t bucket
    cdef Py_ssize_t i
    for i in range(rows.n_rows):
        bucket = as_bits(importance_of(rows.gradient[i], rows.hessian[i], scales)) >> BUCKET_SHIFT
        buckets[i] = min(max(bucket - LOWEST_BUCKET, 0), N_BUCKETS - 1)
    for i in range(rows.n_rows):
        counts[buckets[i]] += 1


cdef hot_void draw(
    GradientBlock rows, Importance scales, Probabilities chances, uint32_t seed, float* factors,
    int64_t* largest,
) noexcept nogil:
    cdef int64_t largest_gradient = largest[0], largest_hessian = largest[1]
    cdef double importance, kept, drawn, uniform
    cdef float factor
    cdef Py_ssize_t i
    for i in range(rows.n_rows):
        importance = importance_of(rows.gradient[i], rows.hessian[i], scales)
        kept = chances.between if importance >= chances.low else 0.0
        kept = 1.0 if importance >= chances.high else kept
        drawn = min(1.0, chances.flat + chances.slope * importance)
        uniform = random_share(seed, rows.first_number + rows.numbers[i])
        factor = 1 / <float>drawn
        factor = factor if uniform < kept + (1 - kept) * drawn else <float>0
        factor = <float>1 if uniform < kept else factor
        factors[i] = factor
        largest_gradient = max(largest_gradient, <int64_t>magnitude_bits(rows.gradient[i] * factor))
        largest_hessian = max(largest_hessian, <int64_t>as_bits(rows.hessian[i] * factor))
    largest[0], largest[1] = largest_gradient, largest_hessian
