"""The slopes of one leaf, from its sums. The arithmetic is plain, since BLAS differs by machine.

    A, b = the leaf's sums of products, centred at the features' means
    A[j, j] *= 1 + l2 / hessian + noise / (the variance expected of slope j's effect in the leaf)
    slopes = -solve(A, b)

Each penalty is relative to the feature's own sum of squares, so no unit or offset matters.
linear_leaves.pyx describes the sums, in which row and column 0 belong to the constant.
"""

from libc.math cimport INFINITY, sqrt

# A lower variance, of a feature that is scaled to [-1, 1], could be due to rounding.
cdef double MIN_VARIANCE = 1e-8
# The least relative penalty. It keeps collinear features from getting large slopes that cancel.
cdef double MIN_PENALTY = 0.001
# Before a leaf's rows are seen, a slope is expected to give the feature's whole range this many
# times the variance of the tree's values. So a narrow leaf needs strong evidence for a steep slope,
# which at the edge of the data would decide every forecast.
cdef double PRIOR_VARIANCE = 100
# The square of a lower coverage could round to zero.
cdef double MIN_COVERAGE = 1e-150
# A few rows can be fitted exactly, which would show no noise. So the estimate of noise also counts
# this many rows that the slopes do not explain.
cdef double UNEXPLAINED_ROWS = 2


cdef bint find_slopes(
    const int64_t* sums, const LeafPlan* plan, double signal, double l2, double* system
) noexcept:
    """Whether there are any. They are for the scaled features, in the last row that `solve` has."""
    cdef Py_ssize_t j, n = plan.n_features, side = n + 2
    cdef double hessian = sums[0], gradient = sums[(n + 1) * side]
    cdef double* slopes = system + n * side
    if not (hessian > 0 and signal > 0):
        return False
    cdef double penalty = MIN_PENALTY + l2 * plan.hessian_factor * plan.unit / hessian
    # The gradients' sum of squares around their mean. Times `weight`, it is the variance that noise
    # gives the leaf's value, over the variance of the tree's values.
    cdef double squares = sums[side * side - 1] * plan.unit - gradient * gradient / plan.n_rows
    squares = max(squares, 0)
    cdef double size = plan.hessian_factor / plan.gradient_factor / hessian / sqrt(signal)
    cdef double weight = size * size
    # What a first fit explains is no noise.
    if not fit(sums, plan, penalty, squares * weight, system):
        return False
    cdef double residual = squares, n_free = max(plan.n_rows - 1 - n, 0)
    for j in range(n):
        residual -= slopes[j] * centred(sums, side, n, j) * hessian / plan.n_rows
    residual = max(residual, 0) + UNEXPLAINED_ROWS * squares / max(plan.n_rows - 1, 1)
    squares = residual * plan.n_rows / (n_free + UNEXPLAINED_ROWS)
    if not fit(sums, plan, penalty, squares * weight, system):
        return False
    for j in range(n):
        slopes[j] *= -plan.hessian_factor / plan.gradient_factor
    return True


cdef bint fit(
    const int64_t* sums, const LeafPlan* plan, double penalty, double noise, double* system
) noexcept:
    cdef Py_ssize_t i, j, n = plan.n_features, side = n + 2
    for j in range(n):
        for i in range(j, n + 1):
            system[i * side + j] = centred(sums, side, i, j)
        if system[j * side + j] > MIN_VARIANCE * sums[0]:
            system[j * side + j] *= 1 + penalty + noise * precision(plan.features[j])
        else:
            system[j * side + j] = INFINITY  # The slope is then 0.
    return solve(system, n, side)


cdef inline double precision(Scaled feature) noexcept:
    """The variance of the tree's values, over that expected of a slope's effect in the leaf.

    New rows may lie wherever the splits let them, however far from the leaf's own. So a second
    prior expects the effect across that whole interval to be about the size of the tree's values.
    """
    cdef double share = feature.share, coverage = max(feature.coverage, MIN_COVERAGE)
    return 1 / (PRIOR_VARIANCE * share * share) + 1 / (coverage * coverage)


cdef inline double centred(
    const int64_t* sums, Py_ssize_t side, Py_ssize_t i, Py_ssize_t j
) noexcept:
    """The sum of the products of two features, where the gradient follows the last."""
    cdef double first = sums[(i + 1) * side], second = sums[(j + 1) * side]
    return sums[(i + 1) * side + j + 1] - first * second / sums[0]


cdef bint solve(double* system, Py_ssize_t n, Py_ssize_t stride) noexcept:
    """Solve A x = b by Cholesky's method. False unless A is positive definite.

    Rows 0 to n - 1 of `system` hold A's lower triangle, and row n holds b, which becomes x.
    """
    cdef Py_ssize_t i, j, k
    cdef double total
    cdef double* x = system + n * stride
    for j in range(n):
        for i in range(j, n + 1):
            total = system[i * stride + j]
            for k in range(j):
                total -= system[i * stride + k] * system[j * stride + k]
            if i == j and not total > 0:
                return False
            system[i * stride + j] = sqrt(total) if i == j else total / system[j * stride + j]
    for j in reversed(range(n)):
        for k in range(j + 1, n):
            x[j] -= system[k * stride + j] * x[k]
        x[j] /= system[j * stride + j]
    return True
