"""Arithmetic that inlines, vectorises and gives the same bits on every platform."""

from libc.stdint cimport int64_t, uint32_t, uint64_t

from .platform cimport as_bits, as_double


cdef inline int64_t nearest(double value) noexcept nogil:
    """The nearest integer to a value under 2**51 in size."""
    # Adding 1.5 * 2**52 pushes the fraction out of the mantissa.
    return <int64_t>(as_bits(value + 6755399441055744.0) - as_bits(6755399441055744.0))


cdef inline double clip(double value, double lower, double upper) noexcept nogil:
    return min(max(value, lower), upper)


cdef inline double exp(double x) noexcept nogil:
    """e**x to 1e-14 of its size. It saturates at x = -700 and 700, so it is never 0 or infinite."""
    x = clip(x, -700.0, 700.0)
    cdef double shifted = x * 1.4426950408889634 + 6755399441055744.0
    cdef double twos = shifted - 6755399441055744.0
    # x = twos * log(2) + r, with log(2) in two parts so that the first product is exact.
    cdef double r = x - twos * 0.6931471803691238 - twos * 1.9082149292705877e-10
    cdef double r2 = r * r, r4 = r2 * r2
    cdef double low = (1.0 + r) + r2 * (1.0 / 2 + r * (1.0 / 6))
    cdef double middle = (1.0 / 24 + r * (1.0 / 120)) + r2 * (1.0 / 720 + r * (1.0 / 5040))
    cdef double high = (1.0 / 40320 + r * (1.0 / 362880)) + r2 * (
        1.0 / 3628800 + r * (1.0 / 39916800)
    )
    return (low + r4 * (middle + r4 * high)) * as_double((as_bits(shifted) + 1023) << 52)


cdef inline double log(double x) noexcept nogil:
    """The natural logarithm of a positive, normal and finite x, to 1e-15 of its size."""
    # x = 2**twos * m, with m between the roots of 1/2 and 2.
    cdef uint64_t exponent = (as_bits(x) + (as_bits(1.0) - as_bits(0.7071067811865476))) >> 52
    cdef double m = as_double(as_bits(x) - (exponent << 52) + as_bits(1.0))
    cdef double twos = as_double(as_bits(4503599627370496.0) | exponent) - 4503599627371519.0
    # log(m) = 2 atanh(s)
    cdef double s = (m - 1) / (m + 1), s2 = s * s, s4 = s2 * s2, s8 = s4 * s4
    cdef double low = (2.0 + s2 * (2.0 / 3)) + s4 * (2.0 / 5 + s2 * (2.0 / 7))
    cdef double middle = (2.0 / 9 + s2 * (2.0 / 11)) + s4 * (2.0 / 13 + s2 * (2.0 / 15))
    cdef double high = 2.0 / 17 + s2 * (2.0 / 19)
    return twos * 0.6931471805599453 + s * (low + s8 * (middle + s8 * high))


cdef inline uint32_t scramble(uint32_t x) noexcept nogil:
    """The 32-bit finaliser of MurmurHash3."""
    x = (x ^ (x >> 16)) * 0x85EBCA6BU
    x = (x ^ (x >> 13)) * 0xC2B2AE35U
    return x ^ (x >> 16)


cdef inline uint32_t random_bits(uint32_t seed, uint32_t index) noexcept nogil:
    """A counter-based random number: it does not depend on which thread asks, or when."""
    return scramble(scramble(index) + seed)


cdef inline double random_share(uint32_t seed, uint32_t index) noexcept nogil:
    """Uniform on [0, 1)."""
    return <int>(random_bits(seed, index) >> 1) * (1.0 / 2147483648.0)


cdef inline int64_t random_index(uint32_t bits, uint64_t n_choices) noexcept nogil:
    """Turn random bits into a number below `n_choices`, without a division."""
    return bits * n_choices >> 32


cdef inline uint64_t magnitude_bits(double value) noexcept nogil:
    """An integer that is ordered as abs(value), with NaN above infinity."""
    return as_bits(value) & 0x7FFFFFFFFFFFFFFFULL
