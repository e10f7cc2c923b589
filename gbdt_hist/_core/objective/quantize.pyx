"""Quantizes gradients and hessians to integers, and packs them into 64-bit words.

    for row in rows:
        g = round(gradient[row] / scale.gradient + noise)
        h = round(hessian[row] / scale.hessian + noise)
        words[row] = pack(g, h, count=1)

The noise makes the rounding stochastic, and is 0 at high precision. `words` has one row of words
for each plane of the packing; see common/packed_sums.pxd.
"""

import numpy as np

from ..common.packed_sums cimport Format, only_plane, word_of
from .gradients cimport GradientBlock
from ..common.maths cimport nearest, random_bits
from ..common.platform cimport hot_void, words_out
from ..common.threads cimport THREAD_WORDS

# `bound_sums` scales the largest value to this integer, so an int64 holds the sum of 2**33 rows.
cdef double LARGEST_TERM = 2.0**30


cdef class Quantizer(Job):
    """A packing, and the words and total of this worker's gradients, as last quantized with it."""

    def __init__(self, Gradients gradients, Packing packing, Team team):
        self.gradients = gradients
        self.packing = packing
        self.team = team
        self.words = np.empty((packing.rows.n_planes, gradients.n_rows or 1), np.uint64)
        self.totals_by_thread = np.empty((team.size, THREAD_WORDS), np.int64)

    def quantize(self, double gradient_scale, double hessian_scale, bint stochastic, uint32_t seed):
        cdef int thread
        self.scale = QuantizationScale(gradient_scale, hessian_scale, stochastic)
        self.seed = seed
        self.totals_by_thread[:, :] = 0
        with nogil:
            self.team.run_rows(self, self.gradients.n_rows)
        self.total = Sums(0, 0, 0)
        for thread in range(self.team.size):
            self.total.gradient += self.totals_by_thread[thread, 0]
            self.total.hessian += self.totals_by_thread[thread, 1]
            self.total.count += self.totals_by_thread[thread, 2]

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef GradientBlock rows = self.gradients.read(start, stop, thread)
        cdef Py_ssize_t plane, kind
        cdef int64_t[3] totals = [0, 0, 0]
        for plane in range(self.words.shape[0]):
            pack(
                rows, self.scale, self.seed,
                only_plane(self.packing.rows, plane), &self.words[plane, start], totals,
            )
        for kind in range(3):
            self.totals_by_thread[thread, kind] += totals[kind]


cdef hot_void pack(
    GradientBlock rows, QuantizationScale scale, uint32_t seed, Format format, words_out words,
    int64_t* totals,
) noexcept nogil:
    cdef double gradient_factor = 1 / scale.gradient, hessian_factor = 1 / scale.hessian
    cdef double spread = 1.0 / 65536 if scale.stochastic else 0.0, factor
    cdef int64_t gradient, hessian, gradient_total = 0, hessian_total = 0
    cdef uint32_t noise, count = 0
    cdef Py_ssize_t i
    for i in range(rows.n_rows):
        # Uniform noise within half a unit makes the rounding unbiased, and leaves 0 at 0.
        noise = random_bits(seed, rows.first_number + rows.numbers[i])
        factor = rows.factors[i]
        gradient = nearest(
            rows.gradient[i] * factor * gradient_factor + (<int>(noise >> 16) - 32767.5) * spread
        )
        hessian = nearest(
            rows.hessian[i] * factor * hessian_factor + (<int>(noise & 0xFFFF) - 32767.5) * spread
        )
        words[i] = word_of(&format, gradient, hessian, 1)
        gradient_total += gradient
        hessian_total += hessian
        count += rows.factors[i] > 0
    totals[0], totals[1], totals[2] = gradient_total, hessian_total, count


cdef class Magnitudes(Job):
    cdef Gradients gradients
    cdef double gradient_factor, hessian_factor
    cdef int64_t[:, ::1] totals_by_thread

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        add_magnitudes(
            self.gradients.read(start, stop, thread),
            self.gradient_factor, self.hessian_factor, &self.totals_by_thread[thread, 0],
        )


def bound_sums(Gradients gradients, Team team):
    """Close upper bounds on the sums of the absolute gradients and of the hessians."""
    if gradients.sum_bounds is None:
        gradients.sum_bounds = sum_magnitudes(gradients, team)
    return gradients.sum_bounds


cdef sum_magnitudes(Gradients gradients, Team team):
    cdef Magnitudes job = Magnitudes()
    cdef int64_t gradient = gradients.n_rows, hessian = gradients.n_rows  # allows for rounding
    cdef int thread
    job.gradients = gradients
    job.gradient_factor = LARGEST_TERM / gradients.largest_gradient
    job.hessian_factor = LARGEST_TERM / gradients.largest_hessian
    job.totals_by_thread = gradients.sums_by_thread
    job.totals_by_thread[:, :] = 0
    with nogil:
        team.run_rows(job, gradients.n_rows)
    for thread in range(team.size):
        gradient += job.totals_by_thread[thread, 0]
        hessian += job.totals_by_thread[thread, 1]
    if gradients.n_workers > 1:
        gradient, hessian = team.cluster.sum((gradient, hessian))
    return gradient / job.gradient_factor, hessian / job.hessian_factor


cdef hot_void add_magnitudes(
    GradientBlock rows, double gradient_factor, double hessian_factor, int64_t* totals
) noexcept nogil:
    cdef int64_t gradient = 0, hessian = 0
    cdef Py_ssize_t i
    for i in range(rows.n_rows):
        gradient += nearest(abs(rows.gradient[i]) * rows.factors[i] * gradient_factor)
        hessian += nearest(rows.hessian[i] * rows.factors[i] * hessian_factor)
    totals[0] += gradient
    totals[1] += hessian
