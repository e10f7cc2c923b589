"""Sums of doubles that are the same in any order, however threads or workers share the terms.

    for term in terms:
        for place in the three highest places:
            digits[place] += the term's digit at that place, in base 2**30

Places are at fixed powers of two and digits are integers, so the additions are exact. Only the
three highest places that any term reaches are read, so a term counts to 2**-60 of the largest one.
"""

import numpy as np

from .cluster import ALONE, Reduction

from libc.math cimport NAN
from libc.string cimport memcpy

from .maths cimport magnitude_bits, nearest
from .platform cimport as_double, hot_void

cdef enum:
    DIGIT_BITS = 30  # leaves an int64 room for the digits of 2**33 terms
    NOT_FINITE = DIGITS  # the `top` of a sum with an infinite or NaN term


cdef void add_terms(Sum* total, const double* terms, Py_ssize_t n_terms) noexcept nogil:
    add_digits(total, terms, n_terms)


cdef hot_void add_digits(Sum* total, const double* terms, Py_ssize_t n_terms) noexcept nogil:
    cdef int64_t largest = 0, high = 0, middle = 0, low = 0
    cdef Py_ssize_t i
    cdef double rest
    for i in range(n_terms):
        largest = max(largest, <int64_t>magnitude_bits(terms[i]))
    if largest >> 52 == 2047:
        total.top = NOT_FINITE
        return
    # The lowest place above which every term rounds to 0.
    cdef int64_t top = max(((largest >> 52) - 2) // DIGIT_BITS, 2)
    cdef double scale = 1 / place_value(top)
    for i in range(n_terms):
        rest = take_digit(terms[i] * scale, &high)
        take_digit(take_digit(rest, &middle), &low)
    total.top = max(total.top, top)
    total.digits[top] += high
    total.digits[top - 1] += middle
    total.digits[top - 2] += low


cdef inline double take_digit(double value, int64_t* digits) noexcept nogil:
    """Add the nearest integer to `digits`, and return what is left in units of the next place."""
    digits[0] += nearest(value)
    return (value - ((value + 6755399441055744.0) - 6755399441055744.0)) * (1 << DIGIT_BITS)


cdef inline double place_value(int64_t place) noexcept nogil:
    return as_double((DIGIT_BITS * place + 3) << 52)


cdef void merge(Sum* total, const Sum* part) noexcept nogil:
    cdef int place
    total.top = max(total.top, part.top)
    for place in range(DIGITS):
        total.digits[place] += part.digits[place]


cdef double value_of(const Sum* total) noexcept nogil:
    cdef double value = 0
    cdef int64_t place
    if total.top == NOT_FINITE:
        return NAN
    for place in range(total.top, max(total.top - 3, -1), -1):
        value += total.digits[place] * place_value(place)
    return value


cdef pool(Sum* totals, Py_ssize_t n_totals, cluster):
    """All-reduce: add the other workers' totals to each of these."""
    if cluster.size == 1:
        return
    own = (<char*>totals)[:n_totals * sizeof(Sum)]
    cdef bytes pooled = cluster.all_reduce(own, Reduction(bytes, merged))
    memcpy(totals, <char*>pooled, len(pooled))


def merged(bytes own, message):
    cdef bytearray totals = bytearray(message)
    cdef size_t i
    if own is not None:
        if len(own) != len(totals):
            return None
        for i in range(len(own) // sizeof(Sum)):
            merge(<Sum*><char*>totals + i, <const Sum*><char*>own + i)
    return bytes(totals)


def exact_sums(groups, cluster):
    """The sum of each array of terms, over all workers. NaN if a term is not finite."""
    cdef unsigned char[::1] memory = np.zeros(len(groups) * sizeof(Sum), np.uint8)
    cdef Sum* totals = <Sum*>&memory[0]
    cdef const double[::1] terms
    cdef Py_ssize_t i
    for i, terms in enumerate(groups):
        if terms.shape[0]:
            with nogil:
                add_terms(&totals[i], &terms[0], terms.shape[0])
    pool(totals, len(groups), cluster)
    return np.array([value_of(&totals[i]) for i in range(len(groups))])


def exact_sum(terms, cluster=ALONE):
    return exact_sums([terms], cluster).item()
