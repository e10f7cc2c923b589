"""How the sums of gradients, hessians and row counts are packed into 64-bit words.

Gradients and hessians are quantized to integers, so all three sums fit in bit fields:

    word = gradient << gradient.shift | hessian << hessian.shift | count

One integer add then updates all three. It is exact, so the order of the rows does not matter.

- A *slot* is the position of one bin of one feature in a histogram, and a *cell* is its sums.
- If the fields need more than 64 bits, a cell has two or three words. A *plane* is the array of
  one of those words for all slots: word p of a cell is `histogram[p * plane_size + slot]`.
- *Quantized units* are the integers themselves. Multiply by a `QuantizationScale` for real values.

`_training/packing.py` chooses the widths of the fields.
"""

from libc.stdint cimport int64_t, uint64_t

from .platform cimport as_double

cdef enum:
    MAX_PLANES = 3  # a word each for the gradient, the hessian and the count


cdef struct Field:
    Py_ssize_t plane  # which word of the cell holds the field
    uint64_t shift
    uint64_t mask  # at most 52 bits, so that a double holds any value
    uint64_t sign  # the sign bit of a signed field, which is the highest in its word; else 0
    uint64_t stored  # all ones, or 0 for a constant hessian, which reads the count's bits


cdef struct Format:
    Py_ssize_t n_planes
    Field gradient, hessian, count


cdef struct Sums:
    # In quantized units, so whole numbers.
    double gradient, hessian, count


cdef struct Packing:
    Format rows  # of each row's words, and of the cells that rows are added to
    Format sums  # of a finished histogram
    # If 0, the two formats are the same. Else `rows` is one word that overflows beyond this many
    # rows, so its cells must be flushed: added to cells in the format `sums`, and cleared.
    Py_ssize_t rows_per_flush


cdef struct QuantizationScale:
    # The real value of one quantized unit.
    double gradient, hessian
    bint stochastic  # whether rounding is stochastic, or to the nearest integer


cdef inline uint64_t bits_of(Field field, uint64_t word) noexcept nogil:
    return (word >> field.shift) & field.mask


cdef inline int64_t integer_of(Field field, uint64_t word) noexcept nogil:
    return <int64_t>((bits_of(field, word) ^ field.sign) - field.sign)


cdef inline double double_of(Field field, uint64_t word) noexcept nogil:
    # Few processors convert 64-bit integers to doubles in vectors. So the bits are put into the
    # mantissa of 2**52, which is then subtracted.
    cdef uint64_t bias = 0x4330000000000000ULL | field.sign
    return as_double(bits_of(field, word) ^ bias) - as_double(bias)


cdef inline Sums sums_at(
    const Format* format, const uint64_t* cell, Py_ssize_t plane_size
) noexcept nogil:
    """Unpack the cell whose word in the first plane is at `cell`."""
    return Sums(
        double_of(format.gradient, cell[format.gradient.plane * plane_size]),
        double_of(format.hessian, cell[format.hessian.plane * plane_size]),
        double_of(format.count, cell[format.count.plane * plane_size]),
    )


cdef inline Format only_plane(Format format, Py_ssize_t plane) noexcept nogil:
    """A copy of the format for which `word_of` leaves out the fields of other planes."""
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
