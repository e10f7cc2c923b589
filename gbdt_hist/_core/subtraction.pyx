"""Sums that follow from other sums, with no pass over the rows."""

from .platform cimport hot_void, words_out


cdef void subtract_panel(
    uint64_t* parent, const uint64_t* child, const Panel* panel, Py_ssize_t n_planes,
    Py_ssize_t plane_size,
) noexcept nogil:
    """Turn the parent's cells into those of the child's sibling."""
    cdef Py_ssize_t plane, first
    for plane in range(n_planes):
        first = plane * plane_size + panel.first_slot
        subtract_words(parent + first, child + first, panel.n_slots)


cdef hot_void subtract_words(
    words_out total, const uint64_t* part, Py_ssize_t n_words
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_words):
        total[i] -= part[i]
