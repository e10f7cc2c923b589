from ..common.gain cimport Candidate, Cells, Criterion


cdef void find_wide_split(
    const Cells* cells, Py_ssize_t n_bins, Py_ssize_t only_bin, const Criterion* criterion,
    double monotone_sign, Candidate* best,
) noexcept nogil
