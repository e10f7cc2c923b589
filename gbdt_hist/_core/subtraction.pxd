from libc.stdint cimport uint64_t

from .dataset cimport Panel


cdef void subtract_panel(
    uint64_t* parent, const uint64_t* child, const Panel* panel, Py_ssize_t n_planes,
    Py_ssize_t plane_size,
) noexcept nogil
