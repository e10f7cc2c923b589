"""The derivatives and values of the regression losses.

    for row in rows:
        gradient[row], hessian[row] = derivatives of loss(y[row], score[row]) by the score

`y` and `scores` have one contiguous row of doubles per output.
"""

from libc.math cimport fabs

from .losses cimport Derivatives
from ..common.maths cimport clip, exp, log
from ..common.platform cimport doubles_out, hot_void

# The fraction of a quantile loss's gradient that grows with the residual. With signs alone, no
# split could separate rows that all lie on one side of their scores, and the fit would stall.
cdef double TILT = 1.0 / 64


cdef class Regression(Derivatives):
    """`y` has a target for each output, or one for all."""

    cdef const double[:, ::1] y, scores

    def __init__(self, y, scores):
        self.y, self.scores = y, scores

    cdef void fill(
        self, Py_ssize_t output, Py_ssize_t start, Py_ssize_t n_rows,
        double* gradient, double* hessian,
    ) noexcept nogil:
        self.derive(output, self.rows_from(output, start, n_rows), gradient, hessian)

    cdef void add_losses(self, Py_ssize_t start, Py_ssize_t n_rows, double* losses) noexcept nogil:
        cdef Py_ssize_t output
        for output in range(self.scores.shape[0]):
            self.add_output_losses(output, start, n_rows, losses)

    cdef void add_output_losses(
        self, Py_ssize_t output, Py_ssize_t start, Py_ssize_t n_rows, double* losses
    ) noexcept nogil:
        self.measure(output, self.rows_from(output, start, n_rows), losses)

    cdef Rows rows_from(self, Py_ssize_t output, Py_ssize_t start, Py_ssize_t size) noexcept nogil:
        return Rows(&self.y[output % self.y.shape[0], start], &self.scores[output, start], size)

    cdef void derive(
        self, Py_ssize_t output, Rows rows, double* gradient, double* hessian
    ) noexcept nogil:
        pass

    cdef void measure(self, Py_ssize_t output, Rows rows, double* losses) noexcept nogil:
        pass


cdef struct Rows:
    const double* y
    const double* scores
    Py_ssize_t size


cdef class Huber(Regression):
    """Half the squared error up to `deltas`, one for each output, and linear beyond."""

    cdef const double[::1] deltas

    def __init__(self, y, scores, deltas):
        super().__init__(y, scores)
        self.deltas = deltas

    cdef void derive(
        self, Py_ssize_t output, Rows rows, double* gradient, double* hessian
    ) noexcept nogil:
        huber_gradients(rows, self.deltas[output], gradient)

    cdef void measure(self, Py_ssize_t output, Rows rows, double* losses) noexcept nogil:
        huber_losses(rows, self.deltas[output], losses)


cdef hot_void huber_gradients(Rows rows, double delta, doubles_out gradient) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(rows.size):
        gradient[i] = clip(rows.scores[i] - rows.y[i], -delta, delta)


cdef hot_void huber_losses(Rows rows, double delta, doubles_out losses) noexcept nogil:
    cdef Py_ssize_t i
    cdef double error, inner
    for i in range(rows.size):
        error = fabs(rows.scores[i] - rows.y[i])
        inner = min(error, delta)
        losses[i] += inner * (error - 0.5 * inner)


cdef class Pinball(Regression):
    """`factor` times the quantile loss. `spreads` are the targets' typical deviations."""

    cdef const double[::1] quantiles, spreads
    cdef double factor

    def __init__(self, y, scores, quantiles, spreads, double factor):
        super().__init__(y, scores)
        self.quantiles, self.spreads, self.factor = quantiles, spreads, factor

    cdef void derive(
        self, Py_ssize_t output, Rows rows, double* gradient, double* hessian
    ) noexcept nogil:
        pinball_gradients(
            rows, self.slopes(output), self.spreads[output % self.y.shape[0]], gradient
        )

    cdef void measure(self, Py_ssize_t output, Rows rows, double* losses) noexcept nogil:
        pinball_losses(rows, self.slopes(output), losses)

    cdef PinballSlopes slopes(self, Py_ssize_t output) noexcept nogil:
        cdef double quantile = self.quantiles[output]
        return PinballSlopes(-quantile * self.factor, (1 - quantile) * self.factor)


cdef struct PinballSlopes:
    double under, over  # where the score is under and over y


cdef hot_void pinball_gradients(
    Rows rows, PinballSlopes slopes, double spread, doubles_out gradient
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double error, slope, near = 1e-9 * spread  # so that rounding does not decide a hit
    for i in range(rows.size):
        error = rows.scores[i] - rows.y[i]
        # A score equal to y has gradient 0. Otherwise many tied targets would look the same as the
        # rows on one side of their score.
        slope = slopes.over if error > near else slopes.under if error < -near else 0.0
        gradient[i] = slope * (1 - TILT * spread / (spread + fabs(error)))


cdef hot_void pinball_losses(Rows rows, PinballSlopes slopes, doubles_out losses) noexcept nogil:
    cdef Py_ssize_t i
    cdef double error
    for i in range(rows.size):
        error = rows.scores[i] - rows.y[i]
        losses[i] += max(error * slopes.under, error * slopes.over)


cdef class Tweedie(Regression):
    """Half the deviance under a log link, less its terms in y alone. Poisson is power 1, gamma 2.

    The derivatives are those for y in units of `means`, so that penalties are free of y's unit.
    Targets above `largest` were left out of the base score, and may lie very far from it.
    """

    cdef const double[::1] means, largest
    cdef double power

    def __init__(self, y, scores, double power, means, largest):
        super().__init__(y, scores)
        self.power, self.means, self.largest = power, means, largest

    cdef void derive(
        self, Py_ssize_t output, Rows rows, double* gradient, double* hessian
    ) noexcept nogil:
        tweedie_derivatives(rows, self.power, self.means[output], gradient, hessian)
        if self.power > 1:
            scale_outlier_hessians(rows, self.largest[output], hessian)

    cdef void measure(self, Py_ssize_t output, Rows rows, double* losses) noexcept nogil:
        tweedie_losses(rows, self.power, losses)


cdef hot_void tweedie_derivatives(
    Rows rows, double power, double mean, doubles_out gradient, doubles_out hessian
) noexcept nogil:
    cdef double shift = log(mean), scale = 1 / mean, expected, seen
    cdef Py_ssize_t i
    # Poisson and gamma need one exponential a row, and other powers two.
    if power == 1:
        for i in range(rows.size):
            hessian[i] = exp(rows.scores[i] - shift)
            gradient[i] = hessian[i] - rows.y[i] * scale
    elif power == 2:
        for i in range(rows.size):
            hessian[i] = rows.y[i] * scale * exp(shift - rows.scores[i])
            gradient[i] = 1 - hessian[i]
    else:
        for i in range(rows.size):
            expected = exp((2 - power) * (rows.scores[i] - shift))
            seen = rows.y[i] * scale * exp((1 - power) * (rows.scores[i] - shift))
            gradient[i] = expected - seen
            hessian[i] = (2 - power) * expected + (power - 1) * seen


cdef void scale_outlier_hessians(Rows rows, double largest, double* hessian) noexcept nogil:
    """Lower the hessians of targets above `largest`, so that leaf values grow with the residual.

    A plain Newton value stays under 1 / (power - 1), however far the score is from the target.
    """
    cdef Py_ssize_t i
    for i in range(rows.size):
        if rows.y[i] > largest:
            hessian[i] /= max(log(rows.y[i]) - rows.scores[i], 1.0)


cdef hot_void tweedie_losses(Rows rows, double power, doubles_out losses) noexcept nogil:
    cdef Py_ssize_t i
    if power == 1:
        for i in range(rows.size):
            losses[i] += exp(rows.scores[i]) - rows.y[i] * rows.scores[i]
    elif power == 2:
        for i in range(rows.size):
            losses[i] += rows.scores[i] + rows.y[i] * exp(-rows.scores[i])
    else:
        for i in range(rows.size):
            losses[i] += exp((2 - power) * rows.scores[i]) * (1 / (2 - power))
            losses[i] += rows.y[i] * exp((1 - power) * rows.scores[i]) * (1 / (power - 1))


cdef class CrossEntropy(Regression):
    """The log loss of targets anywhere from 0 to 1, under a logit link."""

    cdef void derive(
        self, Py_ssize_t output, Rows rows, double* gradient, double* hessian
    ) noexcept nogil:
        cross_entropy_derivatives(rows, gradient, hessian)

    cdef void measure(self, Py_ssize_t output, Rows rows, double* losses) noexcept nogil:
        cross_entropy_losses(rows, losses)


cdef hot_void cross_entropy_derivatives(
    Rows rows, doubles_out gradient, doubles_out hessian
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double odds, probability_of_0
    for i in range(rows.size):
        # No probability is subtracted from 1, so both ends keep their precision.
        odds = exp(rows.scores[i])
        probability_of_0 = 1 / (1 + odds)
        gradient[i] = ((1 - rows.y[i]) * odds - rows.y[i]) * probability_of_0
        hessian[i] = odds * probability_of_0 * probability_of_0


cdef hot_void cross_entropy_losses(Rows rows, doubles_out losses) noexcept nogil:
    cdef Py_ssize_t i
    cdef double score
    for i in range(rows.size):
        score = rows.scores[i]
        losses[i] += max(score, 0.0) - rows.y[i] * score + log(1 + exp(-fabs(score)))
