"""Finds the values of a feature that differ only by rounding errors, and so must share a bin.

A split between 0.3 and 0.1 + 0.2 would send a row the other way once it was stored as float32 or
text. Merging values that truly differ loses more than that, so values in doubt stay apart.
"""

import numpy as np

from libc.math cimport INFINITY, fabs, floor, isinf
from libc.stdint cimport int32_t
from libc.string cimport memmove

from ..common.platform cimport hot_void

# Relative errors. That of float64 leaves room for a subtraction that cancels six digits, as of two
# prices. That of float32 is 16 units in the last place, which covers the sine of an angle.
cdef double DOUBLE_ERROR = 2.0 ** -33, SINGLE_ERROR = 2.0 ** -19
# Eight units in the last place of a float64: the error of a few operations that cancel nothing.
cdef double LEAST_ERROR = 2.0 ** -49
# A subtraction leaves no residue this small relative to its operands, so a smaller value is real.
cdef double LEAST_RESIDUE = 2.0 ** -64


def merge_edges(const int32_t[::1] lengths, const double[::1] values):
    """Lengths and edges, once near duplicates share a bin. `values` are all distinct values."""
    cdef int32_t[::1] new_lengths = np.empty(lengths.shape[0], np.int32)
    cdef double[::1] edges = np.empty(values.shape[0] + 1)
    cdef int64_t[::1] weights = np.zeros(values.shape[0] + 1, np.int64)
    cdef Py_ssize_t feature, i, first = 0, n_edges = 0
    cdef Points points
    cdef RoundingError rounding
    for feature in range(lengths.shape[0]):
        points = Points(&edges[n_edges], &weights[0], lengths[feature])
        for i in range(points.size):
            points.values[i] = values[first + i]
        first += points.size
        rounding = merge_near_duplicates(&points)
        widen_zero(points.values, points.size, rounding)
        new_lengths[feature] = points.size
        n_edges += points.size
    return new_lengths.base, edges.base[:n_edges]


cdef RoundingError merge_near_duplicates(Points* points) noexcept nogil:
    """Replace each group of distinct values that differ by rounding with its largest, or with 0."""
    cdef RoundingError rounding = RoundingError(relative_error(points[0]), 0, 0)
    if rounding.relative == 0 or points.size < 2:
        return rounding
    cdef double* values = points.values
    cdef Py_ssize_t i, first = 0, last, size = 0, top = points.size - 1
    rounding.spread = values[top - (values[top] == INFINITY)] - values[values[0] == -INFINITY]
    rounding.at_zero = zero_residues(points[0], rounding.relative)
    while first < points.size:
        # Keep the values up to the next close pair, and find the chain that starts with it.
        last = next_close(points[0], first, rounding)
        keep(points[0], first, last, &size)
        first = last
        while last < top and are_close(values[last], values[last + 1], rounding):
            last += 1
        # A long chain of close values is a densely filled range, and not one value.
        if are_close(values[first], values[last], rounding):
            for i in range(first, last):
                points.weights[last] += points.weights[i]
            first = last
        keep(points[0], first, last + 1, &size)
        first = last + 1
    points.size = size
    return rounding


cdef inline Py_ssize_t next_close(
    Points points, Py_ssize_t i, RoundingError rounding
) noexcept nogil:
    """The first point from `i` on that is close to the next, or else the last point."""
    while i + 1 < points.size and not are_close(points.values[i], points.values[i + 1], rounding):
        i += 1
    return i


cdef inline void keep(
    Points points, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t* n_kept
) noexcept nogil:
    """Move a range of points down, to follow those that were kept before."""
    memmove(points.values + n_kept[0], points.values + start, (stop - start) * sizeof(double))
    memmove(points.weights + n_kept[0], points.weights + start, (stop - start) * sizeof(int64_t))
    n_kept[0] += stop - start


cdef void add_margins(Points points, RoundingError rounding) noexcept nogil:
    """Raise the values of a sample by their error, since other rows may be rounded higher."""
    raise_values(points, rounding)


cdef hot_void raise_values(Points points, RoundingError rounding) noexcept nogil:
    cdef Py_ssize_t i
    cdef double raised
    for i in range(points.size - 1):
        raised = points.values[i] + error_of(fabs(points.values[i]), rounding)
        points.values[i] = raised if raised < points.values[i + 1] else points.values[i]


cdef void widen_zero(double* edges, Py_ssize_t n_edges, RoundingError rounding) noexcept nogil:
    """Let the bin that ends at zero take the tiny positive values that stand for zero."""
    cdef Py_ssize_t i
    for i in range(n_edges if rounding.at_zero else 0):
        if edges[i] == 0:
            edges[i] = rounding.at_zero


cdef double relative_error(Points points) noexcept nogil:
    """The precision is judged by the values and not their dtype, so a cast changes no model."""
    cdef bint are_whole = True
    cdef Py_ssize_t i
    for i in range(points.size):
        if points.values[i] != floor(points.values[i]):
            are_whole = False
            break
    if are_whole:
        return 0
    for i in range(points.size):
        if points.values[i] != <float>points.values[i]:
            return DOUBLE_ERROR
    return SINGLE_ERROR


cdef inline double error_of(double size, RoundingError rounding) noexcept nogil:
    """Bounded by the spread too, so that a feature like 1.7e9 + x keeps the detail of x."""
    cdef double by_spread = max(rounding.relative * rounding.spread, LEAST_ERROR * size)
    return min(rounding.relative * size, by_spread)


cdef inline bint are_close(double low, double high, RoundingError rounding) noexcept nogil:
    return high - low <= error_of(min(fabs(low), fabs(high)), rounding)


cdef double zero_residues(Points points, double error) noexcept nogil:
    """Set values such as sin(pi) to zero. Return a bound on their size, or 0 if there are none.

    Going outwards from zero, they end at a jump in size by a factor of 1 / `error` or more. They
    are tiny and at most half of the values, unlike ordinary values beside a huge outlier.
    """
    cdef double* values = points.values
    cdef Py_ssize_t i, below = -1, above, n_residues = 0
    cdef double size, least = 0, largest = 0
    while below + 1 < points.size and values[below + 1] < 0:
        below += 1
    above = below + 1 + (below + 1 < points.size and values[below + 1] == 0)
    while largest < error and 2 * n_residues <= points.size:
        size = min(
            -values[below] if below >= 0 else INFINITY,
            values[above] if above < points.size else INFINITY,
        )
        least = least or size
        if isinf(size) or least < LEAST_RESIDUE * size:
            break
        if 0 < largest <= error * size:
            for i in range(below + 1, above):
                values[i] = 0
            return error * size
        if below >= 0 and -values[below] == size:
            below -= 1
        else:
            above += 1
        largest, n_residues = size, n_residues + 1
    return 0
