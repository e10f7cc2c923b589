from libc.stdint cimport uint64_t

from .common.packed_sums cimport Format, Sums
from .data.dataset cimport Dataset, Panel


cdef void subtract_panel(
    Dataset dataset, const Panel* panel, Py_ssize_t n_planes, const uint64_t* child,
    uint64_t* parent,
) noexcept nogil
cdef void fill_implicit_bins(
    Dataset dataset, const Panel* panel, const Format* format, Sums total, uint64_t* histogram
) noexcept nogil
