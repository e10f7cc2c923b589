from libc.stdint cimport int64_t, uint64_t

from .common.gain cimport Candidate, Cells, Criterion


cdef void scan_panel(
    const Cells* cells, Py_ssize_t n_bins, const Criterion* criterion,
    const double* monotone_signs, double* best,
) noexcept nogil
cdef void scan_one_threshold(
    const Cells* cells, const int64_t* last_left_bins, const Criterion* criterion,
    const double* monotone_signs, double* best,
) noexcept nogil
cdef void describe_split(
    Cells cells, Py_ssize_t lane, Py_ssize_t n_bins, const Criterion* criterion, double best,
    Candidate* candidate,
) noexcept nogil
