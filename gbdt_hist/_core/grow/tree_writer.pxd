from libc.stdint cimport int32_t

from ..common.gain cimport Candidate
from ..common.tree cimport Split
from ..data.dataset cimport Dataset


cdef class TreeWriter:
    cdef Dataset dataset
    cdef Py_ssize_t n_leaves, n_levels
    cdef Split[::1] splits
    cdef int32_t[::1] levels
    cdef int32_t[::1] parents  # by leaf: its split, or -1

    cdef void start_tree(self) noexcept nogil
    cdef void split(self, Py_ssize_t leaf, const Candidate* best, double gain) noexcept nogil
    cdef finish(self)
