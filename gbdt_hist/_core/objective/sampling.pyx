"""Draws the rows that one tree is grown on, in linear time and the same on any number of threads.

A drawn row counts as many times as the inverse of its chance, so sums stay unbiased.
"""

import numpy as np

from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t

from .gradients cimport GradientBlock
from ..common.maths cimport magnitude_bits, random_share
from ..common.platform cimport as_bits, hot_void
from ..common.threads cimport ROWS_PER_TASK

cdef enum:
    # Importances from 2**-32 to 2**32 are counted in grades: 64 for each doubling.
    GRADE_SHIFT = 46
    N_GRADES = 4096
    LOWEST_GRADE = (1023 - 32) * 64

#: The least importance of each grade, and infinity.
GRADE_LIMITS = ((np.arange(N_GRADES + 1) + LOWEST_GRADE) << GRADE_SHIFT).view(np.float64)
GRADE_LIMITS[[0, N_GRADES]] = 0, np.inf


cdef class Sample(Job):
    """Sets the factors of the gradients: the inverse of a row's chance if it is drawn, else 0."""

    def __init__(self, Gradients gradients, Team team):
        self.gradients = gradients
        self.team = team
        self.by_thread = np.empty((team.size, N_GRADES), np.int64)

    def count_grades(self, double gradient_factor, double hessian_factor):
        """Set how importance is measured, and count the rows of each grade."""
        self.importance = Importance(gradient_factor, hessian_factor)
        self.counting = True
        return self.team.cluster.sum(self.run_all().sum(axis=0))

    def draw(self, uint32_t seed, double flat=0, double slope=0, double low=np.inf,
             double high=np.inf, double between=0):
        """Draw rows by these `Odds`, and return every row's factor."""
        self.odds = Odds(low, high, between, flat, slope)
        self.seed = seed
        self.counting = False
        largest = self.team.cluster.max(self.run_all()[:, :2].max(axis=0)).view(np.float64)
        # An empty sample still needs a grid.
        self.gradients.largest_gradient = largest[0] or self.gradients.largest_gradient
        self.gradients.largest_hessian = largest[1] or self.gradients.largest_hessian
        self.gradients.is_drawn, self.gradients.sum_bounds = True, None
        return self.gradients.factors.base[:self.gradients.n_rows]

    cdef run_all(self):
        self.by_thread[:, :] = 0
        with nogil:
            self.team.run_rows(self, self.gradients.n_rows)
        return self.by_thread.base

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef GradientBlock rows = self.gradients.read(start, stop, thread)
        if self.counting:
            count(rows, self.importance, &self.by_thread[thread, 0])
        else:
            draw(
                rows, self.importance, self.odds, self.seed,
                &self.gradients.factors[start], &self.by_thread[thread, 0],
            )


cdef inline double importance_of(double gradient, double hessian, Importance scales) noexcept nogil:
    gradient *= scales.gradient_factor
    hessian *= scales.hessian_factor
    if scales.hessian_factor == 0:
        return fabs(gradient)
    return sqrt(gradient * gradient + hessian * hessian)


cdef hot_void count(GradientBlock rows, Importance scales, int64_t* counts) noexcept nogil:
    cdef int32_t[ROWS_PER_TASK] grades
    cdef int32_t grade
    cdef Py_ssize_t i
    for i in range(rows.n_rows):
        grade = as_bits(importance_of(rows.gradient[i], rows.hessian[i], scales)) >> GRADE_SHIFT
        grades[i] = min(max(grade - LOWEST_GRADE, 0), N_GRADES - 1)
    for i in range(rows.n_rows):
        counts[grades[i]] += 1


cdef hot_void draw(
    GradientBlock rows, Importance scales, Odds odds, uint32_t seed, float* factors, int64_t* largest
) noexcept nogil:
    cdef int64_t largest_gradient = largest[0], largest_hessian = largest[1]
    cdef double importance, kept, drawn, luck
    cdef float factor
    cdef Py_ssize_t i
    for i in range(rows.n_rows):
        importance = importance_of(rows.gradient[i], rows.hessian[i], scales)
        kept = 1.0 if importance >= odds.high else odds.between if importance >= odds.low else 0.0
        drawn = min(1.0, odds.flat + odds.slope * importance)
        luck = random_share(seed, rows.first_number + rows.numbers[i])
        factor = 1 / <float>drawn
        factor = factor if luck < kept + (1 - kept) * drawn else <float>0
        factor = <float>1 if luck < kept else factor
        factors[i] = factor
        largest_gradient = max(largest_gradient, <int64_t>magnitude_bits(rows.gradient[i] * factor))
        largest_hessian = max(largest_hessian, <int64_t>as_bits(rows.hessian[i] * factor))
    largest[0], largest[1] = largest_gradient, largest_hessian
