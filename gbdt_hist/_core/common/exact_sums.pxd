from libc.stdint cimport int64_t

cdef enum:
    DIGITS = 70  # places of 30 bits, enough for all 2,048 exponents of a double


cdef struct Sum:
    int64_t top  # the highest digit that any term has reached
    int64_t[DIGITS] digits


cdef void add_terms(Sum* total, const double* terms, Py_ssize_t n_terms) noexcept nogil
cdef void merge(Sum* total, const Sum* part) noexcept nogil
cdef double value_of(const Sum* total) noexcept nogil
cdef pool(Sum* totals, Py_ssize_t n_totals, cluster)
