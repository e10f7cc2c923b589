"""Rounds gradients and hessians to an integer grid, and packs them into words."""

import numpy as np

from .cells cimport Format, only_plane, word_of
from .maths cimport nearest, random_bits
from .platform cimport hot_void, words_out
from .threads cimport ROWS_PER_TASK, THREAD_WORDS

cdef double COARSE_STEPS = 2.0**30


cdef class Quantizer(Job):
    """One way of packing, and the words of the gradients that were last packed so."""

    def __init__(self, Gradients gradients, Packing packing, Team team):
        self.gradients = gradients
        self.packing = packing
        self.team = team
        self.words = np.empty((packing.rows.n_planes, gradients.n_rows), np.uint64)
        self.totals_by_thread = np.empty((team.size, THREAD_WORDS), np.int64)

    def quantize(self, double gradient_step, double hessian_step, bint stochastic, uint32_t seed):
        cdef int thread
        self.grid = Grid(gradient_step, hessian_step, stochastic)
        self.seed = seed
        self.totals_by_thread[:, :] = 0
        with nogil:
            self.team.run(self, self.gradients.n_rows, ROWS_PER_TASK)
        self.total = Sums(0, 0, self.gradients.n_rows)
        for thread in range(self.team.size):
            self.total.gradient += self.totals_by_thread[thread, 0]
            self.total.hessian += self.totals_by_thread[thread, 1]

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef Py_ssize_t plane
        cdef int64_t[2] totals
        for plane in range(self.words.shape[0]):
            pack(
                &self.gradients.gradient[start],
                NULL if self.gradients.constant_hessian else &self.gradients.hessian[start],
                start, stop - start, self.grid, self.seed, self.packing.rows, plane,
                &self.words[plane, start], totals,
            )
        self.totals_by_thread[thread, 0] += totals[0]
        self.totals_by_thread[thread, 1] += totals[1]


cdef hot_void pack(
    const double* gradient, const double* hessian, uint32_t first_row, Py_ssize_t n_rows,
    Grid grid, uint32_t seed, Format format, Py_ssize_t plane, words_out words, int64_t* totals,
) noexcept nogil:
    cdef double gradient_scale = 1 / grid.gradient_step, hessian_scale = 1 / grid.hessian_step
    cdef double spread = 1.0 / 65536 if grid.stochastic else 0.0
    cdef int64_t gradient_steps, hessian_steps, gradient_total = 0, hessian_total = 0
    cdef double least_hessian = 0
    cdef uint32_t noise
    cdef Py_ssize_t i
    if hessian == NULL:
        # A constant hessian takes the same loop, which a branch would keep from vectorising.
        hessian, hessian_scale, least_hessian = gradient, 0, 1
    format = only_plane(format, plane)
    for i in range(n_rows):
        # Noise of up to half a step either way makes the rounding unbiased.
        noise = random_bits(seed, first_row + <uint32_t>i)
        gradient_steps = nearest(
            gradient[i] * gradient_scale + (<int>(noise >> 16) - 32767.5) * spread
        )
        hessian_steps = nearest(
            hessian[i] * hessian_scale + least_hessian + (<int>(noise & 0xFFFF) - 32767.5) * spread
        )
        words[i] = word_of(&format, gradient_steps, hessian_steps, 1)
        gradient_total += gradient_steps
        hessian_total += hessian_steps
    totals[0], totals[1] = gradient_total, hessian_total


cdef class Magnitudes(Job):
    cdef Gradients gradients
    cdef int64_t[:, ::1] totals_by_thread

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        add_magnitudes(
            &self.gradients.gradient[start], stop - start, self.gradients.largest_gradient,
            &self.totals_by_thread[thread, 0],
        )
        if not self.gradients.constant_hessian:
            add_magnitudes(
                &self.gradients.hessian[start], stop - start, self.gradients.largest_hessian,
                &self.totals_by_thread[thread, 1],
            )


def bound_sums(Gradients gradients, Team team):
    """Close upper bounds on the sums of the gradients' sizes and of the hessians."""
    cdef Magnitudes job = Magnitudes()
    cdef int64_t gradient = gradients.n_rows, hessian = gradients.n_rows  # allows for rounding
    cdef int thread
    job.gradients = gradients
    job.totals_by_thread = np.zeros((team.size, THREAD_WORDS), np.int64)
    with nogil:
        team.run(job, gradients.n_rows, ROWS_PER_TASK)
    for thread in range(team.size):
        gradient += job.totals_by_thread[thread, 0]
        hessian += job.totals_by_thread[thread, 1]
    return (
        gradient / COARSE_STEPS * gradients.largest_gradient,
        hessian / COARSE_STEPS * gradients.largest_hessian,
    )


cdef hot_void add_magnitudes(
    const double* values, Py_ssize_t n_rows, double largest, int64_t* total
) noexcept nogil:
    cdef double scale = COARSE_STEPS / largest
    cdef int64_t steps = 0
    cdef Py_ssize_t i
    for i in range(n_rows):
        steps += nearest(abs(values[i]) * scale)
    total[0] += steps
