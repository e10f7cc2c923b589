from libc.stdint cimport int64_t


cdef struct Scaled:
    # A column is read as `(value - middle) * factor`.
    double middle, factor
    double share, coverage  # as in Range
    int64_t column  # in its leaf


cdef struct LeafPlan:
    Scaled* features  # those that the regression reads
    Py_ssize_t n_features, first_sum, first_term, n_terms
    double gradient_factor, hessian_factor  # to at most 1
    double n_rows
    double unit  # what a product of 1 is in fixed point


cdef bint find_slopes(
    const int64_t* sums, const LeafPlan* plan, double signal, double l2, double* system
) noexcept
