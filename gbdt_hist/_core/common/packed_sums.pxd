"""How the sums of gradients, hessians and rows are packed into 64-bit words.

All three are integers, so adding or subtracting whole words is exact and its order is of no
account. An array of cells is one to three planes of words.
"""

from libc.stdint cimport int64_t, uint64_t

from .platform cimport as_double

cdef enum:
    MAX_PLANES = 3


cdef struct Field:
    Py_ssize_t plane
    uint64_t shift
    uint64_t mask  # at most 52 bits, so that a double holds any value
    uint64_t sign  # the sign bit of a signed field, which is the highest in its word; else 0
    uint64_t stored  # all ones, or 0 for a constant hessian, which reads the count's bits


cdef struct Format:
    Py_ssize_t n_planes
    Field gradient, hessian, count


cdef struct Sums:
    # In steps of the grid, so whole numbers.
    double gradient, hessian, count


cdef struct Packing:
    Format rows
    Format sums
    # If not 0, rows are summed in their own narrower format, which holds this many.
    Py_ssize_t rows_per_flush


cdef struct QuantizationScale:
    # What one integer step is worth.
    double gradient, hessian
    bint stochastic  # else values round to the nearest step


cdef inline uint64_t bits_of(Field field, uint64_t word) noexcept nogil:
    return (word >> field.shift) & field.mask


cdef inline int64_t integer_of(Field field, uint64_t word) noexcept nogil:
    return <int64_t>((bits_of(field, word) ^ field.sign) - field.sign)


cdef inline double double_of(Field field, uint64_t word) noexcept nogil:
    # Dropped into the mantissa of 2**52: few processors convert 64-bit integers in vectors.
    cdef uint64_t bias = 0x4330000000000000ULL | field.sign
    return as_double(bits_of(field, word) ^ bias) - as_double(bias)


cdef inline Sums sums_at(
    const Format* format, const uint64_t* cell, Py_ssize_t plane_size
) noexcept nogil:
    return Sums(
        double_of(format.gradient, cell[format.gradient.plane * plane_size]),
        double_of(format.hessian, cell[format.hessian.plane * plane_size]),
        double_of(format.count, cell[format.count.plane * plane_size]),
    )


cdef inline Format only_plane(Format format, Py_ssize_t plane) noexcept nogil:
    """The format with which `word_of` makes the words of one plane."""
    format.gradient.stored *= format.gradient.plane == plane
    format.hessian.stored *= format.hessian.plane == plane
    format.count.stored *= format.count.plane == plane
    return format


cdef inline uint64_t word_of(
    const Format* format, uint64_t gradient, uint64_t hessian, uint64_t count
) noexcept nogil:
    return (
        (gradient << format.gradient.shift) & format.gradient.stored
        | (hessian << format.hessian.shift) & format.hessian.stored
        | (count << format.count.shift) & format.count.stored
    )


cdef inline Sums plus(Sums a, Sums b) noexcept nogil:
    return Sums(a.gradient + b.gradient, a.hessian + b.hessian, a.count + b.count)


cdef inline Sums minus(Sums a, Sums b) noexcept nogil:
    return Sums(a.gradient - b.gradient, a.hessian - b.hessian, a.count - b.count)
