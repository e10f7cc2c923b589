"""The log losses, and their gradients and hessians by the raw score, before weights.

    for output, row in product(outputs, rows):
        gradient[row] = probability(scores[output, row]) - y[output, row]
        hessian[row] = probability * (1 - probability)

A loss keeps a view of the targets and of the raw scores. Those are outputs by rows, and training
updates them in place.
"""

import numpy as np

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy, memset

from ..common.maths cimport exp, log
from ..common.platform cimport as_bits, as_double, doubles_out, hot_void
from ..common.threads cimport Job, Team

# The exponentials that softmax may keep, in 8 MB. That saves 7% of a fit of shared trees on 6
# classes, and 13% on 18. Beyond the cache they are no quicker to read than to compute.
MAX_KEPT_EXPONENTIALS = 2**20


cdef class Derivatives:
    def start_round(self, Team team):
        """Called before a round's trees change the scores."""

    def expect_repeated_fills(self):
        """Each round will fill every output more than once, so it may pay to keep results."""

    cdef void fill(
        self, Py_ssize_t output, Py_ssize_t start, Py_ssize_t n_rows,
        double* gradient, double* hessian,
    ) noexcept nogil:
        """Write the derivatives of `n_rows` rows from `start`. A constant hessian is left out."""

    cdef void add_losses(self, Py_ssize_t start, Py_ssize_t n_rows, double* losses) noexcept nogil:
        """Add the losses of at most LOSS_ROWS rows from `start`, over all outputs."""

    cdef void add_output_losses(
        self, Py_ssize_t output, Py_ssize_t start, Py_ssize_t n_rows, double* losses
    ) noexcept nogil:
        """The same for one output, where each output has a loss of its own."""


cdef class Masked(Derivatives):
    """Another loss, but 0 where a target is missing. `is_known` is targets by rows.

    Unlike the other loss, it writes a hessian of 1 too.
    """

    cdef Derivatives loss
    cdef const uint8_t[:, ::1] is_known
    cdef bint unit_hessian

    def __init__(self, Derivatives loss, is_known, bint unit_hessian):
        self.loss, self.is_known, self.unit_hessian = loss, is_known.view(np.uint8), unit_hessian

    def start_round(self, Team team):
        self.loss.start_round(team)

    cdef void fill(
        self, Py_ssize_t output, Py_ssize_t start, Py_ssize_t n_rows,
        double* gradient, double* hessian,
    ) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n_rows if self.unit_hessian else 0):
            hessian[i] = 1
        self.loss.fill(output, start, n_rows, gradient, hessian)
        zero_missing(&self.is_known[output, start], n_rows, gradient)
        zero_missing(&self.is_known[output, start], n_rows, hessian)

    cdef void add_losses(self, Py_ssize_t start, Py_ssize_t n_rows, double* losses) noexcept nogil:
        cdef double[LOSS_ROWS] own
        cdef Py_ssize_t output, i
        for output in range(self.is_known.shape[0]):
            memset(own, 0, n_rows * sizeof(double))
            self.loss.add_output_losses(output, start, n_rows, own)
            zero_missing(&self.is_known[output, start], n_rows, own)
            for i in range(n_rows):
                losses[i] += own[i]


cdef hot_void zero_missing(
    const uint8_t* is_known, Py_ssize_t n_rows, doubles_out values
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_rows):
        # A product would keep a NaN, and a branch would be mispredicted.
        values[i] = as_double(as_bits(values[i]) & -<int64_t>is_known[i])


cdef class Stored(Derivatives):
    """Derivatives that were worked out elsewhere, as outputs by rows.

    Each output's are divided by its unit. A negative hessian would reverse Newton's step, so it
    loses its sign.
    """

    cdef const double[:, ::1] gradient, hessian
    cdef const double[::1] units

    def store(self, gradient, hessian, units=None):
        self.gradient, self.hessian = gradient, hessian
        self.units = np.ones(len(gradient)) if units is None else units

    cdef void fill(
        self, Py_ssize_t output, Py_ssize_t start, Py_ssize_t n_rows,
        double* gradient, double* hessian,
    ) noexcept nogil:
        divide_derivatives(
            &self.gradient[output, start], &self.hessian[output, start], self.units[output], n_rows,
            gradient, hessian,
        )


cdef hot_void divide_derivatives(
    const double* given_gradient, const double* given_hessian, double unit, Py_ssize_t n_rows,
    doubles_out gradient, doubles_out hessian,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_rows):
        gradient[i] = given_gradient[i] / unit
        hessian[i] = fabs(given_hessian[i]) / unit


cdef class BinaryLogLoss(Derivatives):
    cdef const int32_t[:, ::1] y
    cdef const double[:, ::1] scores

    def __init__(self, y, scores):
        self.y, self.scores = y, scores

    cdef void fill(
        self, Py_ssize_t output, Py_ssize_t start, Py_ssize_t n_rows,
        double* gradient, double* hessian,
    ) noexcept nogil:
        logistic_derivatives(
            &self.y[output, start], &self.scores[output, start], n_rows, gradient, hessian
        )

    cdef void add_losses(self, Py_ssize_t start, Py_ssize_t n_rows, double* losses) noexcept nogil:
        cdef Py_ssize_t output
        for output in range(self.y.shape[0]):
            self.add_output_losses(output, start, n_rows, losses)

    cdef void add_output_losses(
        self, Py_ssize_t output, Py_ssize_t start, Py_ssize_t n_rows, double* losses
    ) noexcept nogil:
        logistic_losses(&self.y[output, start], &self.scores[output, start], n_rows, losses)


cdef hot_void logistic_losses(
    const int32_t* y, const double* scores, Py_ssize_t n_rows, doubles_out losses
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_rows):
        losses[i] += max((1 - 2 * y[i]) * scores[i], 0.0) + log(1 + exp(-fabs(scores[i])))


cdef hot_void logistic_derivatives(
    const int32_t* y, const double* scores, Py_ssize_t n_rows,
    doubles_out gradient, doubles_out hessian,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double sign, odds_against, probability
    for i in range(n_rows):
        # In terms of the row's own class, so that nothing is subtracted from 1.
        sign = 1 - 2 * y[i]
        odds_against = exp(sign * scores[i])
        probability = 1 / (1 + odds_against)
        gradient[i] = sign * odds_against * probability
        hessian[i] = odds_against * probability * probability


cdef class Softmax(Job):
    """Per row, the largest score and the inverse of the sum of exp(score - largest)."""

    cdef const double[:, ::1] scores
    cdef double[::1] largest, scale
    cdef double* exponentials  # NULL, or those of the sum, in the layout of the scores
    cdef double[:, ::1] memory

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        while start < stop:
            softmax_scales(
                &self.scores[0, start], self.scores.shape[0], self.scores.shape[1],
                min(LOSS_ROWS, stop - start), &self.largest[start], &self.scale[start],
                self.exponentials + start if self.exponentials else NULL,
            )
            start += LOSS_ROWS


cdef hot_void exponentiate(
    const double* scores, const double* largest, Py_ssize_t n_rows, doubles_out exponentials
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_rows):
        exponentials[i] = exp(scores[i] - largest[i])


cdef hot_void softmax_scales(
    const double* scores, Py_ssize_t n_classes, Py_ssize_t stride, Py_ssize_t n_rows,
    doubles_out largest, doubles_out scale, doubles_out exponentials,
) noexcept nogil:
    cdef double[LOSS_ROWS] unkept
    cdef double* terms
    cdef Py_ssize_t i, label
    for i in range(n_rows):
        largest[i] = scores[i]
        scale[i] = 0
    for label in range(1, n_classes):
        for i in range(n_rows):
            largest[i] = max(largest[i], scores[label * stride + i])
    for label in range(n_classes):
        terms = exponentials + label * stride if exponentials else &unkept[0]
        exponentiate(scores + label * stride, largest, n_rows, terms)
        for i in range(n_rows):
            scale[i] += terms[i]
    for i in range(n_rows):
        scale[i] = 1 / scale[i]


cdef class MulticlassLogLoss(Derivatives):
    """Keeps only softmax's two numbers per row, and finds a class's gradients when asked.

    That is sound because a class's scores do not change in a round until its own tree is grown.
    """

    cdef const int32_t[::1] y
    cdef Softmax softmax
    cdef double hessian_factor

    def __init__(self, y, scores, double hessian_factor=1):
        self.y, self.hessian_factor = y, hessian_factor
        self.softmax = Softmax()
        self.softmax.scores = scores
        self.softmax.largest, self.softmax.scale = np.empty((2, len(y)))

    def expect_repeated_fills(self):
        if 0 < self.softmax.scores.size <= MAX_KEPT_EXPONENTIALS:
            self.softmax.memory = np.empty_like(self.softmax.scores)
            self.softmax.exponentials = &self.softmax.memory[0, 0]

    def start_round(self, Team team):
        with nogil:
            team.run_rows(self.softmax, self.y.shape[0])

    cdef void fill(
        self, Py_ssize_t output, Py_ssize_t start, Py_ssize_t n_rows,
        double* gradient, double* hessian,
    ) noexcept nogil:
        if self.softmax.exponentials:
            memcpy(gradient, &self.softmax.memory[output, start], n_rows * sizeof(double))
        else:
            exponentiate(
                &self.softmax.scores[output, start], &self.softmax.largest[start], n_rows, gradient
            )
        multinomial_derivatives(
            &self.y[start], output, &self.softmax.scale[start], self.hessian_factor, n_rows,
            gradient, hessian,
        )

    cdef void add_losses(self, Py_ssize_t start, Py_ssize_t n_rows, double* losses) noexcept nogil:
        multinomial_losses(
            &self.y[start], &self.softmax.scores[0, start], self.softmax.scores.shape[0],
            self.y.shape[0], n_rows, losses,
        )


cdef hot_void multinomial_losses(
    const int32_t* y, const double* scores, Py_ssize_t n_classes, Py_ssize_t stride,
    Py_ssize_t n_rows, doubles_out losses,
) noexcept nogil:
    cdef double[LOSS_ROWS] largest, scale
    cdef Py_ssize_t i
    softmax_scales(scores, n_classes, stride, n_rows, largest, scale, NULL)
    for i in range(n_rows):
        losses[i] -= log(scale[i])
    for i in range(n_rows):
        losses[i] += largest[i] - scores[y[i] * stride + i]


cdef hot_void multinomial_derivatives(
    const int32_t* y, int32_t label, const double* scale, double hessian_factor,
    Py_ssize_t n_rows, doubles_out gradient, doubles_out hessian,
) noexcept nogil:
    """`gradient` comes in as the class's exponentials."""
    cdef Py_ssize_t i
    cdef double probability
    for i in range(n_rows):
        probability = gradient[i] * scale[i]
        gradient[i] = probability - <int>(y[i] == label)
        hessian[i] = hessian_factor * probability * (1 - probability)


def logarithm(double value):
    """As math.log, but the same on every platform."""
    return log(value)
