from libc.stdint cimport int64_t


cdef struct Points:
    # Values in rising order, and the weight of each.
    double* values
    int64_t* weights
    Py_ssize_t size


cdef struct RoundingError:
    # Bounds on a feature's rounding errors: relative to a value, and absolute around zero.
    # `relative` is 0 for whole numbers, and `at_zero` is 0 if all zeros are exact.
    double relative, at_zero
    double spread  # from the least finite value to the greatest


cdef RoundingError merge_near_duplicates(Points* points) noexcept nogil
cdef void add_margins(Points points, RoundingError rounding) noexcept nogil
cdef void widen_zero(double* edges, Py_ssize_t n_edges, RoundingError rounding) noexcept nogil
